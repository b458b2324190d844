"""Our package's speed as a ratio to its peers', and the time that the selector's checks take."""

import argparse
import hashlib
import json
import os
import statistics
import subprocess
import time
from pathlib import Path

from tasks import models
from tasks.build import build
from tasks.environments import environment
from tasks.source import Source
from tasks.turns import Command, speed_ratio
from tasks.workspace import CACHE, TaskError, exclusive, run_task

_PHASES = {"prompt": ("-p", "128", "-n", "0"), "generation": ("-p", "0", "-n", "32")}


def _output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def _native_bench() -> Path:
    """Unpatched upstream, compiled for this CPU with its default options, as a user would."""
    source = Source.pinned()
    target = _output("gcc", "-march=native", "-Q", "--help=target")
    folder = CACHE / "native" / hashlib.sha256((source.sha256 + target).encode()).hexdigest()[:16]
    configure = ("-S", source.unpack() / "vendor/llama.cpp", "-B", folder, "-G", "Ninja")
    # Neither changes the code that is timed: both only spare downloads.
    offline = ("-DLLAMA_USE_PREBUILT_UI=OFF", "-DLLAMA_OPENSSL=OFF")
    print("building upstream with -march=native, unless it is cached", flush=True)
    with exclusive("native build"):
        for step in (
            (*configure, *offline, "-DGGML_NATIVE=ON", "-DGGML_CCACHE=OFF"),
            ("--build", folder, "--target", "llama-bench", "--parallel", str(os.cpu_count())),
        ):
            result = subprocess.run(["cmake", *step], capture_output=True, text=True)
            if result.returncode:
                raise TaskError(f"upstream did not build: {(result.stdout + result.stderr)[-600:]}")
    return folder / "bin/llama-bench"


def _milliseconds(command: Command, variables: dict[str, str]) -> float:
    """The median of 21 runs."""
    times = []
    for _ in range(21):
        start = time.perf_counter()
        subprocess.run(command, env=os.environ | variables, stdout=subprocess.DEVNULL, check=True)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def _time_checks(prefix: Path) -> None:
    active = {"CONDA_PREFIX": str(prefix)}
    hook = '. "$CONDA_PREFIX/etc/conda/activate.d/llama-core.sh"'
    added = _milliseconds(["bash", "-c", hook], active) - _milliseconds(["bash", "-c", ":"], active)
    verify = _milliseconds([prefix / "bin/llama-core", "verify"], {})
    print(f"\nverify takes {verify:.0f} ms; activation adds {added:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="for each ratio (default: 3)")
    parser.add_argument("--seconds", type=float, default=15, help="for each round (default: 15)")
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")

    build([])
    prefix = environment("bench", "llama-core-cpu")
    ours = prefix / "bin/llama-bench"
    packaged = environment("conda-forge", "llama.cpp=*=cpu*", ours=False)
    peers = {
        "itself (control)": ours,
        "upstream, -march=native": _native_bench(),
        "conda-forge's llama.cpp": packaged / "bin/llama-bench",
    }
    model = models.large_seeded(prefix / "bin/llama-quantize")
    kernel = json.loads(_output(prefix / "bin/llama-core", "verify", "--json"))["selected"][
        "kernel"
    ]

    alone = json.loads(_output(ours, "-m", model, "-p", "128", "-n", "32", "-o", "json"))
    threads = str(alone[0]["n_threads"])
    print(f"\n{model.name}, {alone[0]['cpu_info']}, {threads} threads, kernel {kernel}")
    prompt, generation = (test["avg_ts"] for test in alone)
    print(f"alone: {prompt:.1f} tokens/s on the prompt, {generation:.1f} generating")
    print(f"\n{'our speed as a multiple of':<28}{'prompt':<22}generation")
    for name, peer in peers.items():
        cells = []
        for phase in _PHASES.values():
            options = ("-m", model, "-t", threads, *phase)
            ratios = [
                speed_ratio((ours, *options), (peer, *options), args.seconds)
                for _ in range(args.rounds)
            ]
            cells.append(
                f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
            )
        print(f"{name:<28}{cells[0]:<22}{cells[1]}", flush=True)
    _time_checks(prefix)


if __name__ == "__main__":
    run_task(main)
