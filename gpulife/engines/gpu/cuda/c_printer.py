"""Prints a kernel as CUDA C, which needs no header."""

from collections.abc import Iterator

from gpulife.engines.gpu.cuda.ptx import translate_intrinsic
from gpulife.engines.gpu.ir import INTRINSICS, Block, DType, Kernel, Operation, Reference

_C_TYPES = {DType.UINT32: "u32", DType.UINT64: "u64", DType.POINTER: "u64"}


def print_cuda_c(kernel: Kernel) -> str:
    parameters = ", ".join(f"{_C_TYPES[dtype]} {name}" for name, dtype in kernel.parameters)
    lines = [
        "typedef unsigned int u32;",
        "typedef unsigned long long u64;",
        f'extern "C" __global__ void {kernel.name}({parameters}) {{',
        *(f"  {_C_TYPES[dtype]} {name};" for name, dtype in kernel.variables),
        *_iter_lines(kernel.body, "  "),
        "}",
    ]
    return "\n".join(lines)


def _iter_lines(statements: tuple[Operation | Block, ...], indent: str) -> Iterator[str]:
    for statement in statements:
        if isinstance(statement, Operation):
            yield indent + _format_operation(statement)
        else:
            condition = " < ".join(map(_format_reference, statement.condition))
            yield f"{indent}{statement.keyword} ({condition}) {{"
            yield from _iter_lines(statement.body, indent + "  ")
            yield f"{indent}}}"


def _format_operation(operation: Operation) -> str:
    opcode, results = operation.opcode, [str(result.value) for result in operation.results]
    operands = [*map(_format_reference, operation.operands)]
    if opcode == "select":
        return "{} = {} < {} ? {} : {};".format(*results, *operands)
    if opcode not in INTRINSICS:  # A binary operator, or a copy, which has one operand.
        return f"{results[0]} = {f' {opcode} '.join(operands)};"
    template, constraints, is_volatile = translate_intrinsic(operation)
    bindings = [f'"{c}"({x})' for c, x in zip(constraints, results + operands, strict=True)]
    outputs, inputs = ", ".join(bindings[: len(results)]), ", ".join(bindings[len(results) :])
    text = template.replace("%", "%%").format(*(f"%{index}" for index in range(len(bindings))))
    return f'asm{" volatile" * is_volatile}("{text}" : {outputs} : {inputs});'


def _format_reference(reference: Reference) -> str:
    value, dtype = reference
    return f"({_C_TYPES[dtype]}){value}{'ull' * isinstance(value, int)}"
