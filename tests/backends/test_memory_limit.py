"""A memory limit binds every engine, and its errors state sizes that can be relied on."""

import re

import pytest

from gpulife import Universe
from gpulife.errors import SizeError
from gpulife.quadtree.store import BYTES_PER_RECORD
from tests.support.engines import require_wgpu


@pytest.mark.parametrize("engine", ["cpu", "wgpu"])
def test_error_states_smallest_sufficient_limits(engine):
    if engine == "wgpu":
        require_wgpu()

    def is_streamed(memory_limit):
        return Universe(300, 3000, engine=engine, memory_limit=memory_limit).pass_depth >= 64

    with pytest.raises(SizeError, match="limit is 10,000 bytes") as error:
        is_streamed(10_000)
    matches = re.findall(r"needs ([\d,]+) bytes", str(error.value))
    resident_bytes, streamed_bytes = (int(match.replace(",", "")) for match in matches)
    assert not is_streamed(resident_bytes)
    assert is_streamed(resident_bytes - 1)
    assert is_streamed(streamed_bytes)
    with pytest.raises(SizeError):
        is_streamed(streamed_bytes - 1)


def test_hashlife_obeys_limit():
    universe = Universe(rule="B2/S", engine="hashlife", memory_limit=4096 * BYTES_PER_RECORD)
    universe.fill((0, 0, 9, 9), seed=1)
    with pytest.raises(SizeError, match=r"memory limit of 327,680 bytes$"):
        universe.step(900)
