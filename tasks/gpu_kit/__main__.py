"""Writes one archive that tests our GPU plugins on an offline host with no conda."""

import argparse
import json
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from selector.variants import Variant
from tasks.accelerators import accelerator_named
from tasks.accelerators.cuda import parse_architectures
from tasks.build.command import build, named_variants
from tasks.build.jobs import NATIVE
from tasks.gpu_kit import archive, backend_ops, install
from tasks.gpu_kit.on_host.half import DESCRIPTION, HIDING, OPERATIONS_PROGRAM
from tasks.workspace import OUTPUT, TaskError, callers_path, run_task

_VARIANTS = ("cuda13", "auto")
_ARCHITECTURES = "90"


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="gpu-kit", description=__doc__)
    parser.add_argument(
        "variants",
        nargs="*",
        metavar="VARIANT",
        help=f"one for CUDA, one for Vulkan, or both; by default {' and '.join(_VARIANTS)}",
    )
    parser.add_argument(
        "--cuda-archs",
        type=parse_architectures,
        metavar="LIST",
        help=f"the card's architecture, such as 86 (default: {_ARCHITECTURES})",
    )
    parser.add_argument(
        "--draft",
        action="store_true",
        help="for tests: GPU code that compiles quickly and runs slowly",
    )
    parser.add_argument(
        "--channel", type=callers_path, help="build nothing, and take this folder's packages"
    )
    parser.add_argument(
        "--output",
        type=callers_path,
        metavar="FILE",
        help=f"default: {archive.FOLDER}.tar.xz in the channel, which is output/ or output/draft/",
    )
    args = parser.parse_intermixed_args()
    if args.channel and (args.draft or args.cuda_archs):
        raise TaskError("--channel builds nothing: it takes no --draft or --cuda-archs.")
    if args.channel and not (args.channel / NATIVE / "repodata.json").is_file():
        raise TaskError(f"--channel: {args.channel} is not a channel with {NATIVE} packages.")
    if args.output and args.output.is_dir():
        raise TaskError(f"--output: {args.output} is a folder; name the archive's file.")
    return args


def _one_for_each_half(names: Sequence[str]) -> list[Variant]:
    halves: dict[str, Variant] = {}
    for variant in named_variants(names, NATIVE):
        if variant.accelerator not in HIDING:
            raise TaskError(f"the kit tests {' and '.join(HIDING)}, and {variant.name} is neither.")
        if (other := halves.setdefault(variant.accelerator, variant)) != variant:
            raise TaskError(
                f"a kit holds one {variant.accelerator} build: name {other.name} or {variant.name}."
            )
    return list(halves.values())


def _lay_out(kit: Path, variants: Sequence[Variant], channel: Path) -> None:
    for variant in variants:
        folder, pin = kit / variant.accelerator, install.pin_for(variant)
        packages = install.lay_out(pin, channel, folder)
        backend_ops.link(folder / OPERATIONS_PROGRAM, folder)
        (folder / DESCRIPTION).write_text(json.dumps({"pin": pin, "packages": packages}))
    shutil.copy(Path(__file__).with_name("run"), kit)


def main() -> None:
    args = _arguments()
    variants = _one_for_each_half(args.variants or _VARIANTS)
    channel = args.channel or (OUTPUT / "draft" if args.draft else OUTPUT)
    if not args.channel:
        args.cuda_archs = args.cuda_archs or parse_architectures(_ARCHITECTURES)
        narrowed = [accelerator_named(v.accelerator).with_options(v, args) for v in variants]
        build(narrowed, args.draft)

    target = args.output or channel / f"{archive.FOLDER}.tar.xz"
    with tempfile.TemporaryDirectory() as scratch:
        _lay_out(Path(scratch), variants, channel)
        archive.write(Path(scratch), target)
    print(f"the kit is {target} ({target.stat().st_size / archive.MIB:.1f} MiB). On the GPU host:")
    print(f"  tar -xf {target.name} && {archive.FOLDER}/run")


if __name__ == "__main__":
    run_task(main)
