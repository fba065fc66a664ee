"""The speed of a census, and the table of a large soup's ash.

Usage: python benchmarks/census.py [--size 32768] [--threads 2]
"""

import argparse

from support import measure_median_seconds, measure_seconds, print_heading, print_row

from gpulife import Universe, compute_census
from gpulife.analysis.names import get_object_name
from gpulife.analysis.settling import run_until_settled
from gpulife.engines.parallel import get_thread_count

ASH_TARGET = 5e6
"""Objects a second on two cores."""
APGSEARCH_RATE = 140_000
"""Objects a second on one core, with the evolution, from apgsearch 5.43 on 16×16 soups."""
PUBLISHED_DENSITY = 0.0287
PUBLISHED_SHARES = {
    "xs4_33": 0.309,
    "xp2_7": 0.287,
    "xs6_696": 0.164,
    "xq4_153": 0.088,
    "xs7_2596": 0.048,
    "xs5_253": 0.045,
    "xs6_356": 0.031,
}


def settle_soup(size: int, threads: int | None) -> Universe:
    universe = Universe(size, size, engine="cpu", threads=threads)
    universe.randomize(0.5, seed=1)
    if run_until_settled(universe, 1_000_000) is None:
        raise SystemExit("the soup did not settle")
    return universe


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=8192)
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    settle_soup(2048, arguments.threads)  # Compiles the kernels.
    universes: list[Universe] = []
    soup_seconds = measure_seconds(
        lambda: universes.append(settle_soup(arguments.size, arguments.threads))
    )
    ash_seconds = measure_median_seconds(lambda: compute_census(universes[0]))
    census, core_count = compute_census(universes[0]), get_thread_count(arguments.threads)
    total = census.total()
    print(f"{arguments.size}² on {core_count} cores: {total:,} objects of {len(census)} kinds")
    print(f"settled by generation {census.generation:,}")
    print(f"density {census.population / arguments.size**2:.5f}, published {PUBLISHED_DENSITY}")
    print_heading("Job", "Seconds", "Objects/s", "Ratio to target")
    for job, seconds, target in (
        ("Count settled ash", ash_seconds, ASH_TARGET * core_count / 2),
        ("Fresh soup to table", soup_seconds, APGSEARCH_RATE * core_count),
    ):
        print_row(
            job, f"{seconds:.2f}", f"{total / seconds:,.0f}", f"{total / seconds / target:.2f}"
        )
    print_heading("Object", "apgcode", "Count", "Share", "Share in 16×16 soups")
    for apgcode, count in census.most_common(12):
        published = PUBLISHED_SHARES.get(apgcode, "")
        name = get_object_name(apgcode) or ""
        print_row(name, f"`{apgcode}`", f"{count:,}", f"{count / total:.4f}", published)


if __name__ == "__main__":
    main()
