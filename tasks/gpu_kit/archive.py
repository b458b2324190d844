"""Packs a folder into a .tar.xz of bounded size."""

import lzma
import tarfile
from collections.abc import Mapping
from pathlib import Path

from tasks.upstream.source import sha256_of
from tasks.workspace import TaskError, atomic_write

FOLDER = "gpu-kit"
MIB = 1 << 20
MAX_BYTES = 60 * MIB

# The CPU kernels repeat each other, and so do the shaders, farther apart than xz looks by default.
_WINDOW = 64 * MIB
# The second takes several times as long, so it runs only if the first is not enough.
_PRESETS = (1, 9)


def _pack(folder: Path, target: Path, preset: int) -> None:
    filters: list[Mapping[str, int]] = [
        {"id": lzma.FILTER_X86},
        {"id": lzma.FILTER_LZMA2, "preset": preset, "dict_size": _WINDOW},
    ]
    first_with: dict[tuple[str, int], str] = {}
    with (
        lzma.open(target, "wb", filters=filters) as stream,
        tarfile.open(fileobj=stream, mode="w") as tar,
    ):
        for path in sorted(folder.rglob("*")):
            entry = tarfile.TarInfo(f"{FOLDER}/{path.relative_to(folder)}")
            entry.mode = 0o755 if path.lstat().st_mode & 0o100 else 0o644
            entry.mtime = int(path.lstat().st_mtime)
            if path.is_symlink():
                entry.type, entry.linkname = tarfile.SYMTYPE, str(path.readlink())
            elif path.is_dir():
                entry.type = tarfile.DIRTYPE
            # The halves are whole environments, and differ in little but their plugin.
            elif (key := (sha256_of(path), entry.mode)) in first_with:
                entry.type, entry.linkname = tarfile.LNKTYPE, first_with[key]
            else:
                first_with[key], entry.size = entry.name, path.stat().st_size
                with path.open("rb") as content:
                    tar.addfile(entry, content)
                continue
            tar.addfile(entry)


def write(folder: Path, target: Path, max_bytes: int = MAX_BYTES) -> None:
    with atomic_write(target) as partial:
        for preset in _PRESETS:
            print(f"packing with xz -{preset}", flush=True)
            _pack(folder, partial, preset)
            if partial.stat().st_size <= max_bytes:
                return
        raise TaskError(
            f"the kit would take {partial.stat().st_size / MIB:.1f} MiB, and may take "
            f"{max_bytes / MIB:g}. Name one architecture in --cuda-archs, or make a kit for each "
            "variant."
        )
