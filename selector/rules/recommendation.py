"""The one variant that serves a set of hosts best."""

from collections.abc import Sequence
from dataclasses import dataclass

from selector.errors import InputError
from selector.facts import NVML_ERROR_LIB_RM_VERSION_MISMATCH
from selector.report.host_file import Node
from selector.variants import format_version
from selector.variants.cuda import CudaVariant as Variant
from selector.variants.cuda import best_cuda_variant

_NVML_ERROR_DRIVER_NOT_LOADED = 9


@dataclass(frozen=True)
class Recommendation:
    variant: str
    reasons: tuple[tuple[str, str], ...]  # each host's name, and what the variant does there


def _outcome(node: Node, cuda: Variant | None, variant: str) -> str:
    nvidia = node.host.nvidia
    if variant == "metal":
        return "uses Metal"
    if not nvidia.cuda or not nvidia.cards:
        others = [vendor for vendor in node.host.gpu_vendors if vendor != "NVIDIA"]
        if "NVIDIA" in node.host.gpu_vendors:
            return "runs on the CPU: its NVIDIA card has no working driver"
        if others and variant != "vulkan":
            return f"runs on the CPU; llama-core-vulkan could use its {' or '.join(others)} GPU"
        return "may use Vulkan" if others else "runs on the CPU"
    parts = []
    for card in nvidia.cards:
        if cuda and cuda.serves(nvidia.cuda, card.capability):
            parts.append(f"uses {card.name}")
        else:
            parts.append(
                f"{'skips' if cuda else 'only Vulkan can use'} {card.name} (compute capability "
                f"{format_version(card.capability)}, driver for CUDA {format_version(nvidia.cuda)})"
            )
    return "; ".join(dict.fromkeys(parts))


def _refuse_if_blind(node: Node) -> None:
    """A GPU that could not be seen must not be taken for none."""
    host, nvidia = node.host, node.host.nvidia
    if nvidia.failure:
        cause = f"the process that asked its NVIDIA driver {nvidia.failure}"
    elif nvidia.nvml_error == NVML_ERROR_LIB_RM_VERSION_MISMATCH:
        cause = "its NVIDIA driver was updated without a reboot"
    elif nvidia.cards or "NVIDIA" not in host.gpu_vendors:
        return
    elif host.slurm_without_gpu:
        cause = "it was inspected in a Slurm job without --gres=gpu:1"
    elif host.container:
        cause = "it was inspected in a container without --gpus all"
    elif nvidia.nvml_error not in (None, _NVML_ERROR_DRIVER_NOT_LOADED):
        cause = f"its NVIDIA driver answered with NVML error {nvidia.nvml_error}"
    else:
        return
    raise InputError(f"the GPUs of {node.name} are unknown: {cause}.")


def recommend(nodes: Sequence[Node]) -> Recommendation:
    """Every variant runs everywhere at full CPU speed, so only the GPUs decide."""
    for node in nodes:
        _refuse_if_blind(node)
    macs = [node.name for node in nodes if "Apple" in node.host.gpu_vendors]
    if 0 < len(macs) < len(nodes):
        raise InputError(f"no build serves both a Mac ({macs[0]}) and other hosts.")
    gpus = [gpu for node in nodes for gpu in node.host.nvidia.gpus]
    cuda = best_cuda_variant(gpus)
    variant = cuda.name if cuda else "vulkan" if gpus else "metal" if macs else "cpu"
    return Recommendation(variant, tuple((n.name, _outcome(n, cuda, variant)) for n in nodes))
