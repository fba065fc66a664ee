"""Random Larger than Life rules, and cells that exercise every count of such a rule."""

import numpy as np

from gpulife.rules import Rule
from gpulife.rules.range_family import Shape


def generate_range_rule(rng, radius, shape, state_count=2, interval_count=1, min_birth=1):
    max_count = Shape(shape).count_cells(radius) - 1

    def generate_list(min_count):
        limits = np.sort(rng.integers(min_count, max_count + 1, 2 * interval_count))
        return ",".join(f"{low}-{high}" for low, high in limits.reshape(-1, 2))

    return Rule(
        f"R{radius},C{state_count},S{generate_list(0)},B{generate_list(min_birth)},N{shape}"
    )


def generate_graded_states(rng, width, height, rule):
    """Return cells whose density rises from 0 on the left to 1 on the right."""
    is_live = rng.random((height, width)) < np.linspace(-0.1, 1.1, width + 2)[1:-1]
    other_states = rng.integers(rule.state_count, size=(height, width), dtype=np.uint8)
    return np.where(
        is_live, 1, other_states * (other_states > 1) * (rng.random(is_live.shape) < 0.3)
    ).astype(np.uint8)
