import pickle
from pathlib import Path

from gpulife import Pattern, Rule


def test_pickle_from_version_0_1_0_loads():
    path = Path(__file__).with_name("version-1.pickle")
    universe, pattern, rule = pickle.loads(path.read_bytes())
    assert universe.digest() == "5b189fa9d167f039d6ba5072f26ff4a6"
    assert (universe.generation, universe.rule, universe.wraps) == (7, Rule("345/2/4"), False)
    assert pattern == Pattern.from_array([[0, 1, 0], [0, 0, 1], [1, 1, 1]])
    assert (pattern.name, pattern.rule, pattern.plane_count) == ("Glider", Rule("HighLife"), 1)
    assert rule == Rule("B2/S")
