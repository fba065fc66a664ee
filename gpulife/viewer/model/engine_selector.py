"""Which engines the user can request for the current universe."""

from gpulife.backends.base import BackendConfig
from gpulife.backends.registry import check_backend_support
from gpulife.engines.registry import ENGINE_NAMES, load_engine_class
from gpulife.errors import GpulifeError
from gpulife.rules import InfinitePlane, Rule, Topology
from gpulife.universe import Universe
from gpulife.viewer.model.simulation_client import SimulationClient
from gpulife.viewer.simulation.frame_state import FrameState
from gpulife.viewer.simulation.tasks import TaskTracker

ENGINE_CHOICES = ("auto", "hashlife", *ENGINE_NAMES)


class EngineSelector:
    def __init__(self, simulation: SimulationClient, tasks: TaskTracker) -> None:
        self.unavailable_reasons: dict[str, str | None] = {}
        """For each choice, why this machine lacks it, or None. Empty until the probe finishes."""
        self._simulation, self._tasks = simulation, tasks

    def probe_engines(self) -> None:
        self._tasks.submit_background(
            "Probing engines", _probe_engines, self.unavailable_reasons.update
        )

    def find_unavailable_reason(self, name: str, frame: FrameState) -> str | None:
        """Return why `name` cannot run `frame`. A lack of memory is found only by switching."""
        if name == "hashlife":
            return find_unsupported_reason(BackendConfig(engine=name), frame.topology, frame.rule)
        return self.unavailable_reasons[name]

    def cycle_engine(self) -> None:
        """Switch to the next engine that can run the universe."""
        worker = self._simulation.worker
        available_names = [name for name, reason in self.unavailable_reasons.items() if not reason]

        def switch_engine() -> None:
            universe = worker.history.universe
            start = ENGINE_CHOICES.index(get_engine_choice(universe))
            for name in ENGINE_CHOICES[start + 1 :] + ENGINE_CHOICES[:start]:
                if name in available_names and not find_unsupported_reason(
                    BackendConfig(engine=name), universe.topology, universe.rule
                ):
                    worker.begin_edit().switch_engine(name)
                    return

        worker.submit_task("Switching the engine", switch_engine)


def get_engine_choice(state: Universe | FrameState) -> str:
    """Return the requested engine without its devices. For "gpu", return the one in use."""
    if state.requested_engine == "gpu":
        return state.engine
    return state.requested_engine.partition(":")[0]


def find_unsupported_reason(config: BackendConfig, topology: Topology, rule: Rule) -> str | None:
    try:
        check_backend_support(config, topology, rule)
    except GpulifeError as error:
        return str(error)
    return None


def _probe_engines() -> dict[str, str | None]:
    reasons: dict[str, str | None] = dict.fromkeys(ENGINE_CHOICES)
    # This also imports the backend, which would delay the window's thread.
    reasons["hashlife"] = find_unsupported_reason(
        BackendConfig(engine="hashlife"), InfinitePlane(), Rule()
    )
    for name in ENGINE_NAMES:
        try:
            load_engine_class(name)
        except GpulifeError as error:
            reasons[name] = str(error)
    return reasons
