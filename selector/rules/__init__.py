"""Pure rules: facts in, a report out. No rule touches the system."""

import re
from dataclasses import replace
from typing import Literal

from selector.facts import Facts, Trial
from selector.facts.layout import library_name
from selector.findings import Finding, Status
from selector.report import Library, Report, Selected
from selector.rules import advice, gpu, install, libraries


def _findings(facts: Facts) -> list[Finding]:
    """Causes, not their effects: a layer that is broken hides those that rest on it."""
    findings = list(install.findings(facts))
    if facts.trial is None or any(finding.status == "broken" for finding in findings):
        return findings
    findings += libraries.findings(facts, facts.trial)
    if not facts.trial.unloadable and not facts.trial.failure:
        findings += gpu.findings(facts, facts.trial, findings)
    return findings + list(advice.findings(facts, facts.trial, findings))


def _status(facts: Facts, findings: list[Finding]) -> Status | Literal["unchecked"]:
    statuses = {finding.status for finding in findings}
    if facts.install_only:
        return "broken" if findings else "ok"
    trial = facts.trial
    if "broken" in statuses or trial is None or trial.unloadable or trial.failure:
        return "broken"
    if not gpu.meets_requirement(facts, trial):
        return "broken"
    if "degraded" in statuses:
        return "degraded"
    return "ok" if trial.inference else "unchecked"


def _kernel(trial: Trial) -> str | None:
    """The loader's word or, from a self-compiled core, the kernel that is mapped."""
    names = (re.match(r"libggml-cpu-(.+)", library_name(path)) for path in trial.mapped)
    return trial.loader.kernel or next((name[1] for name in names if name), None)


def judge(facts: Facts) -> Report:
    findings = _findings(facts)
    if facts.install_only:
        # An image runs on other hosts, where no file is spare.
        findings = [replace(finding, severity="error") for finding in findings]
    trial = facts.trial or Trial()
    core, level = facts.install.manifest("core"), facts.install.manifest("level")
    return Report(
        status=_status(facts, findings),
        selected=Selected(
            variant=facts.install.variant,
            level=level.level if level else None,
            kernel=_kernel(trial),
            accelerator=trial.inference.accelerator if trial.inference else None,
            device=trial.inference.device if trial.inference else None,
        ),
        version=core.version if core else None,
        library_dir=str(facts.install.library_dir),
        libraries=tuple(Library(library_name(path), str(path)) for path in trial.mapped),
        attempts=trial.loader.attempts,
        inference=trial.inference,
        model=facts.model,
        findings=tuple(findings),
    )
