"""The cpu engine: Numba kernels that call vector code generated from the rule's circuit."""
