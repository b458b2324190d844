import os
from collections.abc import Iterator

from selector.facts.layout import LAYOUT
from selector.hooks import Fault, Request, in_system_folder
from selector.hooks.accelerators import cuda

_LOADER = "vulkan-1.dll"  # every GPU's driver installs it


def check(request: Request) -> Iterator[Fault]:
    visible, has_driver = os.environ.get("GGML_VK_VISIBLE_DEVICES"), in_system_folder(_LOADER)
    if visible or not request.is_unasked:
        if not has_driver and not (request.prefix / LAYOUT.runtime_dir / _LOADER).exists():
            yield Fault("vulkan-no-device", "Vulkan is asked for, and there is no Vulkan driver.")
    elif visible is None and not has_driver and (driver := cuda.visible_driver()):
        cause = f"an NVIDIA GPU is here ({driver}), and Vulkan has no driver for it."
        yield Fault("gpu-unused", cause)
    elif request.is_required and (visible == "" or not has_driver):
        yield Fault("requirement-unmet", "a GPU is required, and this process sees none.")


def unused() -> Iterator[Fault]:
    """A note, which only verify gives."""
    return iter(())
