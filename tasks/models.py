"""The models of the demo and the benchmark, made once and kept in the cache."""

import os
import subprocess
from pathlib import Path

from selector.seeded_model import Shape, write_model
from tasks.source import Source
from tasks.workspace import CACHE, ROOT, TaskError, appearing

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
_SMOLLM_FILES = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")

# 0.6 billion weights: too many for any CPU's cache.
_LARGE = Shape(width=1536, feed_forward=4096, layers=20, heads=12, kv_heads=4, vocabulary=32000)


def _run(purpose: str, *command: str | Path) -> None:
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise TaskError(f"could not {purpose}: {result.stderr.strip()[-600:]}")


def smollm() -> Path:
    """SmolLM2 in Q8_0, converted by upstream's own script."""
    model = CACHE / "models" / "SmolLM2-135M-Instruct-Q8_0.gguf"
    if not model.exists():
        print(f"downloading and converting {SMOLLM}", flush=True)
        converter = Source.pinned().unpack() / "vendor/llama.cpp/convert_hf_to_gguf.py"
        pixi = (os.environ.get("PIXI_EXE", "pixi"), "run", "--environment", "convert")
        with appearing(model) as partial:
            weights = partial.with_name("SmolLM2-135M-Instruct")
            download = ("hf", "download", SMOLLM, *_SMOLLM_FILES, "--local-dir", weights)
            _run(f"download {SMOLLM} (--model FILE needs no download)", *pixi, *download)
            convert = ("python", converter, weights, "--outtype", "q8_0", "--outfile", partial)
            _run(f"convert {SMOLLM}", *pixi, *convert)
    return model


def large_seeded(quantize: Path) -> Path:
    """Seeded random weights in Q4_K_M. Speed does not depend on their values."""
    model = CACHE / "models" / "seeded-0.6B-Q4_K_M.gguf"
    if not model.exists():
        print("writing a model of 0.6B seeded weights", flush=True)
        with appearing(model) as partial:
            source = partial.with_name("Q8_0.gguf")
            write_model(source, _LARGE)
            _run("quantize", quantize, "--allow-requantize", source, partial, "Q4_K_M")
    return model
