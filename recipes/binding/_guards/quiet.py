"""verbose=False: drops what the core logs in this thread, and leaves the process's output alone."""

import sys
import threading
from collections.abc import Callable

import llama_cpp


class _Thread(threading.local):
    depth = 0


class Quiet:
    """Takes the place of suppress_stdout_stderr."""

    _thread = _Thread()  # here, since __del__ may run when the module's names are gone

    def __init__(self, disable: bool = True) -> None:
        self._step = 0 if disable else 1

    def __enter__(self) -> None:
        self._thread.depth += self._step

    def __exit__(self, *_: object) -> None:
        self._thread.depth -= self._step

    @classmethod
    def now(cls) -> bool:
        return cls._thread.depth > 0


def _print_unless_quiet(_level: int, text: bytes, _data: object) -> None:
    if not Quiet.now():
        print(text.decode(errors="replace"), end="", flush=True, file=sys.stderr)


_callback = llama_cpp.llama_log_callback(_print_unless_quiet)


def take_log(set_callback: Callable[[object, None], None]) -> None:
    """For a library that would otherwise write to standard error by itself."""
    set_callback(_callback, None)
