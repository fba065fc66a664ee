"""Hash-consed quadtrees. Importing any module of this package loads Numba."""
