import json
import platform

import pytest
from PIL import Image

from gpulife.bench import measure, targets, terminal
from gpulife.bench.cases import Case
from gpulife.engines.cpu.engine import CpuEngine
from gpulife.engines.gpu.wgpu.engine import WgpuEngine
from gpulife.errors import EngineError, SizeError
from tests.support.command import invoke_cli
from tests.support.engines import require_wgpu
from tests.support.fake_gpu import use_gpu_or_fake_driver

PRIVATE_MESSAGE = "cannot load /home/alice/lib.so on alices-laptop"


@pytest.fixture
def use_wgpu(monkeypatch):
    """Return a function that adds one wgpu device to the benchmark, as a device of `kind`."""

    def add_device(kind):
        require_wgpu()
        monkeypatch.setattr(targets, "ENGINE_NAMES", ("wgpu", "cpu", "reference"))
        monkeypatch.setattr(WgpuEngine, "count_devices", classmethod(lambda _: 1))
        monkeypatch.setattr(WgpuEngine, "get_device_kind", classmethod(lambda _: kind))

    return add_device


def test_json_report_covers_and_confirms_all_cases_and_chart_is_written(tmp_path):
    result = invoke_cli("bench", "--quick", "--json", "--chart", tmp_path / "chart.png")
    report = json.loads(result.stdout)
    assert set(report) >= {"rule", "threads", "software", "hardware", "absent", "results"}
    assert set(report["hardware"]) == {"cpu", "reference"}
    cpu_rows = [row for row in report["results"] if row["engine"] == "cpu"]
    assert len({(row["size"], row["workload"], row["steps"]) for row in cpu_rows}) == 9
    for row in cpu_rows:
        case = Case(row["size"], row["workload"] == "dense", row["steps"] == "single")
        assert row["samples"] == [case.generations] * 2
        update_rate = row["generations_per_second"] * row["size"] ** 2
        expected = update_rate if row["workload"] == "dense" else None
        assert row["cell_updates_per_second"] == expected
    for row in report["results"]:
        assert row["agrees"] is True
        assert row["compared_with"] != row["engine"]
    (device,) = report["summary"]["devices"]
    assert (device["engine"], device["cell_updates_per_second"]) == ("cpu", 64 * 1024**2)
    with Image.open(tmp_path / "chart.png") as chart:
        assert len(chart.getcolors(10**6)) > 2


def test_answer_is_first_line_and_details_need_flag():
    brief, detailed = (
        invoke_cli("bench", "--quick", "--size", 256, *flags).stdout
        for flags in ([], ["--details"])
    )
    answer = "No usable GPU was found; the CPU does 4.2 M cell updates per second.\n"
    assert brief.startswith(answer)
    assert detailed.startswith(answer)
    assert "single steps" in detailed
    assert "single steps" not in brief


def test_dense_case_skips_no_tiles(monkeypatch):
    monkeypatch.setattr(CpuEngine, "step_tiles", lambda *_: pytest.fail("tiles were skipped"))
    # Under B/S every cell dies in one generation, so the scheduler would skip every tile.
    result = invoke_cli("bench", "--quick", "--size", 4096, "--rule", "B/S", "--json")
    assert len(json.loads(result.stdout)["results"]) >= 2


def test_dense_sample_grows_to_minimum_duration_and_survives_stall():
    durations, generation_counts = iter([0.001, 0.3, 5, 0.25]), []

    def time_steps(generations):
        generation_counts.append(generations)
        return next(durations)

    rates = measure._iter_dense_rates(Case(128, True, False), time_steps, 0.25)
    assert [next(rates) for _ in range(3)] == [1024 / 0.3, 1024 / 5, 1024 / 0.25]
    assert generation_counts == [64, 1024, 1024, 1024]


def test_mismatch_exits_with_status_1_and_is_legible_in_narrow_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setattr(CpuEngine, "step", lambda engine, generations: None)
    # No other engine is timed on the long steps of this size.
    result = invoke_cli("bench", "--quick", "--size", 1024, "--details")
    assert result.exit_status == 1
    assert result.stdout.startswith("No valid result: the cells of cpu")
    assert "reference, sampled  DIFFER" in result.stdout
    assert "confirmed" not in result.stdout
    assert "the cells of cpu" in result.stderr


def test_software_adapter_is_labelled_and_runs_only_small_cases(use_wgpu):
    use_wgpu("software")
    arguments = "bench", "--quick", "--size", 256, "--size", 512
    report = json.loads(invoke_cli(*arguments, "--json").stdout)
    (row,) = [row for row in report["results"] if row["engine"] == "wgpu"]
    assert (row["size"], row["agrees"]) == (256, True)
    assert report["summary"]["answer"].startswith("No usable GPU")
    assert report["summary"]["devices"][-1]["speedup_over_cpu"] is None
    text = invoke_cli(*arguments, "--details").stdout
    assert "Software, not a GPU: " in text
    assert "wgpu (software)" in text


def test_failed_allocation_limits_largest_universe_and_is_not_an_error(use_wgpu, monkeypatch):
    use_wgpu("discrete")
    initialize, refused_widths = WgpuEngine.__init__, []

    def refuse_large_grid(engine, grid, *arguments):
        if grid.width == grid.height >= 512:
            refused_widths.append(grid.width)
            raise SizeError("out of memory")
        initialize(engine, grid, *arguments)

    monkeypatch.setattr(WgpuEngine, "__init__", refuse_large_grid)
    result = invoke_cli("bench", "--quick")
    assert (result.exit_status, refused_widths) == (0, [512])
    assert "at least 256²" in result.stdout
    assert "The wgpu engine ran out of memory at 512²." in result.stdout


def test_markdown_has_versions_and_no_private_text(use_wgpu, monkeypatch):
    use_wgpu("discrete")

    def fail(*_):
        raise EngineError(PRIVATE_MESSAGE)

    load_engine = targets.load_verified_engine
    monkeypatch.setattr(
        targets,
        "load_verified_engine",
        lambda name, rule: fail() if name == "reference" else load_engine(name, rule),
    )
    monkeypatch.setattr(measure.Universe, "randomize", _fail_on_wgpu(measure.Universe.randomize))
    monkeypatch.setattr(WgpuEngine, "get_device_name", classmethod(lambda _: "A|B <b>"))
    monkeypatch.setattr(platform, "release", lambda: "6.1.0-alice")
    monkeypatch.setattr(platform, "platform", lambda: "Linux-6.1.0-alice")
    arguments = "bench", "--quick", "--size", 128, "--details"
    assert invoke_cli(*arguments).stdout.count(PRIVATE_MESSAGE) == 2
    result = invoke_cli(*arguments, "--markdown")
    assert result.exit_status == 1
    assert "alice" not in result.stdout
    for text in (
        r"| GPU: A\|B \<b\> | wgpu | not measured | unknown |",
        "The wgpu engine failed at 128².",
        f"python {platform.python_version()}",
        " 6.1.0 on ",
        "Unavailable engines: reference",
        "| 128² | cpu |",
    ):
        assert text in result.stdout


def _fail_on_wgpu(method):
    def call_method(universe, *arguments, **keywords):
        if universe.engine == "wgpu":
            raise EngineError(PRIVATE_MESSAGE)
        return method(universe, *arguments, **keywords)

    return call_method


def test_reason_is_shown_for_unusable_engine_whose_gpu_is_present(monkeypatch):
    monkeypatch.setattr(targets, "ENGINE_NAMES", ("cuda:999", "wgpu:999", "cpu"))
    monkeypatch.setattr(terminal, "list_detected_gpu_engines", lambda: ["cuda"])
    text = invoke_cli("bench", "--quick", "--size", 128).stdout
    assert "cuda:999 is unavailable: " in text
    assert "wgpu:999" not in text


def test_identical_gpus_are_separate_devices(monkeypatch):
    monkeypatch.setattr(targets, "ENGINE_NAMES", ("cuda", "cupy"))
    with use_gpu_or_fake_driver("cuda") as driver:
        if driver is None:
            pytest.skip("the number of real GPUs cannot be set")
        monkeypatch.setattr(driver, "device_count", 2)
        found, reasons = targets.probe_targets(measure.Rule())
    assert not reasons
    name = found[0].device
    assert {target.engine: target.device for target in found} == {
        "cuda": name,
        "cuda:1": f"{name} #2",
        "cupy": name,
        "cupy:1": f"{name} #2",
    }


def test_json_and_markdown_conflict():
    result = invoke_cli("bench", "--json", "--markdown")
    assert (result.exit_status, result.stdout) == (2, "")
