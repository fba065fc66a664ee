"""The subprocess of `model.analysis`. It reads cells from standard input, and prints one message.

Arguments: identify or census, the engine, and the limits of threads and memory, or 0 for none.
"""

import json
import pickle
import sys
from typing import Any

from gpulife.analysis.census import compute_census
from gpulife.analysis.identification import identify_pattern
from gpulife.analysis.names import get_object_name
from gpulife.errors import GpulifeError
from gpulife.files import load


def run_analysis(operation: str, engine: str, threads: str, memory_limit: str) -> Any:
    if operation == "identify":
        return str(identify_pattern(*pickle.load(sys.stdin.buffer)))
    universe = load(
        "-", engine=engine, threads=int(threads) or None, memory_limit=int(memory_limit) or None
    )
    census = compute_census(universe)
    rows = [
        (get_object_name(apgcode), apgcode, count, census.examples[apgcode])
        for apgcode, count in census.most_common()
    ]
    return rows, census.unsettled_cell_count, census.unsettled_example


def main(arguments: list[str]) -> None:
    try:
        message = {"result": run_analysis(*arguments)}
    except GpulifeError as error:
        message = {"error": str(error)}
    print(json.dumps(message), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
