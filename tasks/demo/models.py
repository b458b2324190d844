"""The models of the demo and the benchmark, made once and kept in the cache."""

from dataclasses import dataclass
from pathlib import Path

from selector.seeded_model import Shape, write_model
from tasks.build import rattler_build
from tasks.build.channel import publish
from tasks.build.jobs import CONVERT
from tasks.demo.environments import environment
from tasks.workspace import CACHE, ROOT, atomic_write, output_of

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
_SMOLLM_FILES = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")

# 0.6 billion weights: too many for any CPU's cache.
_LARGE = Shape(width=1536, feed_forward=4096, layers=20, heads=12, kv_heads=4, vocabulary=32000)


@dataclass(frozen=True)
class Model:
    name: str
    path: Path
    seeded: bool = False
    unread: float = 0  # bytes that generation does not touch

    @property
    def bytes_per_token(self) -> float:
        return self.path.stat().st_size - self.unread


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


def _large() -> Path:
    """Seeded random weights in Q8_0."""
    model = CACHE / "models" / "seeded-0.6B-Q8_0.gguf"
    if not model.exists():
        print("writing a model of 0.6B seeded weights", flush=True)
        with atomic_write(model) as partial:
            write_model(partial, _LARGE)
    return model


def _in_q4_k_m(source: Path, quantize: Path) -> Path:
    model = source.with_name(source.name.replace("Q8_0", "Q4_K_M"))
    if not model.exists():
        with atomic_write(model) as partial:
            output_of("quantize", quantize, "--allow-requantize", source, partial, "Q4_K_M")
    return model


def benchmark_models(quantize: Path) -> list[Model]:
    # SmolLM2's embeddings are its output layer too. Of the large model's, a token reads one row.
    embeddings = _LARGE.width * _LARGE.vocabulary
    return [
        Model("SmolLM2-135M Q4_K_M", _in_q4_k_m(smollm(), quantize)),
        Model("SmolLM2-135M Q8_0", smollm()),
        Model("seeded 0.6B Q4_K_M", _in_q4_k_m(_large(), quantize), True, embeddings * 4.5 / 8),
        Model("seeded 0.6B Q8_0", _large(), True, embeddings * 8.5 / 8),
    ]
