"""HashLife's leaf code on targets whose vectors may be narrower than the host's."""

import numpy as np
import pytest

from gpulife import Universe
from gpulife.backends.hashlife import backend as hashlife
from gpulife.engines.cpu.target import Target, get_host_target
from gpulife.quadtree import leaf_codegen


@pytest.mark.parametrize("features", ["+avx2", ""], ids=["avx2", "128_bit"])
@pytest.mark.parametrize("rule", ["B3/S23", "B2-a/S12", "345/2/4", "B013/S23"])
def test_leaf_code_of_narrower_targets_matches_reference(monkeypatch, rule, features):
    host = get_host_target()
    if features and features not in host.features.split(","):
        pytest.skip("the host has no AVX2")
    target = Target.from_features(host.triple, "haswell" if features else "generic", features)
    monkeypatch.setattr(leaf_codegen, "get_host_target", lambda: target)
    monkeypatch.setattr(hashlife, "compile_leaf_step", leaf_codegen.compile_leaf_step.__wrapped__)
    actual, expected = (Universe(128, 64, rule, name) for name in ("hashlife", "reference"))
    for universe in actual, expected:
        universe.randomize(0.4, seed=1)
        universe.step(21)
    assert np.array_equal(actual.to_array(), expected.to_array())
