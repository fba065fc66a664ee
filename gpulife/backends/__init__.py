"""Backends: what a `Universe` delegates to. Each arranges one or more engines."""
