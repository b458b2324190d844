"""CUDA."""

import platform

from selector.findings import FELL_BACK, SLOWER
from selector.rules.accelerators import Accelerator
from selector.rules.accelerators.cuda import builds, clusters, faults

_SUBDIR = {"aarch64": "linux-aarch64", "AMD64": "win-64"}.get(platform.machine(), "linux-64")

ACCELERATOR = Accelerator(
    "cuda",
    codes={**dict.fromkeys(faults.REMEDIES, FELL_BACK), "nvidia-driver-unresponsive": SLOWER},
    providers={
        "libcublas": ("libcublas",),
        "libcublasLt": ("libcublas",),
        "libcudart": ("cuda-cudart", f"cuda-cudart_{_SUBDIR}"),
    },
    remedies=faults.REMEDIES,
    rules=[faults.unused_card],
    offer=builds.offer,
    hardware="NVIDIA card",
    choose=clusters.choose,
    outcome=clusters.outcome,
)
