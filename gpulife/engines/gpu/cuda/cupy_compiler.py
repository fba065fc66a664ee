"""The `cupy` engine: kernels printed as CUDA C, and compiled by CuPy with NVRTC."""

from gpulife.engines.gpu.cuda.c_printer import print_cuda_c
from gpulife.engines.gpu.cuda.compiler import Compiler, KernelBinary, list_compiler_options
from gpulife.engines.gpu.cuda.engine import CudaDriverEngine
from gpulife.engines.gpu.ir import Kernel


class CupyCompiler(Compiler):
    library_name = "CuPy"
    module_name = "cupy"

    def _compile_kernel(self, kernel: Kernel, architecture: int) -> KernelBinary:
        # RawModule would need a device, and would load the binary into CuPy's current context.
        from cupy.cuda import nvrtc

        program = nvrtc.createProgram(print_cuda_c(kernel), "kernel.cu", (), ())
        try:
            nvrtc.compileProgram(program, list_compiler_options(kernel, architecture))
            image = getattr(nvrtc, f"get{self.output_format.upper()}")(program)
        except nvrtc.NVRTCError as error:
            raise RuntimeError(nvrtc.getProgramLog(program).strip()) from error
        finally:
            nvrtc.destroyProgram(program)
        # CuPy drops the last byte of the image, which is always zero.
        return KernelBinary(image + b"\0", kernel.name)


class CupyEngine(CudaDriverEngine):
    name = "cupy"
    compiler = CupyCompiler()
