"""Searches for the inputs of a gate that is 1 in the cases `on_set` and 0 in `off_set`.

`divisors` maps each available signal to its value, masked to the union of the two sets.
"""

from collections.abc import Sequence

SignalValues = dict[int, int]


def find_equivalents(divisors: SignalValues, on_set: int, off_set: int) -> list[int]:
    """Return the signals that equal the target function or its complement."""
    return [signal for signal, value in divisors.items() if value in (on_set, off_set)]


def find_covers(divisors: SignalValues, inside: int, outside: int) -> list[tuple[int, int]]:
    """Return each signal that is constant on `inside`, with its equal cases in `outside`."""
    return [
        (signal, value & outside if overlap else value ^ outside)
        for signal, value in divisors.items()
        if value and (not (overlap := value & inside) or overlap == inside)
    ]


def find_pairs(divisors: SignalValues, on_set: int, off_set: int) -> list[tuple[int, int]]:
    """Return the pairs of signals from which a two-input gate can compute the target function."""
    by_value = {value: signal for signal, value in divisors.items()}
    pairs = [
        (signal, by_value[operand])
        for signal, value in divisors.items()
        if (operand := value ^ on_set) in by_value or (operand := value ^ off_set) in by_value
    ]
    for inside, outside in ((on_set, off_set), (off_set, on_set)):
        covers = find_covers(divisors, inside, outside)
        for index, (a, excess_a) in enumerate(covers):
            pairs += [(a, b) for b, excess_b in covers[:index] if not excess_a & excess_b]
    return pairs


def partition_cases(values: Sequence[int], case_set: int) -> list[int]:
    """Return the subset of `case_set` for each combination of `values`, in gate table order."""
    subsets = [case_set]
    for value in values:
        subsets = [half for subset in subsets for half in (subset ^ subset & value, subset & value)]
    return subsets


def find_conflicts(values: Sequence[int], on_set: int, off_set: int) -> list[tuple[int, int]]:
    """Return each (on cases, off cases) that `values` do not distinguish."""
    subsets = partition_cases(values, on_set | off_set)
    return list(filter(all, ((subset & on_set, subset & off_set) for subset in subsets)))
