"""Engines: device buffers and the kernels that step, copy and reduce them."""
