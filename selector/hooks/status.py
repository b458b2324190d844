"""What check.sh does, for Windows, which has no sh. The exit status is the verdict.

It only reads files and variables, so it cannot hang. tests/cases.py holds the two together.
"""

import importlib
import importlib.util
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from selector.facts import Facts, Host, Install, Loader, Problem, Trial
from selector.facts.backends import gpu_backends
from selector.facts.layout import library_name
from selector.hooks import EXIT_STATUS, Fault, Request
from selector.probes.host import binding_overrides
from selector.probes.install import probe_install
from selector.rules import judge

_KERNEL = "libggml-cpu-"
_LEVELS = ("v1", "v2", "v3", "v4")


def _kernels(install: Install) -> list[str]:
    names = sorted(map(library_name, install.libraries))
    return [name.removeprefix(_KERNEL) for name in names if name.startswith(_KERNEL)]


def _of_the_files(install: Install) -> Iterator[Fault]:
    """By verify's own rules, as if this host wanted every file."""
    wanted = tuple(Problem("", "library-missing", "", str(path)) for path in install.missing)
    loader = Loader(kernel=next(iter(_kernels(install)), None), problems=wanted)
    report = judge(
        Facts(Host(binding_overrides=binding_overrides()), install, Trial(loader=loader))
    )
    for finding in report.findings:
        if finding.code == "kernel-missing":  # which one would run instead is not known here
            yield Fault(finding.code, f"{finding.evidence['files'][0]} is missing.")
        elif finding.status != "ok":
            yield Fault(finding.code, finding.message, finding.status == "broken")


def _setting(name: str) -> str:
    return os.environ.get(f"LLAMA_CORE_{name}", "").strip().lower()


def _choices(install: Install) -> dict[str, Sequence[str]]:
    backends = gpu_backends(install)
    return {
        "REQUIRE": ("gpu", *backends),
        "ACCELERATOR": ("auto", "cpu", *backends),
        "CPU": (*_kernels(install), *_LEVELS),
        "LOG": ("error", "warning", "info", "debug"),
        "TUNING": ("on", "off"),
    }


def _described(backends: Sequence[str]) -> Iterator[ModuleType]:
    names = (f"selector.hooks.accelerators.{name}" for name in backends if name.isidentifier())
    return map(importlib.import_module, filter(importlib.util.find_spec, names))


def _of_the_gpu(install: Install, asked: str, require: str) -> Iterator[Fault]:
    backends, variant = gpu_backends(install), install.manifest("variant")
    plugins = [name for name in backends if install.manifest("plugin", name)]
    asked = require if asked == "auto" and require in backends else asked
    is_unasked = asked == "auto" and bool(variant and variant.optional)
    request = Request(install.prefix, is_unasked, bool(require))

    if asked in backends and asked not in plugins:
        cause = f"{asked} is asked for, and this install has no such plugin."
        yield Fault("accelerator-not-installed", cause)
    for module in _described([name for name in plugins if asked in ("auto", name)]):
        yield from module.check(request)
    if (install.variant, asked, plugins) == ("cpu", "auto", []) and not install.manifest("pin"):
        for module in _described(backends):
            yield from module.unused()

    if require and asked == "auto" and not plugins:
        cause = "a GPU is required, and this install has no plugin for one."
        yield Fault("accelerator-not-installed", cause)
    elif require and (asked == "cpu" or (asked != "auto" and require not in ("gpu", asked))):
        cause = f"{require} is required, but LLAMA_CORE_ACCELERATOR={asked} is set."
        yield Fault("requirement-unmet", cause)


def _faults(install: Install) -> Iterator[Fault]:
    settings = {name: _setting(name) for name in _choices(install)}
    yield from (of_files := list(_of_the_files(install)))
    for name, choices in _choices(install).items():
        if settings[name] and settings[name] not in choices:
            cause = f"LLAMA_CORE_{name} is not one of: {' '.join(choices)}."
            yield Fault("invalid-variable", cause, is_fatal=name == "REQUIRE")
            settings[name] = ""
    asked, require = settings["ACCELERATOR"] or "auto", settings["REQUIRE"]
    plugins = {Path(file).name for m in install.manifests if m.kind == "plugin" for file in m.files}
    lacks_plugin = any(path.name in plugins for path in install.missing)
    for fault in (*(of_files if lacks_plugin else ()), *_of_the_gpu(install, asked, require)):
        yield replace(fault, is_fatal=bool(require))


def main() -> int:
    if _setting("CHECK") and not _setting("CHECK").strip("0"):
        return EXIT_STATUS["unchecked"]
    faults = list(_faults(probe_install(Path(sys.prefix))))
    if not faults:
        return EXIT_STATUS["ok"]
    fault = max(faults, key=lambda each: each.is_fatal)  # the first, unless one is fatal
    status = "broken" if fault.is_fatal else "degraded"
    if fault.is_fatal or _setting("LOG") != "error":
        line = f"{status}: {fault.cause} [{fault.code}] For the fix, run: llama-core verify"
        print(f"llama-core: {line}", file=sys.stderr)
    return EXIT_STATUS[status]


if __name__ == "__main__":
    sys.exit(main())
