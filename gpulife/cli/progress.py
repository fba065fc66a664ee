"""A run's progress bar, for terminals."""

from collections.abc import Iterable

from rich.console import Console, RenderableType
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Column

from gpulife.runner.loop import RunObserver
from gpulife.system.progress import describe_progress
from gpulife.universe import Universe


class _Display(Progress):
    def get_renderables(self) -> Iterable[RenderableType]:
        """The display's own thread calls it, also during a step."""
        yield from super().get_renderables()
        if description := describe_progress():
            yield description


class ProgressBar(RunObserver):
    def __init__(self, start_generation: int, target_generation: int) -> None:
        self._start_generation = start_generation
        self.display = _Display(
            TextColumn(
                f"generation {{task.fields[generation]:,}} of {target_generation:,}",
                table_column=Column(overflow="fold"),
            ),
            BarColumn(),
            TextColumn("{task.percentage:.0f}%"),
            TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
        )
        self._task_id = self.display.add_task(
            "", total=target_generation - start_generation, generation=start_generation
        )

    def on_step(self, universe: Universe) -> None:
        completed_count = universe.generation - self._start_generation
        self.display.update(
            self._task_id, completed=completed_count, generation=universe.generation
        )
