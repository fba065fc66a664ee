"""A missing external tool skips the tests that need it, except in CI, where it fails them."""

import os

import pytest


def require_dependency(is_available, reason):
    if is_available:
        return
    if os.environ.get("CI"):
        pytest.fail(f"{reason}, and CI must run this test")
    pytest.skip(reason, allow_module_level=True)
