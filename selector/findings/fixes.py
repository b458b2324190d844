"""Fixes as values. commands.py words them for a package manager and a shell."""

from dataclasses import dataclass

from selector.facts.layout import LAYOUT
from selector.variants import Version


@dataclass(frozen=True)
class Advice:
    """A fix that no command makes: a sentence in lower case, without its period."""

    sentence: str


@dataclass(frozen=True)
class Run:
    """A program and its arguments."""

    words: tuple[str, ...]


@dataclass(frozen=True)
class SetVariable:
    name: str
    value: str | None  # None unsets it


@dataclass(frozen=True)
class Add:
    """Install a package of ours."""

    package: str


@dataclass(frozen=True)
class Constrain:
    """Move a package that both conda-forge and PyPI have, such as to numpy<2.4."""

    spec: str


@dataclass(frozen=True)
class Reinstall:
    packages: tuple[str, ...]
    version: str = ""  # else the one that is installed


@dataclass(frozen=True)
class Switch:
    """Install a variant's pin."""

    variant: str
    build_options: tuple[str, ...] = ()  # for a clone that has yet to build it
    advice_if_unbuilt: str = ""  # in place of that build, if the options for it are unknown
    needs: tuple[str, Version] | None = None  # a virtual package, and the least that the pin admits


@dataclass(frozen=True)
class Rebuild:
    """Compile the installed variant's plugin with other options, and install that."""

    variant: str
    build_options: tuple[str, ...]


@dataclass(frozen=True)
class AddFromPypi:
    requirements: tuple[str, ...]


@dataclass(frozen=True)
class RemoveFromPypi:
    package: str


Step = (
    Run
    | SetVariable
    | Add
    | Constrain
    | Reinstall
    | Switch
    | Rebuild
    | AddFromPypi
    | RemoveFromPypi
)
Fix = Advice | tuple[Step, ...]

REBOOT: Fix = Advice("restart Windows") if LAYOUT.system == "win" else (Run(("sudo", "reboot")),)
ASK_SLURM: Fix = Advice("submit the job with --gres=gpu:1")
REPORT: Fix = Advice("report this to llama-core, with the output of `llama-core inspect`")


def unset(name: str) -> tuple[Step, ...]:
    return (SetVariable(name, None),)


def reinstall(*packages: str, version: str = "") -> tuple[Step, ...]:
    return (Reinstall(packages, version),)
