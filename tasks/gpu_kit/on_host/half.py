"""An install under test, with the GPU backend that it is there for."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from selector.facts.layout import LAYOUT
from tasks.gpu_kit.on_host.processes import Ended, run

# The backends that the kit tests, and the variable that hides each one's devices.
HIDING = {"cuda": "CUDA_VISIBLE_DEVICES", "vulkan": "GGML_VK_VISIBLE_DEVICES"}

DESCRIPTION = "half.json"
OPERATIONS_PROGRAM = "bin/test-backend-ops"


@dataclass(frozen=True)
class Half:
    backend: str
    prefix: Path

    @property
    def asked(self) -> dict[str, str]:
        """Unasked, the auto build leaves an integrated GPU alone."""
        return {"LLAMA_CORE_ACCELERATOR": self.backend}

    @property
    def required(self) -> dict[str, str]:
        """With these, no model loads unless its layers go to the GPU."""
        return self.asked | {"LLAMA_CORE_REQUIRE": self.backend}

    def python(
        self, *arguments: str | Path, variables: Mapping[str, str], deadline: float
    ) -> Ended:
        return run([self.prefix / LAYOUT.python, "-I", "-m", *arguments], variables, deadline)

    def describe(self) -> dict[str, Any]:
        manifest = self.prefix / LAYOUT.manifest_dir / f"libllama-core-{self.backend}.json"
        description = json.loads((self.prefix / DESCRIPTION).read_bytes())
        return {**description, "plugin": json.loads(manifest.read_bytes())}


def halves_in(kit: Path) -> dict[str, Half]:
    return {name: Half(name, kit / name) for name in HIDING if (kit / name).is_dir()}
