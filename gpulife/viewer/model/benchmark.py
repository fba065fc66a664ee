"""Runs the quick benchmark for its dialog, in a subprocess."""

import sys
from collections.abc import Callable
from typing import NamedTuple

from gpulife.viewer.model.dialogs import BenchmarkDialog, DialogHost
from gpulife.viewer.model.message_process import MessageProcess

WORKER_COMMAND = sys.executable, "-P", "-m", "gpulife.bench.worker"


class RateBar(NamedTuple):
    label: str
    caption: str
    rate: float


class BenchmarkResult(NamedTuple):
    answer: str
    is_valid: bool
    bars: list[RateBar]
    notes: str
    markdown: str


class BenchmarkRunner:
    """Use it on the window's thread. Closing or replacing the dialog cancels the benchmark."""

    def __init__(self, dialogs: DialogHost, wake_window: Callable[[], None]) -> None:
        self._dialogs, self._process = dialogs, MessageProcess(wake_window)
        self.progress: tuple[str, float] = "", 0
        """The current task, and the fraction of the tasks that are complete."""
        self.result: BenchmarkResult | None = None
        self.error_message = ""

    @property
    def is_running(self) -> bool:
        return self._process.is_running

    def start_benchmark(self) -> None:
        self.progress, self.result, self.error_message = ("Starting", 0), None, ""
        self._dialogs.open_dialog(BenchmarkDialog())
        try:
            self._process.start_process(WORKER_COMMAND)
        except OSError as error:
            self.error_message = f"Cannot start the benchmark: {error}"

    def cancel_benchmark(self) -> None:
        self._process.kill_process()

    def poll_messages(self) -> bool:
        """Apply the subprocess's messages. Return whether there were any."""
        if self.is_running and not isinstance(self._dialogs.current, BenchmarkDialog):
            self.cancel_benchmark()
        has_messages = False
        for message in self._process.take_messages():
            has_messages = True
            match message:
                case {"progress": [description, fraction]}:
                    self.progress = description, fraction
                case {"result": fields}:
                    bars = [RateBar(**bar) for bar in fields["bars"]]
                    self.result = BenchmarkResult(**fields | {"bars": bars})
                    self.cancel_benchmark()
                case {"exit_status": status}:
                    self.error_message = (
                        f"The benchmark stopped with exit status {status}. "
                        "Run `gpulife bench --quick` in a terminal to see the cause."
                    )
                    self.cancel_benchmark()
        return has_messages
