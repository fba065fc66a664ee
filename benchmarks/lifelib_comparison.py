"""Compares apgcodes and censuses with lifelib, the library of apgsearch.

It needs python-lifelib and g++. lifelib's census has no Python binding, so a driver is compiled.

Usage: python benchmarks/lifelib_comparison.py [--soups 300]
"""

import argparse
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import lifelib

from gpulife import Pattern, Universe, identify_pattern
from gpulife.analysis.settling import run_until_settled
from gpulife.library import load_catalogue

DRIVER_SOURCE = r"""
#include "pattern2.h"
#include "classifier.h"
#include <iostream>
int main() {
    apg::lifetree<uint32_t, 1> tree(500);
    apg::classifier classifier(&tree, "b3s23");
    for (std::string rle; std::cin >> rle; std::cout << std::endl)
        for (auto item : classifier.census(apg::pattern(&tree, rle, "b3s23"), 60))
            std::cout << item.first << "=" << item.second << " ";
}
"""


def encode_rle_body(pattern: Pattern) -> str:
    lines = pattern.to_rle().splitlines()
    return "".join(line for line in lines if not line.startswith(("#", "x")))


def compare_apgcodes() -> int:
    tree, results = lifelib.load_rules("b3s23").lifetree(), []
    for entry in load_catalogue():
        if entry.category in ("still life", "oscillator", "spaceship"):
            expected = tree.pattern(encode_rle_body(entry.pattern)).apgcode
            results.append((entry.name, identify_pattern(entry.pattern).apgcode, expected))
    return report_mismatches("apgcodes", results)


def compare_censuses(soup_count: int) -> int:
    censuses, bodies = {}, []
    for seed in range(soup_count):
        universe = Universe()
        universe.fill((0, 0, 16, 16), 0.5, seed)
        if census := run_until_settled(universe, 100_000):  # lifelib needs live cells.
            censuses[seed] = census
            bodies.append(encode_rle_body(universe.to_pattern()))
    with tempfile.TemporaryDirectory() as directory:
        driver = Path(directory, "driver")
        command = ["g++", "-w", "-O1", "-march=native", "-I", lifelib.__path__[0], "-o", driver]
        subprocess.run([*command, "-xc++", "-"], input=DRIVER_SOURCE, text=True, check=True)
        lines = subprocess.check_output(driver, input="\n".join(bodies), text=True).splitlines()
    results = []
    for (seed, census), line in zip(censuses.items(), lines, strict=True):
        pairs = (item.split("=") for item in line.split())
        expected = Counter({apgcode: int(count) for apgcode, count in pairs})
        results.append((f"seed {seed}", census - expected, expected - census))
    object_count = sum(census.total() for census in censuses.values())
    return report_mismatches(f"censuses, with {object_count:,} objects,", results)


def report_mismatches(label: str, results: list[tuple[str, object, object]]) -> int:
    mismatches = [result for result in results if result[1] != result[2]]
    for name, actual, expected in mismatches:
        print(f"{name}: gpulife has {actual}, lifelib has {expected}")
    print(f"{len(results) - len(mismatches)} of {len(results)} {label} agree")
    return len(mismatches)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--soups", type=int, default=300)
    raise SystemExit(bool(compare_apgcodes() + compare_censuses(parser.parse_args().soups)))
