"""Whether one soup settles under several rules. Usage: rule_sweep.py [SIDE [GENERATIONS]]"""

import sys

from gpulife import Universe

RULES = "B3/S23", "B36/S23", "B3678/S34678", "B2/S"


def main(side: int = 256, generations: int = 50_000) -> None:
    print("rule,period,stable_since,density")
    for rule in RULES:
        universe = Universe(side, side, rule)
        universe.randomize(0.5, seed=1)
        period, stable_since = universe.run_until_stable(generations) or ("", "")
        print(f"{rule},{period},{stable_since},{universe.population / side**2:.4f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
