"""How a CUDA plugin stores its device code, which cuobjdump does not say in full."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from elftools.elf.elffile import ELFFile

from selector.variants import Version, format_version

# NVIDIA does not document this layout. The tests hold it to what its fatbinary writes.
_MAGIC = 0xBA55ED50
_CONTAINER = struct.Struct("<I2xHQ")  # magic, size of this header, size of the images
_IMAGE = struct.Struct("<H2xIQ12xI8xQ")  # kind, size of this header, size, architecture, flags
_MACHINE_CODE = 2
_LZ4, _ZSTANDARD = 0x2000, 0x8000
_FOR_ONE_CHIP = 0x100000

_FIRST_TO_READ_ZSTANDARD = (12, 4)


@dataclass(frozen=True)
class Image:
    """One source file's code for one architecture."""

    is_machine_code: bool
    architecture: int
    flags: int


def images_in(plugin: Path) -> Iterator[Image]:
    """Raises ValueError for a layout that it does not know."""
    with plugin.open("rb") as file:
        section = ELFFile(file).get_section_by_name(".nv_fatbin")
        if section is None:
            return
        position = section["sh_offset"]
        end = position + section["sh_size"]
        while position < end:
            file.seek(position)
            magic, header, size = _CONTAINER.unpack(file.read(_CONTAINER.size))
            if magic != _MAGIC or header < _CONTAINER.size:
                raise ValueError(f"no container starts at byte {position}")
            position += header
            container_end = position + size
            while position < container_end:
                file.seek(position)
                kind, header, size, architecture, flags = _IMAGE.unpack(file.read(_IMAGE.size))
                if header < _IMAGE.size:
                    raise ValueError(f"no image starts at byte {position}")
                yield Image(kind == _MACHINE_CODE, architecture, flags)
                position += header + size


def full_names(plugin: Path, name: str) -> set[str]:
    """What a name of machine code stands for: cuobjdump 12 drops the "a" from CUDA 13's 120a."""
    found = set()
    with suppress(ValueError, struct.error):  # compression_faults() reports those
        for image in images_in(plugin):
            if image.is_machine_code and str(image.architecture) == name:
                found.add(name + "a" * bool(image.flags & _FOR_ONE_CHIP))
    return found or {name}


def _names(images: list[Image]) -> str:
    return ", ".join(map(str, sorted({image.architecture for image in images})))


def compression_faults(plugin: Path, driver_floor: Version) -> Iterator[str]:
    try:
        images = list(images_in(plugin))
    except (ValueError, struct.error) as error:
        yield f"its device code cannot be read: {error}"
        return
    if not images:
        yield "it holds no device code"
    if plain := [i for i in images if i.is_machine_code and not i.flags & (_LZ4 | _ZSTANDARD)]:
        yield f"its machine code for {_names(plain)} is not compressed"
    too_new = [image for image in images if image.flags & _ZSTANDARD]
    if too_new and driver_floor < _FIRST_TO_READ_ZSTANDARD:
        yield (
            f"its code for {_names(too_new)} is compressed with Zstandard, which needs a driver "
            f"for CUDA {format_version(_FIRST_TO_READ_ZSTANDARD)}, "
            f"and the manifest says {format_version(driver_floor)}"
        )
