"""The step loop. It steps in short batches, so that a run can be observed and interrupted."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from gpulife.errors import FileError, KernelError, SizeError
from gpulife.system.signals import StopRequest
from gpulife.universe import Universe

STEP_BATCH_SECONDS = 0.2

_log = logging.getLogger("gpulife")


class RunObserver:
    """Callbacks of the step loop."""

    def get_max_step_count(self, generation: int) -> int | None:
        """Return the maximum generation count until the next `on_step`, or None for no limit."""
        return None

    def on_step(self, universe: Universe) -> bool | None:
        """Handle the initial state or the end of a step batch. Return True to end the run."""
        return None

    def on_finish(self, universe: Universe) -> None:
        """Handle the end of the run, whether or not it reached its target."""


class ErrorHandler:
    """Logs and counts failed writes and exceeded limits, so that the other outputs survive."""

    def __init__(self) -> None:
        self.error_count = 0

    @contextmanager
    def catch_errors(self) -> Iterator[None]:
        try:
            yield
        except (FileError, KernelError, SizeError) as error:
            self.report_error(str(error))

    def report_error(self, message: str) -> None:
        self.error_count += 1
        _log.error("gpulife: %s", message)


class StepStopwatch:
    """Adds up the time of steps, without the kernels that they compile or load on first use."""

    def __init__(self) -> None:
        self.seconds = 0.0

    def time_step(self, universe: Universe, generations: int) -> None:
        # Imported here because it loads Numba.
        from gpulife.system.numba_internals import time_compiler

        start_time, start_compile_seconds = time.perf_counter(), universe.compile_seconds
        numba_seconds: list[float] = []
        try:
            with time_compiler(numba_seconds.append):
                universe.step(generations, STEP_BATCH_SECONDS)
        finally:
            # The two measurements overlap.
            compile_seconds = max(
                [universe.compile_seconds - start_compile_seconds, *numba_seconds]
            )
            self.seconds += time.perf_counter() - start_time - compile_seconds


def step_to_target(
    universe: Universe,
    target_generation: int,
    observers: Sequence[RunObserver],
    stop_request: StopRequest,
    error_handler: ErrorHandler,
) -> float:
    """Step until `target_generation`, a signal or an observer's request. Return the step seconds.

    A SizeError or KernelError from a step ends the run. An observer that raises either, or
    FileError, is removed.
    """
    stopwatch, has_failed = StepStopwatch(), False
    if universe.generation < target_generation:
        # The first step reports the same limit, after the observers have seen the initial state.
        with suppress(SizeError, KernelError):
            universe.prepare(target_generation - universe.generation)
    while True:
        pending_observers, observers, should_stop = observers, [], has_failed
        for observer in pending_observers:
            with error_handler.catch_errors():
                should_stop |= bool(observer.on_step(universe))
                observers.append(observer)
        if should_stop or stop_request.signal or universe.generation >= target_generation:
            break
        limits = (observer.get_max_step_count(universe.generation) for observer in observers)
        length = min([target_generation - universe.generation, *filter(None, limits)])
        try:
            stopwatch.time_step(universe, length)
        except (SizeError, KernelError) as error:
            error_handler.report_error(f"stopped at generation {universe.generation}: {error}")
            has_failed = True
    for observer in observers:
        with error_handler.catch_errors():
            observer.on_finish(universe)
    return stopwatch.seconds
