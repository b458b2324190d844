"""The few calls into the core that a trial needs."""

import ctypes
import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import POINTER, c_char_p, c_float, c_int32, c_size_t, c_uint32, c_void_p
from pathlib import Path
from typing import Any

from selector.facts import Attempt, Card, Loader, Problem
from selector.facts.layout import LAYOUT
from selector.variants import parse_version

_LOG_CALLBACK = ctypes.CFUNCTYPE(None, c_int32, c_char_p, c_void_p)
_LOG_ERROR = 4
_CONTEXT_SIZE = 256

# Upstream keeps adding to its parameter structs, which are passed by value. Only their first
# fields are named here; the rest is carried unread, so one selector serves many versions.
_REST = ("rest", ctypes.c_uint64 * 128)


class _ModelParams(ctypes.Structure):
    _fields_ = (("devices", c_void_p), ("overrides", c_void_p), ("n_gpu_layers", c_int32), _REST)


class _ContextParams(ctypes.Structure):
    _fields_ = (("n_ctx", c_uint32), _REST)


class _Batch(ctypes.Structure):
    _fields_ = (("n_tokens", c_int32), ("arrays", c_void_p * 6))


class RefusedError(Exception):
    """The core returned an error. The message is the first that it logged."""


class Libllama:
    """Raises OSError if the library does not load."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # On Windows, a library does not answer for those that it links.
        names = ("llama", "ggml", "ggml-base") if sys.platform == "win32" else ("llama",)
        self._libraries = [ctypes.CDLL(str(folder / LAYOUT.library(name))) for name in names]
        self.log: list[bytes] = []
        self._errors: list[bytes] = []
        self._callback = _LOG_CALLBACK(self._note)

    def has(self, symbol: str) -> bool:
        return any(hasattr(library, symbol) for library in self._libraries)

    def _call(self, name: str, result: Any, *arguments: Any) -> Any:
        holders = (library for library in self._libraries if hasattr(library, name))
        function = next(holders, self._libraries[0])[name]
        function.restype = result
        return function(*arguments)

    def _note(self, level: int, text: bytes, _: object) -> None:
        self.log.append(text)
        if level == _LOG_ERROR:
            self._errors.append(text)

    def _refused(self, otherwise: str) -> RefusedError:
        first = self._errors[0].decode(errors="replace").strip() if self._errors else otherwise
        return RefusedError(first.splitlines()[0])

    def keep_log(self) -> None:
        self._call("llama_log_set", None, self._callback, None)

    @contextmanager
    def quiet(self) -> Iterator[None]:
        """Keep the log for a while, and then hand it back to whoever had it."""
        if not self.has("llama_log_get"):  # an older self-compiled core
            yield
            return
        callback, data = c_void_p(), c_void_p()
        self._call("llama_log_get", None, ctypes.byref(callback), ctypes.byref(data))
        self.keep_log()
        try:
            yield
        finally:
            self._call("llama_log_set", None, callback, data)

    def load_backends(self) -> Loader:
        if not self.has("llama_core_load"):
            if not self._call("ggml_backend_reg_count", c_size_t):
                self._call("ggml_backend_load_all_from_path", None, os.fsencode(self._folder))
            self._call("llama_backend_init", None)
            return Loader()
        account = json.loads(self._call("llama_core_load", c_char_p))
        self._call("llama_backend_init", None)
        return Loader(
            kernel=account["kernel"] or None,
            accelerator=account["accelerator"],
            # A loader that finds no manifest picks no kernel, and has not asked the CPU.
            cpu_level=(account["cpu_level"] or None) if account["kernel"] else None,
            asked=account["asked"],
            cpu_cap=account["cpu_cap"],
            attempts=tuple(
                Attempt(a["name"], a["path"], a["taken"], a["reason"]) for a in account["attempts"]
            ),
            problems=tuple(
                Problem(p["backend"], p["code"], p["message"], p["subject"])
                for p in account["problems"]
            ),
            cards=tuple(Card(c["name"], (c["major"], c["minor"])) for c in account["cards"]),
            cuda=parse_version(account["cuda_driver"]) if account["cuda_driver"] else None,
        )

    def device(self, name: str) -> tuple[str, str]:
        """A device's backend, in lower case, and its description."""
        device = c_void_p(self._call("ggml_backend_dev_by_name", c_void_p, name.encode()))
        if not device:
            return name.lower(), name
        backend = c_void_p(self._call("ggml_backend_dev_backend_reg", c_void_p, device))
        registered = self._call("ggml_backend_reg_name", c_char_p, backend).decode().lower()
        return (
            "metal" if registered == "mtl" else registered,
            self._call("ggml_backend_dev_description", c_char_p, device).decode(errors="replace"),
        )

    @contextmanager
    def context(self, path: Path, on_cpu: bool = False) -> Iterator["Context"]:
        """A context on the model, with all its layers on the default devices or on the CPU."""
        self._errors.clear()
        no_devices = c_void_p()
        params = self._call("llama_model_default_params", _ModelParams)
        params.n_gpu_layers = 0 if on_cpu else 2**31 - 1
        params.devices = ctypes.addressof(no_devices) if on_cpu else None
        model = c_void_p(
            self._call("llama_model_load_from_file", c_void_p, os.fsencode(path), params)
        )
        if not model:
            raise self._refused("the model does not load")
        params = self._call("llama_context_default_params", _ContextParams)
        params.n_ctx = _CONTEXT_SIZE
        context = c_void_p(self._call("llama_init_from_model", c_void_p, model, params))
        if not context:
            raise self._refused("the model gets no context")
        yield Context(self, model, context)
        self._call("llama_free", None, context)
        self._call("llama_model_free", None, model)


class Context:
    def __init__(self, core: Libllama, model: c_void_p, context: c_void_p) -> None:
        self._core, self._call, self._context = core, core._call, context
        vocabulary = c_void_p(self._call("llama_model_get_vocab", c_void_p, model))
        self.vocabulary_size: int = self._call("llama_vocab_n_tokens", c_int32, vocabulary)

    def use_all_cores(self) -> None:
        """As many threads as the tools would take."""
        siblings = Path("/sys/devices/system/cpu").glob("cpu[0-9]*/topology/thread_siblings")
        limits = [os.cpu_count(), len({path.read_bytes() for path in siblings})]
        if sys.platform == "linux":
            limits[0] = len(os.sched_getaffinity(0))
        else:
            limits[1] = (limits[0] or 1) // 2  # the binding's guess at the physical cores
        if self._core.has("llama_core_cpu_budget"):
            limits[0] = self._call("llama_core_cpu_budget", c_int32)
        threads = min(filter(None, limits))
        self._call("llama_set_n_threads", None, self._context, threads, threads)

    def decode(self, tokens: Sequence[int]) -> None:
        array = (c_int32 * len(tokens))(*tokens)
        batch = self._call("llama_batch_get_one", _Batch, array, len(tokens))
        if self._call("llama_decode", c_int32, self._context, batch):
            raise self._core._refused("the model does not decode")
        self._call("llama_synchronize", None, self._context)

    def logits(self) -> list[float]:
        """Those of the last token."""
        values = self._call("llama_get_logits_ith", POINTER(c_float), self._context, -1)
        return list(values[: self.vocabulary_size])
