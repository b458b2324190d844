"""Vulkan: its shaders take minutes to compile, so only a host with a GPU builds it unasked."""

from selector.facts import Nvidia
from selector.probes.host import probe_host
from selector.variants import Variant, all_variants
from tasks.accelerators import Accelerator


class Vulkan(Accelerator):
    driver_libraries = ("vulkan-1.dll",)

    def variants_for_host(self) -> list[Variant]:
        return [all_variants()["auto"]] if probe_host(Nvidia()).gpu_vendors else []


ACCELERATOR = Vulkan()
