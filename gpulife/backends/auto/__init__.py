"""Chooses the engine of a dense universe, and replaces it when another is faster or it fails."""
