"""The hashlife backend, for the infinite plane and for tori whose sides are powers of two."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from gpulife.backends.base import SOUP_BYTES_PER_CELL, Backend, BackendConfig, StampMode
from gpulife.backends.hashlife import torus
from gpulife.engines.cpu.target import CompiledModule
from gpulife.engines.random_fill import generate_soup
from gpulife.errors import RuleError, SizeError
from gpulife.geometry import (
    MAX_PLANE_COORDINATE,
    PLANE_BOX,
    TILE_SIZE,
    WORD_BITS,
    Box,
    Grid,
    Viewport,
    is_power_of_two,
    split_at_seam,
)
from gpulife.quadtree.evaluation import ERASE, OVERLAY, PARTIAL_STEP, TOGGLE, Evaluation
from gpulife.quadtree.leaf_codegen import compile_leaf_step
from gpulife.quadtree.rasters import TreeRaster, build_tree, build_tree_from_blocks
from gpulife.quadtree.store import NodeStore
from gpulife.quadtree.summaries import MAX_LEVEL
from gpulife.quadtree.tree import Quadtree, compute_level
from gpulife.raster import PackedBlock, Raster, ViewImage
from gpulife.rules import Rule
from gpulife.rules.background import check_plane_rule
from gpulife.system.memory import require_memory

BATCH_NODE_COUNT = 2048
"""The nodes that one batch evaluates: some milliseconds."""
FIRST_JUMP_LENGTH = 64
_FAST_JUMP_SECONDS, _SLOW_JUMP_SECONDS = 1.0, 5.0
_SOUP_BLOCK_WORDS = 4096


class _Jump(NamedTuple):
    """An evaluation that advances the whole tree, and may take many batches."""

    generations: int
    root: Quadtree
    evaluation: Evaluation
    leaf_module: CompiledModule
    """Owns the code that `evaluation` calls, which the cache of modules may evict."""


class HashLifeBackend(Backend):
    """A long step is a series of jumps that grow geometrically, so that it shows progress.

    On the plane, the tree is always the smallest square around the origin that holds the cells.
    """

    engine_name = "hashlife"

    def __init__(self, config: BackendConfig, grid: Grid | None, rule: Rule) -> None:
        self.check_support(config, grid, rule)
        super().__init__(config, grid, rule)
        self.store = NodeStore(rule.plane_count, config.memory_limit)
        self._parity = 0
        self.clear_cells()

    @classmethod
    def check_support(cls, config: BackendConfig, grid: Grid | None, rule: Rule) -> None:
        if not rule.has_table:
            raise RuleError(
                f"hashlife cannot run the {rule.family.name} rule {rule}: use the engine auto"
            )
        if grid is None:
            check_plane_rule(rule)
        elif not (
            grid.wraps
            and is_power_of_two(grid.width * grid.height)
            and max(grid.width, grid.height) <= MAX_PLANE_COORDINATE
        ):
            raise SizeError(
                "hashlife needs the infinite plane, or a torus whose sides are powers of two up to "
                f"2^62; got a {grid.width}x{grid.height} {'torus' if grid.wraps else 'plane'}"
            )

    @property
    def pass_depth(self) -> int:
        return 1

    def get_tree(self) -> Quadtree:
        return self._tree

    def _replace_tree(self, tree: Quadtree) -> None:
        """Adopt the result of an edit, after which the earlier jumps predict nothing."""
        self._tree = tree if self.grid else tree.trim_square()
        self._restart_jumps()

    def _restart_jumps(self) -> None:
        self._jump: _Jump | None = None
        self._jump_limit, self._jumped_generations = FIRST_JUMP_LENGTH, 0
        self._jump_seconds = self._total_seconds = 0.0

    def clear_cells(self) -> None:
        grid = self.grid
        level = compute_level(max(grid.width, grid.height) if grid else 1)
        corner = 0 if grid else -1 << level - 1
        self._replace_tree(Quadtree(self.store, 0, level, corner, corner))

    def set_rule(self, rule: Rule) -> None:
        self.check_support(self.config, self.grid, rule)
        self._replace_tree(self.get_tree())
        self.store.forget_results()
        self.rule = rule

    def set_generation(self, generation: int) -> None:
        if self._has_alternating_background and generation % 2 != self._parity:
            self._replace_tree(self.get_tree())
        self._parity = generation % 2

    @property
    def _has_alternating_background(self) -> bool:
        family = self.rule.family
        return not self.grid and family.fills_empty_space and not family.sustains_full_space

    def prepare_kernels(self, generations: int) -> None:
        compile_leaf_step(self.rule, not self.grid)
        self.count_population()
        self._start_jump(1).evaluation.run(Quadtree(self.store), 0)

    def synchronize(self) -> None:
        """Do nothing: every operation is synchronous."""

    def advance(self, max_generations: int, step_length: int) -> int:
        if not (self._tree.index or (self.grid and self.rule.fills_empty_space)):
            self._parity ^= max_generations % 2
            return max_generations
        generations, start_time = self._plan_jump(max_generations), time.perf_counter()
        try:
            if not (self._jump and self._jump.generations == generations):
                self._jump = self._start_jump(generations)
            tree = self._continue_jump(self._jump)
        except SizeError:
            # A shorter jump needs fewer nodes, and stops nearer to the limit of the coordinates.
            self._jump, self._jump_limit = None, 1 << (generations - 1).bit_length() >> 1 or 1
            if generations == 1:
                raise
            return 0
        self._jump_seconds += time.perf_counter() - start_time
        if tree is None:
            return 0
        self._tree, self._jump = tree, None
        self._parity ^= generations % 2
        self._record_jump(generations)
        return generations

    def _plan_jump(self, max_generations: int) -> int:
        """Return the next jump's length. Jumps that end at aligned times share more results."""
        if self._parity and self._has_alternating_background:
            return 1  # The memoized futures start at even generations.
        if max_generations <= self._jump_limit:
            return max_generations
        return self._jump_limit - self._jumped_generations % self._jump_limit

    def _record_jump(self, generations: int) -> None:
        seconds, self._jump_seconds = self._jump_seconds, 0.0
        self._jumped_generations += generations
        self._total_seconds += seconds
        # An interrupt discards a jump, so a slow one must be a small part of the run.
        if self._jumped_generations >= self._jump_limit:
            if seconds < _FAST_JUMP_SECONDS:
                self._jump_limit *= 4
            elif seconds < max(_SLOW_JUMP_SECONDS, self._total_seconds / 8):
                self._jump_limit *= 2

    def _start_jump(self, generations: int) -> _Jump:
        # The result is the central half, which must hold the cells however far they spread.
        tree, grid = self._tree, self.grid
        level = max(tree.level + 2, generations.bit_length() + 3)
        root = torus.repeat_grid(tree, grid, level) if grid else tree.pad_square(level)
        leaf_module, leaf_function = compile_leaf_step(self.rule, not grid)
        evaluation = Evaluation(
            self.store,
            PARTIAL_STEP,
            level,
            generations,
            leaf_function=leaf_function,
            parity=self._parity * self._has_alternating_background,
            changes_empty_space=bool(grid and self.rule.fills_empty_space),
        )
        return _Jump(generations, root, evaluation, leaf_module)

    def _continue_jump(self, jump: _Jump) -> Quadtree | None:
        index, level = jump.evaluation.run(jump.root, BATCH_NODE_COUNT), jump.root.level - 1
        if index is None:
            return None
        if grid := self.grid:
            return Quadtree(self.store, index, level).crop_box(Box(0, 0, grid.width, grid.height))
        corner = -1 << level - 1
        tree = Quadtree(self.store, index, level, corner, corner).trim_square()
        if tree.level > MAX_LEVEL or (
            tree.level == MAX_LEVEL
            and PLANE_BOX.compute_margin(tree.summarize().box or PLANE_BOX) < 0
        ):
            raise SizeError("the pattern has reached the limit of x and y, [-2**62, 2**62]")
        return tree

    def count_population(self) -> int:
        return self.get_tree().summarize().population

    def compute_bounding_box(self, across_seam: bool) -> Box | None:
        if across_seam and self.grid:
            return torus.find_wrapped_box(self.get_tree(), self.grid)
        return self.get_tree().summarize().box

    def compute_digest_sums(self) -> tuple[int, int]:
        tree = self.get_tree()
        return torus.compute_digest_sums(tree, self.grid) if self.grid else tree.summarize().digest

    def render_view(self, viewport: Viewport) -> ViewImage:
        if self.grid:
            return torus.render_wrapped_view(self.get_tree(), viewport, self.grid)
        return self.get_tree().render_view(viewport)

    def get_region(self, box: Box) -> Raster:
        tree = torus.unfold_tree(self.get_tree(), box, self.grid) if self.grid else self.get_tree()
        return TreeRaster.from_box(tree, box)

    def stamp_raster(self, box: Box, raster: Raster, mode: StampMode) -> None:
        cells = build_tree(self.store, raster).translate(box.x, box.y)
        tree = self._erase_box(box) if mode == "replace" else self.get_tree()
        self._replace_tree(self._merge_box(tree, box, cells, TOGGLE if mode == "xor" else OVERLAY))

    def fill_box(self, box: Box, density: float, seed: int) -> None:
        if density == 1:
            cells = Quadtree.from_box(self.store, box)
        else:
            _, _, width, height = box.align_outwards(TILE_SIZE)
            byte_count = int(width * height * SOUP_BYTES_PER_CELL) * self.rule.plane_count
            require_memory(byte_count, f"a soup of {box.width}x{box.height} cells")
            cells = Quadtree(self.store).crop_box(box)
            for part, x, y in _split_box(box, self.grid):
                soup = self._generate_soup(part, density, seed).translate(x - part.x, y - part.y)
                cells = cells.merge_tree(soup, OVERLAY)
        self._replace_tree(self._merge_box(self._erase_box(box), box, cells, OVERLAY))

    def _generate_soup(self, box: Box, density: float, seed: int) -> Quadtree:
        left, top, width, height = box.align_outwards(TILE_SIZE)

        def iter_blocks() -> Iterator[PackedBlock]:
            for y in range(0, height, TILE_SIZE):
                for x in range(0, width, _SOUP_BLOCK_WORDS * WORD_BITS):
                    word_count = min(_SOUP_BLOCK_WORDS, (width - x) // WORD_BITS)
                    extent = top + y, TILE_SIZE, (left + x) // WORD_BITS, word_count
                    yield PackedBlock(x, y, generate_soup(*extent, 1, density, seed, 1))

        tree = build_tree_from_blocks(self.store, max(width, height), iter_blocks())
        return tree.translate(left, top).crop_box(box)

    def erase_box(self, box: Box) -> None:
        self._replace_tree(self._erase_box(box))

    def _erase_box(self, box: Box) -> Quadtree:
        tree = self.get_tree()
        if not tree.index:
            return tree
        return self._merge_box(tree, box, Quadtree.from_box(self.store, box), ERASE)

    def _merge_box(self, tree: Quadtree, box: Box, cells: Quadtree, operation: int) -> Quadtree:
        """Return `tree` merged with `cells`, which are within `box`."""
        if self.grid:
            return tree.merge_tree(torus.fold_tree(cells, box, self.grid), operation)
        return tree.pad_square(compute_centred_level(box)).merge_tree(cells, operation)

    def copy_from(self, source: Backend) -> None:
        if isinstance(source, HashLifeBackend):
            self._replace_tree(source.get_tree().copy_to(self.store))
        elif box := source.compute_bounding_box(False):
            self.stamp_raster(box, source.get_region(box), "or")


def compute_centred_level(box: Box) -> int:
    """Return the level of the smallest square around the origin that contains `box`."""
    return compute_level(2 * max(-box.x, -box.y, box.x + box.width, box.y + box.height))


def _split_box(box: Box, grid: Grid | None) -> list[tuple[Box, int, int]]:
    """Return each part of `box` within the grid, with the unwrapped position of its corner."""
    if not grid:
        return [(box, box.x, box.y)]
    return [
        (Box(left, top, width, height), box.x + dx, box.y + dy)
        for dy, top, height in split_at_seam(box.y, box.height, grid.height)
        for dx, left, width in split_at_seam(box.x, box.width, grid.width)
    ]
