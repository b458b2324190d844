"""What the probes find. The rules read nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from selector.facts.model import Fit, Kind, ModelFault
from selector.variants import Version

Shell = Literal["posix", "fish", "csh", "pwsh", "powershell", "cmd"]  # powershell is 5.1
LimitKind = Literal[
    "address-space",
    "data",
    "stack",
    "open-files",
    "processes",
    "file-size",
    "cpu-time",
    "cgroup-memory",
    "cgroup-processes",
]


@dataclass(frozen=True)
class Card:
    name: str
    capability: Version


@dataclass(frozen=True)
class Nvidia:
    driver: str | None = None
    cuda: Version | None = None  # the newest CUDA that the driver offers
    cards: tuple[Card, ...] = ()
    nvml_error: int | None = None
    failure: str | None = None  # how the probe ended, if it hung or crashed

    @property
    def gpus(self) -> list[tuple[Version, Version]]:
        """A (driver, card) pair for each card."""
        return [(self.cuda, card.capability) for card in self.cards if self.cuda]


@dataclass(frozen=True)
class Memory:
    """In bytes."""

    total: int
    available: int | None = None  # what this process can still take, within all of its limits
    cgroup_limit: int | None = None  # the lowest of its cgroup and that one's ancestors


@dataclass(frozen=True)
class Limit:
    """A ulimit or a cgroup's limit that is set. Sizes are in bytes."""

    kind: LimitKind
    value: int
    used: int = 0
    ceiling: int | None = None  # of a ulimit: the hard limit, if there is one

    @property
    def room(self) -> int:
        return max(self.value - self.used, 0)


@dataclass(frozen=True)
class Host:
    nvidia: Nvidia = Nvidia()
    gpu_vendors: tuple[str, ...] = ()  # on the PCI bus, with or without a driver
    container: bool = False
    wsl: bool = False
    slurm_without_gpu: bool = False
    variables: Mapping[str, str] = field(default_factory=dict)  # those that affect loading
    binding_overrides: Mapping[str, Path] = field(default_factory=dict)  # as real paths
    shell: Shell = "posix"  # the one that the user would paste a fix into
    memory: Memory | None = None
    program_dirs: tuple[Path, ...] = ()  # of PATH
    cpus: int = 1
    limits: tuple[Limit, ...] = ()
    oom_kills: int = 0  # in our cgroup, while the trial ran


@dataclass(frozen=True)
class Assumption:
    """A virtual package that a pixi workspace declares, since it does not look at the host."""

    name: str  # without its underscores
    version: Version
    platform: str | None = None  # pixi's name for the entry of `platforms` that has it, if known


@dataclass(frozen=True)
class Manager:
    """The tool that made an environment, and what a command needs to reach it from here."""

    name: str  # pixi, pixi-global, conda, mamba, micromamba or pip
    target: tuple[str, ...] = ()
    channel: str | None = None
    environment: str | None = None  # of a pixi workspace, if not the default
    clone: Path | None = None  # the checkout of llama-core whose output/ is the channel
    offered: frozenset[str] | None = None  # the channel's packages, if it is a folder
    uses_channel: bool = True  # False if nothing here came from a channel that has llama-core
    creator: str | None = None  # for pip: a program on PATH that makes conda environments
    version: Version | None = None  # of pixi
    assumptions: tuple[Assumption, ...] = ()


@dataclass(frozen=True)
class Manifest:
    kind: str
    package: str
    version: str
    files: tuple[str, ...] = ()
    variant: str = ""
    accelerator: str = ""
    runtime: str = ""  # of a variant: conda, system or none
    backend: str = ""
    level: int = 0
    architectures: tuple[str, ...] = ()
    runtime_libraries: tuple[str, ...] = ()  # of a plugin: the vendor's, which it links
    optional: bool = False  # of a variant: its plugin loads only for a GPU that is worth it


@dataclass(frozen=True)
class Record:
    """A package in conda-meta."""

    package: str
    spec: str  # asks for this very build
    gone: tuple[Path, ...] = ()  # those of its files that matter, and that no manifest lists
    damaged_cache: Path | None = None  # its folder in the package cache, if that is damaged too


@dataclass(frozen=True)
class Binding:
    """The llama_cpp that the environment's Python would import."""

    path: Path
    version: str
    ours: bool
    own_core: bool
    numpy: Version | None = None
    symbols: tuple[str, ...] = ()  # what it needs from libllama, read only if versions differ
    installer: str = ""  # as its dist-info states
    in_user_site: bool = False


@dataclass(frozen=True)
class Install:
    prefix: Path
    library_dir: Path
    manager: Manager
    manifests: tuple[Manifest, ...] = ()
    damaged_manifests: tuple[Path, ...] = ()
    missing: tuple[Path, ...] = ()
    libraries: frozenset[Path] = frozenset()  # the real paths of the files in library_dir
    binding: Binding | None = None
    self_compiled: bool = False
    records: tuple[Record, ...] = ()
    noexec_mount: Path | None = None  # one that holds libraries of the core

    def manifest(self, kind: str, backend: str = "") -> Manifest | None:
        return next((m for m in self.manifests if (m.kind, m.backend) == (kind, backend)), None)

    @property
    def variant(self) -> str | None:
        manifest = self.manifest("variant")
        return manifest.variant if manifest else None


@dataclass(frozen=True)
class Attempt:
    """A kernel, plugin or runtime library that the core's loader considered."""

    name: str
    path: str
    taken: bool
    reason: str


@dataclass(frozen=True)
class Problem:
    """What the core's loader could not use. The message is for people: no rule reads it."""

    backend: str
    code: str
    message: str
    subject: str = ""  # the file, library or variable at fault
    fields: Mapping[str, Any] = field(default_factory=dict)  # a loader of revision 0 gives none


@dataclass(frozen=True)
class Loader:
    """The loader's account. A self-compiled core gives none, and gets the defaults."""

    kernel: str | None = None
    accelerator: str = "cpu"
    cpu_level: int | None = None  # of x86-64
    asked: str = "auto"
    cpu_cap: str = ""
    attempts: tuple[Attempt, ...] = ()
    problems: tuple[Problem, ...] = ()
    drivers: Mapping[str, Any] = field(default_factory=dict)  # for each accelerator's own rules
    remarks: tuple[Problem, ...] = ()  # why no GPU computes, where that is no fault

    @property
    def vendors_in_use(self) -> tuple[str, ...]:
        """Of the GPUs that an optional plugin has taken unasked."""
        return tuple(sorted(set(self.drivers.get("discrete_vendors", ()))))


@dataclass(frozen=True)
class Inference:
    accelerator: str
    device: str
    products: Mapping[str, int]  # the graph's matrix products, by the backend that ran them
    error: float  # normalized squared error of the logits against upstream's CPU code


@dataclass(frozen=True)
class Refusal:
    """The dynamic loader would not open a library."""

    file: str
    blamed: str  # the path or name that it gave as the cause: the file itself, or what it links
    message: str


@dataclass(frozen=True)
class Failure:
    """A run of the trial gave no result."""

    code: str  # start, timeout, signal, exit, or one of the trial's own, such as model-refused
    message: str  # completes "the trial ..."


@dataclass(frozen=True)
class ImportFailure:
    """`import llama_cpp` failed."""

    code: Literal["missing", "raised", "refused", "crash", "timeout", "no-python"]
    module: str  # the one at fault
    message: str
    folder: str = ""  # the entry of Python's path that has that module, if any
    in_user_site: bool = False
    records: tuple[Record, ...] = ()  # its package, and the damaged ones that this depends on


@dataclass(frozen=True)
class Trial:
    """How far child processes got with the core."""

    unloadable: Refusal | None = None
    loader: Loader = Loader()
    mapped: tuple[Path, ...] = ()
    missing_symbols: tuple[str, ...] = ()
    inference: Inference | None = None
    failure: Failure | None = None
    kernel_error: float | None = None  # as Inference.error, with no plugin; None without a result
    works_untuned: bool = False  # whether upstream's CPU code gave logits, and all are finite
    tools_failure: Refusal | None = None  # of a library that only the programs link
    import_failure: ImportFailure | None = None


@dataclass(frozen=True)
class ModelRun:
    path: str
    layers: Mapping[str, int]
    prompt_tokens_per_second: float
    generated_tokens_per_second: float
    # A self-compiled core gives none of these, and a stored report may lack them.
    kind: Kind | None = None
    context_size: int | None = None
    memory: Mapping[str, Mapping[str, int]] | None = None  # needed and available bytes, by device
    commands: Mapping[str, str] | None = None  # for the server and for python

    @classmethod
    def untimed(cls, path: Path, kind: Kind | None = None) -> "ModelRun":
        return cls(str(path), {}, 0, 0, kind)


@dataclass(frozen=True)
class Facts:
    host: Host
    install: Install
    trial: Trial | None = None  # None if nothing was loaded
    require: str = ""
    install_only: bool = False
    model: ModelRun | None = None
    fit: Fit | None = None
    model_fault: ModelFault | None = None  # of an adapter or a projector, which are no models
