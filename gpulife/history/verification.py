"""Replay of a log: digest verification, and bisection of a divergence between two engines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from gpulife.analysis.comparison import bisect_count, find_first_difference
from gpulife.errors import EngineError, FileError
from gpulife.history.actions import PrimitiveAction, Step, flatten_action
from gpulife.history.inverses import capture_restore_point
from gpulife.history.log_reader import LogLine, LogPlayer, read_log
from gpulife.history.serialization import decode_action
from gpulife.system.atomic_write import PathLike
from gpulife.universe import Universe


@dataclass(frozen=True)
class Mismatch:
    """The first line whose logged generation or digest differs from the replayed one."""

    line: int
    action: str
    logged_generation: int | None
    logged_digest: str | None


@dataclass(frozen=True)
class Divergence:
    """The first difference between two engines."""

    line: int
    action: str
    generation: int
    x: int
    y: int
    """(x, y) is the first differing cell in row-major order."""
    states: tuple[int, int]
    """That cell's state on each engine."""
    part: int | None = None
    """In a batch, the 1-based index of the diverging action."""


@dataclass(frozen=True)
class Replay:
    universe: Universe
    """The first engine's universe, at the end of the log or at the fault."""
    action_count: int
    digest_count: int
    is_truncated: bool = False
    """Whether the log has no "end" record."""
    fault: Mismatch | Divergence | None = None


def replay(
    path: PathLike,
    engine: str = "auto",
    against: str | None = None,
    threads: int | None = None,
    on_line: Callable[[int], None] | None = None,
) -> Replay:
    """Replay the log at `path` on `engine` up to its end or its first fault.

    `against` is a second engine to compare with. `on_line` receives each replayed line's number.
    """
    players = [LogPlayer(name, threads) for name in ([engine, against] if against else [engine])]
    action_count = digest_count = 0
    line = None
    for line in read_log(path):
        for player in players:
            player.play_line(line)
        action_count += line.record["do"] not in ("start", "end")
        digest_count += "digest" in line.record
        if fault := _detect_fault(line, players):
            if isinstance(fault, Divergence) and fault.action in ("step", "batch"):
                fault = _bisect_divergence(line, fault, players)
            return Replay(players[0].universe, action_count, digest_count, fault=fault)
        if on_line:
            on_line(line.number)
    if not line:
        raise FileError(f'{path} is truncated before the end of its first "start" record')
    return Replay(players[0].universe, action_count, digest_count, line.record["do"] != "end")


def _detect_fault(line: LogLine, players: Sequence[LogPlayer]) -> Mismatch | Divergence | None:
    record, universe = line.record, players[0].universe
    generation, digest = record.get("generation"), record.get("digest")
    digests = {player.universe.digest() for player in players if digest or len(players) > 1}
    if len(digests) > 1:
        return _locate_divergence(line, universe, players[1].universe)
    if generation not in (None, universe.generation) or (digest and [digest] != [*digests]):
        return Mismatch(line.number, record["do"], generation, digest)
    return None


def _locate_divergence(line: LogLine, first: Universe, second: Universe) -> Divergence:
    if cell := find_first_difference(first, second):
        states = first.cell(*cell), second.cell(*cell)
        return Divergence(line.number, line.record["do"], first.generation, *cell, states)
    raise EngineError(
        f"{line.path}, line {line.number}: the {first.engine} and {second.engine} engines have "
        "identical cells but different digests"
    )


def _bisect_divergence(
    line: LogLine, divergence: Divergence, players: Sequence[LogPlayer]
) -> Divergence:
    """Narrow `divergence`, detected after `line`, to one action and a step to one generation.

    Each trial restores the state before `line` and never splits a step, which would hide a fault
    that only long steps trigger. Replaying up to `line` avoids copying the cells at every line.
    """
    for prior_line in takewhile(lambda prior: prior.number < line.number, read_log(line.path)):
        players[0].play_line(prior_line)
    restore_point = capture_restore_point(players[0].universe)
    first, second = (player.universe for player in players)

    def diverges_after(actions: Sequence[PrimitiveAction]) -> bool:
        for universe in (first, second):
            restore_point.apply_to(universe)
            for action in actions:
                action.apply_to(universe)
        return first.digest() != second.digest()

    primitives = list(flatten_action(decode_action(line.record)))
    prefix_length = bisect_count(len(primitives), lambda count: diverges_after(primitives[:count]))
    prior_actions, faulty_action = primitives[: prefix_length - 1], primitives[prefix_length - 1]
    if isinstance(faulty_action, Step):
        generations = bisect_count(
            faulty_action.generations, lambda count: diverges_after([*prior_actions, Step(count)])
        )
        faulty_action = Step(generations)
    if not diverges_after([*prior_actions, faulty_action]):
        # The fault does not reproduce from the restore point. Return to the end of the line.
        diverges_after(primitives)
        return divergence
    part = prefix_length if divergence.action == "batch" else None
    return replace(_locate_divergence(line, first, second), part=part)
