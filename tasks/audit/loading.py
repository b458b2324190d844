"""Opens an environment's plugins with every symbol bound, on a machine that has no driver."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from tasks.accelerators import accelerator_named
from tasks.workspace import TaskError

# A library that is already open satisfies its SONAME, so the stubs need no search path.
_SCRIPT = """
import ctypes, os, sys
try:
    libraries = [ctypes.CDLL(path, os.RTLD_NOW) for path in sys.argv[1:]]
    libraries[-1].ggml_backend_init
except (OSError, AttributeError) as error:
    sys.exit(str(error))
"""


def _stub_of(driver_library: str) -> Path:
    """The toolkit's, from the environment that runs the audit."""
    name = driver_library.partition(".so")[0] + ".so"
    for stub in Path(sys.prefix).glob(f"targets/*/lib/stubs/{name}"):
        return stub
    raise TaskError(f"{sys.prefix} has no stub of {driver_library} to load its plugin with.")


def loading_faults(prefix: Path, package: str) -> Iterator[str]:
    """The environment's own Python opens each file, so that none of our libraries stands in."""
    manifest = json.loads((prefix / f"share/llama-core/{package}.json").read_bytes())
    drivers = accelerator_named(manifest["backend"]).driver_libraries
    stubs = [_stub_of(name) for name in drivers if not name.endswith(".dll")]
    if not manifest["files"]:
        yield f"{package}: its manifest lists no plugin"
    for plugin in (prefix / file for file in manifest["files"]):
        result = subprocess.run(
            [prefix / "bin/python", "-I", "-c", _SCRIPT, *stubs, plugin],
            env={},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if result.returncode:
            cause = result.stderr.strip() or f"the process ended with {result.returncode}"
            yield f"{plugin.name}: it does not load: {cause}"
