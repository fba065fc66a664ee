"""A typed intermediate representation of kernels, independent of any GPU's instruction set.

A generator computes with `Value` objects, and each operation appends a statement to the kernel.
A printer translates the statements for one compiler. Integers are unsigned and wrap on overflow;
a shift count must be less than the width of the shifted value.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from itertools import count
from typing import Any, Literal, NamedTuple, SupportsInt, get_origin

WARP_SIZE = 32

THREADS_PER_BLOCK = 128
"""One warp for each scheduler of a multiprocessor."""

type Operand = "Value | SupportsInt"

type Pointer[T] = T
"""Marks a field of an argument tuple as the address of a buffer. Other fields are uint64."""


class DType(StrEnum):
    UINT32 = "uint32"
    UINT64 = "uint64"
    POINTER = "pointer"
    """A buffer argument plus a byte offset. It cannot be converted to or from an integer."""


_U32, _U64, _POINTER = DType.UINT32, DType.UINT64, DType.POINTER

INTRINSICS: dict[str, tuple[tuple[DType, ...], tuple[DType, ...]]] = {
    "get_thread_index": ((), (_U32,)),
    "get_block_index": ((), (_U32,)),
    "index_row": ((_POINTER, _U32, _U32), (_POINTER,)),  # pointer + row * pitch
    # These three read a buffer that the launch does not write.
    "load_u32": ((_POINTER,), (_U32,)),
    "load_u64": ((_POINTER,), (_U64,)),
    "load_u8": ((_POINTER,), (_U32,)),
    "load_mutable_u64": ((_POINTER,), (_U64,)),
    "store_u64": ((_POINTER, _U64), ()),
    "store_u16": ((_POINTER, _U32), ()),
    "store_u8": ((_POINTER, _U32), ()),
    "atomic_add": ((_POINTER, _U64), ()),
    "atomic_or": ((_POINTER, _U64), ()),
    "atomic_max": ((_POINTER, _U64), ()),
    "fetch_and_add": ((_POINTER, _U64), (_U64,)),
    "shuffle_from_west": ((_U32,), (_U32,)),
    "shuffle_from_east": ((_U32,), (_U32,)),
    # Shift (low, high) by one bit, and return the high or the low half, respectively.
    "funnel_shift_left": ((_U32, _U32), (_U32,)),
    "funnel_shift_right": ((_U32, _U32), (_U32,)),
    "funnel_shift": ((_U32,) * 3, (_U32,)),  # The low half of (low, high) >> count, for count < 32.
    "multiply_low": ((_U32, _U32), (_U32,)),
    "multiply_high": ((_U32, _U32), (_U32,)),
    "multiply_add_wide": ((_U32, _U32, _U64), (_U64,)),
    "multiply_add_halves": ((_U32,) * 4, (_U32, _U32)),  # x * y + (low, high)
    "pack_halves": ((_U32, _U32), (_U64,)),
    "extract_low": ((_U64,), (_U32,)),
    "extract_high": ((_U64,), (_U32,)),
    "divide_u32": ((_U32, _U32), (_U32,)),
    "divide_u64": ((_U64, _U64), (_U64,)),
    "minimum_u64": ((_U64, _U64), (_U64,)),
    "minimum_u32": ((_U32, _U32), (_U32,)),
    "popcount": ((_U64,), (_U32,)),
    **{f"gate_{truth_table:02x}": ((_U32,) * 3, (_U32,)) for truth_table in range(256)},
}
"""The operand types and the result types of each operation that has no operator.

A printer implements those that the kernels of its engine use.
"""


class Reference(NamedTuple):
    """A variable's name or a constant, converted to `dtype`."""

    value: str | int
    dtype: DType


class Condition(NamedTuple):
    """`left` < `right`, evaluated at each use."""

    left: Reference
    right: Reference


class Operation(NamedTuple):
    opcode: str
    """A key of `INTRINSICS`, a binary operator of C, "copy", or "select"."""
    results: tuple[Reference, ...]
    operands: tuple[Reference, ...]
    """For "select": the two sides of a `Condition`, the value if it holds, and the default."""


class Block(NamedTuple):
    keyword: Literal["if", "while"]
    condition: Condition
    body: tuple["Operation | Block", ...]


class Kernel(NamedTuple):
    name: str
    parameters: tuple[Reference, ...]
    variables: tuple[Reference, ...]
    body: tuple[Operation | Block, ...]
    max_registers: int | None
    """The register limit per thread, or None for the compiler's default."""


@dataclass(frozen=True)
class Value:
    """A variable of a kernel. A right operand is converted to the left operand's dtype."""

    builder: "KernelBuilder"
    name: str
    dtype: DType

    def __add__(self, other: Operand) -> "Value":
        if self.dtype is _POINTER:
            operands = _convert_operand(self, _POINTER), _convert_operand(other, _U64)
            return self.builder.emit_operation("+", operands, _POINTER)[0]
        return self._emit_operator("+", other)

    def __sub__(self, other: Operand) -> "Value":
        return self._emit_operator("-", other)

    def __mul__(self, other: Operand) -> "Value":
        return self._emit_operator("*", other)

    def __and__(self, other: Operand) -> "Value":
        return self._emit_operator("&", other)

    def __or__(self, other: Operand) -> "Value":
        return self._emit_operator("|", other)

    def __xor__(self, other: Operand) -> "Value":
        return self._emit_operator("^", other)

    def __lshift__(self, other: Operand) -> "Value":
        return self._emit_operator("<<", other)

    def __rshift__(self, other: Operand) -> "Value":
        return self._emit_operator(">>", other)

    def __neg__(self) -> "Value":
        return self.builder.declare_variable(0, self.dtype) - self

    def __divmod__(self, other: Operand) -> tuple["Value", "Value"]:
        opcode = "divide_u32" if self.dtype is _U32 else "divide_u64"
        quotient = self.builder.emit_call(opcode, self, other)
        return quotient, self - quotient * other

    def __mod__(self, other: Operand) -> "Value":
        return divmod(self, other)[1]

    def __lt__(self, other: Operand) -> Condition:
        return Condition(_convert_operand(self, self.dtype), _convert_operand(other, self.dtype))

    def __gt__(self, other: Operand) -> Condition:
        return Condition(_convert_operand(other, self.dtype), _convert_operand(self, self.dtype))

    def minimum(self, other: Operand) -> "Value":
        opcode = "minimum_u32" if self.dtype is _U32 else "minimum_u64"
        return self.builder.emit_call(opcode, self, other)

    def select(self, condition: Condition, default: Operand = 0) -> "Value":
        """Return this value if `condition` holds, else `default`."""
        operands = (
            *condition,
            _convert_operand(self, self.dtype),
            _convert_operand(default, self.dtype),
        )
        return self.builder.emit_operation("select", operands, self.dtype)[0]

    def assign(self, other: Operand) -> None:
        """Store `other` in this value, which must come from `KernelBuilder.declare_variable`."""
        target, source = _convert_operand(self, self.dtype), _convert_operand(other, self.dtype)
        self.builder.statements.append(Operation("copy", (target,), (source,)))

    def _emit_operator(self, operator: str, other: Operand) -> "Value":
        dtype = _U32 if self.dtype is _U32 else _U64
        operands = _convert_operand(self, dtype), _convert_operand(other, dtype)
        return self.builder.emit_operation(operator, operands, dtype)[0]


def _convert_operand(operand: Operand, dtype: DType) -> Reference:
    is_pointer = isinstance(operand, Value) and operand.dtype is _POINTER
    if is_pointer != (dtype is _POINTER):
        raise TypeError(f"cannot use {'a pointer' if is_pointer else 'an integer'} as {dtype}")
    return Reference(operand.name if isinstance(operand, Value) else int(operand), dtype)


class KernelBuilder:
    """Accumulates the statements of one kernel."""

    def __init__(self, name: str) -> None:
        self.statements: list[Operation | Block] = []
        """The body of the innermost open block."""
        self._name = name
        self._parameters: list[Reference] = []
        self._variables: list[Reference] = []
        self._variable_counter = count()

    def build_kernel(self, max_registers: int | None = None) -> Kernel:
        parameters, variables = tuple(self._parameters), tuple(self._variables)
        return Kernel(self._name, parameters, variables, tuple(self.statements), max_registers)

    def declare_arguments[T](self, argument_class: type[T]) -> T:
        """Append a parameter for each field of the named tuple `argument_class`."""
        fields: dict[str, Any] = argument_class.__annotations__
        parameters = [
            Reference(name, _POINTER if get_origin(annotation) is Pointer else _U64)
            for name, annotation in fields.items()
        ]
        self._parameters += parameters
        return argument_class(*(Value(self, str(name), dtype) for name, dtype in parameters))

    def emit_operation(
        self, opcode: str, operands: tuple[Reference, ...], *result_types: DType
    ) -> list[Value]:
        results = [Value(self, f"v{next(self._variable_counter)}", dtype) for dtype in result_types]
        references = tuple(Reference(result.name, result.dtype) for result in results)
        self._variables += references
        self.statements.append(Operation(opcode, references, operands))
        return results

    def declare_variable(self, initial_value: Operand, dtype: DType = _U64) -> Value:
        return self.emit_operation("copy", (_convert_operand(initial_value, dtype),), dtype)[0]

    def emit_intrinsic(self, opcode: str, *operands: Operand) -> list[Value]:
        """Emit `INTRINSICS[opcode]` on `operands`, and return its results."""
        operand_types, result_types = INTRINSICS[opcode]
        references = tuple(
            _convert_operand(*pair) for pair in zip(operands, operand_types, strict=True)
        )
        return self.emit_operation(opcode, references, *result_types)

    def emit_call(self, opcode: str, *operands: Operand) -> Value:
        """Emit an intrinsic that has one result, and return that result."""
        [result] = self.emit_intrinsic(opcode, *operands)
        return result

    def emit_global_thread_index(self) -> Value:
        block, thread = self.emit_call("get_block_index"), self.emit_call("get_thread_index")
        return self.emit_call("multiply_add_wide", block, THREADS_PER_BLOCK, thread)

    @contextmanager
    def emit_block(self, keyword: Literal["if", "while"], condition: Condition) -> Iterator[None]:
        outer_statements, self.statements = self.statements, []
        yield
        outer_statements.append(Block(keyword, condition, tuple(self.statements)))
        self.statements = outer_statements

    @contextmanager
    def emit_loop(
        self, stop: Operand, step: Operand = 1, dtype: DType = _U64, start: Operand = 0
    ) -> Iterator[Value]:
        """Emit a loop over range(start, stop, step) around the body, and yield its index."""
        index = self.declare_variable(start, dtype)
        with self.emit_block("while", index < stop):
            yield index
            index.assign(index + step)
