import pytest

from gpulife.viewer.model.formatting import format_count, format_size


@pytest.mark.parametrize(
    ("count", "expected"),
    [(10**18 - 1, "999,999,999,999,999,999"), (2**70, "1.181e+21"), (10**5000, "1.000e+5000")],
    ids=["exact", "rounded", "beyond float"],
)
def test_count_is_exact_unless_too_long(count, expected):
    assert format_count(count) == expected


def test_only_long_sides_are_abbreviated():
    assert format_size(131072, 54) == "131072 × 54"
    assert format_size(2**62, 3 * 10**15) == "2^62 × 3.000e+15"
