"""Print the gates per cell of compiled rules, as a Markdown table."""

import argparse
import random
import re
from collections.abc import Iterable
from pathlib import Path
from statistics import median

from gpulife.rules import Rule
from gpulife.rules.circuit import count_gates_per_cell
from gpulife.rules.compiler import compile_rule


def generate_life_like_rule(generator: random.Random) -> Rule:
    birth, survival = ("".join(n for n in "012345678" if generator.random() < 0.5) for _ in "BS")
    return Rule(f"B{birth}/S{survival}")


def collect_isotropic_rules(directory: Path) -> set[Rule]:
    header_pattern = re.compile(r"rule *= *(B[0-9][0-9a-z-]*[/_]S[0-9a-z-]*)")
    matches = (
        header_pattern.search(file.read_text("latin-1")) for file in directory.rglob("*.rle")
    )
    return {Rule(match[1]) for match in matches if match and re.search("[a-z]", match[1])}


def print_row(name: str, rules: Iterable[Rule]) -> None:
    costs_by_rule = [
        [count_gates_per_cell(compile_rule(rule, n)) for n in (2, 3)] for rule in rules
    ]
    columns = (
        f"{costs[0]:g}" if len(costs) == 1 else f"median {median(costs):g}, worst {max(costs):g}"
        for costs in zip(*costs_by_rule, strict=True)
    )
    print("|", " | ".join([name, *columns]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sample", type=int, default=40, help="the number of random Life-like rules"
    )
    parser.add_argument("--collection", type=Path, help="Golly's Patterns directory")
    options = parser.parse_args()

    print("| Rule | Two-input gates | Three-input gates |\n|---|---|---|")
    for name in ("Life", "HighLife", "Day & Night", "Brian's Brain", "Star Wars"):
        print_row(name, [Rule(name)])
    generator = random.Random(0)
    sample = [generate_life_like_rule(generator) for _ in range(options.sample)]
    print_row(f"{len(sample)} random Life-like rules", sample)
    if options.collection:
        rules = collect_isotropic_rules(options.collection)
        print_row(f"{len(rules)} isotropic rules from Golly's collection", rules)


if __name__ == "__main__":
    main()
