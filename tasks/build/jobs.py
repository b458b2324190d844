"""What to build for each variant: a recipe, and the values that variants/ gives its keys."""

import hashlib
import json
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from selector.variants import Variant, all_variants, format_version, variants_for
from selector.variants.cuda import PTX, CudaVariant, capability_of
from tasks.upstream.source import CONFIG
from tasks.workspace import ROOT, TaskError

Row = dict[str, str]

NATIVE = "linux-64"
# What a linux-64 machine can compile for. The other platforms are built from the feedstocks.
COMPILED = (NATIVE, "linux-aarch64")


@dataclass(frozen=True)
class Job:
    """One run of rattler-build. Its packages replace those of the last job of that name."""

    name: str
    recipe: str
    rows: tuple[Row, ...] = ()
    inputs: tuple[str, ...] = ()  # what the recipe reads outside its folder
    platform: str = NATIVE

    def _files(self) -> Iterator[Path]:
        for top in (CONFIG, ROOT / "recipes" / self.recipe, *(ROOT / i for i in self.inputs)):
            if top.is_file():
                yield top
            for folder, _, names in top.walk(follow_symlinks=True):
                if folder.name != "__pycache__":
                    yield from (folder / name for name in names)

    def digest(self) -> str:
        """Changes with every byte that the build reads from the checkout."""
        files = {
            path.relative_to(ROOT).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
            for path in self._files()
        }
        text = json.dumps([files, self.rows], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    def lay_out(self, folder: Path) -> list[str | Path]:
        """Copy the inputs, out of reach of later edits; return rattler-build's options for them."""
        for path in self._files():
            copy = folder / path.relative_to(ROOT)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)

        keys = sorted(self.rows[0]) if self.rows else []
        config: dict[str, object] = {key: [row[key] for row in self.rows] for key in keys}
        config["inputs_digest"] = [self.digest()]
        if len(self.rows) > 1:
            config["zip_keys"] = [keys]
        (folder / "job.yaml").write_text(json.dumps(config, indent=2))
        return [
            *("--target-platform", self.platform),
            *("--recipe", folder / "recipes" / self.recipe),
            *("--variant-config", folder / CONFIG.name),
            *("--variant-config", folder / "job.yaml"),
        ]


CORE = Job("core", "core")


def parse_architectures(text: str) -> tuple[str, ...]:
    """The list of --cuda-archs, as people write it: "86,90", "8.6 9.0" or "sm_90;90-virtual"."""
    names = []
    for word in re.split(r"[\s,;]+", text.strip().lower()):
        match = re.fullmatch(rf"(?:sm_)?([1-9]\d?)\.?(\d[af]?)(?:-real|({PTX}))?", word)
        if not match:
            raise TaskError(f"--cuda-archs: {word!r} is not an architecture like 86 or 90{PTX}.")
        names.append("".join(match.groups("")))
    return tuple(dict.fromkeys(names))


def narrow(variant: Variant, architectures: Sequence[str]) -> Variant:
    """The variant with only these architectures, each of which its toolkit must know."""
    if not isinstance(variant, CudaVariant) or not architectures:
        return variant
    for name in architectures:
        if not variant.machine_code_for([capability_of(name)]):
            raise TaskError(
                f"--cuda-archs: {variant.name} cannot be built for {name}. "
                f"Its architectures are {', '.join(variant.machine_code)}."
            )
    return replace(variant, architectures=tuple(architectures))


def solver_rows(variant: Variant) -> tuple[Row, ...]:
    """The builds of llama-core for one variant."""
    cuda = variant if isinstance(variant, CudaVariant) else None
    on_request = {
        "row_variant": variant.name,
        "row_build": variant.name,
        "row_accelerator": variant.accelerator,
        "row_platforms": " ".join(variant.platforms),
        "row_plugin": variant.name,
        "row_runtime": variant.runtimes[0],
        "row_unasked": "no",
        "row_rank": str(min((pick.rank for pick in variant.picks), default=0)),
        "row_driver": format_version(cuda.driver_floor if cuda else (0, 0)),
        "row_oldest_card": format_version(
            min(map(capability_of, cuda.architectures)) if cuda else (0, 0)
        ),
    }
    picks = [
        on_request
        | {
            "row_unasked": "yes",
            "row_rank": str(pick.rank),
            "row_driver": format_version(cuda.driver_for(cuda.picks[index]) if cuda else (0, 0)),
        }
        for index, pick in enumerate(variant.picks)
    ]
    if not cuda:
        return tuple(picks or [on_request])
    system = variant.pin_name("system")
    return (
        *picks,
        on_request | {"row_build": f"{variant.name}_any"},
        on_request | {"row_variant": system, "row_build": system, "row_runtime": "system"},
    )


def _plugin_job(variant: Variant, draft: bool) -> Job:
    if not isinstance(variant, CudaVariant):
        return Job(f"plugin-{variant.name}", variant.accelerator)
    row = {
        "cuda_compiler_version": format_version(variant.toolkit),
        # To CMake a bare number means machine code and PTX.
        "cuda_archs": ";".join(
            a if a.endswith(PTX) else f"{a}-real" for a in variant.architectures
        ),
        "cuda_compression": variant.compression,
        "cuda_draft": "yes" if draft else "no",
        "cuda_driver_floor": format_version(variant.driver_floor),
    }
    return Job(f"plugin-{variant.name}", "cuda", (row,))


def jobs_for(variants: Sequence[Variant], draft: bool = False, platform: str = NATIVE) -> list[Job]:
    """In build order: each job's packages and tests need only those before it.

    The noarch packages come with the native platform's jobs.
    """
    jobs = [CORE]
    for variant in variants:
        if variant.accelerator != "cpu":
            jobs.append(_plugin_job(variant, draft))
        if not variant.add_on:
            jobs.append(Job(f"variant-{variant.name}", "llama-core", solver_rows(variant)))
        if variant.accelerator == "cpu" and platform == NATIVE:
            jobs.append(Job("binding", "binding"))
    if platform != NATIVE:
        return [replace(job, name=f"{job.name}-{platform}", platform=platform) for job in jobs]
    selector_inputs = ("selector", "pyproject.toml", "README.md", "LICENSE")
    return [Job("selector", "selector", inputs=selector_inputs), *jobs]


def platforms() -> list[str]:
    return sorted({name for variant in all_variants().values() for name in variant.platforms})


def every_job(platform: str = NATIVE, draft: bool = False) -> list[Job]:
    return jobs_for(variants_for(platform), draft, platform)
