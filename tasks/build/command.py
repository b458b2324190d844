"""Writes an indexed channel to output/. What is up to date comes from the cache."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from selector.probes.nvidia import NvidiaProbe
from selector.variants import Variant, all_variants, variants_for
from selector.variants.cuda import best_cuda_variant
from tasks.build import rattler_build
from tasks.build.channel import publish
from tasks.build.jobs import COMPILED, NATIVE, jobs_for, narrow, parse_architectures
from tasks.workspace import OUTPUT, TaskError, exclusive


def host_variants() -> list[Variant]:
    """The CUDA variant for this host's cards, if any, with code for those cards alone."""
    gpus = NvidiaProbe().result().gpus
    variant = best_cuda_variant(gpus)
    if variant is None:
        return []
    return [narrow(variant, variant.machine_code_for(card for _, card in gpus))]


def named_variants(names: Sequence[str], platform: str) -> list[Variant]:
    known = {variant.name: variant for variant in variants_for(platform)}
    wanted = [name.strip().lower() for name in names]
    for name in wanted:
        if name in all_variants() and name not in known:
            platforms = ", ".join(all_variants()[name].platforms)
            raise TaskError(f"the variant {name} is for {platforms}, not for {platform}.")
        if name != "all" and name not in known:
            raise TaskError(f"unknown variant {name!r}. The variants are {', '.join(known)}, all.")
    return [variant for name, variant in known.items() if name in wanted or "all" in wanted]


def build(
    variants: Sequence[Variant],
    draft: bool = False,
    platform: str = NATIVE,
    conda_build: bool = False,
) -> None:
    """Build these variants, and the CPU packages that each of them needs."""
    cpu = all_variants()["cpu"]
    # A draft is slow on a real GPU, so it stays out of the channel that people install from.
    channel = OUTPUT / "draft" if draft else OUTPUT
    if conda_build:
        channel /= "conda-build"
    built: dict[str, Path] = {}
    jobs = jobs_for([cpu, *(variant for variant in variants if variant != cpu)], draft, platform)
    with exclusive("build"):
        # The noarch packages are tested on the native core.
        for job in jobs if platform == NATIVE else jobs_for([cpu]) + jobs:
            built[job.name] = rattler_build.build(job, built, conda_build)
        publish(channel, built)
    print(f"the channel is in {channel}", flush=True)


def main() -> None:
    names = ", ".join(variant.name for variant in variants_for(NATIVE))
    parser = argparse.ArgumentParser(prog="build", description=__doc__)
    parser.add_argument(
        "variants",
        nargs="*",
        metavar="VARIANT",
        help=f"{names} or all; by default, what this host needs",
    )
    parser.add_argument("--cuda-archs", metavar="LIST", help="such as 86,90,90-virtual")
    parser.add_argument(
        "--draft",
        action="store_true",
        help="for tests: unoptimized CUDA code without FlashAttention, written to output/draft/",
    )
    parser.add_argument(
        "--platform", type=str.lower, choices=COMPILED, default=NATIVE, help="to compile for"
    )
    parser.add_argument(
        "--conda-build",
        action="store_true",
        help="run conda build in place of rattler-build, and write to output/conda-build/",
    )
    args = parser.parse_intermixed_args()
    if args.conda_build and args.platform != NATIVE:
        raise TaskError(f"--conda-build builds for {NATIVE} alone.")

    architectures = () if args.cuda_archs is None else parse_architectures(args.cuda_archs)
    if args.variants or args.platform != NATIVE:
        variants = named_variants(args.variants, args.platform)
    else:
        variants = host_variants()
        if architectures:
            variants = [all_variants()[variant.name] for variant in variants]
    variants = [narrow(variant, architectures) for variant in variants]
    build(variants, args.draft, args.platform, args.conda_build)
