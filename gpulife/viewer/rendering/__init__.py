"""OpenGL rendering of the canvas."""
