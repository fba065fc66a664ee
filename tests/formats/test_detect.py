import gzip
import io
import random
import tracemalloc
import zipfile
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image

from gpulife.errors import FileError, GpulifeError, PatternError, RuleError, SizeError
from gpulife.formats import parse_pattern, png, seekable_input
from gpulife.pattern import Pattern
from gpulife.rules import Rule, Surface
from tests.support.cells import collect_pattern_cells, create_soup_array

GLIDER = np.array([[0, 1, 0], [0, 0, 1], [1, 1, 1]], np.uint8)

GLIDER_TEXTS = {
    "rle": "#C Café\nx = 3, y = 3, rule = B3/S23\nbo$2bo$\n3o!\n",
    "plaintext": "!Name: Glider\n!Café\n.O\n..O\nOOO\n",
    "headerless plaintext": ".*.\n..*\n***\n",
    "hash symbols": "# Café\n.#.\n..#\n###\n",
    "spaced symbols": "!Café\n- x -\n- - x\nx x x\n",
    "matrix": "# Café\n0,1,0\n0,0,1\n1,1,1\n",
    "tab-separated coordinates": "x\ty\n1\t0\n2\t1\n0\t2\n1\t2\n2\t2\n",
    "json": "[[0, 1, 0],\n[0, 0, 1],\n[1, 1, 1]\n]\n",
    "apgcode": "#C Café\nxq4_456\n",
    "forum post": "Café:\n[code]x = 3, y = 3\nbo$2bo$3o!\n[/code]\n",
    "life 1.05": "#Life 1.05\n#D Café\n#N\n#P -1 -1\n.*\n..*\n#P -1 1\n***\n",
    "headerless life 1.05": "#P 4 4\n.*\n..*\n***\n",
    "life 1.06": "#Life 1.06\n0 -1\n1 0\n-1 1\n0 1\n1 1\n",
    "headerless life 1.06": "1 1\n0 -1\n1 0\n-1 1\n0 1\n",
    "macrocell": "[M2] (golly 3.3)\n#R B3/S23\n#C Café\n$$..*$...*$.***$\n4 0 0 0 1\n",
    "mcell": "#MCell 4.00\n#GAME Life\n#RULE 23/3\n#D Café\n#L .A$..A$\n#L 3A\n",
}

TEXT_VARIANTS = {
    "utf-8": str.encode,
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "latin-1": lambda text: text.encode("latin-1"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no final newline": str.rstrip,
    "surrounding blank lines": lambda text: f"\n \n{text}\n\n",
    "indented": lambda text: "".join(f" \t{line}" for line in text.splitlines(True)),
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "uppercase": str.upper,
    "gzip": lambda text: gzip.compress(text.encode()),
}


def encode_npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def encode_png(image, **options):
    image.save(stream := io.BytesIO(), "PNG", **options)
    return stream.getvalue()


@pytest.mark.parametrize("variant", TEXT_VARIANTS)
@pytest.mark.parametrize("format_name", GLIDER_TEXTS)
def test_text_formats_accept_encoding_and_whitespace_variants(format_name, variant):
    pattern = parse_pattern(TEXT_VARIANTS[variant](GLIDER_TEXTS[format_name]))
    assert np.array_equal(pattern.to_array(), GLIDER)
    assert pattern.position == parse_pattern(GLIDER_TEXTS[format_name]).position


@pytest.mark.parametrize("format_name", GLIDER_TEXTS)
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_other_unicode_encodings_are_rejected(format_name, encoding):
    with pytest.raises(PatternError, match="not UTF-8"):
        parse_pattern(GLIDER_TEXTS[format_name].encode(encoding))


def test_latin_1_is_named_in_error_and_in_warning(caplog):
    with pytest.raises(PatternError, match="not UTF-8"):
        parse_pattern("·O·\n··O\nOOO".encode("latin-1"))
    parse_pattern("!Café\nO".encode("latin-1"))
    assert "not UTF-8" in caplog.text


def encode_zip(members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return stream.getvalue()


@pytest.mark.parametrize(
    "members",
    [
        {"a/": "", "a/b.rle": "bo$2bo$3o!", "__MACOSX/a/._b.rle": "?", "notes.txt": "Hello"},
        {"README.txt": "Hello", "glider.txt": ".O\n..O\nOOO"},
        {"a/Thumbs.db": "?", "desktop.ini": "?", "a/glider.txt": ".O\n..O\nOOO"},
        {"b.rle.gz": gzip.compress(b"bo$2bo$3o!")},
        {"arr_0.npy": encode_npy(GLIDER)},
    ],
)
def test_zip_with_one_pattern_is_parsed(members):
    assert parse_pattern(encode_zip(members)) == Pattern.from_array(GLIDER)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (encode_zip({"a.rle": "o!", "b.cells": "O"}), "'a.rle' and 'b.cells'"),
        (encode_zip({"a.lua": ""}), "no pattern file"),
        (encode_zip({"a.rle": "o!"})[:-9], "cannot extract"),
    ],
    ids=range(3),
)
def test_other_zip_is_rejected(data, message):
    with pytest.raises(GpulifeError, match=message):
        parse_pattern(data)


@pytest.mark.parametrize("format_name", GLIDER_TEXTS)
def test_result_is_independent_of_chunk_size(format_name, monkeypatch):
    monkeypatch.setattr(seekable_input, "CHUNK_SIZE", 1)
    assert np.array_equal(parse_pattern(GLIDER_TEXTS[format_name]).to_array(), GLIDER)


@pytest.mark.parametrize(
    ("text", "expected_cells"),
    [
        ("!gap\n\nO\n\n!aside\n.O\n", {(0, 0, 1), (1, 2, 1)}),
        ("O\nO\n!\n", {(0, 0, 1), (0, 1, 1)}),
        ("!indented\n  O\n  O\n", {(0, 0, 1), (0, 1, 1)}),
        ("O.\n    .O\n", {(0, 0, 1), (1, 1, 1)}),
        ("#Life 1.05\n#P -3 4\n*\n\n.*\n", {(-3, 4, 1), (-2, 5, 1)}),
        ("#Life 1.05\n#P\n*\n", {(0, 0, 1)}),
        ("#Life 1.06\n+70\t-70\n-1, 2\n70 -70\n", {(70, -70, 1), (-1, 2, 1)}),
        ("#Life 1.06\n", set()),
        ("[M2]\n*$\n4 1 0 0 1\n", {(-8, -7, 1), (0, 1, 1)}),
        ("[M2]\n#R /2/3\n1 0 2 1 0\n2 0 0 0 1\n", {(1, 1, 2), (0, 2, 1)}),
        ("[M2]\n#R LifeHistory\n1 1 2 3 4\n", {(-1, 0, 1), (0, 0, 2), (-1, 1, 3), (0, 1, 4)}),
        ("[M2]\n", set()),
        ("#MCell 4\n#RULE 23/3\n#CCOLORS 30\n#L C.2aB\n", {(0, 0, 1), (2, 0, 1), (3, 0, 1)}),
        ("#MCell 4\n#GAME Generations\n#RULE /2/30\n#L B.aA\n", {(0, 0, 2), (2, 0, 25)}),
    ],
)
def test_cells_are_parsed_at_golly_coordinates(text, expected_cells):
    assert collect_pattern_cells(parse_pattern(text)) == expected_cells


def test_metadata_is_preserved():
    plaintext = parse_pattern(GLIDER_TEXTS["plaintext"])
    assert (plaintext.name, plaintext.comments, plaintext.rule) == ("Glider", ("Café",), None)
    assert parse_pattern("#Life 1.05\n#R 23/36\n#P\n*").rule == Rule("HighLife")
    macrocell = parse_pattern("[M2]\n#R B2/S:T20,30\n#G 261467406336\n*$\n")
    assert (macrocell.surface, macrocell.generation) == (Surface(20, 30, True), 261467406336)
    for wrap in 0, 1:
        mcell = parse_pattern(f"#MCell 4\n#BOARD 20x30\n#WRAP {wrap}\n#L A")
        assert mcell.surface == Surface(20, 30, bool(wrap))


def test_unsupported_mcell_game_is_rejected():
    with pytest.raises(RuleError, match="Cyclic CA"):
        parse_pattern("#MCell 4\n#GAME Cyclic CA\n#RULE 1/3/3\n#L A")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no pattern"),
        ("#C nothing\n\n", "no pattern"),
        ("hello world", "line 1: 'hello world' does not start a pattern"),
        ("#C a\n\nbob\n", "line 3: 'bob'"),
        ("boo! said the ghost", "line 1"),
        ("2b or not 2b", "line 1"),
        ("$100", "line 1"),
        ("...\nOh no\n", "line 2: unexpected 'h'"),
        ("!a\n.O\n. O\n", "line 3: unexpected ' '"),
        (" O\n  O\nOOO\n", "line 2: leading spaces could be indentation or dead cells"),
        ("#Life 1.06\n1 2\n3\n", "line 3: expected .* got '3'"),
        ("1 2\n3", "line 2: expected .* got '3'"),
        ("#Life 1.06\n1 2\n3 4.5\n", "line 3"),
        ("#Life 1.05\n#P 1 x\n*\n", "line 2"),
        ("[M2]\n*$\n4 1 2 0 0\n", "line 3: node 2 is used before"),
        ("[M2]\n*$\n5 1 0 0 0\n", "line 3: node 1 must have level 4, got 3"),
        ("[M2]\n.........*$\n", "line 2: expected a macrocell leaf"),
        ("[M2]\n1 0 0 0 300\n", "line 2: state must be at most 255"),
        ("[M2]\n#R B3/S23\n1 0 0 0 2\n", "state 2"),
        ("#MCell 4\n#BOARD big\n#L A\n", "line 2: expected a board"),
        ("#MCell 4\n#D x\n#L A?\n", r"line 3: unexpected '\?'"),
    ],
)
def test_parse_error_reports_line_number_and_cause(text, message):
    with pytest.raises(PatternError, match=message):
        parse_pattern(text)


@pytest.mark.parametrize("dtype", ["?", "u1", ">i4", "i8", "f4"])
@pytest.mark.parametrize("order", "CF")
def test_npy_accepts_numeric_dtypes_in_either_order(dtype, order):
    states = create_soup_array(130, 70, state_count=2 if dtype == "?" else 200)
    assert parse_pattern(encode_npy(states.astype(dtype, order))) == Pattern.from_array(states)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (encode_npy(np.zeros((2, 2, 3))), r"shape \(2, 2, 3\)"),
        (encode_npy(np.array([[None]])), "numbers"),
        (encode_npy(np.array([[0.5]])), "got 0.5"),
        (encode_npy(GLIDER)[:-1], "too short"),
        (encode_npy(GLIDER)[:20], "corrupt"),
        (encode_png(Image.fromarray(GLIDER)), "too little contrast"),
        (encode_png(Image.fromarray(create_soup_array(99, 99) * 255))[:-40], "corrupt"),
    ],
    ids=range(7),
)
def test_invalid_npy_and_png_are_rejected(data, message):
    with pytest.raises(PatternError, match=message):
        parse_pattern(data)


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA", "LA", "16 bits", "transparent"])
def test_black_pixels_are_live(mode):
    states = create_soup_array(70, 130)
    if mode == "transparent":
        image = Image.fromarray(np.dstack([states * 0, states * 255]))
    elif mode == "16 bits":
        image = Image.fromarray((1 - states) * np.uint16(65535))
    else:
        image = Image.fromarray(255 - states * 255).convert(mode)
    assert parse_pattern(gzip.compress(encode_png(image))) == Pattern.from_array(states)


def test_truncated_gzip_is_rejected():
    with pytest.raises(FileError, match="gzip data is corrupt"):
        parse_pattern(gzip.compress(GLIDER_TEXTS["rle"].encode())[:-9])


def create_solid_macrocell(level):
    return (
        "[M2]\n"
        + "********$" * 8
        + "".join(f"\n{n + 3} {n} {n} {n} {n}" for n in range(1, level - 2))
    )


def create_oversized_png():
    empty_pattern = Pattern.from_tile_rows(10**6, 10**6, ())
    return next(png.encode_png(empty_pattern)) + b"\0\0\0\0IDAT"


@pytest.mark.parametrize(
    ("create_data", "message"),
    [
        (lambda: create_solid_macrocell(30), "1073741824x1073741824 cells needs"),
        (lambda: create_solid_macrocell(900), r"2\^900"),
        (lambda: "16000000o$" * 200_000, "16000000x200000 cells needs"),
        (lambda: gzip.compress(b"o" * 2**20) * 10_000, "expands"),
        (create_oversized_png, "1000000x1000000"),
    ],
)
def test_decompression_bombs_are_rejected_with_bounded_memory(create_data, message):
    data = create_data()
    parse_pattern("o$" * 100_000)  # Load Numba before tracing allocations.
    tracemalloc.start()
    try:
        with pytest.raises((SizeError, FileError), match=message):
            parse_pattern(data)
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()


def test_mutated_files_raise_only_gpulife_errors():
    generator = random.Random(1)
    samples = [text.encode() for text in GLIDER_TEXTS.values()]
    samples += [encode_npy(GLIDER), encode_png(Image.fromarray(GLIDER * 255))]
    samples += [encode_zip({"a.rle": "bo$2bo$3o!"}), b'{"cells": [{"x": 1, "y": 2}]}']
    accepted_count = 0
    for sample in samples * 150:
        data = bytearray(sample)
        for _ in range(generator.randint(1, 3)):
            offset = generator.randrange(len(data))
            replacement = generator.choices(sample + b"\0\xff-9", k=1)
            data[offset : offset + generator.randint(0, 2)] = replacement
        with suppress(GpulifeError):
            parse_pattern(bytes(data))
            accepted_count += 1
    assert 0 < accepted_count < len(samples) * 150


@pytest.mark.parametrize(
    "text",
    [
        "x = 3, y = 3, skip = 10, rule = B36/S23\nbo$2bo$3o!",
        "x = 3, y = 3, r = B36/S23\nbo$2bo$3o!",
        "x = 3, y = 3, rule: B36/S23\nbo$2bo$3o!",
        "x = 3, y = 3, rule = B36/S23 # glider\nbo$2bo$3o!",
        "x = 3, y = 3\n#r 23/36\nbo$2bo$3o!",
        "#Life 1.05\n#P 0 0\n.*\n..*\n***\n#R 23/36\n",
        "#R 23/36\n.*\n..*\n***\n",
        "#Life 1.05\n#RULE 23/36\n#P 0 0\n.*\n..*\n***\n",
        "#MCell 4.00\n#RULE 23/36\n#L.A$..A$\n#L3A\n",
    ],
)
def test_rule_in_nonstandard_syntax_or_position_is_parsed(text):
    pattern = parse_pattern(text)
    assert (pattern, pattern.rule) == (Pattern.from_array(GLIDER), Rule("B36/S23"))


def test_truncated_macrocell_is_rejected():
    with pytest.raises(PatternError, match="truncated"):
        parse_pattern("[M2]\n.*$..*$***$\n**$\n4 1 0 0 2\n*$\n")


def test_png_wider_than_one_block_is_parsed():
    states = create_soup_array(70_001, 3)
    data = encode_png(Image.fromarray(255 - states * 255))
    assert parse_pattern(data) == Pattern.from_array(states)
