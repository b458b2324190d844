"""The user's own model: is it one, where do its layers go, and how fast does it run?"""

import re
from functools import partial
from pathlib import Path

from selector.errors import ChildError, InputError
from selector.facts import Install, ModelRun
from selector.facts.backends import gpu_backends
from selector.probes.child import Child
from selector.probes.libllama import Libllama
from selector.probes.runs import Plan, RefusedError, run_model
from selector.probes.trial import settle_requirement

_PROMPT_TOKENS, _GENERATED_TOKENS = 64, 16

_CONVERT = "; convert it with llama.cpp's convert_hf_to_gguf.py"
_OTHER_FORMATS = (
    (rb"\Z", "empty"),
    (rb"version https://git-lfs", "a Git LFS pointer; fetch the real file with `git lfs pull`"),
    (rb"(?i)\s*<(!doctype|html)", "a web page; download the file itself, not the page about it"),
    (rb"lmgg|fmgg|tjgg", "in the GGML format, which came before GGUF"),
    (rb"PK\x03\x04", "a zip archive or a PyTorch checkpoint"),
    (rb"\x1f\x8b", "compressed with gzip; unpack it"),
    (rb'(?s).{4}\0{4}\{"', f"in the safetensors format{_CONVERT}"),
    (rb"\s*[{\[]", "JSON text"),
)


def check_model_file(path: Path) -> None:
    """Raise InputError, with what the file is instead, unless it starts as GGUF does."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, not a GGUF file. If it holds a model{_CONVERT[1:]}.")
    if not path.is_file():
        raise InputError(
            f"{path} {'is not a regular file' if path.exists() else 'does not exist'}."
        )
    try:
        with path.open("rb") as file:
            start = file.read(64)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    if not start.startswith(b"GGUF"):
        kinds = (kind for pattern, kind in _OTHER_FORMATS if re.match(pattern, start))
        raise InputError(
            f"{path} is not a GGUF model: it is {next(kinds, 'of an unknown format')}."
        )


def _run(install: Install, path: Path, require: str, on_cpu: bool) -> ModelRun | str:
    settle_requirement(install, require)
    core = Libllama(install.library_dir)
    core.keep_errors()
    core.load_backends()
    # The first two are not measured: the first pass of each size maps the weights and builds
    # its kernels.
    steps = (_PROMPT_TOKENS, 1, _PROMPT_TOKENS, *[1] * _GENERATED_TOKENS)
    try:
        run = run_model(core, Plan(path, steps, on_cpu=on_cpu, threads=core.threads()))
    except RefusedError as error:
        return str(error)
    prompt, *generated = (step.seconds for step in run.steps[2:])
    return ModelRun(
        path=str(path),
        layers=run.layers,
        prompt_tokens_per_second=_PROMPT_TOKENS / prompt,
        generated_tokens_per_second=_GENERATED_TOKENS / sum(generated),
    )


def probe_model(install: Install, path: Path, require: str, seconds: float) -> ModelRun:
    """Call this once the trial has passed: what fails now is the model's fault."""

    def attempt(on_cpu: bool) -> ModelRun | str:
        try:
            return Child(partial(_run, install, path, require, on_cpu), seconds).result()
        except ChildError as error:
            return f"the process that ran it {error}"

    outcome = attempt(on_cpu=False)
    has_gpu_plugin = any(install.manifest("plugin", name) for name in gpu_backends(install))
    if isinstance(outcome, str) and has_gpu_plugin:
        outcome = attempt(on_cpu=True)  # it may only be too large for the GPU
    if isinstance(outcome, str):
        raise InputError(f"{path} is GGUF, but does not run here: {outcome.rstrip('.')}.")
    return outcome
