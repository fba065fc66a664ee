"""The scripts in examples/ run, on small universes."""

import csv
import runpy
from pathlib import Path

import pytest


@pytest.fixture
def run_example(monkeypatch, capsys):
    def run_script(name, *arguments):
        monkeypatch.setattr("sys.argv", [name, *map(str, arguments)])
        runpy.run_path(str(Path(__file__).parents[1] / "examples" / name), run_name="__main__")
        return list(csv.DictReader(capsys.readouterr().out.splitlines()))

    return run_script


def test_density_decay(run_example):
    first, *_, last = run_example("density_decay.py", 256, 1000)
    # A cell of a half-full soup is live in the next generation with probability 140 / 512.
    assert float(first["density"]) == pytest.approx(140 / 512, abs=0.01)
    assert last["generation"] == "1000" and 0.03 < float(last["density"]) < 0.06


def test_damage_spreading(run_example):
    first, *_, last = run_example("damage_spreading.py", 256, 200)
    assert first["different_cells"] == "9" and int(last["different_cells"]) > 9


def test_rule_sweep(run_example):
    periods = {row["rule"]: row["period"] for row in run_example("rule_sweep.py", 32, 3000)}
    assert int(periods["B3/S23"]) > 0 and periods["B2/S"] == ""
