"""One test for each kernel, which runs on the user's device before that kernel's first use.

Each fills a small engine with random cells, and returns whether the result equals the reference's.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from gpulife.engines import hashing
from gpulife.engines.base import ACTIVE_PASS_COUNT, Engine, compute_tile_reach, list_all_runs
from gpulife.engines.gpu import array_self_test, fill_kernel, reductions, tile_kernels
from gpulife.engines.gpu.ir import Kernel
from gpulife.engines.gpu.step_kernel import KernelConfig
from gpulife.engines.reference import ReferenceEngine
from gpulife.geometry import Box, Grid, Viewport, count_blocks
from gpulife.raster import Packed, States, pack_states, unpack_states
from gpulife.rules import Rule

if TYPE_CHECKING:
    from gpulife.engines.gpu.engine import GpuEngine

type EngineClass = type["GpuEngine"]

# Wider than one warp, with a partial tile at the right and at the bottom.
WIDTH, HEIGHT = 2203, 139
_RUNS = np.array([(0, 0, 35), (1, 3, 2), (2, 33, 2)], np.int64)
_BOX = Box(70, 3, 2000, 129)
_TWO_PLANE_RULE = "345/2/4"


def _create_engines(
    engine_class: EngineClass, rule: Rule | str, wraps: bool = True, box: Box | None = None
) -> tuple["GpuEngine", ReferenceEngine]:
    """Return the engine under test and the reference, with the same random cells in `box`."""
    rule = Rule(rule)
    x, y, width, height = box or (0, 0, WIDTH, HEIGHT)
    states = np.zeros((HEIGHT, WIDTH), np.uint8)
    rng = np.random.default_rng(1)
    random_states = rng.integers(min(3, rule.state_count), size=(height, width))
    if rule.has_marks:
        # If boundaries were as common as the other states, almost every cell would touch one.
        random_states = rng.integers(6 * 8 + 1, size=(height, width)) // 8
    if rule.radius > 1:
        # At one density, the counts of a large neighbourhood would all be nearly equal.
        is_live = rng.random((height, width)) < np.linspace(0, 1, width)
        random_states = np.where(is_live, 1, random_states & 2)
    states[y : y + height, x : x + width] = random_states
    grid = Grid(WIDTH, HEIGHT, rule.plane_count, wraps)
    engines = engine_class(grid, rule), ReferenceEngine(grid, rule)
    for engine in engines:
        engine.write_words(0, 0, pack_states(states, rule.plane_count))
    return engines


def _read_cells(engine: Engine) -> Packed:
    return engine.read_words(0, HEIGHT, 0, engine.grid.word_count)


def _read_states(engine: Engine) -> States:
    return unpack_states(_read_cells(engine), WIDTH)


def _compare_results(engine_class: EngineClass, compute_result: Callable[[Engine], Any]) -> bool:
    return np.array_equal(*map(compute_result, _create_engines(engine_class, _TWO_PLANE_RULE)))


def verify_step(engine_class: EngineClass, rule: Rule, wraps: bool, config: KernelConfig) -> bool:
    engine, reference = _create_engines(engine_class, rule, wraps)
    if config.is_tiled:
        masks = engine.step_tiles(config.generations, _RUNS)
        if not np.array_equal(masks, reference.step_tiles(config.generations, _RUNS)):
            return False
        engine.swap_buffers()
        reference.swap_buffers()
    else:
        engine.run_dense_passes(config, 1)
        reference.step(config.generations)
    return np.array_equal(_read_cells(engine), _read_cells(reference))


def _verify_count(engine_class: EngineClass) -> bool:
    return _compare_results(engine_class, lambda engine: engine.count_tiles(_RUNS))


def _verify_population(engine_class: EngineClass) -> bool:
    engine, reference = _create_engines(engine_class, _TWO_PLANE_RULE)
    return bool(engine.count_population() == np.count_nonzero(_read_states(reference)))


def _verify_differences(engine_class: EngineClass) -> bool:
    engine, reference = _create_engines(engine_class, _TWO_PLANE_RULE)
    other_engine, other_reference = _create_engines(engine_class, Rule(), box=_BOX)
    expected = np.count_nonzero(_read_states(reference) != _read_states(other_reference))
    return bool(other_engine.count_differences(engine) == expected)


def _verify_digest(engine_class: EngineClass) -> bool:
    engine, reference = _create_engines(engine_class, _TWO_PLANE_RULE)
    expected = reference.compute_digest_sums(list_all_runs(engine.grid), 2**33)
    return engine.compute_digest_sums(None, 2**33) == expected


def _verify_projections(engine_class: EngineClass) -> bool:
    engine, reference = _create_engines(engine_class, _TWO_PLANE_RULE, box=_BOX)
    is_occupied = _read_states(reference) > 0
    return all(
        np.array_equal(mask, pack_states(is_occupied.any(axis)[None].astype(np.uint8), 1)[0, 0])
        for axis, mask in enumerate(engine.read_projections())
    )


def _verify_extent(engine_class: EngineClass) -> bool:
    return _create_engines(engine_class, Rule(), box=_BOX)[0].compute_bounding_box() == _BOX


def _verify_views(engine_class: EngineClass, *shifts: int) -> bool:
    def render_views(engine: Engine) -> np.ndarray:
        sizes = ((min(99, count_blocks(WIDTH, n)), count_blocks(HEIGHT, n), n) for n in shifts)
        return np.concatenate([engine.render_view(Viewport(5, 1, *size)).ravel() for size in sizes])

    return _compare_results(engine_class, render_views)


def _verify_fill(engine_class: EngineClass) -> bool:
    engine, reference = _create_engines(engine_class, _TWO_PLANE_RULE)
    density, seed, first_row = 0.37, 2**63 + 5, 2**33
    engine.fill_box(_BOX, density, seed, first_row)
    rows, words = np.indices((HEIGHT, engine.grid.word_count), np.uint64)
    zeros = np.zeros_like(rows)
    row_keys = hashing.compute_soup_row_key(zeros + seed, rows + first_row)
    digits = zeros + hashing.compute_soup_threshold(density)
    state = hashing.compute_soup_counter(row_keys, words), digits, zeros, ~zeros
    while state[1].any():
        state = hashing.draw_soup_digit(*state)
    expected, box = (
        _read_states(reference),
        np.s_[_BOX.y : _BOX.y + _BOX.height, _BOX.x : _BOX.x + _BOX.width],
    )
    expected[box] = unpack_states(state[2][None], WIDTH)[box]
    return np.array_equal(_read_states(engine), expected)


def _verify_mark_rectangle(engine_class: EngineClass) -> bool:
    tile_set = _create_engines(engine_class, Rule())[0].create_tile_set()
    tile_set.mark_tiles((-2, 9), (2, 4), ACTIVE_PASS_COUNT)
    marks = tile_set.read_marks()
    expected = np.zeros_like(marks)
    expected[np.ix_([2, 0], range(-2, 9))] = ACTIVE_PASS_COUNT
    return np.array_equal(marks, expected)


def _verify_tile_passes(engine_class: EngineClass, rule: Rule, wraps: bool) -> bool:
    """Check the marks after a pass over three tiles at the seam, against the reference."""
    engine, reference = _create_engines(engine_class, rule, wraps)
    tile_set = engine.create_tile_set()
    tile_set.mark_tiles((-1, 2), (0, 1), 1)
    tile_set.run_passes(1, 1)
    runs, columns = np.array([(0, 0, 2), (0, 34, 1)]), (0, 1, 34)
    expected = np.zeros_like(tile_set.read_marks())
    reach = compute_tile_reach(rule)
    for column, mask in zip(columns, reference.step_tiles(1, runs).tolist(), strict=True):
        for quadrant in (quadrant for quadrant in range(4) if mask >> quadrant & 1):
            x, y = 64 * column + 32 * (quadrant % 2), 32 * (quadrant // 2)
            xs = np.arange(x - reach, min(x + 32, WIDTH) + reach)
            ys = np.arange(y - reach, y + 32 + reach)
            expected[np.ix_(ys % HEIGHT // 64, xs % WIDTH // 64)] = ACTIVE_PASS_COUNT
    reference.swap_buffers()
    index_count = len(columns) if engine.has_wide_atomics else len(runs) * tile_kernels.GROUP_SIZE
    return (
        np.array_equal(tile_set.read_marks(), expected)
        and np.array_equal(_read_cells(engine), _read_cells(reference))
        and tile_set.count_last_pass() == index_count + len(runs)
    )


def verify_kernel(generate_kernel: Callable[[], Kernel], engine: "GpuEngine") -> bool:
    """Test a rule-independent kernel on the device of `engine`, without using its cells."""
    engine_class = type(engine)

    def verify_tile_passes(_: EngineClass) -> bool:
        # The engine's rule, because its tiled kernel is about to be compiled anyway.
        return _verify_tile_passes(engine_class, engine.rule, engine.grid.wraps)

    tests: dict[Callable[[], Kernel], Callable[[EngineClass], bool]] = {
        reductions.generate_count_kernel: _verify_count,
        reductions.generate_population_kernel: _verify_population,
        reductions.generate_difference_kernel: _verify_differences,
        reductions.generate_digest_kernel: _verify_digest,
        reductions.generate_projection_kernel: _verify_projections,
        reductions.generate_extent_kernel: _verify_extent,
        reductions.generate_view_kernel: lambda _: _verify_views(engine_class, 0, 3, 6),
        reductions.generate_normalize_kernel: lambda _: _verify_views(engine_class, 7),
        fill_kernel.generate_fill_kernel: _verify_fill,
        tile_kernels.generate_mark_rectangle_kernel: _verify_mark_rectangle,
        tile_kernels.generate_collect_runs_kernel: verify_tile_passes,
        tile_kernels.generate_collect_groups_kernel: verify_tile_passes,
        tile_kernels.generate_mark_neighbours_kernel: verify_tile_passes,
    }
    return (tests | array_self_test.TESTS)[generate_kernel](engine_class)
