"""The target processor, and the compilation of LLVM modules for it."""

from functools import cache
from typing import Any, NamedTuple

from llvmlite import binding

from gpulife.system.numba_internals import get_numba_target


class Target(NamedTuple):
    triple: str
    cpu: str
    features: str
    lane_count: int
    """64-bit words in a vector."""
    fan_in: int
    """The maximum input count of one logic instruction."""

    @classmethod
    def from_features(cls, triple: str, cpu: str, features: str) -> "Target":
        """Return the target with the widest vectors that `features`, an LLVM list, allows."""
        flags = features.split(",")
        if "+avx512bw" in flags:
            return cls(triple, cpu, features, lane_count=8, fan_in=3)
        return cls(triple, cpu, features, lane_count=4 if "+avx2" in flags else 2, fan_in=2)

    @property
    def vector_bytes(self) -> int:
        return 8 * self.lane_count

    @property
    def has_ternary_logic(self) -> bool:
        return "+avx512vl" in self.features.split(",")

    @property
    def simd_name(self) -> str:
        if self.triple.startswith(("aarch64", "arm64")):
            return "NEON"
        return {8: "AVX-512", 4: "AVX2"}.get(self.lane_count, "128-bit vectors")

    def create_target_machine(self) -> Any:
        target = binding.Target.from_triple(self.triple)
        return target.create_target_machine(self.cpu, self.features, opt=2, jit=True)


@cache
def get_host_target() -> Target:
    """Return Numba's target, so that NUMBA_CPU_NAME and NUMBA_CPU_FEATURES apply to all code."""
    return Target.from_features(*get_numba_target())


class CompiledModule:
    """A module's machine code. Its function addresses are valid for this object's lifetime."""

    def __init__(self, module: Any, target: Target) -> None:
        # Use a separate context, because Numba may be using the global one on another thread.
        parsed_module = binding.parse_assembly(str(module), context=binding.create_context())
        parsed_module.verify()
        self._jit = binding.create_mcjit_compiler(parsed_module, target.create_target_machine())
        self._jit.finalize_object()

    def get_address(self, function_name: str) -> int:
        return int(self._jit.get_function_address(function_name))


def emit_assembly(module: Any, target: Target) -> str:
    """Return the assembly listing of `module` for `target`, which need not be the host."""
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    return str(target.create_target_machine().emit_assembly(binding.parse_assembly(str(module))))
