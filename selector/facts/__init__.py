"""What the probes find. The rules read nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from selector.variants import Version

NVML_ERROR_LIB_RM_VERSION_MISMATCH = 18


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
class Host:
    nvidia: Nvidia = Nvidia()
    gpu_vendors: tuple[str, ...] = ()  # on the PCI bus, with or without a driver
    container: bool = False
    wsl: bool = False
    slurm_without_gpu: bool = False
    variables: Mapping[str, str] = field(default_factory=dict)  # those that affect loading
    binding_overrides: Mapping[str, Path] = field(default_factory=dict)  # as real paths


@dataclass(frozen=True)
class Clone:
    """The checkout whose output/ is an environment's channel."""

    pixiw: Path
    packages: frozenset[str]  # those that it has built


@dataclass(frozen=True)
class Manager:
    """The tool that made an environment, and what a command needs to reach it from here."""

    name: str  # pixi, pixi-global, conda, mamba, micromamba or pip
    target: tuple[str, ...] = ()
    channel: str | None = None
    environment: str | None = None  # of a pixi workspace, if not the default
    clone: Clone | None = None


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
    cuda_libraries: tuple[str, ...] = ()


@dataclass(frozen=True)
class Record:
    """A package in conda-meta."""

    package: str
    spec: str  # asks for this very build
    gone: tuple[Path, ...] = ()  # those of its files that matter, and that no manifest lists
    spoilt_cache: Path | None = None  # its folder in the package cache, if that is damaged too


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
    """What the core's loader could not use, in its own words."""

    backend: str
    code: str
    message: str
    subject: str = ""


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
    cards: tuple[Card, ...] = ()  # as the driver API shows them
    cuda: Version | None = None


@dataclass(frozen=True)
class Inference:
    accelerator: str
    device: str
    products: Mapping[str, int]  # the graph's matrix products, by the backend that ran them
    error: float  # normalized squared error of the logits against the CPU's


@dataclass(frozen=True)
class Trial:
    """How far a child process got with the core."""

    unloadable: str | None = None  # the dynamic loader's message
    loader: Loader = Loader()
    mapped: tuple[Path, ...] = ()
    missing_symbols: tuple[str, ...] = ()
    inference: Inference | None = None
    failure: str | None = None  # how it ended, if it hung, crashed or was refused
    works_on_cpu: bool = False  # after such a failure, with no plugin loaded
    tools_failure: str | None = None  # why the programs' own libraries do not load


@dataclass(frozen=True)
class ModelRun:
    path: str
    layers: Mapping[str, int]
    prompt_tokens_per_second: float
    generated_tokens_per_second: float


@dataclass(frozen=True)
class Facts:
    host: Host
    install: Install
    trial: Trial | None = None  # None if nothing was loaded
    require: str = ""
    install_only: bool = False
    model: ModelRun | None = None
