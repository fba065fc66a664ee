"""The `cuda` and `cupy` engines: two compilers over one CUDA driver binding."""
