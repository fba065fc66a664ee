"""How a change to a few cells spreads. Usage: damage_spreading.py [SIDE [GENERATIONS]]"""

import sys

from gpulife import Pattern, Universe

SAMPLE_COUNT = 20


def main(side: int = 2048, generations: int = 2000) -> None:
    universe = Universe(side, side)
    universe.randomize(0.3, seed=1)
    damaged = universe.copy()
    damaged.stamp(Pattern.from_text("OOO\nOOO\nOOO"), side // 2, side // 2, mode="xor")
    print("generation,different_cells")
    for index in range(SAMPLE_COUNT + 1):
        for each in universe, damaged:
            each.step(index * generations // SAMPLE_COUNT - each.generation)
        print(f"{universe.generation},{universe.count_differences(damaged)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
