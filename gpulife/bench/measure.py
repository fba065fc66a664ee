"""Timing of one case on one engine."""

import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from gpulife.bench.cases import BenchConfig, Case
from gpulife.bench.confirmation import compute_expectation
from gpulife.errors import SizeError
from gpulife.rules import Rule
from gpulife.universe import Universe

StepTimer = Callable[[int], float]
"""Advances a universe by a generation count, and returns the elapsed seconds."""


@dataclass(frozen=True)
class Timing:
    case: Case
    engine: str
    rates: list[float]
    """The generations per second of each sample."""
    digest: str
    second_engine: str
    is_whole_compared: bool
    """If false, only sampled regions were compared with `second_engine`."""
    is_confirmed: bool

    @property
    def median_rate(self) -> float:
        return statistics.median(self.rates)

    @property
    def spread(self) -> float:
        """Half the range of `rates`, as a fraction of their median."""
        return (max(self.rates) - min(self.rates)) / 2 / self.median_rate


def measure_case(
    case: Case, engine: str, rule: Rule, threads: int | None, config: BenchConfig
) -> Timing:
    # Imported here because it loads Numba.
    from gpulife.backends.partitioned.streamed import StreamedBackend

    side = case.side
    universe = Universe(side, side, rule, engine, threads=threads, skip_settled=not case.is_dense)
    if isinstance(universe.backend.delegate, StreamedBackend):
        # Its rate would be that of the transfers, not of the engine.
        raise SizeError(f"a {side}x{side} universe does not fit the {engine} engine twice")
    universe.prepare(1 if case.is_single_step else case.generations)

    def time_steps(generations: int) -> float:
        universe.wait()
        start_time = time.perf_counter()
        for _ in range(generations if case.is_single_step else 1):
            universe.step(1 if case.is_single_step else generations)
        universe.wait()
        return time.perf_counter() - start_time

    case.initialize_cells(universe)
    expectation = compute_expectation(universe, case)
    # A device that reads as all zeros would agree with any engine that steps those zeros.
    has_cells = universe.population > 0
    time_steps(case.generations)
    digest, is_confirmed = universe.digest(), has_cells and expectation.is_met_by(universe)
    if case.is_dense:
        rate_iterator = _iter_dense_rates(case, time_steps, config.min_sample_seconds)
    else:
        rate_iterator = _iter_sparse_rates(universe, case, time_steps)
    rates = [next(rate_iterator) for _ in range(config.sample_count)]
    return Timing(
        case, engine, rates, digest, expectation.engine, expectation.is_whole, is_confirmed
    )


def _iter_dense_rates(case: Case, time_steps: StepTimer, min_seconds: float) -> Iterator[float]:
    generations = case.generations
    while True:
        seconds = time_steps(generations)
        if seconds >= min_seconds:
            yield generations / seconds
        else:
            generations *= max(2, min(16, round(1.2 * min_seconds / seconds)))


def _iter_sparse_rates(universe: Universe, case: Case, time_steps: StepTimer) -> Iterator[float]:
    while True:
        case.initialize_cells(universe)
        yield case.generations / time_steps(case.generations)
