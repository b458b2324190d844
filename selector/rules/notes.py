"""Nothing is wrong, but the user may want to know."""

from collections.abc import Iterator

from selector.findings.fixes import Advice, Switch
from selector.rules.accelerators import accelerator, described
from selector.rules.diagnosis import Diagnosis, Known
from selector.rules.switching import ask_for


def _is_told_to_switch(known: Known) -> bool:
    """Advice on the variant would then contradict that fix."""
    fixes = (d.fix for d in known.earlier if not isinstance(d.fix, Advice))
    return any(isinstance(step, Switch) for fix in fixes for step in fix)


def unused_level(known: Known) -> Iterator[Diagnosis]:
    level, loader = known.install.manifest("level"), known.trial.loader
    if level and loader.cpu_level and level.level > loader.cpu_level:
        yield Diagnosis(
            "level-unused",
            f"the install has x86-64-v{level.level}, and this CPU is v{loader.cpu_level}, so the "
            f"baseline libggml-base is in use. The speed is in the kernel, {loader.kernel}.",
            Advice("none is needed"),
            {"installed": level.level, "cpu": loader.cpu_level},
        )


def unpinned_variant(known: Known) -> Iterator[Diagnosis]:
    variant = known.install.manifest("variant")
    if not variant or known.install.manifest("pin") or _is_told_to_switch(known):
        return
    is_taken_anywhere = variant.accelerator == "cpu" or variant.optional
    if not is_taken_anywhere and accelerator(variant.accelerator).needs_pin:
        name = variant.variant
        message = (
            f"nothing holds the {name} build: an update on a host without the GPU replaces it."
        )
        yield Diagnosis("variant-not-pinned", message, (Switch(name),))


def idle_integrated_gpu(known: Known) -> Iterator[Diagnosis]:
    for remark in known.trial.loader.remarks:
        if remark.code == "integrated-gpu-idle" and known.meets_requirement:
            message = f"{remark.message} The CPU is often faster; compare with `verify --model`."
            yield Diagnosis(remark.code, message, ask_for(remark.backend), remark.fields)


def accelerators_own_notes(known: Known) -> Iterator[Diagnosis]:
    for each in () if _is_told_to_switch(known) else described():
        for rule in each.notes:
            yield from rule(known)
