"""What to build for each variant: a recipe, and the values that variants/ gives its keys."""

import hashlib
import json
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path

from selector.variants import Variant, all_variants, variants_for
from tasks.accelerators import accelerator_named, plugin_package
from tasks.build.recipe import Requirement, read_recipe, yaml_editor
from tasks.build.solver_table import Row, solver_requirements, solver_rows
from tasks.upstream.source import CONFIG, Source, config_with
from tasks.workspace import ROOT, TaskError

NATIVE = "linux-64"
# What a linux-64 machine can compile for, and a release publishes.
COMPILED = (NATIVE, "linux-aarch64", "win-64")
# Only a Mac builds this one.
MAC = "osx-arm64"


@dataclass(frozen=True)
class Job:
    """One run of rattler-build. Its packages replace those of the last job of that name."""

    name: str
    recipe: str
    rows: tuple[Row, ...] = ()
    requirements: tuple[Requirement, ...] = ()
    inputs: tuple[str, ...] = ()  # what the recipe reads outside its folder
    platform: str = NATIVE
    source: Source = field(default_factory=Source.pinned)

    def _files(self) -> Iterator[Path]:
        for top in (CONFIG, ROOT / "recipes" / self.recipe, *(ROOT / i for i in self.inputs)):
            if top.is_file():
                yield top
            for folder, _, names in top.walk(follow_symlinks=True):
                if folder.name != "__pycache__":
                    yield from (folder / name for name in names)

    def digest(self) -> str:
        """Changes with the source, and with every byte that the build reads from the checkout."""
        files = {
            path.relative_to(ROOT).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
            for path in self._files()
        }
        added = [astuple(requirement) for requirement in self.requirements]
        text = json.dumps([files, self.rows, added, self.source.sha256], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    def lay_out(self, folder: Path) -> list[str | Path]:
        """Copy the inputs, out of reach of later edits; return rattler-build's options for them."""
        for path in self._files():
            copy = folder / path.relative_to(ROOT)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)
        recipe = folder / "recipes" / self.recipe
        if self.requirements:
            yaml_editor().dump(read_recipe(self.recipe, self.requirements), recipe / "recipe.yaml")
        # In this file and not in job.yaml, since the selector's wheel reads its version there.
        (folder / CONFIG.name).write_bytes(config_with(self.source.pins))

        keys = sorted(self.rows[0]) if self.rows else []
        config: dict[str, object] = {key: [row[key] for row in self.rows] for key in keys}
        config["inputs_digest"] = [self.digest()]
        if len(self.rows) > 1:
            config["zip_keys"] = [keys]
        (folder / "job.yaml").write_text(json.dumps(config, indent=2))
        return [
            *("--target-platform", self.platform),
            *("--recipe", recipe),
            *("--variant-config", folder / CONFIG.name),
            *("--variant-config", folder / "job.yaml"),
        ]


CORE = Job("core", "core")
CONVERT = Job("convert", "convert")
_SELECTOR_INPUTS = ("selector", "pyproject.toml", "README.md", "LICENSE")
_NO_BINDING = Requirement(
    "libllama-core", "run_constraints", ("llama-core-python <0a0", "llama-cpp-python <0a0")
)


def _plugin_job(variant: Variant, draft: bool, platform: str) -> Job:
    recipe = f"recipes/{variant.accelerator}/recipe.yaml"
    if not (ROOT / recipe).is_file():
        raise TaskError(f"variants/{variant.name}.toml needs its plugin's recipe, {recipe}.")
    keys = accelerator_named(variant.accelerator).recipe_keys(variant, draft, platform)
    name = variant.name if keys else variant.accelerator  # without keys, variants share a plugin
    return Job(f"plugin-{name}", variant.accelerator, (keys,) if keys else ())


def jobs_for(
    variants: Sequence[Variant],
    draft: bool = False,
    platform: str = NATIVE,
    source: Source | None = None,
) -> list[Job]:
    """In build order: each job's packages and tests need only those before it.

    The noarch packages come with the native platform's jobs.
    """
    source = source or Source.pinned()
    jobs = [CORE if source.has_binding else replace(CORE, requirements=(_NO_BINDING,))]
    for variant in variants:
        if plugin_package(variant) and (job := _plugin_job(variant, draft, platform)) not in jobs:
            jobs.append(job)
        if not variant.add_on:
            table = solver_rows(variant), solver_requirements(variant)
            jobs.append(Job(f"variant-{variant.name}", "llama-core", *table))
        if variant.accelerator == "cpu" and platform == NATIVE and source.has_binding:
            jobs.append(Job("binding", "binding"))
    if platform == NATIVE:
        selector = Job("selector", "selector", inputs=_SELECTOR_INPUTS)
        jobs = [selector, *([CONVERT] if source.has_converter else []), *jobs]
    else:
        jobs = [replace(job, name=f"{job.name}-{platform}", platform=platform) for job in jobs]
    return [replace(job, source=source) for job in jobs]


def platforms() -> list[str]:
    return sorted({name for variant in all_variants().values() for name in variant.platforms})


def buildable(platform: str) -> list[Variant]:
    """The variants that `build` can compile. The others are for the feedstocks alone."""
    variants = variants_for(platform)
    return [
        v for v in variants if platform not in accelerator_named(v.accelerator).needs_own_builder
    ]


def every_job(platform: str = NATIVE, draft: bool = False) -> list[Job]:
    return jobs_for(variants_for(platform), draft, platform)
