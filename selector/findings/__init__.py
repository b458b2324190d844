"""A finding, and how serious each code is. docs/findings.md lists the same codes."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

Severity = Literal["error", "warning", "note"]
Status = Literal["ok", "degraded", "broken"]
Grade = tuple[Severity, Status]

BROKEN: Grade = ("error", "broken")
FELL_BACK: Grade = ("error", "degraded")
SLOWER: Grade = ("warning", "degraded")
NOTE: Grade = ("note", "ok")

# Each code's severity, and the status that it brings about at the least. An accelerator's own
# codes are in its module of rules/accelerators/.
CODES: dict[str, Grade] = {
    "core-not-installed": BROKEN,
    "manifest-invalid": BROKEN,
    "version-mismatch": BROKEN,
    "library-missing": BROKEN,
    "plugin-missing": FELL_BACK,
    "kernel-missing": SLOWER,
    "spare-file-missing": NOTE,
    "level-unused": NOTE,
    "variant-not-pinned": NOTE,
    "invalid-variable": SLOWER,
    "library-unloadable": FELL_BACK,
    "stray-library": FELL_BACK,
    "binding-mismatch": BROKEN,
    "binding-foreign": SLOWER,
    "binding-import-failed": BROKEN,
    "noexec-mount": FELL_BACK,
    "limit-too-low": FELL_BACK,
    "numpy-too-new": FELL_BACK,
    "trial-failed": BROKEN,
    "accelerator-failed": BROKEN,
    "wrong-result": BROKEN,
    "requirement-unmet": BROKEN,
    "accelerator-not-installed": FELL_BACK,
    "accelerator-no-device": FELL_BACK,
    "gpu-idle": FELL_BACK,
    "model-too-large": SLOWER,
    "model-wrong-kind": FELL_BACK,
    "gpu-unused": SLOWER,
    "forked-after-gpu": FELL_BACK,
    "integrated-gpu-idle": NOTE,
}


@dataclass(frozen=True)
class Finding:
    """One cause, its evidence, and its fix."""

    code: str
    severity: Severity
    message: str
    fix: str
    # A stored report may lack these two.
    fix_is_command: bool | None = field(default=None, compare=False)
    evidence: Mapping[str, Any] = field(default_factory=dict, compare=False)

    @classmethod
    def of(cls, code: str, message: str, fix: str) -> "Finding":
        return cls(code, CODES.get(code, FELL_BACK)[0], message, fix)

    @property
    def status(self) -> Status:
        return CODES.get(self.code, NOTE if self.severity == "note" else FELL_BACK)[1]

    def to_json(self) -> dict[str, Any]:
        data = asdict(self)
        if self.fix_is_command is None:
            del data["fix_is_command"], data["evidence"]
        return data
