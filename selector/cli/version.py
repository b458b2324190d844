"""The answer to --version."""

from selector.cli.result import Result
from selector.probes.install import default_prefix, probe_install


def run() -> Result:
    from importlib import metadata  # its imports would slow every other command

    packages = metadata.distributions(name="llama-core-selector")
    ours = next((package.version for package in packages), "unknown")  # as in a bare clone
    core = probe_install(default_prefix()).manifest("core")
    lines = [f"llama-core-selector {ours}", *([f"{core.package} {core.version}"] if core else [])]
    return Result({}, lines)
