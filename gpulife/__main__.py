"""The process's entry point: it sets up Ctrl-C and the standard streams, then imports the CLI."""

import gc
import io
import os
import signal
import sys
from contextlib import suppress

_INTERRUPT_STATUS = 128 + signal.SIGINT


class _InterruptHandler:
    """Raises KeyboardInterrupt, and suppresses the tracebacks of the errors that it causes.

    An interrupted extension module prints the exception, or replaces it with an ImportError.
    """

    has_fired = False

    def __call__(self, _number: int, _frame: object) -> None:
        self.has_fired = True
        sys.excepthook = lambda *_: None
        sys.unraisablehook = self._exit_if_interrupt_is_lost
        raise KeyboardInterrupt

    @staticmethod
    def _exit_if_interrupt_is_lost(unraisable: "sys.UnraisableHookArgs") -> None:
        # An exception cannot propagate from a finalizer, or from a ctypes callback of LLVM.
        if unraisable.exc_type is KeyboardInterrupt:
            os._exit(_INTERRUPT_STATUS)


class _BestEffortStream(io.TextIOWrapper):
    """A text stream that ignores write errors, such as a broken pipe or a full disk."""

    def write(self, text: str) -> int:
        with suppress(OSError):
            super().write(text)
        return len(text)

    def flush(self) -> None:
        with suppress(OSError):
            super().flush()


def _set_up_streams() -> None:
    # A file opened later would reuse a closed descriptor, and receive the text written to it.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: PTH123, SIM115
    encoding = sys.stderr.encoding
    buffer = sys.stderr.detach()  # type: ignore[union-attr]
    stream = _BestEffortStream(buffer, encoding, "backslashreplace", line_buffering=True)
    sys.stderr = sys.__stderr__ = stream  # type: ignore[misc]


def _discard_unwritable_output() -> None:
    """Prevent Python's last flush from reporting a write error again, with exit status 120."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main() -> None:
    # Imports create many objects and little garbage, so collect less often than by default.
    gc.set_threshold(50_000)
    interrupt_handler = _InterruptHandler()
    try:
        # An ignored SIGINT, as in a shell's background job, stays ignored.
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, interrupt_handler)
        _set_up_streams()
        from gpulife import cli

        try:
            cli.main()
        finally:
            _discard_unwritable_output()
            # Otherwise the interpreter spends its shutdown on collecting the modules' objects.
            gc.freeze()
    except BaseException as error:
        if interrupt_handler.has_fired or isinstance(error, KeyboardInterrupt):
            sys.exit(_INTERRUPT_STATUS)
        raise


if __name__ == "__main__":
    main()
