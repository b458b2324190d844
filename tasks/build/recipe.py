"""A recipe as a parsed document, with the requirements that the build task adds to it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from ruamel.yaml import YAML

from tasks.workspace import ROOT


@dataclass(frozen=True)
class Requirement:
    """Specs for one output. rattler-build has no way to take a list from a variant key."""

    package: str
    section: Literal["run", "run_constraints"]
    specs: tuple[str, ...]
    condition: str = ""


def yaml_editor() -> YAML:
    """It keeps comments, order and quotes."""
    editor = YAML()
    editor.preserve_quotes = True
    editor.width = 4096
    editor.indent(mapping=2, sequence=4, offset=2)
    return editor


def output_named(recipe: Any, package: str) -> Any:
    """None if the recipe has no such output."""
    outputs = recipe.get("outputs", [recipe])
    return next((o for o in outputs if o.get("package", {}).get("name") == package), None)


def read_recipe(name: str, requirements: Iterable[Requirement]) -> Any:
    recipe = yaml_editor().load(ROOT / "recipes" / name / "recipe.yaml")
    for added in dict.fromkeys(requirements):
        sections = output_named(recipe, added.package)["requirements"]
        specs = list(added.specs)
        entries = [{"if": added.condition, "then": specs}] if added.condition else specs
        sections.setdefault(added.section, []).extend(entries)
    return recipe
