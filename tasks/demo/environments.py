"""Conda environments for the demo and the benchmark, solved by micromamba for this host."""

import hashlib
import os
import subprocess
from pathlib import Path

from tasks.workspace import OUTPUT, ROOT, TaskError, remove

# Unlike the other tools, a micromamba inside an environment does not read SSL_CERT_FILE.
CERTIFICATES = {"MAMBA_SSL_VERIFY": bundle} if (bundle := os.getenv("SSL_CERT_FILE")) else {}


def environment(name: str, *specs: str, ours: bool = True, channel: Path = OUTPUT) -> Path:
    """The environment with these packages, made anew whenever our channel has changed."""
    prefix = ROOT / ".pixi" / "installs" / name
    state = [*specs, str(prefix), *([(channel / "jobs.json").read_text()] if ours else [])]
    stamp = prefix / f".solved-{hashlib.sha256(repr(state).encode()).hexdigest()[:16]}"
    if stamp.exists():
        return prefix

    print(f"solving and installing {' '.join(specs)}", flush=True)
    remove(prefix)
    channels = [channel.as_uri(), "conda-forge"] if ours else ["conda-forge"]
    options = ["--yes", "--quiet", "--override-channels", *(f"--channel={c}" for c in channels)]
    command = ["micromamba", "create", f"--prefix={prefix}", *options, *specs]
    if subprocess.run(command, env=CERTIFICATES | os.environ).returncode:
        raise TaskError(f"micromamba could not install {' '.join(specs)}; its message is above.")
    stamp.touch()
    return prefix
