"""Draws our speed as a multiple of each peer's."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from tasks.bench.models import PHASES
from tasks.bench.speed import CONFIDENCE, Ratio

_BARS = {
    "native": ("against upstream, -march=native", "#2a6fb0"),
    "peer": ("against --peer", "#4b9b5f"),
    "haswell": ("both held to Haswell", "#e0913a"),
    "conda-forge": ("against conda-forge's", "#8d6bb0"),
    "pip": ("against pip's binding", "#b0594f"),
    "control": ("against itself (control)", "#b5b5b5"),
}


def draw(ratios: Sequence[Ratio], title: str, path: Path) -> None:
    models = list(dict.fromkeys(ratio.model for ratio in ratios))
    peers = [peer for peer in _BARS if any(ratio.peer == peer for ratio in ratios)]
    figure = Figure(figsize=(9, 1.6 + 0.4 * len(models)), layout="constrained")
    for axes, phase in zip(figure.subplots(1, len(PHASES), sharey=True), PHASES, strict=True):
        for place, peer in enumerate(peers):
            bars = [ratio for ratio in ratios if (ratio.peer, ratio.phase) == (peer, phase)]
            height = 0.8 / len(peers)
            axes.barh(
                [models.index(bar.model) - 0.4 + (place + 0.5) * height for bar in bars],
                [bar.mean for bar in bars],
                xerr=[[b.mean - b.low for b in bars], [b.high - b.mean for b in bars]],
                height=height,
                color=_BARS[peer][1],
                label=_BARS[peer][0] if phase == PHASES[0] else None,
            )
        axes.set_yticks(range(len(models)), models)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(title=phase, xlabel=f"times as fast, with the {CONFIDENCE:.0%} interval")
    figure.axes[0].invert_yaxis()
    figure.suptitle(title)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "bench"}):
        figure.savefig(path, metadata={"Date": None})
