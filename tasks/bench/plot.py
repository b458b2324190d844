"""Draws our speed against the native build's, beside the control."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from tasks.bench.speed import CONFIDENCE, PHASES, Ratio

_BARS = {
    "native": ("against upstream, -march=native", "#2a6fb0"),
    "haswell": ("both held to Haswell", "#e0913a"),
    "control": ("against itself (control)", "#b5b5b5"),
}


def draw(ratios: Sequence[Ratio], title: str, path: Path) -> None:
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    for axes, phase in zip(figure.subplots(1, len(PHASES), sharey=True), PHASES, strict=True):
        for place, (peer, (label, colour)) in enumerate(_BARS.items()):
            bars = [ratio for ratio in ratios if (ratio.peer, ratio.phase) == (peer, phase)]
            if bars:
                axes.barh(
                    [row + (place - 1) * 0.27 for row in range(len(bars))],
                    [bar.mean for bar in bars],
                    xerr=[[b.mean - b.low for b in bars], [b.high - b.mean for b in bars]],
                    height=0.27,
                    color=colour,
                    label=label if phase == "prompt" else None,
                )
                axes.set_yticks(range(len(bars)), [bar.model for bar in bars])
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(title=phase, xlabel=f"times as fast, with the {CONFIDENCE:.0%} interval")
    figure.axes[0].invert_yaxis()
    figure.suptitle(title)
    figure.legend(loc="outside lower center", ncols=len(_BARS), frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "bench"}):
        figure.savefig(path, metadata={"Date": None})
