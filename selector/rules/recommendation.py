"""The one variant that serves a set of hosts best."""

from collections.abc import Sequence
from dataclasses import dataclass

from selector.findings.fixes import Switch
from selector.report.host_file import Node
from selector.rules.accelerators import described
from selector.variants import variant_named


@dataclass(frozen=True)
class Recommendation:
    switch: Switch
    reasons: tuple[tuple[str, str], ...]  # each host's name, and what the variant does there


def _outcome(node: Node, variant: str) -> str:
    if node.variant == variant and node.accelerator != "cpu":
        return f"uses its GPU already, through {node.accelerator}"
    outcomes = (accelerator.outcome(node, variant) for accelerator in described())
    return next(filter(None, outcomes), "runs on the CPU")


def _would_lose_its_gpu(node: Node, variant: str) -> bool:
    uses_one = node.accelerator != "cpu" and node.variant
    return bool(uses_one) and not any(each.takes_over(node, variant) for each in described())


def _takes_any_gpu(name: str) -> bool:
    variant = variant_named(name)
    return not (variant and variant.optional)


def recommend(nodes: Sequence[Node], installed: str | None = None) -> Recommendation:
    """Every variant runs everywhere at full CPU speed, so only the GPUs decide."""
    present = {installed or "", *(node.variant for node in nodes)}
    choices = [each.choose(nodes, present) for each in described()]  # any of them may refuse
    switch = next(filter(None, choices), Switch("cpu"))
    if kept := [node.variant for node in nodes if _would_lose_its_gpu(node, switch.variant)]:
        switch = Switch(max(kept, key=_takes_any_gpu))
    return Recommendation(switch, tuple((n.name, _outcome(n, switch.variant)) for n in nodes))
