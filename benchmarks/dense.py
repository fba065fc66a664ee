"""Measures an engine's dense update rate, and its ratio to a baseline in interleaved rounds.

The baseline is run as `COMMAND WIDTH HEIGHT GENERATIONS`, with the width rounded to a multiple
of 64, and must print its cell updates per second first.
"""

import argparse
import shlex
import statistics

from support import capture_stdout, create_soup, measure_step_seconds, print_heading, print_row

from gpulife.validation import parse_size

UPDATES_PER_TIMING = 3e10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", metavar="COMMAND")
    parser.add_argument("--engine", default="cpu")
    parser.add_argument("--rounds", type=int, default=3)
    sizes = ["1024", "4096", "12345x9871", "16384", "65536"]
    parser.add_argument("sizes", nargs="*", default=sizes, metavar="WxH")
    options = parser.parse_args()

    print_heading("Size", "Baseline", "`step(256)`", "Ratio", "`step(1)` in a loop", "Ratio")
    for width, height in map(parse_size, options.sizes):
        area, universe = width * height, create_soup(width, height, engine=options.engine)
        call_count = max(4, round(UPDATES_PER_TIMING / area))
        samples = []
        for _ in range(options.rounds):
            baseline_rate = float("nan")
            if options.baseline:
                arguments = (64 * round(width / 64), height, call_count)
                command = (*shlex.split(options.baseline), *arguments)
                baseline_rate = float(capture_stdout(*command).split()[0])
            # The baseline reports its best of three, so use the same statistic.
            batch_rate = single_rate = 0.0
            for _ in range(3):
                universe.randomize(0.5, seed=1)
                batch_rate = max(batch_rate, area * 256 / measure_step_seconds(universe, 256))
                single_rate = max(
                    single_rate, area * call_count / measure_step_seconds(universe, 1, call_count)
                )
            batch_ratio, single_ratio = batch_rate / baseline_rate, single_rate / baseline_rate
            samples.append((baseline_rate, batch_rate, batch_ratio, single_rate, single_ratio))
        medians = [statistics.median(column) for column in zip(*samples, strict=True)]
        fields = (
            f"{median:.2f}" if median < 1e3 else f"{median / 1e9:,.0f} G" for median in medians
        )
        print_row(f"{width}×{height}", *fields)

    small_universe = create_soup(84, 54, engine=options.engine)
    call_seconds = (
        statistics.median(measure_step_seconds(small_universe, 1, 1000) for _ in range(21)) / 1000
    )
    print(f"\nstep(1) on 84×54: {call_seconds * 1e6:.1f} µs a call")


if __name__ == "__main__":
    main()
