"""Patterns: rectangles of cells that store only their non-empty tiles."""

from gpulife.pattern.pattern import Pattern

__all__ = ["Pattern"]
