"""Draws the rate of each engine against the size."""

from typing import BinaryIO

from gpulife.bench.summary import JsonObject
from gpulife.bench.tables import label_engine


def draw_chart(report: JsonObject, stream: BinaryIO, file_format: str) -> None:
    from matplotlib.figure import Figure

    results = report["results"]
    figure = Figure(figsize=(11, 4.5), dpi=150, layout="constrained")
    metrics = {"dense": "cell_updates_per_second", "sparse": "generations_per_second"}
    engine_names = list(dict.fromkeys(result["engine"] for result in results))
    workloads = list(dict.fromkeys(result["workload"] for result in results))
    for axes, workload in zip(
        figure.subplots(1, len(workloads), squeeze=False)[0], workloads, strict=True
    ):
        series: dict[tuple[str, str], list[tuple[int, float]]] = {}
        for result in results:
            if result["workload"] == workload:
                point = result["size"], result[metrics[workload]]
                series.setdefault((result["engine"], result["steps"]), []).append(point)
        for (engine, step_mode), points in series.items():
            style = f"C{engine_names.index(engine)}o{'-' if step_mode == 'long' else '--'}"
            label = f"{label_engine(report, engine)}, {step_mode} steps"
            axes.plot(*zip(*points, strict=True), style, label=label)
        axes.set(title=workload, xlabel="side (cells)", ylabel=metrics[workload].replace("_", " "))
        axes.set_xscale("log", base=2)
        axes.set_yscale("log")
        axes.grid(alpha=0.3)
        axes.legend()
    figure.savefig(stream, format=file_format)
