"""The one variant that serves a set of hosts best."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from selector.errors import InputError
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


def _losers(nodes: Sequence[Node], variant: str) -> list[Node]:
    """The hosts that compute on a GPU now, and might not with this variant."""
    changed = (n for n in nodes if n.accelerator != "cpu" and n.variant not in ("", variant))
    return [n for n in changed if not any(each.takes_over(n, variant) for each in described())]


def _keeping_every_gpu(nodes: Sequence[Node], best: Switch) -> Switch:
    losers = _losers(nodes, best.variant)
    for switch in (best, *(Switch(node.variant) for node in losers)):
        if not _losers(nodes, switch.variant):
            return switch
    one, other = losers[0], _losers(nodes, losers[0].variant)[0]
    raise InputError(
        f"no build keeps the GPUs of both {one.name} ({one.variant}) and {other.name} "
        f"({other.variant}) in use. Give each an environment of its own."
    )


def recommend(
    nodes: Sequence[Node], installed: str | None = None, unoffered: Collection[str] = ()
) -> Recommendation:
    """Every variant runs everywhere at full CPU speed, so only the GPUs decide."""
    present = {installed or "", *(node.variant for node in nodes)}
    choices = [each.choose(nodes, present) for each in described()]  # any of them may refuse
    best = next(filter(None, choices), Switch("cpu"))
    if (variant := variant_named(best.variant)) and variant.accelerator in unoffered:
        best = Switch("auto")
    switch = _keeping_every_gpu(nodes, best)
    return Recommendation(switch, tuple((n.name, _outcome(n, switch.variant)) for n in nodes))
