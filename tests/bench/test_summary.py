import pytest

from gpulife.bench.summary import build_summary
from gpulife.bench.tables import format_summary_rows
from gpulife.bench.targets import Target

SIDES = 256, 1024, 4096, 16384, 65536
CPU = Target("cpu", "Processor", "cpu", 30000)
CPU_RATES = 10, 100, 200, 200


def summarize_rates(rates_by_target):
    """The rates are in G cell updates per second, for each of `SIDES`."""
    rates_by_target |= {CPU: CPU_RATES}
    results = [
        {"engine": target.engine, "size": side, "workload": "dense", "steps": "long"}
        | {"cell_updates_per_second": rate * 1e9, "agrees": True}
        for target, rates in rates_by_target.items()
        for side, rate in zip(SIDES, rates, strict=False)
    ]
    return build_summary(list(rates_by_target), results, [])


@pytest.mark.parametrize(
    ("rates", "answer"),
    [
        ((20, 200, 400, 800), "The X is 4x as fast as the CPU, and wins from 256² cells."),
        ((20, 90, 400, 800, 900), "The X is 4.5x as fast as the CPU, and wins from 4096² cells."),
        ((1, 10, 300, 100), "The X is 1.5x as fast as the CPU at its best size."),
        ((1, 10, 40, 50), "The CPU is 4x as fast as the X."),
        ((), "The X was not measured; the CPU does 200.0 G cell updates per second."),
    ],
)
def test_answer_compares_best_rates_and_needs_win_at_every_larger_size(rates, answer):
    assert summarize_rates({Target("wgpu", "X", "integrated", 70000): rates})["answer"] == answer


def test_each_device_has_one_row_with_its_best_engine():
    summary = summarize_rates(
        {
            Target("wgpu:2", "Small", "integrated", 29000): (1, 10, 40, 50),
            Target("cuda", "Large", "discrete", 90000): (5, 500, 900, 1000),
            Target("wgpu", "Large", "discrete", 99999, is_memory_known=False): (5, 50, 900, 2000),
            Target("wgpu:1", "Other", "discrete", 99999, is_memory_known=False): (5, 50, 400),
        }
    )
    assert summary["answer"] == "The Large is 10x as fast as the CPU, and wins from 4096² cells."
    assert [list(row.values()) for row in format_summary_rows({"summary": summary})] == [
        ["GPU: Large", "wgpu", "2.0 T", "10x", "4096²", "90000²"],
        ["GPU: Other", "wgpu:1", "400.0 G", "2x", "4096²", "at least 4096²"],
        ["Integrated GPU: Small", "wgpu:2", "50.0 G", "0.25x", "never", "29000²"],
        ["CPU: Processor", "cpu", "200.0 G", "", "", "30000²"],
    ]


def test_software_adapter_is_not_a_gpu_even_if_faster():
    summary = summarize_rates({Target("wgpu", "llvmpipe", "software", 30000): (999,)})
    assert summary["answer"].startswith("No usable GPU was found; the CPU does 200.0 G")
    assert [device["speedup_over_cpu"] for device in summary["devices"]] == [None, None]
