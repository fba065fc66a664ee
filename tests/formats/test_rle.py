import itertools

import numpy as np
import pytest
from hypothesis import given

from gpulife.errors import PatternError, RuleError
from gpulife.formats import format_rle, parse_pattern, rle_kernels, seekable_input
from gpulife.pattern import Pattern
from gpulife.rules import Rule, Surface
from tests.support.cells import collect_pattern_cells, create_soup_array, state_arrays

GLIDER = Pattern.from_array([[0, 1, 0], [0, 0, 1], [1, 1, 1]])


@pytest.fixture(autouse=True, params=["interpreted", "compiled"])
def loop_mode(request, monkeypatch):
    if request.param == "compiled":
        monkeypatch.setattr(rle_kernels, "JIT_THRESHOLD", -1)
    else:
        monkeypatch.setattr(rle_kernels, "select_loop", lambda loop, iteration_count: loop)


def format_reference_body(states):
    """Return the RLE body of `states`, without line breaks, from a naive encoder."""

    def format_state(state):
        if states.max() < 2:
            return "bo"[state]
        prefix, letter = divmod(state - 1, 24)
        return " pqrstuvwxy"[prefix].strip() + chr(65 + letter) if state else "."

    tokens = []
    for row in states:
        tokens += [*map(format_state, np.trim_zeros(row, "b").tolist()), "$"]
    while tokens and tokens[-1] == "$":
        tokens.pop()
    runs = ((token, len(list(run))) for token, run in itertools.groupby(tokens))
    return "".join(f"{count if count > 1 else ''}{token}" for token, count in runs) + "!"


@given(state_arrays())
def test_format_rle_is_canonical_and_round_trips(states):
    rule = Rule("/2/256" if states.max() > 1 else "B3/S23")
    text = format_rle(Pattern.from_array(states), rule)
    header, *lines = text.splitlines()
    assert header == f"x = {states.shape[1]}, y = {states.shape[0]}, rule = {rule}"
    assert "".join(lines) == format_reference_body(states)
    assert all(len(line) <= 70 and line[-1] not in "0123456789pqrstuvwxy" for line in lines)
    assert np.array_equal(parse_pattern(text).to_array(), states)


@pytest.mark.parametrize("chunk_size", [1, 2, 7])
def test_result_is_independent_of_chunk_size(monkeypatch, chunk_size):
    states = create_soup_array(70, 66, state_count=60, density=0.05)
    text = format_rle(Pattern.from_array(states), "/2/60").replace("\n", "\r\n#C 3o$!\r\n")
    monkeypatch.setattr(seekable_input, "CHUNK_SIZE", chunk_size)
    assert np.array_equal(parse_pattern(text).to_array(), states)


@pytest.mark.parametrize(
    "text",
    [
        "bo$2bo$3o!",
        "bo$2bo$3o",
        "bob$2bo$3o$!",
        "bo$bbo$ooo!",
        ".A$2.A$3A!",
        "bo$\n2bo$\n3o\n!\n",
        "x = 3, y = 3\nbo$2bo$3o!",
        "x=3,y=3,rule=b3/s23\nbo$2bo$3o!",
        "x = 3, y = 3, rule = B3/S23,\nbo$2bo$3o!",
        "x = 3, y = 3, rule = B3/S23, skip = 10, fps = 5\nbo$2bo$3o!",
        "x = 3, y = 3, rule = B3/S23 bo$2bo$3o!",
        "x\t=\t3,\ty\t=\t3,\trule\t=\tLife\t\nbo$2bo$3o!",
        "x = 1, y = 1\nbo$2bo$3o!",
        "x = 0, y = 0\nbo$2bo$3o!",
        "X = 3, Y = 3, RULE = B3/S23\nBO$2BO$3O!",
        "BO$2BO$3O!",
        "\n\n  #N Glider\n\n  x = 3, y = 3\n\n  bo$2bo$\n\n  3o!\n",
        "\xa0\xa0x = 3, y = 3\n\xa0\xa0bo$2bo$3o!",
        "x = 3, y = 3\nbo$\n#C 9o$ and more!\n2bo$3o! Found by Guy, 1969: 5o$",
        "x = 3, y = 3\n.A$2.A$3A!",
        "x = 3, y = 3\nbx$2by$3o!",
        "x = 3, y = 3\nb o $ 2b o $ 3\no !",
        "!Name: Glider\n!\nx = 3, y = 3\nbo$2bo$3o!",
        "#P 5 5\nx = 3, y = 3\nbo$2bo$3o!",
        "#P -1 -1\nbo$2bo$3o!",
        "#R -1 -1\nx = 3, y = 3\nbo$2bo$3o\x1a",
    ],
)
def test_nonstandard_syntax_is_accepted(text):
    pattern = parse_pattern(text)
    assert pattern == GLIDER
    assert pattern.rule in (None, Rule())


@pytest.mark.parametrize(
    ("text", "expected_cells"),
    [
        ("o3$o!", {(0, 0, 1), (0, 3, 1)}),
        ("4o!", {(x, 0, 1) for x in range(4)}),
        ("1\n2bo!", {(12, 0, 1)}),
        ("x = 0, y = 0\n!", set()),
        ("x = 2, y = 1, rule = /2/256\npAy\nO!", {(0, 0, 25), (1, 0, 255)}),
        ("x = 6, y = 1, rule = LifeHistory\nABCDEF!", {(x, 0, x + 1) for x in range(6)}),
        ("x = 4, y = 1, rule = B36/S23History\nABCD!", {(x, 0, x + 1) for x in range(4)}),
        ("x = 5, y = 1, rule = B2-a/S12Super\nGHMXpA!", {(0, 0, 1), (2, 0, 1), (4, 0, 1)}),
        ("#CXRLE Pos=-7,5000000000\nx = 1, y = 1\no!", {(-7, 5_000_000_000, 1)}),
        ("#C first\n#CXRLE Pos=-7,5\nx = 1, y = 1\no!", {(0, 0, 1)}),
        ("x = 3, y = 2, rule = B3/S23:T10,6\no!", {(-1, -1, 1)}),
        ("x = 0, y = 2, rule = B3/S23:T10,6\no!", {(-5, -3, 1)}),
        ("x = 11, y = 2, rule = B3/S23:P10,6\no!", {(-5, -3, 1)}),
    ],
)
def test_cells_are_parsed_at_golly_coordinates(text, expected_cells):
    assert collect_pattern_cells(parse_pattern(text)) == expected_cells


def test_metadata_is_preserved():
    pattern = parse_pattern(
        "#CXRLE Pos=1,-2 Gen=3480106827776\n#N Café\n#O Guy\n#C one\n#c two\n"
        "x = 1, y = 1, rule = B36/S23:P10,6\no!"
    )
    assert (pattern.position, pattern.generation) == ((1, -2), 3480106827776)
    assert (pattern.rule, pattern.surface) == (Rule("HighLife"), Surface(10, 6, wraps=False))
    assert (pattern.name, pattern.author, pattern.comments) == ("Café", "Guy", ("one", "two"))


@pytest.mark.parametrize(
    ("header", "rule"),
    [
        ("#r 23/36\nx = 1, y = 1", "B36/S23"),
        ("#r 23/36\nx = 1, y = 1, rule = B2/S", "B2/S"),
        ("x = 1, y = 1, rule = Day & Night", "B3678/S34678"),
        ("x = 1, y = 1, rule = B36 / S23", "B36/S23"),
    ],
)
def test_rule_is_read_from_header_or_else_from_comment(header, rule):
    assert parse_pattern(f"{header}\no!").rule == Rule(rule)


def test_long_runs_round_trip():
    max_run = rle_kernels.MAX_LIVE_RUN
    text = f"x = {2**33 + max_run + 5}, y = {2**32 + 1}, rule = B3/S23\n"
    text += f"{2**32}${2**33}b{max_run}o5o!\n"
    pattern = parse_pattern(text)
    assert pattern.population == max_run + 5
    assert format_rle(pattern) == text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#C a\nx = 3, y = 3\nbo$\n2b?o!", r"line 4: unexpected '\?'"),
        ("x = 3, y = 3\nbo$2bo$3o\nthat is all", "line 3: unexpected 't'"),
        ("x = 3, y = 3\nbo$2bé", "line 2: unexpected 'é'"),
        ("x = 3, y = 3\nbo$2bo$3\n", "line 2: the text ends in the middle of a run"),
        ("x = 3, y = 3, rule = /2/99\np3A!", "line 2: unexpected 'A'"),
        ("x = 3, y = 3\n\n.AB!", "line 3: 'B' is not a state .* 2 states"),
        ("x = 3, y = 3, rule = /2/3\n.ABC!", "line 2: 'C' is not a state .* 3 states"),
        ("x = 1, y = 1, rule = LifeHistory\nG!", "state 7, but .* states 0 to 6"),
        ("#C a\nx = three\no!", "line 2: expected a header"),
        ("#CXRLE Pos=1\nx = 1, y = 1\no!", "line 1: expected a field such as .* got Pos=1"),
        ("x = 1, y = 1\n999999999o!", "line 2: a run of live cells .* 16,777,216"),
        ("x = 1, y = 1\n" + "9" * 30 + "o!", "line 2: .* limit"),
        ("x = 1, y = 1\n" + "999999999999999$" * 2 + "o!", "line 2: .* limit"),
        ("x = 1, y = 1\n" + "999999999999999b" * 2 + "o!", "line 2: .* limit"),
    ],
)
def test_parse_error_reports_line_number_and_cause(text, message):
    with pytest.raises(PatternError, match=message):
        parse_pattern(text)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("WireWorld", "WireWorld"),
        ("B3/S23:K9*,9*", "Klein"),
        ("B03/S23History", "B0 needs S8"),
    ],
)
def test_unsupported_rule_is_named_in_error(rule, message):
    with pytest.raises(RuleError, match=message):
        parse_pattern(f"x = 1, y = 1, rule = {rule}\no!")


@pytest.mark.parametrize("body", ["bo$2bo", "bo$2bo$\n", "bo$\n#C Look!\n2bo\n"])
def test_missing_terminator_and_rows_are_rejected(body):
    with pytest.raises(PatternError, match=r"truncated.* 2 of its header's 3 rows.* append '!'"):
        parse_pattern(f"x = 3, y = 3\n{body}")
    assert parse_pattern(f"x = 3, y = 3\n{body}!").population == 2


@pytest.mark.parametrize("text", ["x = 3, y = 3\nbo$2bo$3o", "x = 3, y = 4\nbo$2bo$3o$3b"])
def test_string_with_every_row_needs_no_terminator_or_line_end(text):
    assert parse_pattern(text).trimmed() == GLIDER
