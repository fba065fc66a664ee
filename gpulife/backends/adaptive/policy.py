"""Decides when to move a universe between HashLife and a dense region.

A dense engine's cost is predictable from the tile count, and HashLife's is not. So HashLife runs
until it has lost a set allowance of time against that prediction. While the dense engine runs,
HashLife gets trials, whose intervals and allowances double: they cost a bounded share of the time,
and eventually one is long enough for its memoized results to pay.
"""

from gpulife.geometry import ceil_div

MAX_GENERATIONS = 2**64
"""Longer jumps count as this long, so that the products fit a float."""

# A dense step on two cores. Each stay on a dense engine replaces these estimates by a measurement.
_CALL_SECONDS, _PASS_SECONDS, _TILE_PASS_SECONDS, _TILE_GENERATION_SECONDS = 1e-4, 6e-5, 3e-7, 2e-8
_PASS_DEPTH = 31

_MOVE_SECONDS, _MOVE_TILE_SECONDS = 2e-3, 3e-6
_KERNEL_LOAD_SECONDS = 0.25
_TRIAL_INTERVAL_FACTOR = 16
"""The first interval between trials, in units of the time that moving the cells takes."""
_ALLOWANCE_FRACTION = 1 / 16


class SwitchPolicy:
    def __init__(self) -> None:
        self.tile_count = 0
        self._dense_cost_factor = 1.0
        self._trial_interval = 0.0
        self.start_hashlife()

    def start_hashlife(self) -> None:
        self._lost_seconds = 0.0

    def _estimate_dense_seconds(self, generations: int) -> float:
        generations = min(generations, MAX_GENERATIONS)
        pass_seconds = _PASS_SECONDS + self.tile_count * _TILE_PASS_SECONDS
        generation_seconds = self.tile_count * _TILE_GENERATION_SECONDS
        seconds = (
            ceil_div(generations, _PASS_DEPTH) * pass_seconds + generations * generation_seconds
        )
        return _CALL_SECONDS + self._dense_cost_factor * seconds

    def _estimate_move_seconds(self) -> float:
        return _MOVE_SECONDS + self.tile_count * _MOVE_TILE_SECONDS

    def record_hashlife_batch(self, generations: int, seconds: float) -> None:
        saving = self._estimate_dense_seconds(generations) if generations else 0
        self._lost_seconds = max(0.0, self._lost_seconds + seconds - saving)

    def should_leave_hashlife(self, jump_length: int, are_kernels_loaded: bool) -> bool:
        """Return whether HashLife is past its allowance, even if its present jump ended now."""
        allowance = max(self._estimate_move_seconds(), self._trial_interval * _ALLOWANCE_FRACTION)
        allowance += _KERNEL_LOAD_SECONDS * (not are_kernels_loaded)
        return self._lost_seconds > allowance + self._estimate_dense_seconds(jump_length)

    def start_dense(self) -> None:
        first_interval = _TRIAL_INTERVAL_FACTOR * self._estimate_move_seconds()
        self._trial_interval = max(first_interval, 2 * self._trial_interval)
        self._dense_seconds, self._predicted_seconds, self._recent_seconds = 0.0, 0.0, 0.0

    def record_dense_batch(self, generations: int, seconds: float) -> None:
        self._dense_seconds += seconds
        if self._dense_seconds > self._trial_interval / 2:
            self._recent_seconds += seconds
            self._predicted_seconds += self._estimate_dense_seconds(generations)

    def should_try_hashlife(self) -> bool:
        return self._dense_seconds > self._trial_interval

    def finish_dense(self) -> None:
        """Calibrate the prediction by the latter half of the stay."""
        self._dense_cost_factor *= self._recent_seconds / self._predicted_seconds
        self.start_hashlife()
