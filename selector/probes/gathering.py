"""Gathers the facts for a report: the probes, in order."""

import logging
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from selector.errors import InputError
from selector.facts import Attempt, Facts, Host, Install
from selector.facts.backends import gpu_backends
from selector.probes.host import probe_host
from selector.probes.model import check_model_file, probe_model
from selector.probes.nvidia import NvidiaProbe
from selector.probes.trial import probe_trial

log = logging.getLogger("selector")

SECONDS = 60.0
_MODEL_PATIENCE = 10  # a large model takes minutes to read


def requirement(install: Install, given: str | None = None) -> str:
    """The given requirement, or else that of LLAMA_CORE_REQUIRE."""
    text = os.environ.get("LLAMA_CORE_REQUIRE", "")
    value = given or text.strip().lower()
    choices = ("gpu", *gpu_backends(install))
    if given and given not in choices:
        raise InputError(f"--require: invalid choice {given!r}; choose from {', '.join(choices)}.")
    if value and value not in choices:
        raise InputError(f"LLAMA_CORE_REQUIRE={text!r} is not one of {', '.join(choices)}.")
    return value


def log_attempts(attempts: Iterable[Attempt]) -> None:
    for attempt in attempts:
        log.info("%s %s: %s", "took" if attempt.taken else "left", attempt.path, attempt.reason)


def gather(
    install: Install, require: str = "", model: Path | None = None, seconds: float = SECONDS
) -> Facts:
    """Forks, so call it only from a process that has loaded no core and started no thread."""
    if model:
        check_model_file(model)
    nvidia = NvidiaProbe(seconds)
    has_core = install.self_compiled or install.manifest("core")
    trial = probe_trial(install, require, seconds) if has_core else None
    facts = Facts(probe_host(nvidia.result()), install, trial, require)
    log_attempts(trial.loader.attempts if trial else ())
    if model and trial and trial.inference:
        return replace(facts, model=probe_model(install, model, require, seconds * _MODEL_PATIENCE))
    return facts


def gather_install_only(install: Install) -> Facts:
    return Facts(Host(), install, install_only=True)
