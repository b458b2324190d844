"""Did the trial compute the right thing and, if not, which part is at fault?"""

from collections.abc import Iterator

from selector.findings.fixes import Advice, SetVariable, reinstall
from selector.rules.diagnosis import Diagnosis, Known, Remedy
from selector.rules.libraries import strays
from selector.rules.switching import ask_for

# Backends round differently, by under 1e-3 on the trial's model. A fault gives about 1.
TOLERANCE = 1e-2


def _setting(known: Known, name: str) -> str:
    """From the host: a run that crashed has left no account of its loader."""
    return known.host.variables.get(name, "").strip().lower()


def _may_have_used_a_plugin(known: Known) -> bool:
    if inference := known.trial.inference:
        return inference.accelerator != "cpu" or bool(set(inference.products) - {"CPU"})
    return _setting(known, "LLAMA_CORE_ACCELERATOR") != "cpu"


def _part_at_fault(known: Known) -> tuple[str, Remedy]:
    trial = known.trial
    if known.install.self_compiled:
        return "core", Remedy(Advice("rebuild that core"))
    kernel_is_right = trial.kernel_error is not None and trial.kernel_error <= TOLERANCE
    if kernel_is_right and _may_have_used_a_plugin(known):
        reason = "The CPU alone works. To get the accelerator back, update or reinstall its driver."
        return "accelerator", Remedy(ask_for("cpu"), reason)
    if trial.works_untuned and _setting(known, "LLAMA_CORE_TUNING") != "off":
        reason = "Upstream's CPU code works, so please report this to llama-core."
        return "tuning", Remedy((SetVariable("LLAMA_CORE_TUNING", "off"),), reason)
    return "core", Remedy(reinstall("libllama-core"))


def failed_trial(known: Known) -> Iterator[Diagnosis]:
    if not (failure := known.trial.failure) or strays(known):
        return
    if failure.code == "start":  # the core has had no chance to be at fault
        fix = Advice("free memory, processes or temporary space on this host, and try again")
        evidence = {"failure": failure.code, "fault_in": "host"}
        yield Diagnosis("trial-failed", f"the trial {failure.message}.", fix, evidence)
        return
    part, remedy = _part_at_fault(known)
    plugins = [m.backend for m in known.install.manifests if m.kind == "plugin"]
    suspect = f"the {' or '.join(plugins)} plugin" if plugins else "the accelerator"
    lead = f"with {suspect}, the trial" if part == "accelerator" else "the trial"
    # A first compile of PTX, or a cold network disk, can outlast the deadline too.
    patience = "If it is only slow, raise --timeout." if failure.code == "timeout" else ""
    message = " ".join(filter(None, (f"{lead} {failure.message}.", remedy.reason, patience)))
    code = "accelerator-failed" if part == "accelerator" else "trial-failed"
    yield Diagnosis(code, message, remedy.fix, {"failure": failure.code, "fault_in": part})


def wrong_result(known: Known) -> Iterator[Diagnosis]:
    trial = known.trial
    if not trial.inference or trial.failure or strays(known):
        return
    device, error = trial.inference.device, trial.inference.error
    if (trial.kernel_error or 0) > TOLERANCE:  # also behind a GPU, which may get only some layers
        device, error = "the CPU kernel", trial.kernel_error or 0
    if error > TOLERANCE:
        part, remedy = _part_at_fault(known)
        message = (
            f"{device} computed wrong logits: their error is {error:.2g}, and {TOLERANCE:g} is "
            f"the limit. {remedy.reason}"
        )
        yield Diagnosis(
            "wrong-result", message.strip(), remedy.fix, {"error": error, "fault_in": part}
        )
