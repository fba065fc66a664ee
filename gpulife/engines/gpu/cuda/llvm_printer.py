"""Prints a kernel's body as LLVM instructions, into the function that Numba CUDA is lowering.

Numba's type inference takes seconds on the thousands of lines of a step kernel. The IR is already
typed, so Numba sees only one call of an intrinsic, whose lowering is this printer.
"""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir

from gpulife.engines.gpu.cuda.ptx import translate_intrinsic
from gpulife.engines.gpu.ir import INTRINSICS, Block, Condition, DType, Kernel, Operation, Reference

_BUILDER_METHODS = {
    "+": "add",
    "-": "sub",
    "*": "mul",
    "&": "and_",
    "|": "or_",
    "^": "xor",
    "<<": "shl",
    ">>": "lshr",
}


def print_llvm(kernel: Kernel, builder: Any, arguments: Sequence[Any]) -> None:
    """Append the body of `kernel` at the llvmlite `builder`, with `arguments` as its parameters."""
    printer = _Printer(kernel, builder)
    printer.store_values(kernel.parameters, arguments)
    printer.print_statements(kernel.body)


def _get_type(reference: Reference) -> Any:
    return ir.IntType(32 if reference.dtype is DType.UINT32 else 64)


class _Printer:
    def __init__(self, kernel: Kernel, builder: Any) -> None:
        self._builder = builder
        # LLVM promotes these stack slots to registers.
        with builder.goto_entry_block():
            self._slots = {
                variable.value: builder.alloca(_get_type(variable))
                for variable in kernel.parameters + kernel.variables
            }

    def store_values(self, variables: Sequence[Reference], values: Sequence[Any]) -> None:
        for variable, value in zip(variables, values, strict=True):
            self._builder.store(value, self._slots[variable.value])

    def print_statements(self, statements: Sequence[Operation | Block]) -> None:
        builder = self._builder
        for statement in statements:
            if isinstance(statement, Operation):
                self.store_values(statement.results, self._print_operation(statement))
                continue
            header, body, exit_block = (builder.append_basic_block() for _ in range(3))
            builder.branch(header)
            builder.position_at_end(header)
            builder.cbranch(self._print_condition(statement.condition), body, exit_block)
            builder.position_at_end(body)
            self.print_statements(statement.body)
            builder.branch(header if statement.keyword == "while" else exit_block)
            builder.position_at_end(exit_block)

    def _print_operation(self, operation: Operation) -> list[Any]:
        builder, (opcode, results, references) = self._builder, operation
        if opcode == "select":
            condition = self._print_condition(Condition(*references[:2]))
            return [builder.select(condition, *map(self._load_value, references[2:]))]
        operands = [*map(self._load_value, references)]
        if opcode == "copy":
            return operands
        if opcode not in INTRINSICS:
            return [getattr(builder, _BUILDER_METHODS[opcode])(*operands)]
        template, constraints, is_volatile = translate_intrinsic(operation)
        text = template.format(*(f"${index}" for index in range(len(constraints))))
        types = [*map(_get_type, results)] or [ir.VoidType()]
        result_type = types[0] if len(types) == 1 else ir.LiteralStructType(types)
        signature = ir.FunctionType(result_type, [operand.type for operand in operands])
        result = builder.asm(signature, text, ",".join(constraints), operands, is_volatile)
        if len(results) == 1:
            return [result]
        return [builder.extract_value(result, index) for index in range(len(results))]

    def _print_condition(self, condition: Condition) -> Any:
        return self._builder.icmp_unsigned("<", *map(self._load_value, condition))

    def _load_value(self, reference: Reference) -> Any:
        llvm_type = _get_type(reference)
        if isinstance(reference.value, int):
            return llvm_type(reference.value)
        value = self._builder.load(self._slots[reference.value])
        convert = self._builder.zext if value.type.width < llvm_type.width else self._builder.trunc
        return convert(value, llvm_type)
