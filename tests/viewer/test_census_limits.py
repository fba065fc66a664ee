"""The window's census reports its own limits, not those of an engine that nobody selected."""

import pytest

from gpulife import Universe
from tests.viewer.headless import wait_until_idle


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("Bosco's Rule", "objects need a rule of range 1"),
        ("Life:T0,20", "cannot take a census on the tube"),
    ],
)
def test_census_names_unsupported_rule_or_surface(start_viewer, rule, message):
    controller = start_viewer(lambda: Universe(rule=rule))
    controller.analyzer.compute_census()
    wait_until_idle(controller, lambda: not controller.analyzer.label)
    assert message in controller.notices.current.text
