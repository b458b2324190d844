"""Did the work run where it could, and where it must?"""

from collections.abc import Iterator

from selector.facts import Problem
from selector.facts.backends import gpu_backends
from selector.findings.fixes import ASK_SLURM, REPORT, Advice, Fix, Switch, unset
from selector.rules.accelerators import accelerator, described
from selector.rules.diagnosis import Diagnosis, Known, Remedy
from selector.rules.switching import UNSET_ACCELERATOR, ask_for, do_without_gpu
from selector.variants import all_variants


def way_to(known: Known, wanted: str) -> Remedy:
    """For an install without a backend, or without any "gpu": the build that would run here."""
    candidates = [
        accelerator(name) for name in gpu_backends(known.install) if wanted in ("gpu", name)
    ]
    if offers := [offer for each in candidates if (offer := each.offer(known))]:
        return max(offers, key=lambda offer: offer.sees_gpu).remedy
    hardware = "GPU" if wanted == "gpu" else accelerator(wanted).hardware
    if hardware:
        fix = do_without_gpu(known) if known.require else UNSET_ACCELERATOR
        return Remedy(fix, f"This host has no {hardware}.")
    names = (v.name for v in all_variants().values() if v.accelerator == wanted and not v.optional)
    return Remedy((Switch(next(names, wanted)),))


def accelerators_own_faults(known: Known) -> Iterator[Diagnosis]:
    for each in described() if known.has_run else ():
        for rule in each.rules:
            yield from rule(known)


def idle_gpu(known: Known) -> Iterator[Diagnosis]:
    inference, loaded = known.trial.inference, known.trial.loader.accelerator
    if inference and loaded not in ("cpu", inference.accelerator):
        message = f"the {loaded} plugin has a device, but {inference.device} ran the graph."
        yield Diagnosis("gpu-idle", message, REPORT, backend=loaded)


def _way_past(known: Known, remark: Problem) -> Fix:
    if remark.code == "integrated-gpu-idle":
        return ask_for(remark.backend)
    if known.host.slurm_without_gpu:
        return ASK_SLURM
    return unset(remark.subject) if remark.subject else do_without_gpu(known)


def unmet_requirement(known: Known) -> Iterator[Diagnosis]:
    """Where nothing else says why."""
    require, loader = known.require, known.trial.loader
    at_fault = {d.backend for d in known.earlier} | {p.backend for p in loader.problems}
    if known.meets_requirement or not known.has_run or at_fault & set(gpu_backends(known.install)):
        return
    evidence = {"require": require, "asked": loader.asked}
    if loader.asked not in ("auto", require):
        message = f"{require} is required, but LLAMA_CORE_ACCELERATOR={loader.asked} is set."
        yield Diagnosis("requirement-unmet", message, UNSET_ACCELERATOR, evidence)
    elif loader.remarks:
        remark = loader.remarks[-1]
        message = f"{require} is required, but {remark.message}"
        yield Diagnosis("requirement-unmet", message, _way_past(known, remark), evidence)
    elif known.install.self_compiled:
        message = f"{require} is required, but that core ran on {known.accelerator}."
        yield Diagnosis(
            "requirement-unmet", message, Advice("rebuild it with that backend"), evidence
        )
    else:
        remedy = way_to(known, require)
        message = f"{require} is required, and this install has no such plugin. {remedy.reason}"
        yield Diagnosis("accelerator-not-installed", message.strip(), remedy.fix, evidence)
