"""Did the right files load?"""

from collections.abc import Iterator
from pathlib import Path

from selector.facts import Refusal
from selector.facts.layout import library_name
from selector.findings.fixes import Advice, reinstall
from selector.rules.accelerators import all_providers
from selector.rules.diagnosis import Diagnosis, Known, Remedy
from selector.rules.search_paths import variable_that_loads


def strays(known: Known) -> list[Path]:
    """Foreign copies of our libraries. One is the likely cause of whatever else goes wrong."""
    ours = known.install.libraries
    names = {library_name(path) for path in ours}
    return [path for path in known.trial.mapped if library_name(path) in names and path not in ours]


def stray_library(known: Known) -> Iterator[Diagnosis]:
    if not (paths := list(map(str, strays(known)))):
        return
    # What a variable brought in has brought the others with it.
    path = next((path for path in paths if variable_that_loads(known.host, path)), paths[0])
    variable = variable_that_loads(known.host, path)
    through = f", through {variable.name}" if variable else ""
    fix = (variable,) if variable else Advice(f"stop loading {path} first")
    yield Diagnosis(
        "stray-library", f"{path} is loaded beside our own{through}.", fix, {"file": path}
    )


def remedy_for_refusal(
    known: Known, file: str, blamed: str, suspect: str = "libllama-core"
) -> Remedy:
    """Undoes whatever put the library that the dynamic loader blames there."""
    install = known.install
    if variable := variable_that_loads(known.host, blamed):
        return Remedy((variable,), f"{variable.name} loads it.")
    if install.self_compiled:
        return Remedy(Advice("rebuild that core with this environment's compiler and C++ ABI"))
    if Path(blamed).is_absolute() and not Path(blamed).is_relative_to(install.prefix):
        return Remedy(Advice(f"load the core before whatever loads {blamed}"))
    owners = all_providers() | {
        library_name(Path(path)): (manifest.package,)
        for manifest in install.manifests
        if manifest.kind != "level"
        for path in manifest.files
    }
    names = filter(None, (library_name(Path(path)) for path in (blamed, file)))
    return Remedy(reinstall(*next(filter(None, map(owners.get, names)), (suspect,))))


def _refused(known: Known, refusal: Refusal, lead: str, suspect: str) -> Diagnosis:
    remedy = remedy_for_refusal(known, refusal.file, refusal.blamed, suspect)
    message = f"{lead}{refusal.message.rstrip('.')}. {remedy.reason}".strip()
    evidence = {"file": refusal.file, "blamed": refusal.blamed}
    return Diagnosis("library-unloadable", message, remedy.fix, evidence)


def unloadable_core(known: Known) -> Iterator[Diagnosis]:
    if known.trial.unloadable and not strays(known):
        yield _refused(known, known.trial.unloadable, "", "libllama-core")


def unloadable_tools(known: Known) -> Iterator[Diagnosis]:
    if known.trial.tools_failure and not strays(known):
        yield _refused(
            known, known.trial.tools_failure, "the programs cannot start: ", "llama-core-tools"
        )
