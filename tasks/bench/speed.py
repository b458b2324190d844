"""Our speed as a multiple of each peer's, with a confidence interval."""

import math
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from scipy.stats import t

from tasks.bench import peers
from tasks.bench.turns import Command, speed_ratio
from tasks.demo.models import Model

PHASES = {"prompt": ("-p", "128", "-n", "0"), "generation": ("-p", "0", "-n", "8")}
CONFIDENCE = 0.95
_LOOP = Path(__file__).with_name("binding_loop.py")

# From our environment, our command and the peer's.
PAIRS: Mapping[str, Callable[[Path], tuple[Command, Command]]] = {
    "control": lambda ours: ([ours / "bin/llama-bench"], [ours / "bin/llama-bench"]),
    "native": lambda ours: ([ours / "bin/llama-bench"], [peers.upstream("native") / "llama-bench"]),
    "haswell": lambda ours: (
        ["env", "LLAMA_CORE_CPU=haswell", ours / "bin/llama-bench"],
        [peers.upstream("haswell") / "llama-bench"],
    ),
    "conda-forge": lambda ours: (
        [ours / "bin/llama-bench"],
        [peers.conda_forge() / "bin/llama-bench"],
    ),
    "pip": lambda ours: (
        [ours / "bin/python", _LOOP],
        ["env", f"PYTHONPATH={peers.pip_binding()}", ours / "bin/python", _LOOP],
    ),
}


@dataclass(frozen=True)
class Ratio:
    peer: str
    model: str
    phase: str
    mean: float  # geometric
    low: float
    high: float
    rounds: Sequence[float]

    @classmethod
    def of(cls, peer: str, model: str, phase: str, rounds: Sequence[float]) -> "Ratio":
        logs = [math.log(ratio) for ratio in rounds]
        mean, error = statistics.fmean(logs), statistics.stdev(logs) / math.sqrt(len(logs))
        margin = float(t.ppf((1 + CONFIDENCE) / 2, len(logs) - 1)) * error
        low, high = math.exp(mean - margin), math.exp(mean + margin)
        return cls(peer, model, phase, math.exp(mean), low, high, rounds)

    def __str__(self) -> str:
        return f"{self.mean:.2f} ({self.low:.2f} to {self.high:.2f})"


def against(
    peer: str, prefix: Path, models: Sequence[Model], threads: int, rounds: int, seconds: float
) -> Iterator[tuple[Ratio, ...]]:
    """Each model's ratio for each phase, and then their geometric mean over the models."""
    ours, theirs = PAIRS[peer](prefix)

    def measure(model: Model, phase: str) -> Ratio:
        options = ("-m", model.path, "-t", str(threads), *PHASES[phase])
        # Each round starts both programs anew, so where their memory lies is part of the spread.
        found = [
            speed_ratio([*ours, *options], [*theirs, *options], seconds) for _ in range(rounds)
        ]
        return Ratio.of(peer, model.name, phase, found)

    def overall(ratios: Sequence[Ratio]) -> Ratio:
        by_round = zip(*(ratio.rounds for ratio in ratios), strict=True)
        means = [statistics.geometric_mean(values) for values in by_round]
        return Ratio.of(peer, "geometric mean", ratios[0].phase, means)

    rows = []
    for model in models:
        rows.append(tuple(measure(model, phase) for phase in PHASES))
        yield rows[-1]
    yield tuple(map(overall, zip(*rows, strict=True)))
