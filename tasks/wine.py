"""Windows environments on Linux: rattler makes them, and Wine runs them."""

import asyncio
import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import rattler
from rattler.exceptions import SolverError

from tasks.workspace import CACHE, TaskError, output_of

# Python 3.12 asks WMI for the system's version, and Wine 8 crashes in that.
_PYTHON = "python 3.11.*"
# What the solver takes as present. Only llama_cpp.server imports the second, and not every mirror
# has its pydantic-core for this Python.
_ASSUMED = {"__win": "10", "pydantic-settings": "2.1"}


def install(prefix: Path, channel: Path, specs: Sequence[str]) -> None:
    """With pixi's solver and installer. micromamba would lay out noarch packages as for Linux."""

    async def solve_and_link() -> None:
        assumed = [
            rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), "0")
            for name, version in _ASSUMED.items()
        ]
        records = await rattler.solve(
            [channel.as_uri(), "conda-forge"],
            [*specs, _PYTHON],
            platforms=["win-64", "noarch"],
            virtual_packages=assumed,
        )
        await rattler.install(
            records,
            prefix,
            # Apart, since some packages have the same file name on Linux.
            cache_dir=CACHE / "windows-packages",
            platform=rattler.Platform("win-64"),
            show_progress=False,
        )

    try:
        asyncio.run(solve_and_link())
    except SolverError as error:
        raise TaskError(f"{' '.join(specs)} cannot be installed for win-64: {error}") from error


def windows_path(path: Path) -> str:
    """Wine shows the whole file system as the drive Z:."""
    return str(PureWindowsPath("Z:", path.absolute()))


@dataclass(frozen=True)
class Wine:
    """One made-up Windows host."""

    folder: Path

    @property
    def system_dir(self) -> Path:
        return self.folder / "drive_c/windows/system32"

    @property
    def variables(self) -> dict[str, str]:
        return {
            "WINEPREFIX": str(self.folder),
            "WINEDEBUG": "-all",
            # Microsoft's own C runtime, from the package ucrt: Wine's lacks functions of numpy's.
            # No debugger for a crash, and no offer to download .NET or a browser.
            "WINEDLLOVERRIDES": "ucrtbase=n,b;winedbg.exe,winemenubuilder.exe,mscoree,mshtml=d",
            "LC_ALL": "C.UTF-8",  # of file names and arguments
        }

    def start(self) -> None:
        """Make the host if it is new, and keep its services up for a while after each program."""
        if not shutil.which("wine") or not shutil.which("wineserver"):
            raise TaskError("wine is not on PATH. On Debian: apt-get install wine wine64")
        self.folder.mkdir(parents=True, exist_ok=True)
        # They would inherit the first program's pipes, and its reader would wait for them.
        for command in (("wineserver", "-p600"), ("wine", "winecfg", "-v", "win10")):
            subprocess.run(
                command,
                env=os.environ | self.variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
        output_of("start Wine", "wine", "cmd", "/c", "ver", variables=self.variables)

    def stop(self) -> None:
        """End this host's processes, and no other's."""
        for option in ("-k", "-w"):
            subprocess.run(["wineserver", option], env=os.environ | self.variables)
