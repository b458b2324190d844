"""The Python interface: choose a core, prove it, and load it into this process."""

import json
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from selector.errors import InputError, LoadError
from selector.facts import Facts, Install, Nvidia
from selector.probes.host import probe_host
from selector.probes.install import default_prefix, probe_install, probe_library
from selector.probes.trial import mapped_libraries, open_core
from selector.report import Report
from selector.rules import judge
from selector.text import finding_lines

log = logging.getLogger("selector")

AnyPath = str | os.PathLike[str]
Accelerator = Literal["auto", "cpu", "cuda", "vulkan"]


@dataclass(frozen=True)
class Config:
    """What load() should prefer, and what it may settle for."""

    accelerator: Accelerator = "auto"
    max_cpu: str | None = None  # a kernel such as "haswell", or a level such as "v3"
    library: AnyPath | None = None  # a libllama.so, or its folder, to try first
    search_dirs: Sequence[AnyPath] = ()  # folders to try next, in order
    fallback: bool = True  # False: raise, rather than take the CPU or the installed core instead
    check: bool = True  # False: skip the trial run

    def __post_init__(self) -> None:
        if self.accelerator not in ("auto", "cpu", "cuda", "vulkan"):
            raise InputError(f"accelerator={self.accelerator!r} is not auto, cpu, cuda or vulkan.")
        if isinstance(self.search_dirs, str | os.PathLike):
            raise InputError("search_dirs takes a list of folders, not one folder.")

    def _variables(self) -> dict[str, str]:
        """For the core's loader. What the configuration leaves open, the environment decides."""
        chosen = {"LLAMA_CORE_ACCELERATOR": self.accelerator, "LLAMA_CORE_CPU": self.max_cpu}
        return {name: str(value) for name, value in chosen.items() if value not in (None, "auto")}


@dataclass(frozen=True)
class Core:
    """The core that this process has loaded."""

    library_dir: Path
    report: Report


_lock = threading.Lock()
_loaded: tuple[Core, dict[str, str]] | None = None


def _verify(options: Mapping[str, AnyPath | None], variables: Mapping[str, str]) -> Report:
    # In a new interpreter: this one may have threads or a driver, and must not fork.
    start = (
        "import sys; sys.path.append(sys.argv.pop(1)); from selector.cli import main; exit(main())"
    )
    arguments = [f"--{name}={os.fspath(value)}" for name, value in options.items() if value]
    child = subprocess.run(
        [
            sys.executable,
            "-P",
            "-c",
            start,
            Path(__file__).parents[1],
            "verify",
            "--json",
            *arguments,
        ],
        env={**os.environ, **variables, "LLAMA_CORE_LOG": "warning"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if not child.stdout:
        message = child.stderr.strip().rpartition("error: ")[2]
        raise InputError(message) if child.returncode == 2 else LoadError(message)
    return Report.from_json(json.loads(child.stdout))


def verify(
    *,
    prefix: AnyPath | None = None,
    model: AnyPath | None = None,
    require: Literal["gpu", "cuda", "vulkan"] | None = None,
) -> Report:
    """The report of `llama-core verify`. Loads nothing into this process."""
    return _verify({"prefix": prefix, "model": model, "require": require}, {})


def _candidates(config: Config) -> Iterator[Install]:
    if config.library is not None:
        try:
            yield probe_library(Path(config.library))
        except InputError as error:
            if not config.fallback:
                raise LoadError(str(error)) from error
            log.warning("left %s", error)
    if config.library is None or config.fallback:
        for folder in config.search_dirs:
            try:
                yield probe_library(Path(folder))
            except InputError as error:
                log.info("left %s", error)
    if config.fallback or (config.library is None and not config.search_dirs):
        yield probe_install(default_prefix())


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def _binding_variables(install: Install) -> dict[str, str]:
    """What makes llama_cpp load this core. Our own binding finds the installed one unaided."""
    names = ("LLAMA_CPP_LIB_PATH", "MTMD_CPP_LIB")
    binding = install.binding
    unaided = binding and binding.ours and binding.path.resolve().is_relative_to(install.prefix)
    if unaided and install.prefix == default_prefix().resolve():
        return {name: str(install.library_dir) for name in names if name in os.environ}
    return dict.fromkeys(names, str(install.library_dir))


def _is_refused(report: Report, config: Config) -> bool:
    for finding in report.findings:
        if finding.code == "invalid-variable" and config.max_cpu and "_CPU=" in finding.message:
            raise InputError(finding.message.replace("LLAMA_CORE_CPU", "max_cpu"))
    return report.status == "broken" or (report.status == "degraded" and not config.fallback)


def _try(install: Install, config: Config) -> Report:
    """Prove a core and, unless that refuses it, load it."""
    require = (
        config.accelerator
        if not config.fallback and config.accelerator in ("cuda", "vulkan")
        else ""
    )
    variables = config._variables() | _binding_variables(install)
    proof = None
    if config.check:
        where = (
            {"library": install.library_dir}
            if install.self_compiled
            else {"prefix": install.prefix}
        )
        proof = _verify({**where, "require": require}, variables)
        if _is_refused(proof, config):
            return proof
    with _environment(variables):
        _, trial = open_core(install)
        here = judge(Facts(probe_host(Nvidia()), install, trial, "" if proof else require))
    # This process can fail where a new one did not: it may hold an older libstdc++.
    return here if proof is None or here.status == "broken" else proof


def _mapped_core() -> Path | None:
    return next((p for p in mapped_libraries() if p.name.startswith("libllama.so")), None)


def load(config: Config | None = None) -> Core:
    """Load the first core that works, so that `import llama_cpp` uses it.

    Raises LoadError if none does, or if this process already holds another.
    """
    global _loaded
    config = config or Config()
    with _lock:
        report = None
        for install in _candidates(config):
            if (mapped := _mapped_core()) and mapped not in install.libraries:
                raise LoadError(
                    f"this process already holds {mapped}, and can hold one core only.", report
                )
            if _loaded:
                if config._variables() not in ({}, _loaded[1]):
                    raise LoadError(
                        "the core is already loaded, with another accelerator or max_cpu."
                    )
                return _loaded[0]

            report = _try(install, config)
            for attempt in report.attempts:
                log.info(
                    "%s %s: %s", "took" if attempt.taken else "left", attempt.path, attempt.reason
                )
            faults = [finding for finding in report.findings if finding.severity != "note"]
            if _is_refused(report, config):
                log.warning("left the core in %s: %s", install.library_dir, faults[0].message)
                continue
            log.info("took the core in %s", install.library_dir)
            for finding in faults:
                log.warning("%s", "\n".join(finding_lines([finding])))
            os.environ.update(_binding_variables(install))
            _loaded = Core(install.library_dir, report), config._variables()
            return _loaded[0]

    if report is None:
        raise LoadError(f"no libllama.so in: {', '.join(map(os.fspath, config.search_dirs))}.")
    raise LoadError("\n".join(finding_lines(report.findings)), report)
