"""Palettes, images, animations and charts. Pillow and matplotlib are imported on first use."""
