"""The builds of llama-core that the solver chooses from, as recipes/llama-core takes them."""

import json
from collections.abc import Iterator

from selector.variants import Variant, all_variants
from tasks.accelerators import accelerator_named, plugin_package
from tasks.build.recipe import Requirement

Row = dict[str, str]

PACKAGE = "llama-core"


def solver_rows(variant: Variant) -> tuple[Row, ...]:
    return tuple(
        {
            "row_variant": variant.pin_name(build.runtime),
            "row_build": build.name,
            "row_accelerator": variant.accelerator,
            "row_platforms": " ".join(variant.platforms),
            "row_runtime": build.runtime,
            "row_optional": "yes" if variant.optional else "no",
            "row_unasked": "yes" if build.unasked else "no",
            "row_rank": str(build.rank),
        }
        for build in accelerator_named(variant.accelerator).builds(variant)
    )


def _other_plugins() -> Iterator[Requirement]:
    """conda would leave the last variant's plugin installed, and the loader would try it."""
    for variant in all_variants().values():
        if (plugin := plugin_package(variant)) and not variant.add_on:
            served = f"target_platform in {json.dumps(variant.platforms)}"
            condition = f'row_accelerator != "{variant.accelerator}" and {served}'
            yield Requirement(PACKAGE, "run_constraints", (f"{plugin} <0a0",), condition)


def solver_requirements(variant: Variant) -> tuple[Requirement, ...]:
    found = list(_other_plugins())
    for build in accelerator_named(variant.accelerator).builds(variant):
        row = f'row_build == "{build.name}" and row_rank == "{build.rank}"'
        found.append(Requirement(PACKAGE, "run", build.needs, row))
        found.append(Requirement(PACKAGE, "run_constraints", build.constraints, row))
    return tuple(requirement for requirement in found if requirement.specs)
