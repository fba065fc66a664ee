"""Finds that a universe on a dense engine has become periodic, so that a step can skip periods."""

import math
import random
import time

from gpulife.backends.base import Backend
from gpulife.backends.step_length import align_step_length
from gpulife.errors import SizeError

MIN_SAMPLE_GENERATIONS = 1024
MIN_SAMPLE_SECONDS = 0.002
MAX_OVERHEAD = 0.01
"""The fraction of the stepping time that digests may take."""
MIN_REMAINING_SECONDS = 0.5
"""A shorter step would not repay loading the digest's kernel."""
_MAX_SAMPLE_COUNT = 1 << 16


class PeriodFinder:
    """Samples digests between batches. Two equal ones are a whole number of periods apart.

    The intervals are random, so a period p takes about √p samples, by the birthday paradox.
    A torus is also sampled at multiples of the time in which a glider circles it: its period is
    usually a small multiple of that, and is then found in a few samples.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget the past. Call it whenever the cells or the rule change other than by a step."""
        self._generations_by_digest: dict[tuple[int, int, int], int] = {}
        self._period = self._generation = self._interval_start = self._planned_end = 0
        self._stride, self._can_sample = 0, True
        self._interval_end, self._interval_seconds = MIN_SAMPLE_GENERATIONS, 0.0

    def plan_steps(self, generations: int) -> None:
        """Note that the next steps add up to `generations`, however short each one is."""
        self._planned_end = self._generation + generations

    def advance(self, backend: Backend, max_generations: int, step_length: int) -> int:
        """Return `backend.advance`, plus any whole periods that fit in `max_generations`."""
        if self._period and backend.can_skip_periods:
            return self._skip_periods(backend, max_generations, step_length)
        can_sample = backend.can_skip_periods and self._can_sample
        if not can_sample or max_generations < MIN_SAMPLE_GENERATIONS:
            generations = backend.advance(max_generations, step_length)
            self._generation += generations
            return generations
        limit, start_time = max_generations, time.perf_counter()
        if self._generations_by_digest:
            limit = min(limit, max(backend.pass_depth, self._interval_end - self._generation))
        if self._stride:
            limit = min(limit, self._stride - self._generation % self._stride)
        generations = backend.advance(limit, step_length)
        self._generation += generations
        is_aligned = self._stride and generations and not self._generation % self._stride
        is_due = is_aligned or self._generation >= self._interval_end
        if is_due := is_due and generations < max_generations:
            backend.synchronize()
        self._interval_seconds += time.perf_counter() - start_time
        if is_due:
            self._finish_interval(
                backend, max(max_generations - generations, self._planned_end - self._generation)
            )
        return generations

    def _skip_periods(self, backend: Backend, max_generations: int, step_length: int) -> int:
        generations = max_generations - max_generations % self._period
        generations = generations or backend.advance(max_generations, step_length)
        self._generation += generations
        # A multiple of the period leaves a long remainder in every step, so keep reducing it.
        if generations == max_generations and step_length % self._period >= MIN_SAMPLE_GENERATIONS:
            self._record_sample(backend)
        return generations

    def _record_sample(self, backend: Backend) -> None:
        if not self._can_sample:
            return
        samples = self._generations_by_digest
        if len(samples) == _MAX_SAMPLE_COUNT:
            samples.clear()
        try:
            # Under B0, the infinite plane's cells are relative to a background that may alternate.
            state = *backend.compute_digest_sums(), self._generation % 2
        except SizeError:
            # The plane's digest needs a quadtree, but the step does not.
            self._can_sample = False
            return
        period = self._generation - samples.setdefault(state, self._generation)
        self._period = math.gcd(self._period, period)

    def _finish_interval(self, backend: Backend, remaining: int) -> None:
        rate = min(self._generation - self._interval_start, 2**64) / max(
            self._interval_seconds, 1e-9
        )
        samples, seconds = self._generations_by_digest, MIN_REMAINING_SECONDS
        if remaining > rate * MIN_REMAINING_SECONDS:
            start_time = time.perf_counter()
            self._record_sample(backend)
            # The first digest may have loaded its kernel.
            digest_seconds = (time.perf_counter() - start_time) * (len(samples) > 1)
            seconds = max(MIN_SAMPLE_SECONDS, digest_seconds / MAX_OVERHEAD)
        # A private generator, because the caller may have seeded the module's.
        jitter = 1 + random.Random(self._generation).random()
        length = max(MIN_SAMPLE_GENERATIONS, rate * seconds) * jitter
        self._interval_start, self._interval_seconds = self._generation, 0.0
        self._interval_end = self._generation + align_step_length(length, backend.pass_depth)
        if samples and (grid := backend.grid) and grid.wraps:
            stride = math.lcm(4 * grid.width, 4 * grid.height, backend.pass_depth)
            self._stride = stride << (int(length) // stride).bit_length()
