"""What our packages are measured against, each built once and kept in the cache."""

import hashlib
import os
import sys
from pathlib import Path

from tasks.environments import environment
from tasks.rattler_build import ccache_environment
from tasks.source import Source
from tasks.workspace import CACHE, exclusive, output_of

_PROGRAMS = ("llama-bench", "llama-completion", "llama-perplexity")
# Without GGML_NATIVE, upstream's defaults are Haswell's instruction sets.
_TARGETS = {"native": "-DGGML_NATIVE=ON", "haswell": "-DGGML_NATIVE=OFF"}


def _folder(name: str) -> Path:
    """A place for this source, this compiler and this CPU."""
    target = output_of("ask gcc for its target", "gcc", "-march=native", "-Q", "--help=target")
    key = Source.pinned().sha256 + output_of("ask gcc for its version", "gcc", "--version") + target
    return CACHE / "peers" / hashlib.sha256(key.encode()).hexdigest()[:16] / name


def upstream(target: str) -> Path:
    """The programs and libraries of unpatched upstream, with its default options."""
    folder, done = _folder(target), _folder(f"{target}.done")
    configure = ("-S", Source.pinned().unpack() / "vendor/llama.cpp", "-B", folder, "-G", "Ninja")
    # Neither changes the code that is timed: both only spare downloads.
    offline = ("-DLLAMA_USE_PREBUILT_UI=OFF", "-DLLAMA_OPENSSL=OFF")
    # The two targets differ only in the kernel, and share the rest through ccache.
    variables = ccache_environment() | {"CCACHE_BASEDIR": str(CACHE)}
    with exclusive("build of a peer"):
        if not done.exists():
            print(f"compiling upstream for {target}", flush=True)
            for step in (
                (*configure, *offline, _TARGETS[target]),
                ("--build", folder, "--parallel", str(os.cpu_count()), "--target", *_PROGRAMS),
            ):
                output_of("build upstream", "cmake", *step, variables=variables)
            done.touch()
    return folder / "bin"


def pip_binding() -> Path:
    """What `pip install llama-cpp-python` compiles, as a folder for PYTHONPATH."""
    folder = _folder("pip")
    with exclusive("build of a peer"):
        if not folder.exists():
            print("compiling llama-cpp-python with pip", flush=True)
            install = ("install", "--no-deps", "--target", folder, Source.pinned().fetch())
            output_of("build llama-cpp-python", sys.executable, "-m", "pip", *install)
    return folder


def conda_forge() -> Path:
    """An environment with conda-forge's CPU build of llama.cpp."""
    return environment("conda-forge", "llama.cpp=*=cpu*", ours=False)
