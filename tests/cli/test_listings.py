import json

from gpulife.library import load_catalogue
from tests.support.command import invoke_cli


def test_patterns_lists_every_catalogue_name():
    result = invoke_cli("patterns")
    assert {entry.name for entry in load_catalogue()} <= set(result.stdout.split())


def test_info_reports_device_or_reason_for_every_engine():
    report, text = json.loads(invoke_cli("info", "--json").stdout), invoke_cli("info").stdout
    assert list(report["engines"]) == ["cuda", "cupy", "wgpu", "cpu", "reference", "hashlife"]
    assert report["engines"][report["auto"]]["largest_side"] > 1000
    cpu = report["engines"]["cpu"]
    assert 1.3 < cpu["largest_streamed_side"] / cpu["largest_side"] < 1.5
    assert "streamed from host memory: up to" in text
    for engine in report["engines"].values():
        assert engine["device" if engine["usable"] else "reason"] in text
