"""Our recipes as conda-forge wants them: each stands alone, with nothing left to the build task."""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from tasks.accelerators import special_accelerators
from tasks.build.jobs import Job, every_job, platforms
from tasks.build.recipe import Requirement, output_named, read_recipe, yaml_editor
from tasks.build.solver_table import Row
from tasks.publishing import expressions
from tasks.publishing.pins import format_pins, read_pins
from tasks.upstream.source import CONFIG, Source, build_revision
from tasks.workspace import ROOT

_REVISION = "build_revision"
# conda-forge zips these with a toolkit's version, so all must be of one length.
_ZIPPED = ("c_compiler_version", "cxx_compiler_version", "c_stdlib_version")
# conda-forge has a feedstock for this name, and lets no other publish it.
_TAKEN = "llama-cpp-python"
# conda-forge builds for these only where a feedstock asks.
_ON_REQUEST = ("linux-aarch64", "osx-arm64")
# A builder may lack AVX-512.
_UNTESTED_LEVEL = 'microarch_level == "4"'
_REPLACED_NAMES = {
    "source_version": "version",  # conda-forge's bot updates this name in the context
    # conda-smithy lints with no variant, and these filters raise on a key without a value.
    "int": 'default("0") | int',
    "split": 'default("0") | split',
}
_SETTINGS = {
    "conda_build_tool": "rattler-build",
    "conda_install_tool": "pixi",
    "conda_forge_output_validation": True,
    "github": {"branch_name": "main", "tooling_branch_name": "main"},
}


def _toolkit_key(rows: Sequence[Row]) -> str | None:
    keys = (accelerator.toolkit_key for accelerator in special_accelerators().values())
    return next((key for key in keys if rows and key in rows[0]), None)


def _choice(name: str, values: Mapping[str, str]) -> str:
    """An expression that gives one of these expressions, by the value of `name`."""
    *_, last = values.values()
    cases = [f'{value} if {name} == "{on}" else ' for on, value in values.items() if value != last]
    return f"({''.join(cases)}{last})" if cases else last


def _by_toolkit(jobs: Sequence[Job], toolkit: str) -> dict[str, str]:
    """The other keys as expressions, since a key cannot join one of conda-forge's zips."""
    table: dict[str, dict[str, dict[str, str]]] = {}  # by key, toolkit and platform
    for job in jobs:
        for row in job.rows:
            for key in sorted(row.keys() - {toolkit}):
                by_platform = table.setdefault(key, {}).setdefault(row[toolkit], {})
                by_platform[job.platform] = json.dumps(row[key])

    context: dict[str, str] = {}
    for key, toolkits in table.items():
        each = {version: _choice("target_platform", values) for version, values in toolkits.items()}
        value = _choice(toolkit, each)
        constant = value.startswith('"')
        context[key] = (
            DoubleQuotedScalarString(json.loads(value)) if constant else f"${{{{ {value} }}}}"
        )
    return context


def _describe_at_the_top(recipe: Any) -> None:
    """conda-smithy looks there for a build number, a summary and a licence file."""
    outputs = recipe["outputs"]
    outputs[:] = [output for output in outputs if output.get("package", {}).get("name") != _TAKEN]
    first = next(output for output in outputs if "package" in output)
    for key in ("summary", "license_file"):
        if key not in recipe["about"]:
            recipe["about"][key] = first["about"].pop(key)
    if not first["about"]:
        del first["about"]
    if "build" not in recipe:
        recipe.insert(list(recipe).index("outputs"), "build", {})
    recipe["build"].setdefault("number", f"${{{{ {_REVISION} }}}}")


def _test_only_what_installs(recipe: Any, requirements: Sequence[Requirement]) -> None:
    """A builder has no GPU, and so none of a driver's virtual packages."""
    untested = {"llama-core-microarch": [_UNTESTED_LEVEL]}
    for added in requirements:
        if added.section == "run" and any(spec.startswith("__") for spec in added.specs):
            untested.setdefault(added.package, []).append(added.condition)
    for package, conditions in untested.items():
        if output := output_named(recipe, package):
            condition = " and ".join(f"not ({each})" for each in conditions)
            output["tests"] = [{"if": condition, "then": test} for test in output["tests"]]


def _drop_digest(mapping: Any) -> None:
    """conda-forge's builds start from nothing, so there is no cache for a digest to outwit."""
    mapping.get("env", {}).pop("INPUTS_DIGEST", None)
    if mapping.get("variant", {}).get("use_keys") == ["inputs_digest"]:
        del mapping["variant"]["use_keys"]
    for key in ("env", "variant"):
        if mapping.get(key) == {}:
            del mapping[key]


def _stand_alone(recipe: Any, url: str, context: dict[str, str]) -> None:
    source = Source.pinned()
    recipe.ca.comment = None  # on the keys that the build task would give
    for node in expressions.containers(recipe):
        if isinstance(node, dict):
            _drop_digest(node)
            if "sha256" in node and "source_sha256" in expressions.names_read(node):
                node["url"], node["sha256"] = url, source.sha256
        elif "python" in node:  # a bare name would give one build for each version of Python
            node[node.index("python")] = "python >=${{ python_min }}"
    expressions.edit_strings(recipe, lambda text: expressions.replace_names(text, _REPLACED_NAMES))

    first = {"version": DoubleQuotedScalarString(source.version), _REVISION: build_revision()}
    recipe.insert(0, "context", CommentedMap({**first, **context, **recipe.pop("context", {})}))
    # The bot raises a build number that is a bare name in the context.
    for output in recipe.get("outputs", [recipe]):
        build = output.get("build", {})
        if expressions.names_read([build.get("number")]) == {_REVISION}:
            build["number"] = f"${{{{ {_REVISION} }}}}"


def _has_key(recipe: object, key: str) -> bool:
    return any(isinstance(node, dict) and key in node for node in expressions.containers(recipe))


def _variant_config(recipe: Any, rows: Sequence[Row]) -> str:
    """Those of our pins that the recipe reads, and its rows."""
    read = expressions.names_read(recipe)
    for node in expressions.containers(recipe):
        if isinstance(node, list):  # a pin applies to a requirement that is a bare name
            read.update(item for item in node if isinstance(item, str))
    for language in expressions.compiled_languages(recipe):
        read |= {f"{language}_compiler_version", "c_stdlib_version"}
    if _has_key(recipe, "staging"):
        # conda-smithy drops a key that only such an output reads, and Windows then gets vs2017.
        read.add("cxx_compiler")

    ours, toolkit = read_pins(), _toolkit_key(rows)
    pins = {key: pin for key, pin in ours.items() if key in read - {toolkit, _REVISION}}
    columns: dict[str, object] = {}
    if toolkit:
        versions = list(dict.fromkeys(row[toolkit] for row in rows))
        pins |= {k: replace(ours[k], values=ours[k].values * len(versions)) for k in _ZIPPED}
        pins["fortran_compiler_version"] = pins["c_compiler_version"]
        columns[toolkit] = versions
    elif rows:
        columns = {key: [row[key] for row in rows] for key in rows[0]}
        columns["zip_keys"] = [list(rows[0])]
    return format_pins(pins) + (yaml.safe_dump(columns, sort_keys=False) if columns else "")


def _write(folder: Path, jobs: Sequence[Job], url: str, maintainers: Sequence[str]) -> None:
    rows = list({str(row): row for job in jobs for row in job.rows}.values())
    requirements = list(dict.fromkeys(added for job in jobs for added in job.requirements))
    recipe = read_recipe(jobs[0].recipe, requirements)
    toolkit = _toolkit_key(rows)
    _stand_alone(recipe, url, _by_toolkit(jobs, toolkit) if toolkit else {})
    config = _variant_config(recipe, rows)
    if "outputs" in recipe:
        _describe_at_the_top(recipe)
        _test_only_what_installs(recipe, requirements)
    name = (recipe.get("package") or recipe["recipe"])["name"].removesuffix("-split")
    recipe["extra"] = {"recipe-maintainers": list(maintainers), "feedstock-name": name}
    served = sorted({job.platform for job in jobs})
    settings: dict[str, object] = dict(_SETTINGS)
    if not _has_key(recipe, "noarch"):
        skip = recipe["build"].get("skip")
        recipe["build"]["skip"] = [f"target_platform not in {json.dumps(served)}"]
        recipe["build"]["skip"] += [skip] if skip else []
        settings["provider"] = {p.replace("-", "_"): "default" for p in served if p in _ON_REQUEST}

    target = folder / f"{name}-feedstock/recipe"
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "recipes" / jobs[0].recipe, target, ignore=ignored)
    if jobs[0].inputs:
        # Our own source has no released archive, so it travels beside the recipe.
        recipe["source"]["path"] = "source"
        (target / "source").mkdir()
        for path in (CONFIG, *(ROOT / top for top in jobs[0].inputs)):
            if path.is_dir():
                shutil.copytree(path, target / "source" / path.name, ignore=ignored)
            else:
                shutil.copy(path, target / "source")
    yaml_editor().dump(recipe, target / "recipe.yaml")
    if config:
        (target / CONFIG.name).write_text(config)
    yaml_editor().dump(settings, target.parent / "conda-forge.yml")


def write_feedstocks(folder: Path, url: str, maintainers: Sequence[str]) -> None:
    jobs = [job for platform in platforms() for job in every_job(platform)]
    for recipe in dict.fromkeys(job.recipe for job in jobs):
        _write(folder, [job for job in jobs if job.recipe == recipe], url, maintainers)
