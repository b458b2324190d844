"""What is measured with nothing else running: absolute speed, memory, start-up and size."""

import json
import statistics
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tasks.bench.turns import Command
from tasks.demo.models import Model
from tasks.workspace import output_of


@dataclass(frozen=True)
class Alone:
    """Each pair is ours, then the native build's."""

    model: str
    prompt_tokens_per_second: tuple[float, float]
    generated_tokens_per_second: tuple[float, float]
    share_of_bandwidth: tuple[float, float]
    peak_mib: tuple[float, float]
    first_token_ms: tuple[float, float]


def bandwidth(threads: int) -> float:
    """In bytes per second."""
    source = Path(__file__).with_name("bandwidth.c")
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "bandwidth")
        options = ("-O3", "-march=native", "-fopenmp", "-o", program)
        output_of(f"compile {source.name}", "gcc", source, *options)
        variables = {"OMP_NUM_THREADS": str(threads)}
        return float(output_of("measure the memory", program, variables=variables))


def _milliseconds(commands: Sequence[Command], runs: int) -> list[float]:
    """Each command's median, from interleaved runs."""
    times: list[list[float]] = [[] for _ in commands]
    for _ in range(runs):
        for command, found in zip(commands, times, strict=True):
            start = time.perf_counter()
            output_of(f"time {command[0]}", *command)
            found.append(1000 * (time.perf_counter() - start))
    return [statistics.median(found) for found in times]


def _bench(folder: Path, model: Model, threads: int) -> tuple[float, float, float]:
    """The prompt's and the generation's tokens per second, and the peak resident MiB."""
    options = ("-m", model.path, "-t", str(threads), "-p", "128", "-n", "32", "-o", "json")
    # Through a small program, since a child's peak starts at its parent's.
    with tempfile.NamedTemporaryFile() as kib:
        measured = ("time", "--format=%M", f"--output={kib.name}", folder / "llama-bench")
        tests = json.loads(output_of("run llama-bench", *measured, *options))
        prompt, generation = (statistics.median(test["samples_ts"]) for test in tests)
        return prompt, generation, int(kib.read()) / 1024


def alone(ours: Path, native: Path, model: Model, threads: int, limit: float) -> Alone:
    """`ours` and `native` hold the programs; `limit` is the memory's bandwidth."""
    prompt, generation, peak = zip(
        *(_bench(f, model, threads) for f in (ours, native)), strict=True
    )
    one_token = ("-m", model.path, "-t", str(threads), "-c", "2048", "-n", "1", "-no-cnv")
    question = ("-p", "In one sentence, what is the capital of France?")
    starts = _milliseconds(
        [[f / "llama-completion", *one_token, *question] for f in (ours, native)], 7
    )
    first, second = (rate * model.bytes_per_token / limit for rate in generation)
    return Alone(model.name, prompt, generation, (first, second), peak, (starts[0], starts[1]))


def check_times(prefix: Path) -> dict[str, float]:
    """What verify takes, and what activation adds, in milliseconds."""
    shell = ("env", f"CONDA_PREFIX={prefix}", "bash", "-c")
    hook = '. "$CONDA_PREFIX/etc/conda/activate.d/llama-core.sh"'
    verify, hooked, bare = _milliseconds(
        [[prefix / "bin/llama-core", "verify"], [*shell, hook], [*shell, ":"]], 21
    )
    return {"verify": verify, "activation": hooked - bare}


def download_mib(prefix: Path) -> float:
    """The size of all the packages in an environment."""
    records = (json.loads(path.read_bytes()) for path in prefix.glob("conda-meta/*.json"))
    return float(sum(record["size"] for record in records) / 2**20)
