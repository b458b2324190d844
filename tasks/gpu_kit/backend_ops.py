"""Upstream's test-backend-ops, which our packages leave out, built against an installed core."""

import hashlib
import os
from pathlib import Path

from selector.facts.layout import LAYOUT
from tasks.upstream.source import Source
from tasks.workspace import CACHE, atomic_write, output_of

# It only fills and compares tensors: the arithmetic under test is in the core's libraries.
_FLAGS = ("-std=c++17", "-O0", "-pthread")


def _compiled() -> Path:
    source = Source.pinned()
    inputs = source.sha256, _FLAGS, output_of("run g++", "g++", "--version")
    digest = hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]
    target = CACHE / "gpu-kit" / f"test-backend-ops-{digest}.o"
    if not target.exists():
        print("compiling test-backend-ops", flush=True)
        tree = source.unpack() / "vendor/llama.cpp"
        with atomic_write(target) as partial:
            output_of(
                "compile test-backend-ops",
                *("g++", *_FLAGS, f"-I{tree}/ggml/include", f"-fmacro-prefix-map={tree}/="),
                *("-c", tree / "tests/test-backend-ops.cpp", "-o", partial),
            )
    return target


def link(program: Path, prefix: Path) -> None:
    folders = [prefix / LAYOUT.library_dir, prefix / LAYOUT.runtime_dir]
    output_of(
        "link test-backend-ops",
        *("g++", *_FLAGS, "-s", _compiled(), Path(__file__).with_name("line_buffered.cpp")),
        *(folders[0] / LAYOUT.library(name) for name in ("ggml", "ggml-base")),
        *(f"-Wl,-rpath-link,{folder}" for folder in folders),
        *("-o", program),
    )
    # Afterwards, since conda's compiler adds its own folder to whatever it is given.
    rpath = ":".join(f"$ORIGIN/{os.path.relpath(folder, program.parent)}" for folder in folders)
    output_of("set an RPATH", "patchelf", "--force-rpath", "--set-rpath", rpath, program)
