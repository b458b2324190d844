"""Adds the core's cause to the binding's bare "Failed to load model"."""

import ctypes
import json
from typing import Any

import llama_cpp

from .wrapping import Method

_CORE = llama_cpp.llama_cpp._lib


def _take_line() -> str | None:
    if not hasattr(_CORE, "llama_core_take_fault"):  # a self-compiled core
        return None
    _CORE.llama_core_take_fault.restype = ctypes.c_char_p
    text = _CORE.llama_core_take_fault()
    return str(json.loads(text)["line"]) if text else None


def with_cause(init: Method) -> Method:
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> None:
        _take_line()  # of an earlier, low-level call
        try:
            init(self, *args, **kwargs)
        except ValueError as error:
            if line := _take_line():
                error.args = (f"{error}. {line}",)
            raise

    return wrapper
