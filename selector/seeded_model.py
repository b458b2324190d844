"""Writes a llama model with seeded random weights: real inference with nothing to download.

Usage: python -m selector.seeded_model FILE
"""

import itertools
import random
import string
import struct
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

Value = bool | int | float | str | Sequence[int] | Sequence[float] | Sequence[str]

_ALIGNMENT = 32
_F32 = 0


@dataclass(frozen=True)
class Quantization:
    """A block format of ggml, as far as random blocks need it."""

    ggml_type: int
    weights: int  # in a block
    size: int  # of a block, in bytes
    scales: Mapping[int, float]  # each 16-bit scale's offset, and its value for weights of size 1


Q4_0 = Quantization(2, 32, 18, {0: 1 / 4.6})
Q5_0 = Quantization(6, 32, 22, {0: 1 / 9.2})
Q8_0 = Quantization(8, 32, 34, {0: 1 / 74})
Q4_K = Quantization(12, 256, 144, {0: 1 / 258, 2: 7.5 / 258})  # the second centres the weights
Q6_K = Quantization(14, 256, 210, {208: 1 / 1367})


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]  # fastest dimension first
    ggml_type: int
    data: bytes


@dataclass(frozen=True)
class Shape:
    width: int = 256
    feed_forward: int = 512
    layers: int = 2
    heads: int = 4
    kv_heads: int = 2
    vocabulary: int = 320


def _encode(value: Value) -> tuple[int, bytes]:
    """A GGUF type number, and the value's bytes."""
    if isinstance(value, bool):
        return 7, struct.pack("<?", value)
    if isinstance(value, int):
        return 4, struct.pack("<I", value)
    if isinstance(value, float):
        return 6, struct.pack("<f", value)
    if isinstance(value, str):
        return 8, struct.pack("<Q", len(value.encode())) + value.encode()
    items = [_encode(item) for item in value]
    # Lists of integers are read as signed.
    kind = 5 if items[0][0] == 4 else items[0][0]
    return 9, struct.pack("<IQ", kind, len(items)) + b"".join(data for _, data in items)


def write_gguf(path: Path, metadata: Mapping[str, Value], tensors: Sequence[Tensor]) -> None:
    header = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(metadata))
    for key, value in metadata.items():
        kind, data = _encode(value)
        header += _encode(key)[1] + struct.pack("<I", kind) + data
    offset = 0
    for tensor in tensors:
        rank = len(tensor.shape)
        header += _encode(tensor.name)[1]
        header += struct.pack(f"<I{rank}QIQ", rank, *tensor.shape, tensor.ggml_type, offset)
        offset += len(tensor.data) + -len(tensor.data) % _ALIGNMENT
    with path.open("wb") as file:
        for part in (header, *(tensor.data for tensor in tensors)):
            file.write(part + bytes(-len(part) % _ALIGNMENT))


def floats(name: str, shape: tuple[int, ...], values: Sequence[float]) -> Tensor:
    return Tensor(name, shape, _F32, struct.pack(f"<{len(values)}f", *values))


def matrix(
    name: str,
    columns: int,
    rows: int,
    rng: random.Random,
    zero_rows: int = 0,
    kind: Quantization = Q8_0,
) -> Tensor:
    """Random weights, scaled so that a product keeps the size of its input."""
    blocks, size = columns * rows // kind.weights, kind.size
    data = bytearray(rng.randbytes(blocks * size).replace(b"\x80", b"\0"))  # Q8_0 has no -128
    for offset, scale in kind.scales.items():
        for place, byte in enumerate(struct.pack("<e", scale / columns**0.5), offset):
            data[place::size] = bytes([byte]) * blocks
    zeros = zero_rows * columns // kind.weights * size
    data[:zeros] = bytes(zeros)
    return Tensor(name, (columns, rows), kind.ggml_type, bytes(data))


def _letters(number: int) -> str:
    rest, last = divmod(number, 26)
    return (_letters(rest - 1) if rest else "") + string.ascii_lowercase[last]


def contents(
    shape: Shape = Shape(),  # noqa: B008 - Shape is frozen
    kinds: Sequence[Quantization] = (Q8_0,),
) -> tuple[dict[str, Value], list[Tensor]]:
    """The layers' matrices take the kinds in turn."""
    special = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    words = [_letters(number) for number in range(shape.vocabulary - len(special))]
    metadata: dict[str, Value] = {
        "general.architecture": "llama",
        "general.name": "seeded random weights",
        "llama.context_length": 2048,
        "llama.embedding_length": shape.width,
        "llama.feed_forward_length": shape.feed_forward,
        "llama.block_count": shape.layers,
        "llama.attention.head_count": shape.heads,
        "llama.attention.head_count_kv": shape.kv_heads,
        "llama.attention.layer_norm_rms_epsilon": 1e-5,
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": special + words,
        "tokenizer.ggml.scores": [0.0] * shape.vocabulary,
        # Unknown, control, byte and normal tokens.
        "tokenizer.ggml.token_type": [2, 3, 3] + [6] * 256 + [1] * len(words),
    }

    rng, turns = random.Random(0), itertools.cycle(kinds)
    width, kv_width = shape.width, shape.width // shape.heads * shape.kv_heads
    tensors = [
        matrix("token_embd.weight", width, shape.vocabulary, rng),
        floats("output_norm.weight", (width,), [4.0] * width),
        # Special tokens score zero, so the text is letters, and does not end early.
        matrix("output.weight", width, shape.vocabulary, rng, zero_rows=len(special)),
    ]
    for layer in range(shape.layers):
        for name in ("attn_norm", "ffn_norm"):
            tensors.append(floats(f"blk.{layer}.{name}.weight", (width,), [1.0] * width))
        for name, columns, rows in (
            ("attn_q", width, width),
            ("attn_k", width, kv_width),
            ("attn_v", width, kv_width),
            ("attn_output", width, width),
            ("ffn_gate", width, shape.feed_forward),
            ("ffn_up", width, shape.feed_forward),
            ("ffn_down", shape.feed_forward, width),
        ):
            tensors.append(
                matrix(f"blk.{layer}.{name}.weight", columns, rows, rng, kind=next(turns))
            )
    return metadata, tensors


def write_model(
    path: Path,
    shape: Shape = Shape(),  # noqa: B008 - Shape is frozen
    kinds: Sequence[Quantization] = (Q8_0,),
) -> None:
    write_gguf(path, *contents(shape, kinds))


if __name__ == "__main__":
    write_model(Path(sys.argv[1]))
