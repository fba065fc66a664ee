"""A PTX interpreter that represents the threads of a launch as the elements of NumPy arrays.

Each basic block is translated to Python. Threads that diverge at a branch queue at their target
blocks, and the earliest block runs first; a block with a shuffle waits for complete warps.
Undefined behaviour raises `DeviceFault`, and an unsupported instruction fails an assertion.
"""

import re
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

WARP_SIZE = 32
THREAD_BATCH_SIZE = 1 << 15
OFFSET_BITS = 40
"""An address is an allocation ID followed by this many bits of offset."""


class DeviceFault(AssertionError):  # noqa: N818
    pass


class DeviceMemory:
    """Allocations at addresses so far apart that an overrun cannot reach another allocation."""

    def __init__(self):
        self.allocations = {}
        self._last_id = 0

    def allocate(self, size):
        self._last_id += 1
        # Large allocations are not poisoned, so that their pages are committed only on use.
        is_small = size < 1 << 24
        contents = np.full(size, 0xA5, np.uint8) if is_small else np.zeros(size, np.uint8)
        self.allocations[self._last_id] = contents
        return self._last_id << OFFSET_BITS

    def free(self, address):
        del self.allocations[address >> OFFSET_BITS]

    def view_bytes(self, address, size):
        allocation_id, offset = divmod(address, 1 << OFFSET_BITS)
        contents = self.allocations.get(allocation_id)
        if contents is None or offset + size > len(contents):
            raise DeviceFault(f"{size} bytes at {address:#x} are out of bounds")
        return contents[offset : offset + size]

    def resolve_addresses(self, addresses, dtype):
        """Return a `dtype` array and the indices in it of `addresses`, all in one allocation."""
        size = np.dtype(dtype).itemsize
        start = int(addresses.min())
        contents = self.view_bytes(start, int(addresses.max()) - start + size)
        if int(np.bitwise_or.reduce(addresses)) % size:
            raise DeviceFault(f"misaligned access of {size} bytes near {start:#x}")
        return contents.view(dtype), ((addresses - np.uint64(start)) // size).view(np.int64)


class _ThreadBatch:
    """The run-time support of translated code: memory access, checked division and shuffles."""

    def __init__(self, memory, thread_count, access_modes):
        self.memory = memory
        self.thread_count = thread_count
        self.access_modes = access_modes
        self.active_mask = None
        """None if all threads are active."""

    def select_active(self, values):
        values = (
            values if len(values) == self.thread_count else np.repeat(values, self.thread_count)
        )
        return values if self.active_mask is None else values[self.active_mask]

    def resolve_addresses(self, addresses, dtype, mode):
        addresses = self.select_active(addresses)
        if self.access_modes.setdefault(int(addresses[0]) >> OFFSET_BITS, mode) != mode:
            raise DeviceFault("a launch writes to memory that it reads through the read-only cache")
        return self.memory.resolve_addresses(addresses, dtype)

    def load(self, addresses, dtype, mode):
        contents, indices = self.resolve_addresses(addresses, dtype, mode)
        return self.scatter_active(contents[indices])

    def scatter_active(self, active_values):
        if self.active_mask is None:
            return active_values
        values = np.zeros(self.thread_count, active_values.dtype)
        values[self.active_mask] = active_values
        return values

    def store(self, addresses, values, dtype):
        contents, indices = self.resolve_addresses(addresses, dtype, "write")
        contents[indices] = self.select_active(values)

    def reduce(self, addresses, values, dtype, operation):
        contents, indices = self.resolve_addresses(addresses, dtype, "write")
        _ATOMIC_OPERATIONS[operation].at(contents, indices, self.select_active(values))

    def fetch_and_add(self, addresses, values, dtype):
        """Serve the threads in a shuffled order, because a device guarantees none."""
        contents, indices = self.resolve_addresses(addresses, dtype, "write")
        values, old_values = self.select_active(values), np.empty(len(indices), dtype)
        for thread in np.random.default_rng(0).permutation(len(indices)):
            old_values[thread] = contents[indices[thread]]
            contents[indices[thread]] += values[thread]
        return self.scatter_active(old_values)

    def divide(self, dividends, divisors):
        if not self.select_active(divisors).all():
            raise DeviceFault("division by zero")
        return dividends // np.maximum(divisors, 1)

    def shuffle(self, values, delta):
        return values if len(values) == 1 else values[_compute_sources(self.thread_count, delta)]


@cache
def _compute_sources(thread_count, delta):
    """Return each thread's shuffle source: itself plus `delta` if in its warp, else itself."""
    threads = np.arange(thread_count)
    sources = threads + delta
    return np.where(sources // WARP_SIZE == threads // WARP_SIZE, sources, threads)


@cache
def _build_lop3_expressions():
    """Return a short expression in {0}, {1} and {2} for each of the 256 truth tables."""
    by_cost = [{0xF0: "{0}", 0xCC: "{1}", 0xAA: "{2}"}]
    expressions = dict(by_cost[0])
    while len(expressions) < 256:
        candidates = {~table & 0xFF: f"~{text}" for table, text in by_cost[-1].items()}
        for left, right in zip(by_cost, reversed(by_cost), strict=True):
            for (a, x), (b, y) in product(left.items(), right.items()):
                candidates |= {a & b: f"({x} & {y})", a | b: f"({x} | {y})", a ^ b: f"({x} ^ {y})"}
        by_cost.append({key: text for key, text in candidates.items() if key not in expressions})
        expressions |= by_cost[-1]
    return expressions


# Registers are unsigned arrays. NumPy, like PTX, gives 0 for a shift past the width.
_OPCODE_TEMPLATES = {
    r"mov\.(pred|[bus]\d+)": "{0}",
    r"add\.[us]\d+": "{0} + {1}",
    r"sub\.[us]\d+": "{0} - {1}",
    r"neg\.s\d+": "-{0}",
    r"mul\.lo\.[us]\d+": "{0} * {1}",
    r"mad\.lo\.[us]\d+": "{0} * {1} + {2}",
    r"mul\.hi\.u32": "extract_high(widen({0}) * {1})",
    r"mul\.wide\.u32": "widen({0}) * {1}",
    r"mad\.wide\.u32": "widen({0}) * {1} + {2}",
    r"mad\.lo\.cc\.u32": "(total := widen({0} * {1}) + {2}).astype(uint32)",
    r"madc\.hi\.u32": "extract_high(widen({0}) * {1}) + {2} + extract_high(total)",
    r"div\.u\d+": "threads.divide({0}, {1})",
    r"min\.u\d+": "np.minimum({0}, {1})",
    r"max\.u\d+": "np.maximum({0}, {1})",
    r"and\.\w+": "{0} & {1}",
    r"or\.\w+": "{0} | {1}",
    r"xor\.\w+": "{0} ^ {1}",
    r"not\.\w+": "~{0}",
    r"shl\.b\d+": "{0} << {1}",
    r"shr\.u\d+": "{0} >> {1}",
    r"shr\.s64": "({0}.view('int64') >> {1}.view('int64')).view('uint64')",
    r"shf\.l\.wrap\.b32": "{1} << ({2} & 31) | {0} >> (32 - ({2} & 31))",
    r"shf\.r\.wrap\.b32": "{0} >> ({2} & 31) | {1} << (32 - ({2} & 31))",
    r"popc\.b\d+": "np.bitwise_count({0}).astype(uint32)",
    r"selp\.\w+": "np.where({2}, {0}, {1})",
    r"cvt\.u64\.u32": "widen({0}.astype(uint32))",
    r"cvt\.u32\.u64": "{0}.astype(uint32)",
}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_ATOMIC_OPERATIONS = {"add": np.add, "or": np.bitwise_or, "max": np.maximum}
_SHUFFLE_DELTAS = {("up", "1", "0", "-1"): -1, ("down", "1", "31", "-1"): 1}
_BUILTINS = {
    "np": np,
    "uint32": np.uint32,
    "widen": lambda values: values.astype(np.uint64),
    "extract_high": lambda values: (values >> 32).astype(np.uint32),
}


class _BasicBlock(NamedTuple):
    code: object
    live_out: list
    """The registers that it writes and that are live on entry to some block."""
    has_shuffle: bool
    condition: str | None
    branch_target: int


class PtxKernel:
    """The single kernel of a PTX module."""

    def __init__(self, ptx):
        text = re.sub(r"//.*", "", ptx)
        pattern = r"\.entry (\w+)\((.*?)\)[^{]*{(.*)}"
        [(self.entry_name, header, body)] = re.findall(pattern, text, re.S)
        # Remove the braces that scope the temporary registers of an inline assembly statement.
        body = re.sub(r"{(\s*\.reg[^\n]*;)\s*}", r"\1", body)
        self.parameters = re.findall(r"\.param \.u64 (\w+)", header)
        assert len(self.parameters) == header.count(".param")
        self._constants = dict(_BUILTINS)

        blocks, labels = [[]], {}
        for label, statement in re.findall(r"([$\w]+):|([^\s;][^;]*);", body):
            if label:
                labels[label] = len(blocks)
                blocks.append([])
            elif not statement.startswith("."):
                blocks[-1].append(statement)
                if re.match(r"(@\S+\s+)?(bra|ret)", statement):
                    blocks.append([])
        self._exit_index = len(blocks)
        translations = [self._translate_block(*item, labels) for item in enumerate(blocks)]
        live_in = set().union(*(reads for _, reads in translations))
        self._blocks = [
            block._replace(live_out=list(live_in.intersection(block.live_out)))
            for block, _ in translations
        ]

    def launch(self, memory, block_count, block_size, arguments):
        if block_size % WARP_SIZE:
            raise DeviceFault(f"block_size must be a multiple of {WARP_SIZE}, got {block_size}")
        access_modes, thread_count = {}, block_count * block_size
        for start in range(0, thread_count, THREAD_BATCH_SIZE):
            indices = np.arange(start, min(start + THREAD_BATCH_SIZE, thread_count))
            registers = self._constants | {
                "threads": _ThreadBatch(memory, len(indices), access_modes),
                "r_tid_x": (indices % block_size).astype(np.uint32),
                "r_ctaid_x": (indices // block_size).astype(np.uint32),
            }
            for name, argument in zip(self.parameters, arguments, strict=True):
                registers[name] = np.array([argument], np.uint64)
            self._run_batch(registers)

    def _run_batch(self, registers):
        threads = registers["threads"]
        pending = {0: np.ones(threads.thread_count, bool)}
        while pending:
            index = next((i for i in sorted(pending) if self._can_run(i, pending[i])), None)
            if index is None:
                raise DeviceFault("only some lanes of a warp reach a shuffle")
            block, active_mask = self._blocks[index], pending.pop(index)
            threads.active_mask = None if active_mask.all() else active_mask
            masked_names = block.live_out if threads.active_mask is not None else []
            old_values = {name: registers[name] for name in masked_names if name in registers}
            exec(block.code, registers)
            for name, old_value in old_values.items():
                registers[name] = np.where(active_mask, registers[name], old_value)
            successors = [(block.branch_target, active_mask)]
            if block.condition:
                is_taken = registers[block.condition]
                successors = [
                    (block.branch_target, active_mask & is_taken),
                    (index + 1, active_mask & ~is_taken),
                ]
            for target, mask in successors:
                if target != self._exit_index and mask.any():
                    pending[target] = pending[target] | mask if target in pending else mask

    def _can_run(self, block_index, mask):
        if not self._blocks[block_index].has_shuffle:
            return True
        warps = mask.reshape(-1, WARP_SIZE)
        return (warps == warps[:, :1]).all()

    def _translate_block(self, index, statements, labels):
        """Return a `_BasicBlock`, and the registers that it reads before writing them."""
        lines, reads, writes = [], set(), set()
        condition, branch_target = None, index + 1
        for statement in statements:
            guard, opcode, tail = re.fullmatch(r"(@\S+)?\s*(\S+)\s*(.*)", statement, re.S).groups()
            if opcode in ("bra", "bra.uni", "ret"):
                branch_target = labels[tail] if tail else self._exit_index
                if not guard:
                    continue
                line = f"is_taken = {'~' * ('!' in guard)}{_mangle_register(guard.lstrip('@!'))}"
                condition = "is_taken"
            else:
                assert not guard, f"unsupported guard {guard} on {opcode}"
                operands = re.findall(r"{.*?}|\[.*?\]|[^,\s]+", tail)
                line = self._translate_instruction(opcode, operands)
            targets, _, expression = line.rpartition(" = ")
            reads.update(set(re.findall(r"\br_\w+", expression)) - writes)
            writes.update(targets.split(", "))
            lines.append(line)
        text = "\n".join(lines)
        code = compile(text, f"<block {index}>", "exec")
        return _BasicBlock(code, writes, "shuffle" in text, condition, branch_target), reads

    def _translate_instruction(self, opcode, operands):
        mnemonic, *modifiers = opcode.split(".")
        ptx_type = modifiers[-1]
        bit_count = ptx_type[1:]

        def format_value(operand, width=bit_count):
            if operand.startswith("%"):
                return _mangle_register(operand)
            dtype = "bool" if ptx_type == "pred" else f"uint{width}"
            literal = int(operand.rstrip("U"), 0) % 2 ** (8 * np.dtype(dtype).itemsize)
            self._constants[f"{dtype}_{literal}"] = np.array([literal], dtype)
            return f"{dtype}_{literal}"

        def format_address(operand):
            return " + ".join(format_value(term, 64) for term in operand.strip("[]").split("+"))

        target, *sources = operands
        if opcode.startswith(("st.global.", "red.global.")):
            arguments = f"{format_address(target)}, {format_value(sources[0])}, 'uint{bit_count}'"
            if mnemonic == "st":
                return f"threads.store({arguments})"
            return f"threads.reduce({arguments}, {modifiers[1]!r})"
        if target.startswith("{"):
            assert opcode == "mov.b64"
            low, high = map(_mangle_register, target.strip("{}").split(","))
            value = format_value(sources[0])
            return f"{low}, {high} = {value}.astype(uint32), extract_high({value})"

        if opcode == "mov.b64" and sources[0].startswith("{"):
            low, high = (format_value(x.strip(), 32) for x in sources[0].strip("{}").split(","))
            expression = f"widen({high}) << 32 | {low}"
        elif opcode.startswith("ld.param."):
            expression = f"{sources[0].strip('[]')}.astype('uint{bit_count}')"
        elif opcode.startswith("ld.global."):
            mode = "read" if "nc" in modifiers else "write"
            expression = f"threads.load({format_address(sources[0])}, 'uint{bit_count}', {mode!r})"
            expression += ".astype(uint32)" * (int(bit_count) < 32)
        elif opcode == "atom.global.add.u64":
            arguments = f"{format_address(sources[0])}, {format_value(sources[1])}"
            expression = f"threads.fetch_and_add({arguments}, 'uint64')"
        elif mnemonic == "lop3":
            template = _build_lop3_expressions()[int(sources[3], 0)]
            expression = template.format(*map(format_value, sources[:3]))
        elif opcode.startswith("shfl.sync."):
            delta = _SHUFFLE_DELTAS[modifiers[1], *sources[1:]]
            expression = f"threads.shuffle({format_value(sources[0])}, {delta})"
        elif mnemonic == "setp" and len(modifiers) == 2:
            cast = f".view('int{bit_count}')" if ptx_type[0] == "s" else ""
            operator = f" {_COMPARISONS[modifiers[0]]} "
            expression = operator.join(format_value(source) + cast for source in sources)
        else:
            matches = [text for key, text in _OPCODE_TEMPLATES.items() if re.fullmatch(key, opcode)]
            assert matches, f"unsupported opcode {opcode}"
            expression = matches[0].format(*map(format_value, sources))
        return f"{_mangle_register(target)} = {expression}"


def _mangle_register(name):
    return name.strip().replace("%", "r_").replace(".", "_")
