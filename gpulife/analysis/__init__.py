"""Analyses of a universe over time."""
