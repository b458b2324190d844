"""Two seeded layers in the shapes and types of the models that people run."""

import ctypes
import math
import random
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from selector.seeded_model import Shape, Tensor, contents, floats, write_gguf

# ggml's numbers.
F16, Q4_0, Q8_0, Q3_K, Q4_K, Q5_K, Q6_K, IQ4_XS, MXFP4 = 1, 2, 8, 11, 12, 13, 14, 23, 39

_LAYERS, _VOCABULARY = 2, 4096
_DISTINCT_ROWS = 61  # quantizing is slow, and the values change no speed


@dataclass(frozen=True)
class Design:
    width: int
    feed_forward: int
    heads: int
    kv_heads: int
    experts: int = 0
    experts_used: int = 0


DENSE = Design(5120, 13824, heads=40, kv_heads=8)
EXPERTS = Design(2560, 768, heads=20, kv_heads=4, experts=64, experts_used=6)
LONG = Design(2048, 5632, heads=16, kv_heads=4)


@dataclass(frozen=True)
class Types:
    most: int
    finer: int | None = None  # for the output, and half of the layers' attn_v and ffn_down

    def of(self, name: str) -> int:
        is_finer = name.startswith(("output.", "blk.1.attn_v", "blk.1.ffn_down"))
        return self.finer if self.finer and is_finer else self.most


Q4_K_M = Types(Q4_K, Q6_K)


class _Quantizer:
    def __init__(self, libggml_base: Path) -> None:
        self._ggml = ctypes.CDLL(str(libggml_base))
        size, number, address = ctypes.c_size_t, ctypes.c_int64, ctypes.c_void_p
        quantize = self._ggml.ggml_quantize_chunk
        quantize.argtypes = (ctypes.c_int, address, address, number, number, number, address)
        quantize.restype = size
        self._random = random.Random(0)

    def rows(self, kind: int, columns: int, rows: int, size: float, distinct: int) -> bytes:
        """Normal values. Each row is a window on one series, and they repeat after `distinct`."""
        values = array("f", (self._random.gauss(0, size) for _ in range(columns + distinct)))
        out, made = ctypes.create_string_buffer(4 * columns), []
        for row in range(distinct):
            start = values.buffer_info()[0] + row * values.itemsize
            written = self._ggml.ggml_quantize_chunk(kind, start, out, 0, 1, columns, None)
            made.append(ctypes.string_at(out, written))
        return b"".join(made[row % distinct] for row in range(rows))


def _matrices(design: Design) -> Iterator[tuple[str, tuple[int, ...]]]:
    width, inner = design.width, design.feed_forward
    kv_width = width // design.heads * design.kv_heads
    suffix, experts = ("_exps", (design.experts,)) if design.experts else ("", ())
    yield "output.weight", (width, _VOCABULARY)
    for layer in range(_LAYERS):
        for name, rows in (("q", width), ("k", kv_width), ("v", kv_width), ("output", width)):
            yield f"blk.{layer}.attn_{name}.weight", (width, rows)
        for name, shape in (
            ("gate", (width, inner)),
            ("up", (width, inner)),
            ("down", (inner, width)),
        ):
            yield f"blk.{layer}.ffn_{name}{suffix}.weight", (*shape, *experts)


def write(path: Path, design: Design, types: Types, libggml_base: Path) -> None:
    metadata, _ = contents(replace(Shape(), layers=0, vocabulary=_VOCABULARY))
    metadata |= {
        "llama.context_length": 8192,
        "llama.embedding_length": design.width,
        "llama.feed_forward_length": design.feed_forward,
        "llama.block_count": _LAYERS,
        "llama.attention.head_count": design.heads,
        "llama.attention.head_count_kv": design.kv_heads,
    }
    quantizer, width, rng = _Quantizer(libggml_base), design.width, random.Random(1)
    # Large and all different, so that each token picks experts of its own.
    embeddings = quantizer.rows(Q8_0, width, _VOCABULARY, 8, _VOCABULARY)
    tensors = [Tensor("token_embd.weight", (width, _VOCABULARY), Q8_0, embeddings)]
    for name, shape in _matrices(design):
        rows, kind = math.prod(shape[1:]), types.of(name)
        data = quantizer.rows(kind, shape[0], rows, shape[0] ** -0.5, _DISTINCT_ROWS)
        tensors.append(Tensor(name, shape, kind, data))
    norms = [f"blk.{layer}.{part}_norm" for layer in range(_LAYERS) for part in ("attn", "ffn")]
    tensors += [floats(f"{n}.weight", (width,), [1.0] * width) for n in (*norms, "output_norm")]
    if design.experts:
        metadata["llama.expert_count"] = design.experts
        metadata["llama.expert_used_count"] = design.experts_used
        for layer in range(_LAYERS):
            router = [rng.gauss(0, width**-0.5) for _ in range(width * design.experts)]
            name = f"blk.{layer}.ffn_gate_inp.weight"
            tensors.append(floats(name, (width, design.experts), router))
    write_gguf(path, metadata, tensors)


def unread_bytes(design: Design, file_bytes: int) -> float:
    """What one token does not read: the other tokens' embeddings, and the other experts."""
    embeddings = design.width * _VOCABULARY * 34 / 32
    sizes = [(len(shape), math.prod(shape)) for _, shape in _matrices(design)]
    in_experts = sum(n for rank, n in sizes if rank == 3) / sum(n for _, n in sizes)
    unused = 1 - design.experts_used / design.experts if design.experts else 0
    return embeddings + (file_bytes - embeddings) * in_experts * unused
