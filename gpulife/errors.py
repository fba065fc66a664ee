"""The exceptions that gpulife raises for invalid input or an unavailable resource."""


class GpulifeError(Exception):
    """The base class. The message names the cause and can be shown to a user unchanged."""


class ArgumentError(GpulifeError, ValueError):
    """An argument is out of range, or conflicts with another."""


class RuleError(GpulifeError, ValueError):
    """A rulestring is malformed, or specifies an unsupported rule family or surface."""


class PatternError(GpulifeError, ValueError):
    """A pattern is unknown, malformed, or incompatible with the target universe."""


class SizeError(GpulifeError, ValueError):
    """A size is missing or invalid, or exceeds the free memory."""


class FileError(GpulifeError, OSError):
    """A file cannot be read or written, or is corrupt."""


class EngineError(GpulifeError, RuntimeError):
    """An engine or backend is unknown, or unavailable on this machine."""


class NoGpuError(EngineError):
    """A GPU API finds no device, or only a driver that runs on the CPU."""


class KernelError(EngineError):
    """A GPU kernel cannot be compiled or loaded, or fails its self-test. No cell has changed."""


class DisplayError(GpulifeError, RuntimeError):
    """The window cannot be opened."""
