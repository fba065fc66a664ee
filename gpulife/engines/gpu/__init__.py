"""What the GPU engines share: the kernels, as a typed IR, and the host code that launches them.

    step_kernel, tile_kernels,  --> ir --> cuda.numba_compiler --> cuda.driver
    reductions, fill_kernel                cuda.cupy_compiler
                                           wgpu.wgsl           --> wgpu.device
    kernel generators                      printers                load and launch

Each engine estimates the best step kernels for its device, and `autotune` measures them.
"""
