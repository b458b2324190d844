import os
from collections.abc import Iterator
from pathlib import Path

from selector.hooks import Fault, Request, in_system_folder

_DRIVER = "nvcuda.dll"


def _is_hidden() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES", "0")[:1] in ("", "-")


def visible_driver() -> Path | None:
    return None if _is_hidden() else in_system_folder(_DRIVER)


def check(_: Request) -> Iterator[Fault]:
    if not in_system_folder(_DRIVER):
        yield Fault("cuda-no-driver", "this is a CUDA build, and there is no NVIDIA driver.")
    elif _is_hidden():
        yield Fault("cuda-devices-hidden", "CUDA_VISIBLE_DEVICES hides every GPU.")


def unused() -> Iterator[Fault]:
    if driver := visible_driver():
        yield Fault("gpu-unused", f"this is the CPU build, and an NVIDIA GPU is here ({driver}).")
