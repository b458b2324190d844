"""Installs variants from a channel, audits their packages, and on linux-64 loads their plugins."""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from selector.variants import Variant, pin_package
from tasks.accelerators import accelerator_named, plugin_package
from tasks.audit import Audit
from tasks.audit.loading import loading_faults
from tasks.build.channel import packages_in
from tasks.build.command import named_variants
from tasks.build.jobs import COMPILED, NATIVE
from tasks.demo.environments import CERTIFICATES
from tasks.workspace import CACHE, TaskError, callers_path, output_of, run_task


def _install(variant: Variant, channel: Path, prefix: Path, platform: str) -> None:
    specs = [pin_package(variant.name)]
    if variant.add_on:
        specs = [pin_package("cpu"), str(plugin_package(variant))]
    output_of(
        f"install {variant.name}",
        *("micromamba", "create", "--yes", "--quiet", f"--prefix={prefix}", *specs),
        *("--override-channels", "--strict-channel-priority", f"--platform={platform}"),
        *(["--no-pyc"] if platform != NATIVE else []),  # its Python does not run here
        *("--channel", channel.as_uri(), "--channel", "conda-forge"),
        variables={
            **CERTIFICATES,
            **accelerator_named(variant.accelerator).solver_overrides(),
            **({"CONDA_OVERRIDE_WIN": "10"} if platform == "win-64" else {}),
            "CONDA_PKGS_DIRS": str(CACHE / "conda-packages"),
            "MAMBA_REGISTER_ENVS": "false",
        },
    )


def _faults(variant: Variant, prefix: Path, audited: set[str], is_native: bool) -> Iterator[str]:
    """Adds to `audited`, and skips what is there, since every variant has the same core."""
    audit = Audit(prefix)
    packages = {name: build for name, build in audit.builds().items() if build not in audited}
    audited.update(packages.values())
    if packages:
        yield from audit.faults(list(packages))
    if plugin := plugin_package(variant):
        if plugin not in audit.builds():
            yield f"it installs no manifest of {plugin}"
        elif is_native:
            yield from loading_faults(prefix, plugin)


def inspect(channel: Path, variants: Sequence[Variant], platform: str = NATIVE) -> None:
    audited: set[str] = set()
    faults = []
    CACHE.mkdir(parents=True, exist_ok=True)
    for variant in variants:
        with tempfile.TemporaryDirectory(dir=CACHE, prefix="inspection-") as folder:
            prefix = Path(folder, "env")
            _install(variant, channel, prefix, platform)
            its_faults = _faults(variant, prefix, audited, platform == NATIVE)
            found = [f"{variant.name}: {fault}" for fault in its_faults]
        print(f"{variant.name} {'fails' if found else 'passes'}", flush=True)
        faults += found
    if faults:
        raise TaskError("\n  ".join(["these packages must not ship:", *faults]))


def main() -> None:
    parser = argparse.ArgumentParser(prog="inspection", description=__doc__)
    parser.add_argument("channel", type=callers_path, metavar="CHANNEL", help="a local folder")
    parser.add_argument("variants", nargs="*", metavar="VARIANT", help="by default, all")
    parser.add_argument("--platform", type=str.lower, choices=COMPILED, default=NATIVE)
    args = parser.parse_intermixed_args()
    if not packages_in(args.channel):
        raise TaskError(f"{args.channel} holds no package.")
    inspect(args.channel, named_variants(args.variants or ["all"], args.platform), args.platform)


if __name__ == "__main__":
    run_task(main)
