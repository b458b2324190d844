"""Every finding's code, with how serious it is. docs/findings.md lists the same codes."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning", "note"]
Status = Literal["ok", "degraded", "broken"]

_BROKEN: tuple[Severity, Status] = ("error", "broken")
_FELL_BACK: tuple[Severity, Status] = ("error", "degraded")
_SLOWER: tuple[Severity, Status] = ("warning", "degraded")
_NOTE: tuple[Severity, Status] = ("note", "ok")

# Each code's severity, and the status that it brings about at the least.
CODES: dict[str, tuple[Severity, Status]] = {
    "core-not-installed": _BROKEN,
    "manifest-invalid": _BROKEN,
    "version-mismatch": _BROKEN,
    "library-missing": _BROKEN,
    "plugin-missing": _FELL_BACK,
    "kernel-missing": _SLOWER,
    "spare-file-missing": _NOTE,
    "level-unused": _NOTE,
    "variant-not-pinned": _NOTE,
    "invalid-variable": _SLOWER,
    "library-unloadable": _FELL_BACK,
    "stray-library": _FELL_BACK,
    "binding-mismatch": _BROKEN,
    "binding-foreign": _SLOWER,
    "numpy-too-new": _FELL_BACK,
    "trial-failed": _BROKEN,
    "accelerator-failed": _BROKEN,
    "wrong-result": _BROKEN,
    "requirement-unmet": _BROKEN,
    "accelerator-not-installed": _FELL_BACK,
    "gpu-idle": _FELL_BACK,
    "model-too-large": _SLOWER,
    "gpu-unused": _SLOWER,
    "nvidia-driver-unresponsive": _SLOWER,
    "cuda-no-driver": _FELL_BACK,
    "cuda-no-device": _FELL_BACK,
    "cuda-devices-hidden": _FELL_BACK,
    "cuda-stub-driver": _FELL_BACK,
    "cuda-driver-too-old": _FELL_BACK,
    "cuda-driver-mismatch": _FELL_BACK,
    "cuda-init-failed": _FELL_BACK,
    "cuda-card-unsupported": _FELL_BACK,
    "cuda-runtime-missing": _FELL_BACK,
    "cuda-runtime-failed": _FELL_BACK,
    "metal-no-device": _FELL_BACK,
    "vulkan-available": _NOTE,
    "vulkan-no-device": _FELL_BACK,
    "vulkan-devices-hidden": _FELL_BACK,
    "vulkan-software-only": _FELL_BACK,
    "vulkan-device-unsupported": _FELL_BACK,
}


@dataclass(frozen=True)
class Finding:
    """One cause, its evidence, and its fix."""

    code: str
    severity: Severity
    message: str
    fix: str

    @classmethod
    def of(cls, code: str, message: str, fix: str) -> "Finding":
        return cls(code, _grade(code)[0], message, fix)

    @property
    def status(self) -> Status:
        return _grade(self.code)[1]


def _grade(code: str) -> tuple[Severity, Status]:
    # With --prefix, the loader can be newer than this table.
    return CODES.get(code, _FELL_BACK)
