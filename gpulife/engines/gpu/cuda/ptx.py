"""The IR's intrinsics as inline PTX, for both CUDA printers."""

from typing import NamedTuple

from gpulife.engines.gpu.ir import DType, Operation

# Operands are {0}, {1} and so on: the results, then the arguments.
_PURE_TEMPLATES = {
    "get_thread_index": "mov.u32 {0}, %tid.x;",
    "get_block_index": "mov.u32 {0}, %ctaid.x;",
    "funnel_shift_left": "shf.l.wrap.b32 {0}, {1}, {2}, 1;",
    "funnel_shift_right": "shf.r.wrap.b32 {0}, {1}, {2}, 1;",
    "funnel_shift": "shf.r.wrap.b32 {0}, {1}, {2}, {3};",
    "multiply_low": "mul.lo.u32 {0}, {1}, {2};",
    "multiply_high": "mul.hi.u32 {0}, {1}, {2};",
    "multiply_add_wide": "mad.wide.u32 {0}, {1}, {2}, {3};",
    "pack_halves": "mov.b64 {0}, {{{1}, {2}}};",
    "extract_low": "mov.b64 {{{0}, _}}, {1};",
    "extract_high": "mov.b64 {{_, {0}}}, {1};",
    "divide_u32": "div.u32 {0}, {1}, {2};",
    "divide_u64": "div.u64 {0}, {1}, {2};",
    "minimum_u64": "min.u64 {0}, {1}, {2};",
    "minimum_u32": "min.u32 {0}, {1}, {2};",
    "popcount": "popc.b64 {0}, {1};",
    **{
        f"gate_{table:02x}": f"lop3.b32 {{0}}, {{1}}, {{2}}, {{3}}, {table};"
        for table in range(256)
    },
}
_VOLATILE_TEMPLATES = {
    "load_u32": "ld.global.nc.u32 {0}, [{1}];",
    "load_u64": "ld.global.nc.u64 {0}, [{1}];",
    "load_u8": "ld.global.nc.u8 {0}, [{1}];",
    "load_mutable_u64": "ld.global.u64 {0}, [{1}];",
    "store_u64": "st.global.u64 [{0}], {1};",
    "store_u16": "st.global.u16 [{0}], {1};",
    "store_u8": "st.global.u8 [{0}], {1};",
    "atomic_add": "red.global.add.u64 [{0}], {1};",
    "atomic_or": "red.global.or.b64 [{0}], {1};",
    "atomic_max": "red.global.max.u64 [{0}], {1};",
    "fetch_and_add": "atom.global.add.u64 {0}, [{1}], {2};",
    "shuffle_from_west": "shfl.sync.up.b32 {0}, {1}, 1, 0, -1;",
    "shuffle_from_east": "shfl.sync.down.b32 {0}, {1}, 1, 31, -1;",
    # A carry pair assembles to one instruction, where mad.wide may take three. The pair is in one
    # statement, because the carry flag is not guaranteed to survive from one to the next.
    "multiply_add_halves": (
        "{{ .reg .b32 %low; mad.lo.cc.u32 %low, {2}, {3}, {4}; madc.hi.u32 {1}, {2}, {3}, {5}; "
        "mov.b32 {0}, %low; }}"
    ),
    "index_row": (
        "{{ .reg .b32 %low, %high; mov.b64 {{%low, %high}}, {1}; "
        "mad.lo.cc.u32 %low, {2}, {3}, %low; madc.hi.u32 %high, {2}, {3}, %high; "
        "mov.b64 {0}, {{%low, %high}}; }}"
    ),
}


class InlineAssembly(NamedTuple):
    template: str
    constraints: list[str]
    """The register class of each result and operand, in the syntax of both LLVM and C."""
    is_volatile: bool
    """Whether the compiler is forbidden to reorder or eliminate it."""


def translate_intrinsic(operation: Operation) -> InlineAssembly:
    opcode, results, operands = operation
    constraints = [
        prefix + ("r" if reference.dtype is DType.UINT32 else "l")
        for prefix, references in (("=", results), ("", operands))
        for reference in references
    ]
    template = _PURE_TEMPLATES.get(opcode) or _VOLATILE_TEMPLATES[opcode]
    return InlineAssembly(template, constraints, opcode in _VOLATILE_TEMPLATES)
