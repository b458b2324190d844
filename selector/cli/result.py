"""What a command returns. Each has a module here, with add_arguments(parser) and run(args)."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Result:
    """A command's answer in both forms, and its exit status."""

    data: dict[str, Any]
    lines: list[str]
    exit_status: int = 0
    error: str = ""  # for standard error, in place of the lines
