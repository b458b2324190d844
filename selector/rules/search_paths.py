"""The variables that can bring a foreign file into a process."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from selector.facts import Host
from selector.findings.fixes import SetVariable


def set_to(name: str, entries: Iterable[str]) -> SetVariable:
    return SetVariable(name, os.pathsep.join(filter(None, entries)) or None)


def variable_that_loads(host: Host, path: str) -> SetVariable | None:
    """The variable that brought a file in, with the value that would leave it out."""
    file = Path(path)
    for name in ("LD_PRELOAD", "GGML_BACKEND_PATH", "LD_LIBRARY_PATH"):
        separator = "[: ]" if name == "LD_PRELOAD" else os.pathsep
        entries = re.split(separator, host.variables.get(name, ""))
        # The mapped file may be the target of the link that a variable names.
        guilty = [
            entry
            for entry in filter(None, entries)
            if (
                Path(os.path.normpath(entry)) == file.parent
                if name == "LD_LIBRARY_PATH"
                else file.name.startswith(Path(entry).name)
            )
        ]
        if guilty and file.is_absolute():
            return set_to(name, (entry for entry in entries if entry not in guilty))
    return None
