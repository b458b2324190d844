"""What a rule reads, and what it gives."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from selector.facts import Host, Install, ModelRun, Problem, Trial
from selector.facts.model import Fit, ModelFault
from selector.findings.fixes import Fix


@dataclass(frozen=True)
class Diagnosis:
    """A finding, while its fix is still a value."""

    code: str
    message: str
    fix: Fix
    evidence: Mapping[str, Any] = field(default_factory=dict)
    backend: str = ""  # the plugin that it keeps out of use, if any
    explains: tuple["Diagnosis", ...] = ()  # earlier ones that are its effects, and are dropped


@dataclass(frozen=True)
class Known:
    """The facts, and what earlier rules have found."""

    host: Host
    install: Install
    trial: Trial  # an empty one if nothing was loaded
    require: str
    model: ModelRun | None
    fit: Fit | None = None
    model_fault: ModelFault | None = None
    earlier: tuple[Diagnosis, ...] = ()

    @property
    def has_run(self) -> bool:
        return not self.trial.unloadable and not self.trial.failure

    @property
    def accelerator(self) -> str:
        """Where the graph ran or, without a run, where it would."""
        trial = self.trial
        return trial.inference.accelerator if trial.inference else trial.loader.accelerator

    @property
    def meets_requirement(self) -> bool:
        used = self.accelerator
        return self.require in ("", used) or (self.require == "gpu" and used != "cpu")

    @property
    def is_cpu_build_by_default(self) -> bool:
        """Whether this is the CPU build, and neither a pin nor a variable chose that."""
        is_chosen = self.install.manifest("pin") or self.trial.loader.asked != "auto"
        return self.install.variant == "cpu" and not is_chosen

    @property
    def is_left_to_the_loader(self) -> bool:
        """Whether the variant's plugin is optional, and no variable asks for or against it."""
        variant = self.install.manifest("variant")
        return bool(variant and variant.optional) and self.trial.loader.asked == "auto"


@dataclass(frozen=True)
class Remedy:
    """The fix for one of the loader's problems, and a sentence to add to its message."""

    fix: Fix
    reason: str = ""


Rule = Callable[[Known], Iterable[Diagnosis]]
Remedies = Mapping[str, Callable[[Known, Problem], Remedy]]  # by the problem's code
