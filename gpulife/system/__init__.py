"""Operating-system services: signals, progress, resource limits, atomic writes, the disk cache."""
