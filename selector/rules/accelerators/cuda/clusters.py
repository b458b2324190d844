"""What `recommend` makes of NVIDIA cards."""

from collections.abc import Collection, Sequence

from selector.errors import InputError
from selector.findings.fixes import Switch
from selector.report.host_file import Node
from selector.rules.accelerators.cuda.builds import loses_no_gpu, switch_to
from selector.rules.accelerators.cuda.unused import NVML_ERROR_LIB_RM_VERSION_MISMATCH
from selector.variants import format_version, variant_named
from selector.variants.cuda import CudaVariant, best_cuda_variant, cuda_variants

NVML_ERROR_DRIVER_NOT_LOADED = 9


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
    elif nvidia.nvml_error not in (None, NVML_ERROR_DRIVER_NOT_LOADED):
        cause = f"its NVIDIA driver answered with NVML error {nvidia.nvml_error}"
    else:
        return
    raise InputError(f"the GPUs of {node.name} are unknown: {cause}.")


def choose(nodes: Sequence[Node], installed: Collection[str]) -> Switch | None:
    for node in nodes:
        _refuse_if_blind(node)
    gpus = [gpu for node in nodes for gpu in node.host.nvidia.gpus]
    if not (best := best_cuda_variant(gpus)):
        return Switch("vulkan") if gpus else None
    on_system = [variant for variant in cuda_variants() if variant.pin_name("system") in installed]
    # The system may have the runtime of that major version alone.
    served = [gpu for gpu in gpus if best.serves(*gpu)]
    as_good = (variant for variant in on_system if all(variant.serves(*gpu) for gpu in served))
    return switch_to(next(as_good, best), gpus, "system" if on_system else "")


def takes_over(node: Node, variant: str) -> bool:
    build, gpus = variant_named(variant), node.host.nvidia.gpus
    if not gpus or not isinstance(build, CudaVariant):
        return False
    return node.accelerator == "cuda" or loses_no_gpu(build, gpus, node.vendors_in_use)


def outcome(node: Node, variant: str) -> str | None:
    nvidia, build = node.host.nvidia, variant_named(variant)
    if not nvidia.cuda or not nvidia.cards:
        has_card = "NVIDIA" in node.host.gpu_vendors
        return "runs on the CPU: its NVIDIA card has no working driver" if has_card else None
    parts = []
    for card in nvidia.cards:
        if isinstance(build, CudaVariant) and build.serves(nvidia.cuda, card.capability):
            parts.append(f"uses {card.name}")
        elif not isinstance(build, CudaVariant) and best_cuda_variant(nvidia.gpus):
            parts.append(f"may use {card.name} through Vulkan")
        else:
            verb = "skips" if isinstance(build, CudaVariant) else "only Vulkan can use"
            parts.append(
                f"{verb} {card.name} (compute capability {format_version(card.capability)}, "
                f"driver for CUDA {format_version(nvidia.cuda)})"
            )
    return "; ".join(dict.fromkeys(parts))
