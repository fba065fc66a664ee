"""Finds the first generation that repeats an earlier one, at little more than the cost of a run.

    samples     |--|---|----|-----|-----|      about sqrt(generation) apart
    last check                          ||||||  every generation of one more interval

Two equal samples are a multiple of the period apart. The search then returns to a stored state, and
narrows down where the cycle begins. If the last generation is on a cycle that has already closed,
some generation of the next interval equals a sample, so a negative answer is exact too.
Timings affect where the samples are, and never the answer.
"""

import math
import random
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from gpulife.geometry import ceil_div
from gpulife.universe.editing import EditableUniverse
from gpulife.universe.repeat_proofs import (
    Sample,
    compute_checksum,
    compute_max_interval,
    compute_state_digest,
    detect_escape,
    has_new_window,
    take_sample,
)
from gpulife.universe.stored_state import StoredState

INTERVAL_UNIT = 96
"""A multiple of the engines' pass depths, and of the periods of ash."""
_INTERVAL_PER_ROOT = 6
"""The longest planned interval, in square roots of the run's length so far."""
MAX_INTERVAL_PER_ROOT = 40
"""With a longer interval, sampling the run again costs less than the last check."""
_STEP_TO_SAMPLE_RATIO = 12
_STEP_TO_STORE_RATIO = 30
_STORE_TO_SAMPLE_RATIO = 4
"""An estimate, until a state has been stored."""
_REPLAY_FRACTION = 1 / 8
"""States are stored this fraction of the run's time apart."""
_CHECKSUMS_PER_ROUND, _DIGEST_PAIRS_PER_ROUND = 48, 8


class Cycle(NamedTuple):
    period: int
    stable_since: int
    """The first generation that recurs."""

    @property
    def first_repeat(self) -> int:
        return self.stable_since + self.period


class CycleSearch:
    """Only this object and plain steps may change `universe`.

    `origin` and `samples` continue an earlier search. `step` replaces `universe.step`.
    """

    def __init__(
        self,
        universe: EditableUniverse,
        origin: StoredState | None = None,
        samples: Iterable[Sample] = (),
        step: Callable[[int], None] | None = None,
    ) -> None:
        self._universe, self._step = universe, step or universe.step
        self.origin = origin or StoredState.capture(universe)
        self.cycle: Cycle | None = None
        self.samples = list(samples)
        self.next_sample_generation = universe.generation
        self._generations_by_digest = {
            sample.digest: sample.generation for sample in reversed(self.samples)
        }
        self._recent_states: deque[StoredState] = deque(maxlen=2)
        self._probe_states: deque[StoredState] = deque(maxlen=2)
        self._pinned_states: list[StoredState] = []
        self._min_interval, self._random = INTERVAL_UNIT, random.Random(0)
        self._start_time = self._sample_time = self._store_time = time.perf_counter()
        self._sample_seconds, self._store_seconds = math.inf, 0.0

    def run_to(self, end_generation: int, timeout: float = math.inf) -> None:
        """Step to the first repeat, `end_generation`, or the first sample after `timeout`."""
        universe, deadline, is_last = self._universe, time.perf_counter() + timeout, False
        while not (self.cycle or is_last):
            self._step(
                max(0, min(end_generation, self.next_sample_generation) - universe.generation)
            )
            is_last = universe.generation >= end_generation or time.perf_counter() > deadline
            self.examine_generation(is_last)

    def examine_generation(self, is_last: bool) -> None:
        """Take a sample. If `is_last`, `cycle` stays None only if nothing has repeated so far.

        If the universe has passed the first repeat, it returns to it.
        """
        generation = self._universe.generation
        earlier = self._record_sample()
        if earlier is None and (not is_last or has_new_window(self._universe, self.samples)):
            return
        with self.preserve_state() as restoration:
            if earlier is None:
                earlier = self._find_hidden_repeat()
            if earlier is not None:
                cycle = self._locate_cycle(earlier)
                if cycle.first_repeat < generation:
                    self._return_to_first_repeat(cycle)
                    restoration.pop_all()
                self.cycle = cycle

    def _return_to_first_repeat(self, cycle: Cycle) -> None:
        universe = self._universe
        if cycle.period > INTERVAL_UNIT or universe.generation <= cycle.first_repeat:
            self.seek_generation(cycle.first_repeat)
        else:
            # Going round a short cycle costs less than restoring a state.
            self._step((cycle.first_repeat - universe.generation) % cycle.period)
            universe.generation = cycle.first_repeat

    @contextmanager
    def preserve_state(self) -> Iterator[ExitStack]:
        """Return to the present generation on exit, unless the yielded stack has been emptied."""
        self._pinned_states.append(state := StoredState.capture(self._universe))
        with ExitStack() as cleanup, ExitStack() as restoration:
            cleanup.callback(self._pinned_states.pop)
            restoration.callback(self.seek_generation, state.generation)
            yield restoration

    def seek_generation(self, generation: int) -> None:
        """Go to `generation`, from the nearest earlier state."""
        state = self._find_state(generation)
        if not state.generation <= self._universe.generation <= generation:
            state.restore(self._universe)
        if generation > self._universe.generation:
            self._step(generation - self._universe.generation)

    def _find_state(self, max_generation: int) -> StoredState:
        states = self.origin, *self._recent_states, *self._probe_states, *self._pinned_states
        candidates = (state for state in states if state.generation <= max_generation)
        return max(candidates, key=lambda state: state.generation)

    def _record_sample(self) -> int | None:
        """Return the earlier generation that equals the present one, if a sample has it."""
        universe = self._universe
        universe.wait()
        start_time = time.perf_counter()
        sample, step_seconds = take_sample(universe), start_time - self._sample_time
        # The minimum excludes compilation.
        self._sample_seconds = min(self._sample_seconds, time.perf_counter() - start_time)
        earlier = self._generations_by_digest.setdefault(sample.digest, sample.generation)
        if not self.samples or self.samples[-1].generation < sample.generation:
            self.samples.append(sample)
        if earlier != sample.generation:
            return earlier
        age = sample.generation - self.origin.generation
        if step_seconds < _STEP_TO_SAMPLE_RATIO * self._sample_seconds:
            self._min_interval = max(INTERVAL_UNIT, min(2 * self._min_interval, age // 4))
        interval = max(self._min_interval, _INTERVAL_PER_ROOT * math.isqrt(age))
        self.next_sample_generation = sample.generation + self._align_interval(age, interval)
        self._store_state_if_due()
        self._sample_time = time.perf_counter()
        return None

    def _align_interval(self, age: int, max_interval: int) -> int:
        """Return the length of the interval that starts `age` generations after the origin."""
        surface = self._universe.surface
        if self._universe.engine == "hashlife":
            # Aligned jumps of a power of two share the most results.
            interval = 1 << max_interval.bit_length() - 1
            return interval - age % interval
        # With random lengths, a period p takes about √p samples, by the birthday paradox.
        unit_count = max(1, max_interval // INTERVAL_UNIT)
        interval = INTERVAL_UNIT * self._random.randint(ceil_div(2 * unit_count, 3), unit_count)
        if surface and surface.wraps:
            # A glider circles the torus in a divisor of this, so its period takes few samples.
            stride = math.lcm(4 * surface.width, 4 * surface.height, INTERVAL_UNIT)
            stride <<= (interval // stride).bit_length()
            interval = min(interval, stride - age % stride)
        return interval

    def _store_state_if_due(self) -> None:
        start_time = time.perf_counter()
        store_seconds = self._store_seconds or _STORE_TO_SAMPLE_RATIO * self._sample_seconds
        if start_time - self._store_time > max(
            _STEP_TO_STORE_RATIO * store_seconds, _REPLAY_FRACTION * (start_time - self._start_time)
        ):
            self._recent_states.append(StoredState.capture(self._universe))
            self._store_time = time.perf_counter()
            self._store_seconds = self._store_time - start_time

    def _find_hidden_repeat(self) -> int | None:
        """Step until the universe equals a sample, and return the sample's generation.

        Return None if no generation up to the present one repeats, and perhaps if a later one does.
        """
        universe, start = self._universe, self.origin.generation
        end, interval = universe.generation, compute_max_interval(self.samples)
        root = math.isqrt(end - start)
        max_interval = max(INTERVAL_UNIT, MAX_INTERVAL_PER_ROOT * root)
        timeout = min(interval, max_interval) * self._sample_seconds
        if not universe.surface and detect_escape(universe, self.samples, self._step, timeout):
            return None
        if interval > max_interval:
            del self.samples[1:]
            self._generations_by_digest = {self.samples[0].digest: start}
            self.seek_generation(start)
            while (earlier := self._record_sample()) is None and universe.generation < end:
                age = universe.generation - start
                length = self._align_interval(age, max(1, _INTERVAL_PER_ROOT * root))
                self._step(min(length, end - universe.generation))
            if earlier is not None:
                return earlier
        self.seek_generation(end)
        checksums = {sample.checksum for sample in self.samples}
        for _ in range(compute_max_interval(self.samples) - 1):
            self._step(1)
            if _may_equal(checksums, universe):
                earlier = self._generations_by_digest.get(compute_state_digest(universe))
                if earlier is not None:
                    return earlier
        return None

    def _compute_digest_at(self, generation: int) -> str:
        self.seek_generation(generation)
        return compute_state_digest(self._universe)

    def _locate_cycle(self, earlier: int) -> Cycle:
        """Return the cycle, given that the present generation equals generation `earlier`."""
        period = self._reduce_period(self._universe.generation - earlier)
        # Generation `high` is on the cycle, and generation `low` is not.
        low, high = self.origin.generation - 1, earlier
        last_digests = {sample.generation % period: sample.digest for sample in self.samples}
        for sample in self.samples:
            if sample.digest != last_digests[sample.generation % period]:
                low = sample.generation
        low, high = self._narrow_to_period(low, high, period)
        while high - low > 1:
            first = max(low, self._find_state(high - 1).generation)
            probes, digests = (
                range(first, high, ceil_div(high - first, _DIGEST_PAIRS_PER_ROUND)),
                {},
            )
            for generation in sorted({*probes, *(probe + period for probe in probes)}):
                digests[generation] = self._compute_digest_at(generation)
                # The next round starts from these.
                if probes.step > 1 and (generation == first or generation == first + period > high):
                    self._probe_states.append(StoredState.capture(self._universe))
            for probe in probes:
                if digests[probe] == digests[probe + period]:
                    high = probe
                    break
                low = probe
        return Cycle(period, high)

    def _narrow_to_period(self, low: int, high: int, period: int) -> tuple[int, int]:
        """Return `low` and `high` at most `period` apart. `high` is the generation of a sample."""
        universe = self._universe
        target = next(sample for sample in self.samples if sample.generation == high)
        while high - low > period:
            first = max(low, self._find_state(high - period).generation)
            stride = period * ceil_div((high - first) // period, _CHECKSUMS_PER_ROUND)
            probes = range(high - (high - first) // stride * stride, high, stride)
            for probe in probes:
                self.seek_generation(probe)
                if (
                    _may_equal({target.checksum}, universe)
                    and compute_state_digest(universe) == target.digest
                ):
                    high = probe
                    break
                low = probe
                if probe == probes.start and self._find_state(probe).generation < probe - stride:
                    self._probe_states.append(StoredState.capture(universe))
        return low, high

    def _reduce_period(self, multiple: int) -> int:
        """Return the period of the present generation, which divides `multiple`."""
        start, digest = self._universe.generation, compute_state_digest(self._universe)
        if multiple > 2**40:
            # Factoring it may take too long, and a period seldom has a large prime factor.
            smooth_part = math.gcd(multiple, math.factorial(4096))
            if self._compute_digest_at(start + smooth_part) == digest:
                start, multiple = start + smooth_part, smooth_part
        divisors = _list_divisors(multiple)[:-1]
        return next((d for d in divisors if self._compute_digest_at(start + d) == digest), multiple)


def _may_equal(checksums: set[int | None], universe: EditableUniverse) -> bool:
    checksum = compute_checksum(universe)
    return checksum in checksums or checksum is None or None in checksums


def _list_divisors(number: int) -> list[int]:
    divisors, factor = {1}, 2
    while number > 1:
        if number % factor:
            factor = factor + 1 if factor * factor < number else number
        else:
            number //= factor
            divisors |= {divisor * factor for divisor in divisors}
    return sorted(divisors)
