"""Loads the core and runs a seeded model through it, in a child process."""

import ctypes
import math
import os
import re
import tempfile
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

from selector.errors import ChildError, InputError
from selector.facts import Inference, Install, Trial
from selector.facts.layout import LAYOUT
from selector.probes.child import Child
from selector.probes.libllama import Libllama, RefusedError
from selector.probes.mapped import mapped_libraries
from selector.seeded_model import write_model

# BLAS takes a matrix product only from 32 tokens on.
_PROMPT = range(260, 300)


def open_core(install: Install, keep_log: bool = False) -> tuple[Libllama | None, Trial]:
    """Load the core and its backends into this process."""
    try:
        core = Libllama(install.library_dir)
        if (mtmd := install.library_dir / LAYOUT.library("mtmd")).exists():
            ctypes.CDLL(str(mtmd))
        if keep_log:
            core.keep_log()
        with core.quiet():
            loader = core.load_backends()
    except (OSError, AttributeError) as error:
        return None, Trial(unloadable=str(error), mapped=mapped_libraries())
    wanted = install.binding.symbols if install.binding else ()
    return core, Trial(
        loader=loader,
        mapped=mapped_libraries(),
        missing_symbols=tuple(symbol for symbol in wanted if not core.has(symbol)),
    )


def _products(log: list[bytes]) -> Counter[str]:
    """Matrix products by backend, from the scheduler's listing of the graph that it ran last."""
    listing = b"".join(log).decode(errors="replace").rpartition("## SPLIT #0:")[2]
    counts: Counter[str] = Counter()
    for split in re.split(r"## SPLIT #\d+:", listing):
        if products := len(re.findall(r"^node #[ \d]+ \( *MUL_MAT\)", split, re.M)):
            counts[split.split()[0]] += products
    return counts


def _infer(core: Libllama, model: Path) -> Inference:
    os.environ["GGML_SCHED_DEBUG"] = "2"
    with core.context(model) as context:
        core.log.clear()
        context.decode(_PROMPT)
        products, logits = _products(core.log), context.logits()
    del os.environ["GGML_SCHED_DEBUG"]
    if not products:
        raise RefusedError("the scheduler lists no matrix product")

    name = products.most_common(1)[0][0]
    backend, description = core.device(name)
    reference = logits
    if backend not in ("cpu", "blas"):
        with core.context(model, on_cpu=True) as context:
            context.decode(_PROMPT)
            reference = context.logits()
    squared_error = sum((got - want) ** 2 for got, want in zip(logits, reference, strict=True))
    size = sum(want**2 for want in reference)
    return Inference(
        accelerator="cpu" if backend == "blas" else backend,
        device=f"{name} ({description.strip()})",
        products=dict(products),
        error=squared_error / size if size and math.isfinite(squared_error) else 1.0,
    )


def settle_requirement(require: str) -> None:
    """Make the loader prefer the required plugin, but let the trial go on without it.

    The rules judge the requirement, by where the graph really ran.
    """
    os.environ.pop("LLAMA_CORE_REQUIRE", None)
    asked = os.environ.get("LLAMA_CORE_ACCELERATOR", "").strip().lower()
    if require in LAYOUT.gpu_backends and asked in ("", "auto"):
        os.environ["LLAMA_CORE_ACCELERATOR"] = require


def _run(install: Install, model: Path, require: str, cpu_only: bool) -> Trial:
    settle_requirement(require)
    if cpu_only:
        os.environ["LLAMA_CORE_ACCELERATOR"] = "cpu"
    core, trial = open_core(install, keep_log=True)
    if core is None:
        return trial
    try:
        inference = _infer(core, model)
    except RefusedError as error:
        return replace(trial, failure=f"failed: {error}")
    return replace(trial, inference=inference, mapped=mapped_libraries())


def _open_tools(install: Install) -> str | None:
    """The dynamic loader's message, if it refuses a library that only the programs link."""
    try:
        for library in sorted(install.library_dir.glob(LAYOUT.library("llama-*"))):
            ctypes.CDLL(str(library))
    except OSError as error:
        return str(error)
    return None


def _probe_tools(install: Install, seconds: float) -> str | None:
    try:
        return Child(partial(_open_tools, install), seconds).result()
    except ChildError as error:
        return f"the process that loaded their libraries {error}"


def probe_trial(install: Install, require: str, seconds: float) -> Trial:
    def attempt(cpu_only: bool) -> Trial:
        try:
            return Child(partial(_run, install, model, require, cpu_only), seconds).result()
        except ChildError as error:
            return Trial(failure=str(error))

    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "seeded.gguf")
        try:
            write_model(model)
        except OSError as error:
            raise InputError(f"{folder}: {error.strerror}; set TMPDIR to another.") from error
        trial = attempt(cpu_only=False)
        if trial.failure and any(manifest.kind == "plugin" for manifest in install.manifests):
            # Tells a plugin's fault from the core's.
            second = attempt(cpu_only=True)
            if second.inference:
                return replace(second, inference=None, failure=trial.failure, works_on_cpu=True)
    if trial.inference and install.manifest("tools"):
        return replace(trial, tools_failure=_probe_tools(install, seconds))
    return trial
