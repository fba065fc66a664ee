"""`Universe` validates arguments and delegates to a backend."""

from gpulife.universe.core import Soup
from gpulife.universe.public import Universe

__all__ = ["Soup", "Universe"]
