"""The activation hooks: their templates, and the check that they run on Windows."""

import os
from dataclasses import dataclass
from pathlib import Path

# Of status.py. Python's own failures end with 1 or 2, and so count as broken too.
EXIT_STATUS = {"ok": 0, "broken": 1, "degraded": 3, "unchecked": 4}


@dataclass(frozen=True)
class Fault:
    code: str
    cause: str
    is_fatal: bool = False


@dataclass(frozen=True)
class Request:
    """How a plugin is to be loaded."""

    prefix: Path
    is_unasked: bool  # the variant leaves it to the loader, and no variable names it
    is_required: bool


def in_system_folder(name: str) -> Path | None:
    """A driver's file, if Windows has it."""
    path = Path(os.environ.get("SYSTEMROOT", "C:/Windows"), "System32", name)
    return path if path.exists() else None
