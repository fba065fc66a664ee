import json

import pytest

from gpulife import Universe
from tests.support.command import invoke_cli, run_and_get_summary


def invoke_replay(*arguments):
    return invoke_cli("replay", "--engine", "cpu", *arguments)


@pytest.fixture
def logged_run(tmp_path):
    """The log path and the JSON summary of a 50-generation run of a soup."""
    log_path = tmp_path / "run.jsonl"
    arguments = "--soup 0.4 --seed 1 --size 84x54 -g 50 --engine cpu"
    return log_path, run_and_get_summary(*arguments.split(), "--log", log_path)


def test_replay_reproduces_run_summary(logged_run):
    log_path, summary = logged_run
    status, stdout, stderr = invoke_replay(log_path, "--against", "reference", "--json")
    assert (status, stderr) == (0, "")
    del summary["seconds"], summary["seed"]
    assert json.loads(stdout).items() >= (summary | {"fault": None, "cut_short": False}).items()
    status, stdout, _ = invoke_replay(log_path)
    assert status == 0
    assert summary["digest"] in stdout
    assert "all match" in stdout


def test_truncated_log_replays_with_notice(logged_run):
    log_path, summary = logged_run
    log_path.write_bytes(log_path.read_bytes()[:-10])
    status, stdout, stderr = invoke_replay(log_path)
    assert (status, summary["digest"] in stdout, "is truncated" in stderr) == (0, True, True)


def test_digest_mismatch_exits_with_status_1(logged_run):
    log_path, _ = logged_run
    log_path.write_text(log_path.read_text().replace('"seed":1', '"seed":2'))
    status, stdout, stderr = invoke_replay(log_path, "--json")
    assert (status, json.loads(stdout)["fault"]["kind"]) == (1, "mismatch")
    assert "differs from the log at line 2 (start)" in stderr


def test_output_omits_fields_missing_from_log(logged_run):
    log_path, _ = logged_run
    text = log_path.read_text()
    log_path.write_text(text.replace('"digest"', '"unknown"'))
    assert "0 logged digests: nothing to verify" in invoke_replay(log_path)[1]
    log_path.write_text(text.replace('"generation"', '"unknown"').replace('"seed":1', '"seed":2'))
    assert "(start): expected digest " in invoke_replay(log_path)[2]


def test_divergence_report_names_cell(logged_run, monkeypatch):
    original_step = Universe.step

    def step_with_fault(universe, generations, _max_seconds=None):
        original_step(universe, generations)
        if universe.engine == "reference":
            universe.toggle(83, 7)

    monkeypatch.setattr(Universe, "step", step_with_fault)
    status, stdout, stderr = invoke_replay(logged_run[0], "--against", "reference", "--json")
    fault = json.loads(stdout)["fault"]
    assert (status, fault["kind"], fault["x"], fault["y"]) == (1, "divergence", 83, 7)
    assert "line 3 (step), generation 1: cell (83, 7)" in stderr


def test_non_log_file_exits_with_status_1(tmp_path):
    (tmp_path / "a.rle").write_text("bo$2bo$3o!")
    status, stdout, stderr = invoke_replay(tmp_path / "a.rle")
    assert (status, stdout, "not a gpulife log" in stderr) == (1, "", True)
