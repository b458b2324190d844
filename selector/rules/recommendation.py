"""The one variant that serves a set of hosts best."""

from collections.abc import Sequence
from dataclasses import dataclass

from selector.findings.fixes import Switch
from selector.report.host_file import Node
from selector.rules.accelerators import described


@dataclass(frozen=True)
class Recommendation:
    switch: Switch
    reasons: tuple[tuple[str, str], ...]  # each host's name, and what the variant does there


def _outcome(node: Node, variant: str) -> str:
    outcomes = (accelerator.outcome(node, variant) for accelerator in described())
    return next(filter(None, outcomes), "runs on the CPU")


def recommend(nodes: Sequence[Node]) -> Recommendation:
    """Every variant runs everywhere at full CPU speed, so only the GPUs decide."""
    choices = [accelerator.choose(nodes) for accelerator in described()]  # any of them may refuse
    switch = next(filter(None, choices), Switch("cpu"))
    return Recommendation(switch, tuple((n.name, _outcome(n, switch.variant)) for n in nodes))
