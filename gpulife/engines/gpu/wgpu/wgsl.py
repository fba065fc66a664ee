"""Prints a kernel as WGSL that needs no optional feature.

A uint64 is a pair of u32. A pointer is a byte offset, into a binding that is known when printing.
Binding 0 holds one pair for each parameter, and the buffers follow in order.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from importlib import resources
from itertools import product
from operator import and_, or_, xor

from gpulife.engines.gpu.ir import THREADS_PER_BLOCK, Block, DType, Kernel, Operation, Reference

_PAIR_FUNCTIONS = {
    "+": "add_u64",
    "-": "subtract_u64",
    "*": "multiply_u64",
    "<<": "shift_left_u64",
    ">>": "shift_right_u64",
}
_EXPRESSIONS = {
    "copy": "{0}",
    "get_thread_index": "thread_index",
    "get_block_index": "block.x + block.y * block_counts.x",
    "index_row": "{0} + {1} * {2}",
    "funnel_shift_left": "({1} << 1u) | ({0} >> 31u)",
    "funnel_shift_right": "({0} >> 1u) | ({1} << 31u)",
    "funnel_shift": "({0} >> {2}) | (({1} << 1u) << (31u - {2}))",
    "multiply_add_wide": "add_u64(multiply_wide({0}, {1}), {2})",
    "pack_halves": "u64_pair({0}, {1})",
    "extract_low": "{0}.x",
    "extract_high": "{0}.y",
    "divide_u32": "{0} / {1}",
    "divide_u64": "divide_u64({0}, {1})",
    "minimum_u32": "min({0}, {1})",
    "minimum_u64": "select({1}, {0}, is_less({0}, {1}))",
    "popcount": "countOneBits({0}.x) + countOneBits({0}.y)",
}

# Each function takes a byte offset and then a value. $ is the buffer, and `i` the index of a u32.
_STORE_BITS = """let shift = (offset & 3u) * 8u;
    atomicAnd(&$[i], ~({0}u << shift));
    atomicOr(&$[i], (value & {0}u) << shift);"""
_ADD_HALVES = """let low = atomicAdd(&$[i], value.x);
    let high = atomicAdd(&$[i + 1u], value.y + u32(low + value.x < low));"""
_ATOMIC_LOAD = "return u64_pair(atomicLoad(&$[i]), atomicLoad(&$[i + 1u]));"
_ATOMIC_ACCESSORS = {
    "load_mutable_u64": _ATOMIC_LOAD,
    "store_u64": "atomicStore(&$[i], value.x); atomicStore(&$[i + 1u], value.y);",
    "store_u16": _STORE_BITS.format(0xFFFF),
    "store_u8": _STORE_BITS.format(0xFF),
    "atomic_add": _ADD_HALVES,
    "fetch_and_add": f"{_ADD_HALVES} return u64_pair(low, high);",
    "atomic_or": "atomicOr(&$[i], value.x); atomicOr(&$[i + 1u], value.y);",
    # Exact if the operands have equal high halves, as do coordinates below 2**32.
    "atomic_max": "atomicMax(&$[i], value.x); atomicMax(&$[i + 1u], value.y);",
}
_PAIR_ACCESSORS = {
    "load_u64": "return $[i >> 1u];",
    "load_mutable_u64": "return $[i >> 1u];",
    "store_u64": "$[i >> 1u] = value;",
}
_WORD_ACCESSORS = {
    "load_u32": "return $[i];",
    "load_u8": "return ($[i] >> ((offset & 3u) * 8u)) & 0xffu;",
}
_ACCESSORS_BY_ELEMENT = {
    "u64_pair": _PAIR_ACCESSORS,
    "u32": _WORD_ACCESSORS,
    "atomic<u32>": _ATOMIC_ACCESSORS,
}
"""A buffer has the first element type that supports all of its accesses."""
_MEMORY_OPCODES = {opcode for table in _ACCESSORS_BY_ELEMENT.values() for opcode in table}
_READ_OPCODES = {"load_u64", *_WORD_ACCESSORS}


class WgslModule:
    def __init__(self, kernel: Kernel) -> None:
        self._dtypes = dict(kernel.parameters + kernel.variables)
        self._buffer_by_pointer = {
            name: str(name) for name, dtype in kernel.parameters if dtype is DType.POINTER
        }
        self._accesses: dict[str, dict[str, Operation]] = defaultdict(dict)
        self._assignment_counts = Counter(_iter_results(kernel.body))
        self._declared_names: set[str | int] = set()
        body = list(self._iter_lines(kernel.body, "    "))
        self.buffer_indices = [
            index for index, (name, _) in enumerate(kernel.parameters) if name in self._accesses
        ]
        """The parameter index of each binding from 1. An unused buffer has no binding."""
        # A uniform array would have a stride of 16 bytes.
        fields = ", ".join(f"p_{name}: u64_pair" for name, _ in kernel.parameters)
        lines = [
            resources.files(__package__).joinpath("uint64.wgsl").read_text("utf-8"),
            f"struct Arguments {{ {fields} }}",
            "@group(0) @binding(0) var<uniform> arguments: Arguments;",
        ]
        for binding, index in enumerate(self.buffer_indices, 1):
            lines += self._iter_buffer_lines(binding, str(kernel.parameters[index].value))
        lines += [
            f"@compute @workgroup_size({THREADS_PER_BLOCK}) fn main(",
            "    @builtin(local_invocation_index) thread_index: u32,",
            "    @builtin(workgroup_id) block: vec3<u32>,",
            "    @builtin(num_workgroups) block_counts: vec3<u32>,",
            ") {",
            *(
                f"    let a_{name} = {'0u' if dtype is DType.POINTER else f'arguments.p_{name}'};"
                for name, dtype in kernel.parameters
            ),
            *body,
            "}",
        ]
        self.text = "\n".join(lines)

    def _iter_buffer_lines(self, binding: int, name: str) -> Iterator[str]:
        accesses = self._accesses[name]
        element, bodies = next(
            item for item in _ACCESSORS_BY_ELEMENT.items() if accesses.keys() <= item[1].keys()
        )
        mode = "read" if accesses.keys() <= _READ_OPCODES else "read_write"
        yield f"@group(0) @binding({binding}) var<storage, {mode}> {name}: array<{element}>;"
        for opcode, (_, results, operands) in accesses.items():
            value = "".join(f", value: {_get_type(dtype)}" for _, dtype in operands[1:])
            result = "".join(f" -> {_get_type(dtype)}" for _, dtype in results)
            yield f"fn {opcode}_{name}(offset: u32{value}){result} {{"
            yield f"    let i = offset >> 2u;\n    {bodies[opcode].replace('$', name)}\n}}"

    def _iter_lines(self, statements: tuple[Operation | Block, ...], indent: str) -> Iterator[str]:
        for statement in statements:
            if isinstance(statement, Block):
                yield f"{indent}{statement.keyword} {self._format_less(*statement.condition)} {{"
                yield from self._iter_lines(statement.body, indent + "    ")
                yield f"{indent}}}"
                continue
            expression, target = self._format_expression(statement), ""
            for name, _ in statement.results:
                keyword = "let " if self._assignment_counts[name] == 1 else "var "
                target = f"{keyword * (name not in self._declared_names)}{name} = "
                self._declared_names.add(name)
            yield f"{indent}{target}{expression};"

    def _format_expression(self, operation: Operation) -> str:
        opcode, results, references = operation
        operands = [*map(self._format_reference, references)]
        if references and references[0].dtype is DType.POINTER:
            buffer = self._buffer_by_pointer[references[0].value]
            if opcode in _MEMORY_OPCODES:
                self._accesses[buffer][opcode] = operation
                return f"{opcode}_{buffer}({', '.join(operands)})"
            self._buffer_by_pointer[results[0].value] = buffer
            if opcode == "+":
                return "{} + {}.x".format(*operands)
        if opcode == "select":
            return f"select({operands[3]}, {operands[2]}, {self._format_less(*references[:2])})"
        if opcode.startswith("gate_"):
            return _find_gate_expressions()[int(opcode[5:], 16)].format(*operands)
        if opcode.isidentifier():
            return _EXPRESSIONS[opcode].format(*operands)
        if results[0].dtype is DType.UINT64 and opcode in _PAIR_FUNCTIONS:
            return f"{_PAIR_FUNCTIONS[opcode]}({', '.join(operands)})"
        return f" {opcode} ".join(operands)

    def _format_less(self, left: Reference, right: Reference) -> str:
        template = "({} < {})" if left.dtype is DType.UINT32 else "is_less({}, {})"
        return template.format(self._format_reference(left), self._format_reference(right))

    def _format_reference(self, reference: Reference) -> str:
        value, dtype = reference
        if isinstance(value, int):
            high, low = divmod(value % 2**64, 2**32)
            return f"{low}u" if dtype is DType.UINT32 else f"u64_pair({low}u, {high}u)"
        name = value if value in self._assignment_counts else f"a_{value}"
        if dtype is self._dtypes[value]:
            return name
        return f"{name}.x" if dtype is DType.UINT32 else f"u64_pair({name}, 0u)"


def _get_type(dtype: DType) -> str:
    return "u64_pair" if dtype is DType.UINT64 else "u32"


def _iter_results(statements: tuple[Operation | Block, ...]) -> Iterator[str | int]:
    for statement in statements:
        if isinstance(statement, Block):
            yield from _iter_results(statement.body)
        else:
            yield from (name for name, _ in statement.results)


@cache
def _find_gate_expressions() -> dict[int, str]:
    """Return an expression of {0}, {1} and {2}, with the fewest operators, for each truth table."""
    expressions = {0xF0: "{0}", 0xCC: "{1}", 0xAA: "{2}", 0: "0u", 0xFF: "0xffffffffu"}
    tables_by_cost = [list(expressions)]
    while len(expressions) < 256:
        found = {table ^ 0xFF: f"(~{expressions[table]})" for table in tables_by_cost[-1]}
        for left_tables, right_tables in zip(tables_by_cost, reversed(tables_by_cost), strict=True):
            for left, right in product(left_tables, right_tables):
                for symbol, function in ("&", and_), ("|", or_), ("^", xor):
                    if (table := function(left, right)) not in expressions:
                        found.setdefault(
                            table, f"({expressions[left]} {symbol} {expressions[right]})"
                        )
        tables_by_cost.append([table for table in found if table not in expressions])
        expressions = found | expressions
    return expressions
