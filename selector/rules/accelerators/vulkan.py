"""Vulkan: why no device was taken, and where it would help."""

from collections.abc import Iterator

from selector.facts import Host, Problem
from selector.findings import FELL_BACK, NOTE
from selector.findings.fixes import Advice, Switch, unset
from selector.report.host_file import Node
from selector.rules.accelerators import Accelerator, Offer
from selector.rules.diagnosis import Diagnosis, Known, Remedies, Remedy
from selector.rules.switching import do_without_gpu


def _vendors(host: Host) -> list[str]:
    """Those of this host's GPUs that have no backend of their own."""
    return [vendor for vendor in host.gpu_vendors if vendor not in ("NVIDIA", "Apple")]


def _no_usable_device(known: Known, _: Problem) -> Remedy:
    if vendors := " or ".join(known.host.gpu_vendors):
        return Remedy(Advice(f"install or update the Vulkan driver for the {vendors} GPU"))
    return Remedy(do_without_gpu(known))


def available(known: Known) -> Iterator[Diagnosis]:
    vendors = _vendors(known.host)
    if vendors and known.is_cpu_build_by_default and known.trial.loader.accelerator == "cpu":
        message = (
            f"this host has an {' and an '.join(vendors)} GPU, which llama-core-vulkan can use."
        )
        yield Diagnosis("vulkan-available", message, (Switch("vulkan"),), {"vendors": vendors})


def _offer(known: Known) -> Offer | None:
    return Offer(Remedy((Switch("vulkan"),))) if _vendors(known.host) else None


def _outcome(node: Node, variant: str) -> str | None:
    if not (vendors := " or ".join(_vendors(node.host))):
        return None
    if variant == "vulkan":
        return "may use Vulkan"
    return f"runs on the CPU; llama-core-vulkan could use its {vendors} GPU"


_REMEDIES: Remedies = {
    "vulkan-no-device": _no_usable_device,
    "vulkan-software-only": _no_usable_device,
    "vulkan-device-unsupported": _no_usable_device,
    "vulkan-devices-hidden": lambda *_: Remedy(unset("GGML_VK_VISIBLE_DEVICES")),
}

ACCELERATOR = Accelerator(
    "vulkan",
    codes={**dict.fromkeys(_REMEDIES, FELL_BACK), "vulkan-available": NOTE},
    providers={"libvulkan": ("libvulkan-loader",)},
    remedies=_REMEDIES,
    notes=[available],
    offer=_offer,
    outcome=_outcome,
)
