"""Headless runs: configuration, the step loop, checkpoints and output files."""
