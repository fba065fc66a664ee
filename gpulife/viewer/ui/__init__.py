"""The imgui widgets around and over the canvas."""

from gpulife.viewer.ui.interface import UserInterface

__all__ = ["UserInterface"]
