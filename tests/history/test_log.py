import json
from itertools import count
from pathlib import Path

import pytest

from gpulife import Universe
from gpulife.errors import FileError
from gpulife.history import ActionLog, Budget, History, Step, Toggle, log, replay
from tests.support.actions import OPERATIONS, ActionGenerator

VERSION_1_PATH = Path(__file__).with_name("version-1.jsonl")
SEEDS = range(20)
RECORD_TYPES = {*OPERATIONS, "start", "end", None}


def read_records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def record_random_log(path, seed):
    """Log a permutation of `OPERATIONS`, on two universes small enough for any engine."""
    generator, sides = ActionGenerator(seed, max_generations=3), (1, 5, 17, 33, 64, 67)
    operations = generator.sample((*OPERATIONS, "start"), len(OPERATIONS) + 1)
    with History(generator.create_universe("cpu", sides), ActionLog(path)) as history:
        for operation in operations:
            if operation == "start":
                history.replace_universe(generator.create_universe("cpu", sides))
            else:
                generator.apply_operation(history, operation)
    return history.universe


@pytest.fixture(scope="module")
def random_logs(tmp_path_factory):
    """Map the path of each random log to its final universe."""
    directory = tmp_path_factory.mktemp("logs")
    paths = {seed: directory / str(seed) for seed in SEEDS}
    return {path: record_random_log(path, seed) for seed, path in paths.items()}


@pytest.fixture
def fake_clock(monkeypatch):
    """Make the log's clock advance by 1/64 s per call."""
    ticks = count()
    monkeypatch.setattr(log, "monotonic", lambda: next(ticks) / 64)


def test_random_logs_cover_every_record_type(random_logs):
    records = [record for path in random_logs for record in read_records(path)]
    assert {record.get("do") for record in records} == RECORD_TYPES
    starts = [record for record in records if record.get("do") == "start"]
    assert len({(start["wraps"], bool(start["soup"])) for start in starts}) == 4
    assert any("joins" in record for record in records)


def test_random_logs_replay_on_every_engine(random_logs, engine_name, monkeypatch):
    # The self-test is covered elsewhere, and would compile many kernels that no log uses.
    for path, universe in random_logs.items():
        result = replay(path, engine_name)
        assert (result.fault, result.is_truncated) == (None, False), path
        assert result.digest_count == result.action_count + 3
        assert result.universe.engine == engine_name
        assert result.universe.digest() == universe.digest()


def test_log_with_evictions_and_spilled_patches_replays(log_path, scratch_files):
    generator = ActionGenerator(1)
    universe = generator.create_universe("cpu", [150])
    with History(universe, ActionLog(log_path), Budget(entries=2)) as history:
        for operation in generator.choices(OPERATIONS, k=150):
            generator.apply_operation(history, operation)
        history.switch_engine("reference")
        history.apply(Step(2))
    assert scratch_files
    assert any("keep" in record for record in read_records(log_path))
    result = replay(log_path, "cpu", "reference")
    assert (result.fault, result.universe.digest()) == (None, history.universe.digest())


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("side", "against"), [(None, "cpu"), (2**40, "hashlife")])
def test_random_log_on_quadtree_replays(log_path, side, against, seed):
    generator, universe = ActionGenerator(seed), Universe(side, side)
    if seed:
        universe.fill((-70, -9, 200, 30), 0.4, seed)
        universe.step(3)
    with History(universe, ActionLog(log_path)) as history:
        for operation in generator.sample(OPERATIONS, len(OPERATIONS)):
            generator.apply_operation(history, operation)
    result = replay(log_path, against=against)
    assert result.fault is None
    assert result.digest_count >= (2 if side else result.action_count + 2)
    assert (result.universe.width, result.universe.digest()) == (side, universe.digest())


@pytest.mark.parametrize(("size", "density"), [((2**60, 2**61), 1), ((1, 1), 0)])
def test_huge_or_extinct_plane_is_logged_by_its_nodes(log_path, size, density):
    universe = Universe()
    universe.fill((-(2**61), 5, *size), density)
    universe.step(1)
    History(universe, ActionLog(log_path)).close()
    assert read_records(log_path)[0] == {"format": "gpulife-log", "version": 3}
    result = replay(log_path)
    assert (result.fault, result.universe.digest()) == (None, universe.digest())


def test_version_1_log_replays():
    assert {record.get("do") for record in read_records(VERSION_1_PATH)} == RECORD_TYPES
    result = replay(VERSION_1_PATH, "cpu", "reference")
    assert (result.fault, result.is_truncated, result.digest_count) == (None, False, 16)


def test_version_2_log_replays(log_path):
    log_path.write_text(
        '{"format":"gpulife-log","version":2}\n'
        '{"do":"start","width":null,"height":null,"wraps":false,"rule":"B3/S23",'
        '"soup":{"density":0,"seed":0}}\n'
        '{"do":"stroke","points":[[-5,0],[-3,0]],"state":1}\n'
        '{"do":"step","generations":1,"generation":1}\n'
    )
    result = replay(log_path)
    assert (result.fault, result.universe.bounding_box()) == (None, (-4, -1, 1, 3))


def test_log_with_bom_crlf_and_blank_lines_replays(log_path):
    contents = VERSION_1_PATH.read_bytes().replace(b"\n", b"\r\n\r\n").strip()
    log_path.write_bytes(b"\xef\xbb\xbf" + contents)
    result = replay(log_path, "cpu")
    assert (result.fault, result.is_truncated, result.digest_count) == (None, False, 16)


def test_truncated_log_replays_to_last_complete_line(log_path):
    lines, digest = VERSION_1_PATH.read_bytes().splitlines(keepends=True), None
    for line_count, line in enumerate(lines[1:], 1):
        for partial_line in (b"", line[:-2], bytes(9)):
            log_path.write_bytes(b"".join(lines[:line_count]) + partial_line)
            if digest:
                result = replay(log_path, "cpu")
                assert (result.universe.digest(), result.is_truncated) == (digest, True)
            else:
                with pytest.raises(FileError, match=r'truncated before .* first "start" record'):
                    replay(log_path, "cpu")
        digest = json.loads(line).get("digest", digest)


def test_steps_are_coalesced_and_flushed_every_second(log_path, fake_clock):
    universe = Universe(64, 64, engine="cpu")
    universe.randomize(0.5, 1)
    with ActionLog(log_path) as action_log:
        action_log.record_start(universe)
        for _ in range(1000):
            universe.step(2)
            action_log.record_steps(2)
            assert universe.generation - read_records(log_path)[-1]["generation"] < 2 * 64
    assert len(read_records(log_path)) < 25
    result = replay(log_path, "cpu")
    assert (result.fault, result.universe.generation) == (None, 2000)


def test_large_soup_is_logged_as_seed_with_throttled_digests(log_path, fake_clock):
    universe = Universe(8192, 4096, engine="cpu")
    universe.randomize(0.5, 1)
    with History(universe, ActionLog(log_path)) as history:
        for x in range(60):
            history.apply(Toggle(x, 0))
    result = replay(log_path, "cpu")
    assert (result.fault, result.action_count) == (None, 60)
    assert 2 < result.digest_count < 10
    assert log_path.stat().st_size < 5000


def test_write_error_disables_log_but_not_history(log_path):
    action_log = ActionLog(log_path)
    with History(Universe(9, 9, engine="cpu"), action_log) as history:
        history.apply(Toggle(0, 0))

        def raise_disk_full(_data):
            raise OSError(28, "No space left on device")

        action_log._file.write = raise_disk_full
        with pytest.raises(FileError, match="No space left"):
            history.apply(Toggle(1, 0))
        history.apply(Toggle(2, 0))
        assert history.universe.population == 3
    assert replay(log_path, "cpu").universe.population == 1


def test_open_log_is_locked_but_readable(log_path):
    with History(Universe(9, 9, engine="cpu"), ActionLog(log_path)) as history:
        history.apply(Toggle(0, 0))
        with pytest.raises(FileError, match="is locked"):
            ActionLog(log_path)
        (hard_link := log_path.with_name("link")).hardlink_to(log_path)
        ActionLog(hard_link).close()
        assert replay(log_path, "cpu").universe.population == 1
    ActionLog(log_path).close()
    assert set(log_path.parent.iterdir()) == {log_path, hard_link}


def test_missing_path_raises_file_error(tmp_path):
    with pytest.raises(FileError, match="cannot write"):
        ActionLog(tmp_path / "missing" / "run.jsonl")
    with pytest.raises(FileError, match="cannot read"):
        replay(tmp_path / "missing.jsonl")


HEADER = '{"format":"gpulife-log","version":1}'
START = (
    '{"do":"start","width":9,"height":9,"wraps":true,"rule":"B3/S23","soup":{"density":0,"seed":0}}'
)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "not a gpulife log"),
        (["x = 3, y = 3"], "not a gpulife log"),
        ([HEADER.replace("1", "4")], "version 4"),
        ([HEADER, '{"do":"clear"}'], 'line 2: the first action must be a "start"'),
        ([HEADER, '{"do":"start"}'], 'line 2: "width" must be an integer, but it is missing'),
        ([HEADER, START.replace("soup", "unknown")], 'line 2: "soup" must be an object'),
        ([HEADER, '{"cells":"AAAA"}', START], "line 3: .* corrupt"),
        ([HEADER, '{"cells":"?"}', START], "line 2: .*base64"),
        ([HEADER, START, "{invalid", '{"do":"end"}'], "line 3: expected a JSON object"),
        ([HEADER, START, '{"do":"unknown"}'], "line 3: .do. must name an action, got 'unknown'"),
        (
            [HEADER, START, '{"do":"toggle","x":1,"y":"2"}'],
            "line 3: .y. must be an integer, got '2'",
        ),
        (
            [HEADER, START, '{"do":"fill","box":[1,2,3]}'],
            "line 3: .box. must be a list of 4 integers",
        ),
        (
            [HEADER, START, '{"do":"batch","actions":[7]}'],
            "line 3: an action must be a JSON object",
        ),
        (
            [HEADER, START, '{"do":"stroke","points":[1],"state":1}'],
            'line 3: each of "points" must be a list of 2 integers, got 1',
        ),
        ([HEADER, START, '{"do":"step","generations":-1}'], "line 3: .* at least 0"),
    ],
)
def test_malformed_log_raises_with_line_number(log_path, lines, message):
    log_path.write_text("".join(f"{line}\n" for line in lines))
    with pytest.raises(FileError, match=message):
        replay(log_path, "cpu")
