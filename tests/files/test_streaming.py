"""Loading and saving buffer a bounded number of tile rows, whatever the universe's height."""

import json
import tracemalloc

import numpy as np
import pytest

from gpulife.files import load, load_pattern, save
from gpulife.formats import npy, parallel_map, rle_decoder, seekable_input
from gpulife.pattern import spool
from gpulife.universe import Universe
from tests.support.cells import create_soup_array

WIDTH = 4096


@pytest.fixture(autouse=True)
def small_buffers(monkeypatch):
    monkeypatch.setattr(seekable_input, "_MAX_IN_MEMORY_BYTES", 1 << 16)
    monkeypatch.setattr(rle_decoder, "_MAX_RESIDENT_BYTES", 1 << 16)
    monkeypatch.setattr(spool, "_MAX_RESIDENT_BYTES", 1 << 16)
    monkeypatch.setattr(npy, "_TRANSPOSE_BATCH_BYTES", 1 << 16)
    monkeypatch.setattr(spool, "_MAX_IN_MEMORY_BYTES", 1 << 16)
    monkeypatch.setattr(parallel_map, "_BATCH_BYTES", 1 << 16)


def measure_transient_bytes(function):
    """Return the result of `function()`, and its peak allocation minus the bytes it retains."""
    tracemalloc.start()
    try:
        result = function()
        retained_bytes, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    return result, peak_bytes - retained_bytes


@pytest.mark.parametrize("suffix", [".rle", ".gpulife", ".npy"])
def test_transient_memory_is_independent_of_height(tmp_path, suffix):
    path = tmp_path / f"out{suffix}"

    def measure_save_and_load(height):
        universe = Universe(WIDTH, height, engine="cpu")
        universe.randomize(0.2, seed=1)
        _, save_bytes = measure_transient_bytes(lambda: save(universe, path))
        loaded, load_bytes = measure_transient_bytes(lambda: load(path, (WIDTH, height), "cpu"))
        assert loaded.digest() == universe.digest()
        return save_bytes, load_bytes

    measure_save_and_load(64)  # Exclude compilation from the measurements.
    added_bytes = WIDTH * 8192 // 8
    small, large = measure_save_and_load(2048), measure_save_and_load(2048 + 8192)
    for small_bytes, large_bytes in zip(small, large, strict=True):
        assert large_bytes - small_bytes < added_bytes / 2


def write_shuffled_cells(path, states):
    ys, xs = np.nonzero(states)
    cells = np.stack([xs - states.shape[1] // 2, ys - states.shape[0] // 2], axis=1)
    np.savetxt(path, np.random.default_rng(1).permutation(cells), "%d")


def write_coordinate_table(path, states):
    cells = np.argwhere(states) - np.array(states.shape) // 2
    np.savetxt(path, np.random.default_rng(1).permutation(cells), "%d", ",", header="row,col")


def write_column_major_npy(path, states):
    with path.open("wb") as file:
        np.save(file, np.asfortranarray(states))


@pytest.mark.parametrize(
    "write_file", [write_shuffled_cells, write_coordinate_table, write_column_major_npy]
)
def test_unsorted_cells_are_spooled_to_disk(tmp_path, monkeypatch, write_file):
    monkeypatch.setattr(seekable_input, "CHUNK_SIZE", 1 << 11)

    def measure_load(height):
        universe = Universe(WIDTH, height, engine="cpu")
        universe.randomize(0.0003, seed=1)
        write_file(path := tmp_path / "cells", universe.to_array())
        loaded, load_bytes = measure_transient_bytes(lambda: load(path, (WIDTH, height), "cpu"))
        assert loaded.digest() == universe.digest()
        return load_bytes

    small_bytes, large_bytes = measure_load(2001), measure_load(2001 + 8192)
    assert large_bytes - small_bytes < WIDTH * 8192 // 8 / 2


@pytest.mark.parametrize(
    "format_rows", [json.dumps, lambda rows: str(rows)[2:-2].replace("], [", "\n")]
)
def test_matrix_is_streamed(tmp_path, monkeypatch, format_rows):
    monkeypatch.setattr(seekable_input, "CHUNK_SIZE", 1 << 14)
    monkeypatch.setattr(seekable_input, "HEAD_LENGTH", 1 << 14)

    def measure_load(height):
        states = create_soup_array(512, height, density=0.01)
        (path := tmp_path / "matrix").write_text(format_rows(states.tolist()))
        pattern, load_bytes = measure_transient_bytes(lambda: load_pattern(path))
        assert np.array_equal(pattern.to_array(), states)
        return load_bytes

    small_bytes, large_bytes = measure_load(200), measure_load(200 + 1024)
    assert large_bytes - small_bytes < 512 * 1024 / 2


def test_long_life_1_05_row_is_painted_in_batches(tmp_path):
    length = 1 << 22
    (path := tmp_path / "row.lif").write_text("#Life 1.05\n#P 0 0\n" + "*" * length)
    pattern, load_bytes = measure_transient_bytes(lambda: load_pattern(path))
    assert (pattern.width, pattern.population) == (length, length)
    assert load_bytes < 30 * length
