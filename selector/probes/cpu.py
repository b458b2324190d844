"""The CPU as archspec and py-cpuinfo see it. This takes over a second, so only inspect asks."""

import os
from dataclasses import dataclass

import archspec.cpu
import cpuinfo


@dataclass(frozen=True)
class Cpu:
    brand: str
    family: str
    microarchitecture: str
    generic: str  # the level that it meets, such as x86_64_v3
    count: int


def probe_cpu() -> Cpu:
    # py-cpuinfo gives no fields at all if it fails, as it does where PATH is unset.
    info, host = cpuinfo.get_cpu_info(), archspec.cpu.host()
    return Cpu(
        brand=info.get("brand_raw", "unknown"),
        family=host.family.name,
        microarchitecture=host.name,
        generic=host.generic.name,
        count=os.cpu_count() or 1,
    )
