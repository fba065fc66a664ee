"""Measures the 1280x720 window with a soup at its default speed, relative to a headless run.

xvfb-run -s "-screen 0 1280x720x24" python benchmarks/window_speed.py
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple

from support import print_heading, print_row

from gpulife import Universe
from gpulife.viewer.app import App
from gpulife.viewer.model.events import Event, KeyEvent, MouseButtonEvent, MouseMoveEvent, TextEvent

MIN_VIEW_RATE, MIN_RATE_RATIO, MAX_LATENCY, MAX_IDLE_CPU = 25, 0.5, 0.05, 0.02
LATENCY_SAMPLE_COUNT = 9
WARM_UP_GENERATIONS = 64
POLL_SECONDS, INPUT_INTERVAL = 0.005, 0.15
SINGLE_CELL_SCALE = 4
"""Pixels per cell."""


class Sample(NamedTuple):
    """Rates are per second. A view is a frame that shows a new generation on the whole canvas."""

    view_rate: float
    max_view_gap: float
    generation_rate: float


class Frame(NamedTuple):
    time: float
    """When it had been presented."""
    generation: int
    is_paused: bool
    revision: int | None
    """The number of edits, or None if the cells lack one of them."""


class TimedApp(App):
    def __init__(self) -> None:
        super().__init__()
        self.frame_log: list[Frame] = []

    def run_iteration(self) -> None:
        frame_count, controller = self.frame_count, self.controller
        super().run_iteration()
        frame, camera = controller.simulation.frame, controller.navigator.camera
        detail = frame and frame.detail
        if self.frame_count > frame_count and detail and camera.is_covered_by(detail.viewport):
            is_current = all(task.is_shown for task in controller.tasks.pending)
            revision = controller.simulation.dirty_tracker.revision if is_current else None
            is_paused = frame.generation_rate is None
            self.frame_log.append(
                Frame(time.perf_counter(), detail.generation, is_paused, revision)
            )

    def post_event(self, event: Event) -> None:
        self.window.events.append(event)
        self.window.wake_event_loop()

    def press_key(self, key: str) -> None:
        self.post_event(KeyEvent(key, True))
        self.post_event(KeyEvent(key, False))

    def zoom_in_to(self, scale: float) -> None:
        """Use the shortcut, because the wheel zooms only while the cursor is on the canvas."""
        navigator = self.controller.navigator
        while (previous_scale := navigator.camera.scale) < scale:
            self.post_event(TextEvent("]"))
            wait_until(lambda: navigator.camera.scale > previous_scale and not navigator.is_moving)

    def measure_rates(self, seconds: float) -> Sample:
        start_index = len(self.frame_log)
        time.sleep(seconds)
        wait_until(lambda: len({frame.generation for frame in self.frame_log[start_index:]}) > 3)
        frames = pairwise(self.frame_log[start_index:])
        views = [frame for previous, frame in frames if frame.generation != previous.generation]
        duration = views[-1].time - views[0].time
        return Sample(
            (len(views) - 1) / duration,
            max(view.time - previous.time for previous, view in pairwise(views)),
            (views[-1].generation - views[0].generation) / duration,
        )

    def measure_panning(self, seconds: float) -> Sample:
        self.post_event(KeyEvent("Right", True))
        wait_until(lambda: self.controller.navigator.is_moving)
        sample = self.measure_rates(seconds)
        self.post_event(KeyEvent("Right", False))
        time.sleep(1)
        return sample

    def click_canvas(self) -> None:
        self.post_event(MouseButtonEvent("left", True))
        self.post_event(MouseButtonEvent("left", False))

    def measure_latency(self, send: Callable[[], None], is_shown: Callable[[Frame], bool]) -> float:
        """Return the seconds from `send` to the first frame that satisfies `is_shown`."""
        start_index, start_time = len(self.frame_log), time.perf_counter()
        send()
        wait_until(lambda: any(map(is_shown, self.frame_log[start_index:])))
        return next(filter(is_shown, self.frame_log[start_index:])).time - start_time

    def measure_latencies(self, delay: float) -> dict[str, float]:
        """Edit, pause, step and edit in quick succession, and run again for `delay` seconds."""
        measure, revision = self.measure_latency, self.controller.simulation.dirty_tracker.revision
        latencies = {
            "Edit, running": measure(self.click_canvas, lambda f: f.revision == revision + 1)
        }
        time.sleep(delay)
        latencies["Pause"] = measure(lambda: self.press_key("Space"), lambda f: f.is_paused)
        time.sleep(INPUT_INTERVAL)
        target = self.frame_log[-1].generation + 1
        latencies["Step"] = measure(lambda: self.press_key("N"), lambda f: f.generation == target)
        time.sleep(INPUT_INTERVAL)
        latencies["Edit, paused"] = measure(self.click_canvas, lambda f: f.revision == revision + 2)
        self.press_key("Space")
        time.sleep(delay)
        return latencies


def wait_until(condition: Callable[[], object], timeout: float = 120) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"the window did not reach the expected state in {timeout} s")
        time.sleep(POLL_SECONDS)


def measure_headless_rate(universe: Universe, seconds: float) -> float:
    universe.prepare()
    universe.step(1)  # Pages in the back buffer.
    length = universe.pass_depth
    while True:
        start_time = time.perf_counter()
        universe.step(length)
        universe.wait()
        elapsed = time.perf_counter() - start_time
        if elapsed > seconds / 2:
            return length / elapsed
        length *= 2


def run_scenario(app: TimedApp, headless_rate: float, seconds: float) -> bool:
    """Send input to `app` from another thread. Return whether every target is met."""
    try:
        wait_until(lambda: app.frame_log and app.frame_log[-1].generation > WARM_UP_GENERATIONS)
        app.press_key("F")
        time.sleep(2)
        samples = {"Whole universe": app.measure_rates(seconds)}
        samples["Whole universe, panning"] = app.measure_panning(seconds)
        app.zoom_in_to(SINGLE_CELL_SCALE)
        time.sleep(1)
        samples["Single cells"] = app.measure_rates(seconds)
        samples["Single cells, panning"] = app.measure_panning(seconds)
        app.post_event(MouseMoveEvent((400, 300)))
        delays = (2 + index / LATENCY_SAMPLE_COUNT for index in range(LATENCY_SAMPLE_COUNT))
        latencies = list(map(app.measure_latencies, delays))
        app.press_key("Space")
        time.sleep(1)
        last_task = app.controller.worker.submit_task("Catching up", lambda: None)
        wait_until(lambda: last_task not in app.controller.tasks.pending)
        time.sleep(1)
        start_time, frame_count = time.process_time(), app.frame_count
        time.sleep(seconds)
        idle_cpu = (time.process_time() - start_time) / seconds
        idle_frame_count = app.frame_count - frame_count
    finally:
        app.controller.documents.request_quit(confirm=False)

    print_heading("View", "New generations shown per second", "Longest gap", "Rate ÷ headless")
    for name, (view_rate, gap, rate) in samples.items():
        print_row(name, f"{view_rate:.1f}", f"{gap * 1e3:.0f} ms", f"{rate / headless_rate:.0%}")
    print_heading("Input", "Median latency", "Maximum")
    medians = []
    for name in latencies[0]:
        values = [sample[name] for sample in latencies]
        medians.append(statistics.median(values))
        print_row(name, f"{medians[-1] * 1e3:.0f} ms", f"{max(values) * 1e3:.0f} ms")
    print(f"\nHeadless: {headless_rate:.1f} generations per second")
    zoomed = [sample for name, sample in samples.items() if name.startswith("Single")]
    view_rate, _, rate = map(min, zip(*zoomed, strict=True))
    checks = {
        f"Single cells, {MIN_VIEW_RATE} new generations per second": view_rate >= MIN_VIEW_RATE,
        f"Single cells, {MIN_RATE_RATIO:.0%} of headless": rate >= MIN_RATE_RATIO * headless_rate,
        f"Median latencies within {MAX_LATENCY * 1e3:.0f} ms": max(medians) <= MAX_LATENCY,
        f"Paused, {idle_cpu:.2%} of a core and {idle_frame_count} frames, "
        f"within {MAX_IDLE_CPU:.0%}": idle_cpu <= MAX_IDLE_CPU,
    }
    for line, is_met in checks.items():
        print(f"{line}: {'met' if is_met else 'MISSED'}")
    return all(checks.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=65536)
    parser.add_argument("--engine", default="auto")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--seconds", type=float, default=5, help="duration of each measurement")
    options = parser.parse_args()

    def create_soup() -> Universe:
        # Skipping inactive tiles would bias the later measurements.
        size, threads = options.size, options.threads
        universe = Universe(size, size, engine=options.engine, threads=threads, skip_settled=False)
        universe.randomize(0.5, seed=1)
        return universe

    headless_rate = measure_headless_rate(create_soup(), options.seconds)
    app = TimedApp()
    print(f"{options.size}x{options.size} soup, {app.window.context.info['GL_RENDERER']}\n")
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(run_scenario, app, headless_rate, options.seconds)
        app.run(create_soup, "soup", paused=False)
    sys.exit(0 if future.result() else 1)


if __name__ == "__main__":
    main()
