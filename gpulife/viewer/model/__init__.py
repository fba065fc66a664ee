"""Viewer state and commands, independent of GLFW, OpenGL and imgui."""
