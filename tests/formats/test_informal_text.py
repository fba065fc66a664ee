"""Text in no declared format: pictures, tables, apgcodes, and patterns within prose."""

import io
import json

import numpy as np
import pytest

from gpulife.errors import PatternError, RuleError
from gpulife.formats import parse_pattern, seekable_input
from gpulife.pattern import Pattern
from gpulife.rules import Rule
from tests.support.cells import collect_pattern_cells, create_soup_array

GLIDER_ROWS = [[0, 1, 0], [0, 0, 1], [1, 1, 1]]
GLIDER = Pattern.from_array(GLIDER_ROWS)
GLIDER_RLE = "x = 3, y = 3, rule = B3/S23\nbo$2bo$3o!"


@pytest.mark.parametrize("symbols", [".#", ".X", ".x", ".*", ".O", ".0", "01", "-+", "_@", "□■"])
@pytest.mark.parametrize("separator", ["", " ", "\t"])
@pytest.mark.parametrize("seed", range(4))
def test_picture_in_any_pair_of_symbols(symbols, separator, seed):
    states = create_soup_array(6, 5, seed=seed)
    text = "\n".join(separator.join(symbols[state] for state in row) for row in states)
    assert parse_pattern(text) == Pattern.from_array(states)


@pytest.mark.parametrize(
    ("text", "expected_rows"),
    [
        ("##\n##", [[1, 1], [1, 1]]),
        ("# A block\n##\n##", [[1, 1], [1, 1]]),
        ("...\n###\n...", [[0, 0, 0], [1, 1, 1], [0, 0, 0]]),
        ("#-\n# remark\n##", [[1, 0], [1, 1]]),
        ("#####\n#\nO.\n#...\n.O", [[1, 0], [0, 1]]),
        ("A blinker:\n```\n###\n```", [[1, 1, 1]]),
        ("1,1\n1,1", [[1, 1], [1, 1]]),
        ("0 255\n255 0\n0 255\n", [[0, 1], [1, 0], [0, 1]]),
        ("id,a,b,c\n0,0,1,0\n1,0,0,1", [[0, 1, 0], [0, 0, 1]]),
        ("[[1, 1], [1, 1]]", [[1, 1], [1, 1]]),
        (",1\n1,", [[0, 1], [1, 0]]),
        ("0,0,0\n0,0,0", [[0, 0, 0], [0, 0, 0]]),
        ("0 0\n0 1\n1 0\n1 1", [[1, 1], [1, 1]]),
        ("xp2_7", [[1], [1], [1]]),
        ("xs2_1w1", [[1, 0, 0, 1]]),
        ("xs2_1x1", [[1, 0, 0, 0, 1]]),
        ("xs2_1yz1", [[1, *[0] * 39, 1]]),
        ("xs3_gz03", [[1, 0], [0, 1], [0, 1]]),
    ],
)
def test_text_has_expected_cells(text, expected_rows):
    assert parse_pattern(text) == Pattern.from_array(expected_rows)


@pytest.mark.parametrize("delimiter", [" ", ",", ", ", ";", "\t", "|"])
@pytest.mark.parametrize("number_format", ["%d", "%3d", "%.1f", "%.18e", '"%d"'])
@pytest.mark.parametrize("shape", [(70, 9), (2, 9), (3, 1)])
def test_savetxt_matrix(delimiter, number_format, shape):
    states = create_soup_array(*shape)
    np.savetxt(stream := io.StringIO(), states, number_format, delimiter, header="A soup")
    assert parse_pattern(stream.getvalue()) == Pattern.from_array(states)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(GLIDER_ROWS),
        json.dumps(GLIDER_ROWS, indent=2),
        json.dumps(np.array(GLIDER_ROWS, bool).tolist()),
        json.dumps({"size": [3, 3], "grid": GLIDER_ROWS}),
        json.dumps([".#.", "..#", "###"]),
        json.dumps(np.array(GLIDER_ROWS, str).tolist()),
        json.dumps(["010", "001", "111"]),
        str(np.array(GLIDER_ROWS, float)),
        "0 255 0\n0 0 255\n255 255 255",
        "FALSE,TRUE,FALSE\nFALSE,FALSE,TRUE\nTRUE,TRUE,TRUE",
        "\t1\t\n\t\t1\n1\t1\t1",
        "0,1,2\n0,1,0\n0,0,1\n1,1,1",
        ",0,1,2\n0,0,1,0\n1,0,0,1\n2,1,1,1",
        '"V1","V2","V3"\n0,1,0\n0,0,1\n1,1,1',
        "My glider\n\n0 1 0\n0 0 1\n1 1 1",
        f"Look at this:\n\nCode: Select all\n\n{GLIDER_RLE}\nIt moves!",
        f"Put it at x = 5, y = 7.\n[code]{GLIDER_RLE}[/code]\nThanks",
        f"# Glider\n\n```sh\npip install it\n```\n\n```rle\n{GLIDER_RLE}\n```\n",
        f"Bob wrote:\n> {GLIDER_RLE.replace('\n', '\n> ')}\n\nYes:\n{GLIDER_RLE}",
        f"<html>\n<pre><code>{GLIDER_RLE}</code></pre>",
        "Try x = 3, y = 3, rule = B3/S23 bo$2bo$3o! and see.",
        "The glider is `bo$2bo$3o!` in RLE.",
        "```\n.#.\n..#\n###\n```",
        "Some text\n~~~ text\n0 1 0\n0 0 1\n1 1 1\n~~~\nMore text",
        "Hi all,\n\n.O.\n..O\nOOO\n\nRegards\n---\nAlice",
        "https://catagolue.example/object/xq4_456/b3s23",
    ],
)
def test_text_is_glider(text):
    assert parse_pattern(text) == GLIDER


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n5,-2\n7,3",
        '"X";"Y"\n5;-2\n;\n7;3',
        "row col\n-2 5\n3 7",
        "row_index,column index\n-2,5\n3,7",
        "Live cells\n\n5 -2\n7 3",
        "# y x\n-2 5\n3 7",
        ",cell_x,cell_y,alive\n0,5,-2,1\n1,6,6,0\n2,7,3,1",
        "5.0e+00 -2.0e+00\n7.0e+00 3.0e+00",
        "[[5, -2], [7, 3]]",
        "(5, -2)\n(7, 3)",
        '[{"y": -2, "x": 5}, {"x": 7, "y": 3}]',
        "Live cells,\n,\nrow,col\n-2,5\n3,7",
        "Live cells\n\nrow,col\n-2,5\n3,7",
    ],
)
def test_coordinate_list(text, monkeypatch):
    monkeypatch.setattr(seekable_input, "CHUNK_SIZE", 3)
    assert collect_pattern_cells(parse_pattern(text)) == {(5, -2, 1), (7, 3, 1)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" #\n  #\n###", "indentation or dead cells"),
        ("X X\nX X", "separators or dead cells"),
        ("XOX\nOXO", "either 'X' or 'O'"),
        (".-.\n..-", "unexpected '-'"),
        (".X.\n..O", "line 2: unexpected 'O'"),
        (". X .\n..X", "line 2: .* spaced cells"),
        ("# Glider\n#\n.#.\n..#\n###", "line 2: '#' could be a comment or a row"),
        ("###\n# Glider\n.#.\n..#\n###", "line 1: '###' could be a comment or a row"),
        ("[[0, 1], [1, 1]]", "matrix with 2 columns or a list of coordinates"),
        ("i,j\n3,4", "x, y or row, column"),
        ("Zeile;Spalte\n3;4", "'zeile' and 'spalte' could be x, y or row, column"),
        ("generation,population\n0,5\n1,5", "x, y or row, column"),
        ("2 3\n.*.\n*..", "line 1: '2 3' could be a cell's coordinates or the size"),
        ("Generation 1:\n2 3\n.*.\n*..", "line 2: '2 3' could be"),
        ("2 3\n0 1 0\n1 0 0", "line 1: '2 3' could be"),
        ("0,1,0\n0,1\n", "line 2: expected 3 numbers, got '0,1'"),
        ("0,1,0\n0,2,0\n", "line 2: expected a matrix .* got 2"),
        ("x,y\n1,2\n3,4.5", "line 3: expected integer coordinates, got 4.5"),
        ("x,y\n1,2\n3,", "line 3: .* an empty field"),
        ("x,y,z\n1,2,3", "unexpected column 'z'"),
        ("[[0,1,0],[0,0,1]", "unbalanced"),
        ("[[[0,1,0]],[[0,0,1]]]", "line 1"),
        ('{"birth": [3], "cells": [[0,1,0]]}', "both of 'birth' and 'survival'"),
        ('{"birth": [36], "survival": [], "cells": [[0,1,0]]}', r"'birth' must .* got \[36\]"),
        ('{"rule": "Life", "birth": 2, "survival": [], "cells": [[0,1,0]]}', "two rules"),
        ('{"a": [[0,1,0]], "b": [[1,1,1]]}', r"one array .* \['a', 'b'\]"),
        ("xs4_3", "has 2 cells, but its prefix specifies 4"),
        ("xp2_7y", "truncated"),
        ("xp2_7_1", "several layers"),
        ("xp2_7\nxs4_33", "one apgcode"),
        (f"First\n{GLIDER_RLE}\nSecond\nx = 1, y = 1\no!", "several patterns, at lines 2 and 5"),
        ("OOO\nand then\n.O.\nO..", "several patterns"),
        ("Look:\n```\nx = 3, y = 3\nbo$2bo\n```", "truncated"),
        ("Look:\n\nx = 3, y = 3\nbo$?!", "line 4: unexpected"),
        ("#DIV/0!,1,0\n0,0,1\n1,1,1", "line 1: .*DIV/0"),
        ("0,1,0\n#N/A,0,1\n1,1,1", "line 2: .*n/a"),
        ("NaN,1,0\n0,0,1\n1,1,1", "line 1"),
        ("x,y\nabout 1,0\n2,1\n0,2", "line 2: expected 2 numbers"),
        ("row,col\n[m],[m]\n0,1\n1,2", "line 2: expected 2 numbers"),
        ("row,col\nfirst generation\n0,1\n1,2", "several patterns"),
        ("row,col", "no rows"),
        ("OO\nand then\nOO", "several patterns"),
        (".Q.\n..O\nOOO", "line 1"),
        ("Well\n....\n....\nnothing here", "no live cells"),
        ("It costs\n100\ndollars", "line 1"),
        ("x = 3, y = 1\n###\n!", "line 2: .* the pattern would be empty"),
        ("x = 3, y = 3\n!\nbo$2bo$3o!", "line 3: .* the pattern would be empty"),
        ("#Life 1.05\n#P 0 0\n...\n##.", "line 4: .* the pattern would be empty"),
    ],
)
def test_ambiguous_or_malformed_text_is_rejected(text, message):
    with pytest.raises(PatternError, match=message):
        parse_pattern(text)


@pytest.mark.parametrize(
    "comment",
    [
        "!Rule: B36/S23",
        "! rule = HighLife",
        "#C Rule: 23/36 (HighLife)",
        "# Rule: the usual B36/S23",
        "#D rule B36/S23",
        "#Rule: B36/S23",
        "!B36/S23",
        "Rule: B36/S23",
    ],
)
@pytest.mark.parametrize(
    "body", ["OO\nO.", "x = 1, y = 1\no!", "2o$o!", "0 1 0\n1 1 1", "3 4\n5 6"]
)
def test_rule_in_comment_is_used(comment, body):
    pattern = parse_pattern(f"{comment}\n{body}")
    assert (pattern.rule, pattern.comments) == (Rule("HighLife"), ())


@pytest.mark.parametrize(
    "comment", ["Rule 22 is a fractal", "Rule: move nothing", "Also works in B36/S23", "1/2"]
)
def test_prose_comment_is_not_a_rule(comment):
    pattern = parse_pattern(f"!{comment}\nO")
    assert (pattern.rule, pattern.comments) == (None, (comment,))


@pytest.mark.parametrize(
    "text",
    [
        "```\n.O.\n..O\nOOO\n```\nRule: B36/S23",
        ".O.\n..O\nOOO\n\nRule: HighLife\n",
        "Try `bo$2bo$3o!`\nRule: B36/S23",
        "// rule = HighLife\n.O.\n..O\nOOO",
        json.dumps({"rulestring": "B36/S23", "cells": GLIDER_ROWS}),
        json.dumps({"birth": [6, 3], "survival": [2, 3], "cells": GLIDER_ROWS}),
        json.dumps({"Birth": "36", "survive": ["2", "3"], "cells": GLIDER_ROWS}),
        json.dumps({"rule": {"birth": [3, 6], "survival": 23}, "cells": GLIDER_ROWS}),
        json.dumps({"rule": "HighLife", "birth": 36, "survival": 23, "cells": GLIDER_ROWS}),
    ],
)
def test_rule_in_surrounding_text_is_used(text):
    pattern = parse_pattern(text)
    assert (pattern.rule, pattern.to_array().tolist()) == (Rule("HighLife"), GLIDER_ROWS)


def test_rule_comment_yields_to_header_and_is_never_ignored():
    assert parse_pattern(f"#C Rule: B36/S23\n{GLIDER_RLE}").rule == Rule()
    assert parse_pattern('{"rule": "B2/S", "cells": [[0, 1, 0]]}').rule == Rule("B2/S")
    with pytest.raises(RuleError, match="WireWorld"):
        parse_pattern("!Rule: WireWorld\nO")
    with pytest.raises(PatternError, match="two rules, B2/S and Life"):
        parse_pattern("!Rule: B2/S\n!Rule: Life\nO")
