"""Where an environment keeps its files, and what it calls them, on each operating system."""

import re
import sys
from dataclasses import dataclass
from pathlib import PurePath


@dataclass(frozen=True)
class Layout:
    """Each path is relative to the environment. The defaults are Linux's."""

    library_dir: str = "lib/llama-core"
    include_dir: str = "include/llama-core"
    manifest_dir: str = "share/llama-core"
    runtime_dir: str = "lib"  # of other packages' libraries
    site_packages: str = "lib/python*/site-packages"
    python: str = "bin/python"
    program_dir: str = "bin"
    library_file: str = "lib{}.so"
    system: str = "linux"  # as in the names of conda's platforms

    def library(self, name: str) -> str:
        """The file of "llama" or "mtmd"."""
        return self.library_file.format(name)


_OTHERS = {
    "darwin": Layout(library_file="lib{}.dylib", system="osx"),
    "win32": Layout(
        library_dir="Library/lib/llama-core",
        include_dir="Library/include/llama-core",
        manifest_dir="Library/share/llama-core",
        runtime_dir="Library/bin",
        site_packages="Lib/site-packages",
        python="python.exe",
        program_dir="Library/bin",
        library_file="{}.dll",
        system="win",
    ),
}
WINDOWS = _OTHERS["win32"]
LAYOUT = _OTHERS.get(sys.platform, Layout())


def library_name(path: PurePath) -> str:
    """libllama for libllama.so.0, libllama.0.dylib or llama.dll. Empty if it is no library."""
    if unix := re.fullmatch(r"(.+?)(\.so(\..*)?|(\.\d+)*\.dylib)", path.name):
        return unix[1]
    windows = re.fullmatch(r"(?:lib)?(.+?)(64_\d+|-\d+(-x64)?)?\.dll", path.name, re.IGNORECASE)
    return f"lib{windows[1]}" if windows else ""
