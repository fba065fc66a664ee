"""Soups with all seven states of a History rule."""

import numpy as np


def generate_marked_states(width, height, seed=0, boundary_density=0.02):
    weights = [0.35, 0.2, 0.1, 0.1, 0.15 - boundary_density, 0.1, boundary_density]
    return np.random.default_rng(seed).choice(7, (height, width), p=weights).astype(np.uint8)
