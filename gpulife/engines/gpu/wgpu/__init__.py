"""The `wgpu` engine: kernels printed as WGSL, on Vulkan, Metal or Direct3D 12."""
