"""The rate of each surface, as a ratio to the torus in the same run. The target is 0.9.

Usage: python benchmarks/surfaces.py [ENGINE [SIDE]]
"""

import statistics
import sys

from support import create_soup, measure_step_seconds, print_heading, print_row

from gpulife import Universe, pattern_named

SUFFIXES = ":T{0}+37,{0}", ":T{0},{0}+37", ":K{0}*,{0}", ":K{0},{0}*", ":C{0},{0}", ":S{0}"
GENERATIONS, GLIDER_GENERATIONS = 512, 20_000
REPEAT_COUNT = 9


def measure_soup_ratio(suffix: str, side: int, engine: str) -> float:
    """Return the median ratio of interleaved timings of the torus and the surface."""
    universes = [create_soup(side, side, f"B3/S23{text}", engine) for text in ("", suffix)]
    ratios = []
    for _ in range(REPEAT_COUNT):
        for universe in universes:
            universe.randomize(0.5, seed=1)
        torus_seconds, seconds = (measure_step_seconds(u, GENERATIONS) for u in universes)
        ratios.append(torus_seconds / seconds)
    return statistics.median(ratios)


def measure_glider_seconds(suffix: str, side: int, engine: str) -> float:
    universe = Universe(side, side, f"B3/S23{suffix}", engine)
    universe.stamp(pattern_named("glider"), side // 2, side - 1000)
    universe.prepare()
    return measure_step_seconds(universe, GLIDER_GENERATIONS)


def main(engine: str = "cpu", side_text: str = "16384") -> None:
    side = int(side_text)
    print_heading("Surface", "Soup, ratio to the torus", "Glider, generations/s")
    for template in "", *SUFFIXES:
        suffix = template.format(side)
        glider_rate = GLIDER_GENERATIONS / measure_glider_seconds(suffix, side, engine)
        ratio = measure_soup_ratio(suffix, side, engine)
        print_row(suffix or "torus", f"{ratio:.2f}", f"{glider_rate:,.0f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
