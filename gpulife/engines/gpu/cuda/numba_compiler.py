"""The `cuda` engine: kernels compiled by Numba CUDA."""

import re
from typing import Any

import numpy as np

from gpulife.engines.gpu.cuda.compiler import Compiler, KernelBinary, list_compiler_options
from gpulife.engines.gpu.cuda.engine import CudaDriverEngine
from gpulife.engines.gpu.ir import Kernel


class NumbaCompiler(Compiler):
    library_name = "numba-cuda"
    module_name = "numba_cuda"

    def _compile_kernel(self, kernel: Kernel, architecture: int) -> KernelBinary:
        from numba import cuda, types
        from numba.cuda.extending import intrinsic

        from gpulife.engines.gpu.cuda.llvm_printer import print_llvm

        # numba-cuda 0.30 looks up this name on its first compilation; NumPy 2.5 removed it.
        vars(np).setdefault("row_stack", np.vstack)
        names = [str(parameter.value) for parameter in kernel.parameters]

        def lower_body(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            arguments = [builder.extract_value(values[0], index) for index in range(len(names))]
            print_llvm(kernel, builder, arguments)
            return context.get_dummy_value()

        body = intrinsic(lambda _, arguments: (types.void(arguments), lower_body))
        namespace: dict[str, Any] = {"__name__": "gpulife", "body": body}
        # A Numba kernel cannot take *arguments.
        exec(f"def {kernel.name}({', '.join(names)}): body(({', '.join(names)},))", namespace)
        # Linking from PTX instead of LTO IR would give relocatable code, which is much slower.
        lto_ir, _ = cuda.compile(
            namespace[kernel.name],
            (types.uint64,) * len(names),
            device=False,
            abi="numba",
            cc=divmod(architecture, 10),
            output="ltoir",
        )
        image = self._link_kernel(lto_ir, list_compiler_options(kernel, architecture))
        mangled_name = min(re.findall(rb"_ZN7gpulife\w+", image), key=len)
        return KernelBinary(image, mangled_name.decode())

    def _link_kernel(self, lto_ir: bytes, options: list[str]) -> bytes:
        from cuda.bindings import nvjitlink

        options = [*options, "-lto", *(["-ptx"] if self.output_format == "ptx" else [])]
        linker = nvjitlink.create(len(options), options)
        try:
            nvjitlink.add_data(linker, nvjitlink.InputType.LTOIR, lto_ir, len(lto_ir), "kernel")
            nvjitlink.complete(linker)
            image = bytearray(getattr(nvjitlink, f"get_linked_{self.output_format}_size")(linker))
            getattr(nvjitlink, f"get_linked_{self.output_format}")(linker, image)
            return bytes(image)
        finally:
            nvjitlink.destroy(linker)


class CudaEngine(CudaDriverEngine):
    name = "cuda"
    compiler = NumbaCompiler()
