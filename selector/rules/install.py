"""Is the install complete? These rules hold whatever GPU or driver is here."""

from collections.abc import Iterator
from pathlib import Path

from selector.facts import Facts, Install, Manifest
from selector.facts.layout import LAYOUT, library_name
from selector.facts.providers import PROVIDERS
from selector.findings import Finding, fixes


def _are_missing(paths: list[Path]) -> str:
    # A library's links dangle when its file is gone: name the file.
    files = [p for p in paths if not any(q != p and q.name.startswith(f"{p.name}.") for q in paths)]
    more = f" and {len(files) - 3} more" if len(files) > 3 else ""
    return f"{', '.join(map(str, files[:3]))}{more} {'is' if len(files) == 1 else 'are'} missing"


def _missing_files(facts: Facts, manifest: Manifest) -> Iterator[Finding]:
    install = facts.install
    gone = [path for file in manifest.files if (path := install.prefix / file) in install.missing]
    if not gone:
        return
    fix = fixes.reinstall(install, manifest.package)
    loader = facts.trial.loader if facts.trial else None
    optional = ("libggml-cpu-", "libggml-rpc")
    vital = [path for path in gone if not library_name(path).startswith(optional)]
    wanted = [p for p in gone if loader and any(str(p) == c.subject for c in loader.problems)]
    kernels = [path for path in wanted if library_name(path).startswith("libggml-cpu-")]

    def finding(code: str, paths: list[Path], outcome: str = "") -> Finding:
        return Finding.of(code, f"{_are_missing(paths)} from {manifest.package}{outcome}.", fix)

    if manifest.kind == "plugin":
        yield finding("plugin-missing", gone)
    elif vital and manifest.kind != "level":
        yield finding("library-missing", vital)
    elif kernels and loader and loader.kernel:
        yield finding("kernel-missing", kernels, f", so the slower kernel {loader.kernel} runs")
    elif kernels:
        yield finding("library-missing", kernels)
    elif wanted:
        yield finding("plugin-missing", wanted)
    else:
        yield finding("spare-file-missing", gone, "; other hosts may need it")


def _missing_packages(install: Install, variant: Manifest) -> Iterator[Finding]:
    needed = [("tools", "", "llama-core-tools", "library-missing")]
    if variant.accelerator != "cpu":
        backend = variant.accelerator
        needed.append(("plugin", backend, f"libllama-core-{backend}", "plugin-missing"))
    for kind, backend, package, code in needed:
        if not install.manifest(kind, backend):
            yield Finding.of(
                code,
                f"the {variant.variant} build needs {package}, which is not installed.",
                fixes.reinstall(install, package, version=variant.version),
            )


def _missing_runtime(install: Install) -> Iterator[Finding]:
    folder = install.prefix / LAYOUT.runtime_dir  # on Windows, it holds our launchers too
    gone = [path for path in install.missing if path.parent == folder and library_name(path)]
    providers = sorted({PROVIDERS.get(library_name(path), (path.name,)) for path in gone})
    if gone:
        yield Finding.of(
            "cuda-runtime-missing",
            f"{_are_missing(gone)} from {' and '.join(packages[0] for packages in providers)}.",
            fixes.reinstall(install, *(name for names in providers for name in names)),
        )


def _missing_elsewhere(install: Install) -> Iterator[Finding]:
    """Files that only conda-meta lists."""
    replaced = install.binding and install.binding.own_core  # pip deletes ours to install that
    for record in install.records:
        if record.gone and not (replaced and record.package == "llama-core-python"):
            packages = PROVIDERS.get(library_name(record.gone[0]), (record.package,))
            yield Finding.of(
                "library-missing",
                f"{_are_missing(list(record.gone))} from {packages[-1]}.",
                fixes.reinstall(install, *packages),
            )


def findings(facts: Facts) -> Iterator[Finding]:
    install, manager = facts.install, facts.install.manager
    core, variant = install.manifest("core"), install.manifest("variant")
    if install.self_compiled:
        return
    for path in install.damaged_manifests:
        yield Finding.of(
            "manifest-invalid", f"{path} is damaged.", fixes.reinstall(install, path.stem)
        )
    if install.damaged_manifests:
        return
    if core is None:
        why = (
            " pip cannot install one: run this in a clone of llama-core."
            if manager.name == "pip"
            else ""
        )
        yield Finding.of(
            "core-not-installed",
            f"there is no llama core in {install.prefix}.{why}",
            fixes.reinstall(install, "libllama-core")
            if variant
            else fixes.add(manager, "llama-core"),
        )
        return

    if others := [m for m in install.manifests if m.version != core.version]:
        listing = ", ".join(f"{manifest.package} is {manifest.version}" for manifest in others)
        yield Finding.of(
            "version-mismatch",
            f"{core.package} is {core.version}, but {listing}.",
            fixes.reinstall(install, *(m.package for m in others), version=core.version),
        )
        return
    for manifest in install.manifests:
        yield from _missing_files(facts, manifest)
    if variant:
        yield from _missing_packages(install, variant)
    yield from _missing_runtime(install)
    yield from _missing_elsewhere(install)
