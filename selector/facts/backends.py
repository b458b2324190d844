"""The set of GPU backends, which no shared code spells out."""

from selector.facts import Install
from selector.facts.layout import LAYOUT
from selector.variants import all_variants


def gpu_backends(install: Install | None = None, system: str = LAYOUT.system) -> tuple[str, ...]:
    """Those that variants/ has for the system, and any other that the install's manifests name."""
    variants = all_variants().values()
    names = {v.accelerator for v in variants if any(p.startswith(system) for p in v.platforms)}
    for manifest in install.manifests if install else ():
        names |= {manifest.backend, manifest.accelerator}
    return tuple(sorted(names - {"", "cpu"} - {v.accelerator for v in variants if v.add_on}))
