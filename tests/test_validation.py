import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpulife.errors import ArgumentError, GpulifeError, SizeError
from gpulife.validation import (
    parse_byte_count,
    parse_fraction,
    parse_integer,
    parse_seconds,
    parse_size,
    split_numbers,
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((text, 10**6) for text in ("1,000,000", "1_000_000", "1 000 000", " +1E+6 ", "10^6")),
        ("2**30", 2**30),
        ("-2^4", -16),
        ("1000.0", 1000),
        ("007", 7),
        ("1e23", 10**23),
        ("1.234e3", 1234),
        ("9.007199254740993e15", 2**53 + 1),
        ("3^100", 3**100),
        ("1^99999999999", 1),
        ("0e99999999999", 0),
    ],
)
def test_integer_is_exact(text, expected):
    assert parse_integer(text, "count") == expected


@given(st.integers(-(10**100), 10**100))
def test_formatted_integer_round_trips(value):
    assert {parse_integer(format(value, spec), "count") for spec in ("d", ",", "_")} == {value}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *(
            (text, "must be an integer")
            for text in ("", "1.5", "1,5", "0,500", "1e", "2^-1", "0^-1", "2^2^2", "inf", "1/2")
        ),
        ("1e-99999999999", "must be an integer"),
        pytest.param("9" * 10**6, "must be an integer", id="megabyte"),
        ("1.000", "ambiguous"),
        ("-1", "count must be at least 0, got '-1'"),
        ("1e99999999999", "at most 1e100"),
        ("9^99999999999", "at most 1e100"),
    ],
)
def test_invalid_integer_is_rejected(text, message):
    with pytest.raises(ArgumentError, match=message) as error:
        parse_integer(text, "count", 0)
    assert len(str(error.value)) < 200


def test_percentage_equals_decimal_fraction():
    # A checkpoint compares densities for equality.
    for permille in range(1001):
        expected = float(f"{permille}e-3")
        assert parse_fraction(f"{permille / 10}%", "density") == expected
        assert parse_fraction(str(expected), "density") == expected
    assert {parse_fraction(text, "density") for text in (".5", "50 %", "2^-1", "5e-1")} == {0.5}


@pytest.mark.parametrize("text", ["", "%", "0,5", "50%%", "nan", "1e999"])
def test_invalid_fraction_is_rejected(text):
    with pytest.raises(ArgumentError, match=f"density must be .*, got '{text}'"):
        parse_fraction(text, "density")


def test_seconds_may_be_fractional():
    assert [parse_seconds(text, "time") for text in ("0", "1.500", "3,600")] == [0, 1.5, 3600]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((text, (4096, 4096)) for text in ("4096", "4,096 × 4096", "4096X4096", "2**12")),
        ("2**10*1e3", (1024, 1000)),
        ("262,144", (2**18, 2**18)),
        ("500,000", (500000, 500000)),
    ],
)
def test_size_is_parsed(text, expected):
    assert parse_size(text) == expected


@pytest.mark.parametrize(
    "text", ["", "0x5", "-4", "4x", "1.5", "9" * 40, "2x2x2", "1920,1080", "640,480", "1.024x768"]
)
def test_invalid_or_ambiguous_size_is_rejected(text):
    with pytest.raises(SizeError, match="size"):
        parse_size(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-1,0,200,100", "-1 0 200 100"),
        ("0 ,0; 1,200  2^4", "0 0 1,200 2^4"),
        ("0,0,1,000,2,000,000", "0 0 1,000 2,000,000"),
    ],
)
def test_list_with_one_reading_is_split(text, expected):
    assert split_numbers(text, 4, "box", "4 numbers", "") == expected.split()


def test_ambiguous_list_names_both_readings():
    with pytest.raises(ArgumentError, match="'1 200,345' or '1,200 345'"):
        split_numbers("1,200,345", 2, "cell", "x and y", "")


@given(st.lists(st.sampled_from([*"019,.eE^*x%-+_ ;\n²٣", "000", "999"]), max_size=8).map("".join))
def test_arbitrary_text_raises_only_gpulife_errors(text):
    for parse in (parse_integer, parse_seconds, parse_fraction, parse_size, parse_byte_count):
        try:
            parse(text, "field")
        except GpulifeError as error:
            assert str(error).startswith("field ")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((text, 8 * 10**9) for text in ("8GB", "8 gb", "8G", "8e9", "8,000MB", "8000000000B")),
        ("1.5GiB", 3 * 2**29),
        ("0.1KiB", 102),
        ("2^30", 2**30),
    ],
)
def test_byte_count_is_parsed(text, expected):
    assert parse_byte_count(text, "limit") == expected


@pytest.mark.parametrize("text", ["", "GB", "0", "-1GB", "8XB", "8iB", "1,5GB", "50%", "1e999GB"])
def test_invalid_byte_count_is_rejected(text):
    with pytest.raises(ArgumentError, match="limit"):
        parse_byte_count(text, "limit")
