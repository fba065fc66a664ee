"""How the density of a soup decays. Usage: density_decay.py [SIDE [GENERATIONS]]"""

import sys

import numpy as np

from gpulife import Universe


def main(side: int = 4096, generations: int = 10_000) -> None:
    universe = Universe(side, side)
    universe.randomize(0.5, seed=1)
    print("generation,density,deviation_of_32x32_blocks")
    for generation in np.unique(np.geomspace(1, generations, 20).round().astype(int)):
        universe.step(generation - universe.generation)
        density = universe.population / side**2
        print(f"{generation},{density:.5f},{universe.compute_density_map(32).std():.5f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
