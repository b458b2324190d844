"""The demo's model, made once and kept in the cache."""

from pathlib import Path

from tasks.build import rattler_build
from tasks.build.channel import publish
from tasks.build.jobs import CONVERT
from tasks.demo.environments import environment
from tasks.workspace import CACHE, ROOT, atomic_write, output_of

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
_SMOLLM_FILES = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")


def _converter() -> Path:
    """Its environment. It has a channel of its own, so as not to wait for the core's compile."""
    channel = ROOT / ".pixi" / "convert-channel"
    publish(channel, {CONVERT.name: rattler_build.build(CONVERT, {})})
    return environment("convert", "llama-core-convert", "pytorch-cpu", channel=channel)


def smollm() -> Path:
    """SmolLM2 in Q8_0, from llama-core-convert."""
    model = CACHE / "models" / "SmolLM2-135M-Instruct-Q8_0.gguf"
    if not model.exists():
        print(f"downloading and converting {SMOLLM}", flush=True)
        programs = _converter() / "bin"
        with atomic_write(model) as partial:
            weights = partial.with_name("SmolLM2-135M-Instruct")
            purpose = f"download {SMOLLM} (--model FILE needs no download)"
            # One at a time: for several, hf lists the repository, which not every mirror can.
            for file in _SMOLLM_FILES:
                output_of(
                    purpose, programs / "hf", "download", SMOLLM, file, "--local-dir", weights
                )
            options = ("--outtype", "q8_0", "--outfile", partial)
            output_of(f"convert {SMOLLM}", programs / "llama-core-convert", weights, *options)
    return model
