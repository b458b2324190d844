"""Fixes that change the accelerator, and never lead to a build that would send the user back."""

from selector.findings.fixes import Advice, Fix, SetVariable, Switch, unset
from selector.rules.diagnosis import Known

UNSET_ACCELERATOR = unset("LLAMA_CORE_ACCELERATOR")


def ask_for(accelerator: str) -> Fix:
    return (SetVariable("LLAMA_CORE_ACCELERATOR", accelerator),)


def switch_away(known: Known, variant: str) -> Fix:
    """Switch, and drop a variable that would ask for the old accelerator back."""
    asks_for_another = known.trial.loader.asked not in ("auto", variant)
    return (*(UNSET_ACCELERATOR if asks_for_another else ()), Switch(variant))


def do_without_gpu(known: Known) -> Fix:
    if known.require:  # the CPU build would only bring another finding
        return Advice(f"run this on a host with such a GPU, or stop requiring {known.require}")
    return switch_away(known, "cpu")
