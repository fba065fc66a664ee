"""The base class of engines whose buffers are in host memory."""

import platform
from contextlib import suppress
from pathlib import Path

import numpy as np

from gpulife.engines.base import Engine
from gpulife.geometry import Grid, ceil_div
from gpulife.raster import Packed
from gpulife.rules import Rule
from gpulife.system.memory import get_free_memory

CACHE_LINE_WORDS = 8


def allocate_aligned(word_count: int) -> Packed:
    """Return `word_count` zeroed words, cache-line aligned, with a readable line on each side."""
    memory = np.zeros(word_count + 3 * CACHE_LINE_WORDS, np.uint64)
    start = CACHE_LINE_WORDS + -(memory.ctypes.data // 8) % CACHE_LINE_WORDS
    return memory[start : start + word_count]


def compute_row_stride(word_count: int) -> int:
    """Return the stride in words of rows of `word_count` words."""
    if word_count < 256:
        return word_count
    # An odd number of cache lines, or a column of words could map to a single cache set.
    return (ceil_div(word_count, CACHE_LINE_WORDS) | 1) * CACHE_LINE_WORDS


class HostEngine(Engine):
    """The buffers are indexed [plane, row, word]. Row `height` of each is always zero."""

    front_buffer: Packed
    back_buffer: Packed

    def __init__(self, grid: Grid, rule: Rule, threads: int | None = None) -> None:
        super().__init__(grid, rule, threads)
        self.clear_buffers()

    @classmethod
    def get_device_name(cls) -> str:
        # On Linux, `platform` does not report the model name.
        with suppress(OSError), Path("/proc/cpuinfo").open() as lines:
            for line in lines:
                if line.startswith("model name"):
                    return line.partition(":")[2].strip()
        return platform.processor() or platform.machine()

    @classmethod
    def get_free_bytes(cls) -> int:
        return get_free_memory()

    @classmethod
    def compute_required_bytes(cls, grid: Grid) -> int:
        return 2 * grid.plane_count * grid.height * compute_row_stride(grid.word_count) * 8

    def expect_updates(self, update_count: int) -> None:
        """Note that a job of about `update_count` cell updates begins, before `prepare_kernels`."""

    def swap_buffers(self) -> None:
        self.front_buffer, self.back_buffer = self.back_buffer, self.front_buffer

    def _allocate_buffer(self) -> Packed:
        grid = self.grid
        shape = (grid.plane_count, grid.height + 1, compute_row_stride(grid.word_count))
        return allocate_aligned(shape[0] * shape[1] * shape[2]).reshape(shape)

    def clear_buffers(self) -> None:
        # Reallocate: new zero pages take no physical memory until they are written.
        self.front_buffer, self.back_buffer = self._allocate_buffer(), self._allocate_buffer()

    def read_words(self, top: int, row_count: int, first_word: int, word_count: int) -> Packed:
        rows = self.front_buffer[:, top : top + row_count]
        return rows[:, :, first_word : first_word + word_count].copy()

    def write_words(self, top: int, first_word: int, cells: Packed) -> None:
        _, row_count, word_count = cells.shape
        self.front_buffer[:, top : top + row_count, first_word : first_word + word_count] = cells
