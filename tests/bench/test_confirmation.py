import pytest

from gpulife import Universe
from gpulife.bench import cases
from gpulife.bench.cases import Case
from gpulife.bench.confirmation import compute_expectation, list_regions
from gpulife.bench.measure import Timing, measure_case
from gpulife.bench.suite import build_results
from gpulife.rules import Rule


def step_case(case, rule="B3/S23", engine="cpu"):
    universe = Universe(case.side, case.side, rule, engine)
    case.initialize_cells(universe)
    expectation = compute_expectation(universe, case)
    universe.step(case.generations)
    assert expectation.is_met_by(universe)
    return universe, expectation


@pytest.mark.parametrize(
    ("case", "rule"),
    [
        (Case(513, is_dense=True, is_single_step=False), "B3/S23"),
        (Case(1001, is_dense=True, is_single_step=True), "B2/S/C3"),
        (Case(777, is_dense=True, is_single_step=True), "B013/S2"),
        (Case(300, is_dense=True, is_single_step=True), "B3/S23"),
        (Case(131, is_dense=False, is_single_step=True), "B3/S23"),
        (Case(333, is_dense=False, is_single_step=False), "B3/S23"),
    ],
)
def test_one_incorrect_cell_on_either_side_of_seam_is_detected(case, rule):
    universe, expectation = step_case(case, rule)
    for coordinate in (0, -1):
        incorrect_universe = universe.copy()
        incorrect_universe.toggle(coordinate, coordinate)
        assert not expectation.is_met_by(incorrect_universe)


@pytest.mark.parametrize("row", [0, 100, 333, 599])
def test_incorrect_cell_in_any_row_is_detected_when_cpu_confirms(row):
    universe, expectation = step_case(Case(600, True, is_single_step=True), engine="reference")
    universe.toggle(0, row)
    assert (expectation.engine, expectation.is_whole) == ("cpu", False)
    assert not expectation.is_met_by(universe)


def test_squares_spread_over_height_and_width():
    boxes = list_regions(2**20, includes_strips=False)
    for axis in (0, 1):
        assert sorted((box[axis] + 32) >> 16 for box in boxes) == list(range(16))


def test_engine_that_loses_soup_is_not_confirmed(monkeypatch):
    monkeypatch.setattr(Universe, "randomize", lambda *_, **__: None)
    timing = measure_case(Case(128, True, True), "cpu", Rule(), None, cases.QUICK_CONFIG)
    assert not timing.is_confirmed


@pytest.mark.parametrize(
    ("is_gpu_confirmed", "expected"), [(True, [False, False]), (False, [False, True])]
)
def test_different_digests_reject_both_engines_unless_samples_identify_one(
    is_gpu_confirmed, expected
):
    case = Case(4096, True, False)
    timings = [
        Timing(case, "wgpu", [1.0], "a", "cpu", False, is_gpu_confirmed),
        Timing(case, "cpu", [1.0], "b", "reference", False, True),
    ]
    assert [result["agrees"] for result in build_results(timings)] == expected
