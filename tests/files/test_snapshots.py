import hashlib
import json
import os
import signal
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
import zstandard

from gpulife.errors import ArgumentError, FileError, GpulifeError, PatternError
from gpulife.files import load, load_pattern, open_atomic, open_source, save, save_snapshot
from gpulife.formats import parse_pattern, snapshot
from gpulife.pattern import Pattern
from gpulife.rules import Rule, Surface
from gpulife.universe import Universe
from tests.support.cells import collect_universe_cells, create_soup_array

VERSION_1_PATH = Path(__file__).with_name("version-1.gpulife")
requires_posix = pytest.mark.skipif(os.name != "posix", reason="requires POSIX signals and rlimits")


def create_version_1_states():
    """Return the cells of the version-1 file, which include an empty tile row and an empty tile."""
    states = np.zeros((140, 150), np.uint8)
    for index in range(40):
        states[index, index] = states[139 - index % 12, 149 - index // 2] = 1 + index % 3
    states[63, 130] = 2
    return states


def create_universe(states, rule="B3/S23"):
    return Universe.from_array(states, rule, "reference")


def load_universe(path, data=None):
    if data is not None:
        path.write_bytes(data)
    return load(path, engine="reference")


def test_version_1_file_is_readable():
    source = open_source(VERSION_1_PATH)
    universe = source.create_universe(engine="reference")
    assert np.array_equal(universe.to_array(), create_version_1_states())
    assert (universe.rule, universe.wraps) == (Rule("345/2/4"), False)
    assert (universe.generation, source.notes) == (2**40 + 1, {"target": 5, "by": "é"})


def test_written_file_matches_documented_layout(tmp_path):
    save(create_universe(create_version_1_states(), "345/2/4"), path := tmp_path / "out.gpulife")
    data = path.read_bytes()
    magic, version, length = struct.unpack_from("<8sII", data)
    assert (magic, version) == (b"\x89GPULIFE", 2)
    header, offset = json.loads(data[16 : 16 + length]), 20 + length
    assert data[offset - 4 : offset] == struct.pack("<I", zlib.crc32(data[: offset - 4]))
    headers, states = data[:offset], np.zeros((header["height"], 192), np.uint8)
    while True:
        tag, y, tile_count, length, payload_crc, header_crc = struct.unpack_from(
            "<4sQIIII", data, offset
        )
        payload = data[offset + 28 : offset + 28 + length]
        assert payload_crc == zlib.crc32(payload)
        assert header_crc == zlib.crc32(data[offset : offset + 24])
        if tag == b"LAST":
            break
        headers, offset = headers + data[offset : offset + 28], offset + 28 + length
        words = np.frombuffer(zstandard.decompress(payload), "<u8")
        cells = words[tile_count:].reshape(header["planes"], -1, tile_count)
        for (plane, row, tile), word in np.ndenumerate(cells):
            x = 64 * int(words[: tile + 1].sum())
            bits = [(int(word) >> bit & 1) << plane for bit in range(64)]
            states[y + row, x : x + 64] |= np.array(bits, np.uint8)
    assert data[offset + 28 :] == hashlib.sha256(headers).digest()
    assert np.array_equal(states[:, :150], create_version_1_states())


def test_every_truncation_and_altered_byte_is_detected(tmp_path):
    data, path = VERSION_1_PATH.read_bytes(), tmp_path / "corrupt"
    for index in range(len(data)):
        altered = data[:index] + bytes([data[index] ^ 1 << index % 8]) + data[index + 1 :]
        for corrupt_data in data[:index], altered:
            path.write_bytes(corrupt_data)
            # Without the 8-byte magic number, the file is not detected as a snapshot.
            with pytest.raises(FileError if index >= 8 else GpulifeError):
                load_pattern(path)
    with pytest.raises(FileError, match="after the end record"):
        load_universe(path, data + b"\0")


def encode_blocks(states):
    surface = Surface(*states.shape[::-1], wraps=True)
    return list(
        snapshot.encode_snapshot(snapshot.Header(Rule(), surface), Pattern.from_array(states))
    )


def test_missing_duplicate_reordered_and_foreign_records_are_detected(tmp_path):
    header, first, second, end = encode_blocks(create_soup_array(64, 128))
    foreign = encode_blocks(create_soup_array(64, 128, seed=1))[1]
    for records in [first], [first, first, second], [second, first], [foreign, second]:
        with pytest.raises(FileError, match="do not match the hash in the end record"):
            load_universe(tmp_path / "corrupt", b"".join([header, *records, end]))


@pytest.mark.parametrize(
    ("size", "order"),
    [((64, 128), 1), ((100, 128), 1), ((128, 100), 1), ((128, 64), 1), ((128, 128), -1)],
)
def test_records_inconsistent_with_header_are_rejected(tmp_path, monkeypatch, size, order):
    records = encode_blocks(create_soup_array(128, 128))[1:-1][::order]
    monkeypatch.setattr(snapshot, "_encode_tile_records", lambda cells: records)
    header = snapshot.Header(Rule(), Surface(*size, wraps=True))
    with pytest.raises(FileError, match="corrupt: the record "):
        load_universe(tmp_path / "inconsistent", b"".join(snapshot.encode_snapshot(header, None)))


def test_later_format_version_is_rejected(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(snapshot, "_VERSION_WITHOUT_SUFFIX", 4)
        save(create_universe([[1]]), path := tmp_path / "out.gpulife")
    with pytest.raises(FileError, match="version 4; it needs a newer gpulife"):
        open_source(path)


def test_sparse_snapshot_size_is_independent_of_area(tmp_path):
    pattern = parse_pattern(f"o$300000o{2**33}${2**33}bo!")
    header = snapshot.Header(Rule(), Surface(pattern.width, pattern.height, wraps=True))
    with open_atomic(path := tmp_path / "out") as stream:
        stream.writelines(snapshot.encode_snapshot(header, pattern))
    assert path.stat().st_size < 4000
    assert load_pattern(path) == pattern


def test_size_override_preserves_coordinates_and_never_clips(tmp_path):
    universe = Universe(200, 100, engine="reference")
    universe.stamp(parse_pattern("bo$2bo$3o!"), 97, 52)
    save(universe, path := tmp_path / "out.gpulife")
    for size in 11, (301, 99):
        assert collect_universe_cells(load(path, size, "reference")) == collect_universe_cells(
            universe
        )
    with pytest.raises(PatternError, match="at least 3x3"):
        load(path, 2, "reference")


@pytest.mark.parametrize("notes", [{"set": {1}}, {"long": "x" * 2**20}])
def test_invalid_notes_leave_existing_file_intact(tmp_path, notes):
    save_snapshot(create_universe([[1]]), path := tmp_path / "any name", {"target": 9})
    with pytest.raises(ArgumentError, match="notes"):
        save_snapshot(create_universe([[0]]), path, notes)
    assert open_source(path).notes == {"target": 9}


def create_plane(rule="345/2/4"):
    universe = Universe(rule=rule)
    for x, y in (-(2**40), 5), (70, 2**50):
        universe.stamp(Pattern.from_array(create_version_1_states()), x, y)
    return universe


def split_snapshot(data):
    """Return the header's fields, and the (tag, y, count, words) of each record but the last."""
    offset, records = 20 + struct.unpack_from("<I", data, 12)[0], []
    fields = json.loads(data[16 : offset - 4])
    while data[offset : offset + 4] != b"LAST":
        tag, y, count, length = struct.unpack_from("<4sQII", data, offset)
        payload = zstandard.decompress(data[offset + 28 : offset + 28 + length])
        records.append((tag, y, count, np.frombuffer(payload, "<u4").reshape(count, -1)))
        offset += 28 + length
    return fields, records


def join_snapshot(fields, records):
    """Return a file with valid checksums, whatever its content."""

    def append_crc(data):
        return data + struct.pack("<I", zlib.crc32(data))

    def encode_record(tag, y, count, payload):
        header = struct.pack("<4sQIII", tag, y, count, len(payload), zlib.crc32(payload))
        return append_crc(header) + payload

    text = json.dumps(fields).encode()
    header = append_crc(struct.pack("<8sII", b"\x89GPULIFE", 2, len(text)) + text)
    blocks = [encode_record(*head, zstandard.compress(words.tobytes())) for *head, words in records]
    digest = hashlib.sha256(header + b"".join(block[:28] for block in blocks)).digest()
    return header + b"".join(blocks) + encode_record(b"LAST", 0, 0, digest)


@pytest.fixture
def plane_snapshot(tmp_path):
    save(create_plane(), path := tmp_path / "plane.gpulife")
    return path


def test_tree_matches_documented_layout(plane_snapshot):
    fields, records = split_snapshot(plane_snapshot.read_bytes())
    assert join_snapshot(fields, records).startswith(plane_snapshot.read_bytes()[:20])
    squares = {level: words.tolist() for tag, level, _, words in records if tag == b"NODE"}

    def list_cells(x, y, level, number):
        words = squares[level][number - 1]
        if level > 5:
            for quadrant, child in enumerate(words):
                dy, dx = (bit << level - 1 for bit in divmod(quadrant, 2))
                yield from list_cells(x + dx, y + dy, level - 1, child) if child else ()
            return
        for dy, dx in np.ndindex(32, 32):
            if state := (words[dy] >> dx & 1) + 2 * (words[32 + dy] >> dx & 1):
                yield x + dx, y + dy, state

    (left, top), (x, y, level) = fields["position"], fields["tree"]
    states = create_version_1_states()
    assert set(list_cells(left + x, top + y, level, 1)) == {
        (x + int(dx), y + int(dy), states[dy, dx])
        for x, y in [(-(2**40), 5), (70, 2**50)]
        for dy, dx in np.argwhere(states)
    }


def test_every_truncation_and_altered_byte_of_tree_is_detected(tmp_path):
    universe = Universe()
    universe.stamp(parse_pattern("o200$200bo!"), -9, -9)
    save(universe, path := tmp_path / "out.gpulife")
    data = path.read_bytes()
    for index in range(8, len(data)):
        altered = data[:index] + bytes([data[index] ^ 1 << index % 8]) + data[index + 1 :]
        for corrupt_data in data[:index], altered:
            with pytest.raises(FileError):
                load_universe(path, corrupt_data)


def test_notes_are_read_without_tree(plane_snapshot):
    plane_snapshot.write_bytes(plane_snapshot.read_bytes()[:-100])
    source = open_source(plane_snapshot)
    assert (source.notes, source.surface, source.generation) == ({}, None, 0)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *[("width", -1), ("height", True), ("wraps", True), ("rule", 3), ("planes", 1)],
        *[("generation", -1), ("generation", "12"), ("notes", None), ("name", 1)],
        *[("comments", "text"), ("position", [0]), ("position", [2**62, 0])],
        *[("tree", [0, 0, 65]), ("tree", [0, 0.5, 9])],
    ],
)
def test_invalid_header_field_is_named(plane_snapshot, key, value):
    fields, records = split_snapshot(plane_snapshot.read_bytes())
    with pytest.raises(FileError, match=f"the field '{key}' of its header is invalid"):
        load_universe(plane_snapshot, join_snapshot(fields | {key: value}, records))


def test_missing_header_field_is_named(plane_snapshot):
    fields, records = split_snapshot(plane_snapshot.read_bytes())
    del fields["generation"]
    with pytest.raises(FileError, match="the field 'generation' of its header is missing"):
        load_universe(plane_snapshot, join_snapshot(fields, records))


@pytest.mark.parametrize(
    ("new_fields", "edit_records", "message"),
    [
        ({"width": 99}, list, "cells outside 99x"),
        ({"tree": None}, list, "bad tag"),
        ({"tree": [0, 0, 9]}, list, "bad tag or y"),
        ({"tree": [0, 0, 64]}, list, "0 roots"),
        ({}, lambda records: records[1:], "level 6 has an undefined child"),
        ({}, lambda records: [*records, records[-1]], "2 roots"),
        ({}, lambda records: [(b"NODE", 5, 1, np.ones(3, "<u4")), *records], "invalid payload"),
        ({}, lambda records: [(b"NODE", 5, 2**32 - 1, np.ones(3, "<u4"))], "invalid payload"),
    ],
)
def test_inconsistent_tree_is_rejected(plane_snapshot, new_fields, edit_records, message):
    fields, records = split_snapshot(plane_snapshot.read_bytes())
    with pytest.raises(FileError, match=f"corrupt: .*{message}"):
        load_universe(plane_snapshot, join_snapshot(fields | new_fields, edit_records(records)))


OVERWRITE_SCRIPT = """
import os, resource, signal, sys
from gpulife.files import load, save_snapshot
from gpulife.formats import snapshot

def encode_until_killed(raster, encode=snapshot._encode_tile_records):
    for index, record in enumerate(encode(raster)):
        if index == 4:
            os.kill(os.getpid(), signal.SIGKILL)
        yield record

universe = load(sys.argv[1], engine="reference")
universe.step()
{fault}
save_snapshot(universe, sys.argv[1])
"""


def overwrite_with_fault(path, fault):
    """Overwrite a snapshot in a subprocess that runs `fault` first; assert that it is intact."""
    original = create_universe(create_soup_array(2000, 512))
    save(original, path)
    script = OVERWRITE_SCRIPT.format(fault=fault)
    result = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert load_universe(path).digest() == original.digest()
    return result


@requires_posix
def test_sigkill_during_write_preserves_existing_snapshot(tmp_path):
    path = tmp_path / "run.gpulife"
    result = overwrite_with_fault(path, "snapshot._encode_tile_records = encode_until_killed")
    assert result.returncode == -signal.SIGKILL
    (temporary_path,) = set(tmp_path.iterdir()) - {path}
    with pytest.raises(GpulifeError):
        load_universe(temporary_path)


@requires_posix
def test_full_disk_during_write_preserves_existing_snapshot(tmp_path):
    """RLIMIT_FSIZE simulates a full disk: the write fails after 50,000 bytes."""
    path = tmp_path / "run.gpulife"
    result = overwrite_with_fault(
        path, "resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))"
    )
    assert f"FileError: cannot write {path}: File too large" in result.stderr
    assert list(tmp_path.iterdir()) == [path]
