"""Did the right files load, and did they compute the right thing?"""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from selector.facts import Binding, Facts, Trial
from selector.facts.layout import LAYOUT, library_name
from selector.facts.providers import PROVIDERS
from selector.findings import Finding, fixes
from selector.variants import format_version

# Backends round differently, by about 1e-4 on the trial's model. A fault gives about 1.
TOLERANCE = 1e-2

_NUMPY_FOR_V2 = (2, 4)


def _set_to(name: str, entries: list[str]) -> str:
    value = ":".join(filter(None, entries))
    return f"export {name}={shlex.quote(value)}" if value else f"unset {name}"


def without(facts: Facts, path: str) -> tuple[str, str] | None:
    """The variable that brought a file in, and the command that takes it out again."""
    file = Path(path)
    for name in ("LD_PRELOAD", "GGML_BACKEND_PATH", "LD_LIBRARY_PATH"):
        separators = "[: ]" if name == "LD_PRELOAD" else ":"
        entries = re.split(separators, facts.host.variables.get(name, ""))

        # The mapped file may be the target of the link that a variable names.
        guilty = [
            entry
            for entry in filter(None, entries)
            if (
                Path(os.path.normpath(entry)) == file.parent
                if name == "LD_LIBRARY_PATH"
                else file.name.startswith(Path(entry).name)
            )
        ]
        if guilty and file.is_absolute():
            return name, _set_to(name, [entry for entry in entries if entry not in guilty])
    return None


def _strays(facts: Facts, trial: Trial) -> Iterator[Finding]:
    install = facts.install
    ours = {library_name(path) for path in install.libraries}
    strays = [
        path
        for path in trial.mapped
        if library_name(path) in ours and path not in install.libraries
    ]
    if strays:
        # What a variable brought in has brought the others with it.
        path = next((path for path in strays if without(facts, str(path))), strays[0])
        variable, fix = without(facts, str(path)) or (None, f"stop loading {path} first")
        through = f", through {variable}" if variable else ""
        yield Finding.of("stray-library", f"{path} is loaded beside our own{through}.", fix)


def _restore_binding(facts: Facts, binding: Binding) -> str:
    install = facts.install
    if not binding.path.is_relative_to(install.prefix):
        entries = facts.host.variables.get("PYTHONPATH", "").split(":")
        rest = [entry for entry in entries if os.path.normpath(entry) != str(binding.path.parent)]
        if rest != entries:
            return _set_to("PYTHONPATH", rest)
        if binding.in_user_site:
            return "export PYTHONNOUSERSITE=1"
        return f"keep {binding.path.parent} off Python's path, and do not work in it"
    restore = fixes.add(install.manager, "llama-core-python")
    if any(record.package == "llama-core-python" for record in install.records):
        restore = fixes.reinstall(install, "llama-core-python")
    if binding.ours:
        return restore
    return f"{fixes.remove_from_pypi(install, 'llama-cpp-python', binding.installer)} && {restore}"


def _binding(facts: Facts, trial: Trial) -> Iterator[Finding]:
    install, binding, core = facts.install, facts.install.binding, facts.install.manifest("core")
    if binding is None or core is None:
        return
    overrides = facts.host.binding_overrides
    for name, folder in overrides.items():
        if folder != install.library_dir:
            library = LAYOUT.library("mtmd" if name == "MTMD_CPP_LIB" else "llama")
            message = f"{name} makes the binding load {folder / library}, not ours."
            yield Finding.of("stray-library", message, f"unset {name}")
            return

    if trial.loader.cpu_level == 1 and binding.numpy and binding.numpy >= _NUMPY_FOR_V2:
        limit = format_version(_NUMPY_FOR_V2)
        yield Finding.of(
            "numpy-too-new",
            f"the binding cannot start: from {limit} on, numpy needs SSE4.2, which this CPU lacks.",
            fixes.add(install.manager, f"numpy<{limit}"),
        )

    restore = _restore_binding(facts, binding)
    if binding.own_core and not binding.ours and not overrides:
        yield Finding.of(
            "binding-foreign",
            f"llama_cpp {binding.version} was installed with pip, and loads its own "
            f"{binding.path / 'lib' / LAYOUT.library('llama')}, not ours.",
            restore,
        )
    elif binding.version != core.version:
        lacks = f", which has no {trial.missing_symbols[0]}" if trial.missing_symbols else ""
        yield Finding.of(
            "binding-mismatch",
            f"the binding in {binding.path} is {binding.version}, "
            f"and the core is {core.version}{lacks}.",
            restore,
        )


def unloadable(facts: Facts, message: str, suspect: str = "libllama-core") -> Finding:
    """The dynamic loader's message, with whatever put the library that it blames there."""
    install = facts.install
    blamed = re.search(r"(/[^:]*\.so[.\d]*): ", message)
    path = blamed[1] if blamed else ""
    message = message.rstrip(".")
    if culprit := without(facts, path):
        return Finding.of("library-unloadable", f"{message}. {culprit[0]} loads it.", culprit[1])
    if install.self_compiled:
        fix = "rebuild that core with this environment's compiler and C++ ABI"
    elif path and not Path(path).is_relative_to(install.prefix):
        fix = f"load the core before whatever loads {path}"
    else:
        # The library that the message starts with, or else the one that needs it.
        names = re.findall(r"(lib[\w+-]+)\.so[.\d]*: ", message) + re.findall(
            r"(lib[\w-]+)\.so", message
        )
        ours = {
            library_name(Path(f)): (m.package,)
            for m in install.manifests
            if m.kind != "level"
            for f in m.files
        }
        owners = (packages for name in names if (packages := (PROVIDERS | ours).get(name)))
        fix = fixes.reinstall(install, *next(owners, (suspect,)))
    return Finding.of("library-unloadable", f"{message}.", fix)


def _trial(facts: Facts, trial: Trial) -> Iterator[Finding]:
    # A first compile of PTX, or a cold network disk, can outlast the deadline too.
    patience = " If it is only slow, raise --timeout." if "within" in (trial.failure or "") else ""
    if trial.unloadable:
        yield unloadable(facts, trial.unloadable)
    elif trial.failure and trial.works_on_cpu:
        yield Finding.of(
            "accelerator-failed",
            f"with the accelerator, the trial {trial.failure}; on the CPU alone it runs.{patience}",
            "reboot or reinstall the GPU's driver; until then: export LLAMA_CORE_ACCELERATOR=cpu",
        )
    elif trial.failure:
        yield Finding.of(
            "trial-failed",
            f"the trial {trial.failure}.{patience}",
            "rebuild that core"
            if facts.install.self_compiled
            else fixes.reinstall(facts.install, "libllama-core"),
        )
    elif trial.inference and not trial.inference.error <= TOLERANCE:
        yield Finding.of(
            "wrong-result",
            f"{trial.inference.device} computed wrong logits: their error is "
            f"{trial.inference.error:.2g}, and {TOLERANCE:g} is the limit.",
            "update the GPU's driver; until then: export LLAMA_CORE_ACCELERATOR=cpu",
        )
    if trial.tools_failure:
        message = f"the programs cannot start: {trial.tools_failure}"
        yield unloadable(facts, message, "llama-core-tools")


def findings(facts: Facts, trial: Trial) -> Iterator[Finding]:
    strays = list(_strays(facts, trial))
    # A stray library is the likely cause of whatever else went wrong.
    yield from strays or _trial(facts, trial)
    yield from _binding(facts, trial)
    for problem in trial.loader.problems:
        if problem.code == "invalid-variable":
            yield Finding.of(problem.code, problem.message, f"unset {problem.subject}")
        elif problem.code == "library-unloadable" and not strays:
            yield unloadable(facts, problem.message)
        elif problem.code == "manifest-invalid":
            fix = fixes.reinstall(facts.install, "libllama-core")
            yield Finding.of(problem.code, problem.message, fix)
