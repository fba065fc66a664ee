"""Circuits that count, for any engine. Signal k of a number is bit k of each cell's integer."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

from gpulife.rules.circuit import create_variables
from gpulife.rules.range_family import RangeFamily

type GateEmitter[Signal] = Callable[[int, Sequence[Signal]], Signal]
"""Takes a truth table and up to three inputs, of which the first is the index's high bit."""

type Term[Signal] = tuple[Signal, int]
"""A signal and its weight, which is a power of two or its negative."""


class _Literal(NamedTuple):
    signal: Any
    """None is the constant 0."""
    is_inverted: bool = False


_ZERO, _ONE = _Literal(None), _Literal(None, True)


def list_terms[Signal](number: Sequence[Signal], is_signed: bool = False) -> list[Term[Signal]]:
    """Return the terms whose sum is `number`, which is in two's complement if `is_signed`."""
    sign_bit = len(number) - 1 if is_signed else None
    return [(signal, -1 << k if k == sign_bit else 1 << k) for k, signal in enumerate(number)]


def emit_sum[Signal](
    emit_gate: GateEmitter[Signal], terms: Sequence[Term[Signal]], bit_count: int
) -> list[Signal]:
    """Return the sum of `terms` modulo 2**bit_count, at about two gates a term."""
    columns: list[deque[_Literal]] = [deque() for _ in range(bit_count + 1)]
    for signal, weight in terms:
        columns[min(abs(weight).bit_length() - 1, bit_count)].append(_Literal(signal, weight < 0))
    # The negative of a bit is its complement minus 1.
    constant = sum(weight for _, weight in terms if weight < 0)
    for index, column in enumerate(columns[:-1]):
        carry_in = _ONE if constant >> index & 1 else _ZERO
        while len(column) > 1 or carry_in is _ONE:
            inputs = [column.popleft() for _ in range(min(3, len(column)))]
            if len(inputs) < 3:
                inputs, carry_in = [*inputs, carry_in, _ZERO, _ZERO][:3], _ZERO
            column.append(_apply_function(emit_gate, lambda a, b, c: a ^ b ^ c, inputs))
            if index < bit_count - 1:
                carry = _apply_function(emit_gate, lambda a, b, c: a & b | c & (a | b), inputs)
                columns[index + 1].append(carry)
    return [_emit_signal(emit_gate, column[0] if column else _ZERO) for column in columns[:-1]]


def emit_transition[Signal](
    emit_gate: GateEmitter[Signal], family: RangeFamily, count: Sequence[Signal], is_live: Signal
) -> Signal:
    """Return whether a dead cell is born, or a live one survives."""
    birth, survival = (
        _emit_membership(emit_gate, count, ranges)
        for ranges in (family.birth_counts, family.survival_counts)
    )
    inputs = [_Literal(is_live), survival, birth]
    return _emit_signal(
        emit_gate, _apply_function(emit_gate, lambda a, b, c: a & b | ~a & c, inputs)
    )


def _emit_membership(
    emit_gate: GateEmitter[Any], number: Sequence[Any], ranges: Iterable[range]
) -> _Literal:
    """Return whether `number` is in one of `ranges`."""
    result = _ZERO
    for counts in ranges:
        comparisons = [_emit_is_at_least(emit_gate, number, n) for n in (counts.start, counts.stop)]
        result = _apply_function(emit_gate, lambda a, b, c: a | b & ~c, [result, *comparisons])
    return result


def _emit_is_at_least(emit_gate: GateEmitter[Any], number: Sequence[Any], limit: int) -> _Literal:
    def extend_comparison(first_index: int, result: int, *bits: int) -> int:
        for index, bit in enumerate(bits, first_index):
            result = result & bit if limit >> index & 1 else result | bit
        return result

    if not 0 < limit < 1 << len(number):
        return _ZERO if limit else _ONE
    lowest_index = (limit & -limit).bit_length() - 1
    result = _Literal(number[lowest_index])
    for index in range(lowest_index + 1, len(number), 2):
        inputs = [result, *map(_Literal, number[index : index + 2])]
        result = _apply_function(emit_gate, partial(extend_comparison, index), inputs)
    return result


def _apply_function(
    emit_gate: GateEmitter[Any], function: Callable[..., int], inputs: list[_Literal]
) -> _Literal:
    """Apply a bitwise `function`. Constants and inversions of `inputs` cost no gate."""
    signals = [literal.signal for literal in inputs if literal.signal is not None]
    variables = create_variables(len(signals))
    values = [(0 if signal is None else variables.pop()) ^ -inverts for signal, inverts in inputs]
    table = function(*values) % (1 << (1 << len(signals)))
    if len(signals) > 1:
        return _Literal(emit_gate(table, signals))
    return _Literal(signals[0] if signals and table in (1, 2) else None, bool(table & 1))


def _emit_signal[Signal](emit_gate: GateEmitter[Signal], literal: _Literal) -> Signal:
    signal: Signal = literal.signal
    if signal is None:
        return emit_gate(int(literal.is_inverted), [])
    return emit_gate(0b01, [signal]) if literal.is_inverted else signal
