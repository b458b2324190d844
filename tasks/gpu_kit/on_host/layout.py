"""The files by which Linux shows its GPUs."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

_PCI = Path("/sys/bus/pci/devices")
_DISPLAY_CLASS = "0x03"
_NODES = (
    *("dev/dri/card*", "dev/dri/renderD*", "dev/dxg", "dev/nvidia[0-9]*", "dev/nvidiactl"),
    *("dev/nvidia-uvm", "usr/lib/wsl/lib/libcuda.so.1", "usr/lib/wsl/drivers/*/libcuda.so.1*"),
)
_VULKAN_DRIVERS = ("etc", "usr/share", "usr/local/etc", "usr/local/share", "usr/local/nvidia/share")


def _text(path: Path) -> str | None:
    with suppress(OSError):
        return path.read_text(errors="replace")
    return None


def _pci_files() -> Iterator[Path]:
    for device in sorted(_PCI.glob("*")):
        if (_text(device / "class") or "").startswith(_DISPLAY_CLASS):
            # The other functions in its slot tell an integrated GPU from a discrete one.
            for function in sorted(_PCI.glob(f"{device.stem}.*")):
                yield from (function / name for name in ("class", "vendor", "device", "uevent"))
            yield from sorted(device.glob("drm/*/dev"))


def read_layout() -> dict[str, Any]:
    texts = {str(path): _text(path) for path in (*_pci_files(), Path("/sys/module/nvidia/version"))}
    nodes = sorted(node for pattern in _NODES for node in Path("/").glob(pattern))
    drivers = (Path("/", top, "vulkan/icd.d").glob("*.json") for top in _VULKAN_DRIVERS)
    return {
        "files": {path: text for path, text in texts.items() if text is not None},
        "nodes": {
            str(node): "open" if os.access(node, os.R_OK | os.W_OK) else "denied" for node in nodes
        },
        "vulkan_drivers": sorted(str(path) for folder in drivers for path in folder),
    }
