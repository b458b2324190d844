"""Our recipes as conda-forge wants them: each stands alone, with nothing left to the build task."""

import json
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from tasks.build.jobs import Job, Row, every_job, platforms
from tasks.upstream.source import CONFIG, Source, build_revision
from tasks.workspace import ROOT

_TOOLKIT = "cuda_compiler_version"
_REVISION = "build_revision"
# conda-forge zips these with the toolkit, so all must be of one length.
_ZIPPED = ("c_compiler_version", "cxx_compiler_version", "c_stdlib_version")
# conda-forge has a feedstock for this name, and lets no other publish it.
_TAKEN = "llama-cpp-python"
# conda-forge builds for these only where a feedstock asks.
_ON_REQUEST = ("linux-aarch64", "osx-arm64")
# A builder has no NVIDIA driver and may lack AVX-512, so it could not install the other builds.
_TESTED_IF = {
    "llama-core": 'row_accelerator != "cuda" or row_unasked == "no"',
    "llama-core-microarch": 'microarch_level != "4"',
}
_SETTINGS = {
    "conda_build_tool": "rattler-build",
    "conda_install_tool": "pixi",
    "conda_forge_output_validation": True,
    "github": {"branch_name": "main", "tooling_branch_name": "main"},
}


def _yaml() -> YAML:
    editor = YAML()
    editor.preserve_quotes = True
    editor.width = 4096
    editor.indent(mapping=2, sequence=4, offset=2)
    return editor


def _mappings(node: object) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict):
        yield node
    if isinstance(node, dict | list):
        for child in list(node.values() if isinstance(node, dict) else node):
            yield from _mappings(child)


def _by_toolkit(rows: Sequence[Row]) -> dict[str, str]:
    """The other keys as expressions, since a key cannot join one of conda-forge's zips."""
    expressions: dict[str, str] = {}
    for key in rows[0].keys() - {_TOOLKIT}:
        if len({row[key] for row in rows}) == 1:
            expressions[key] = DoubleQuotedScalarString(rows[0][key])
            continue
        cases = [f'{json.dumps(r[key])} if {_TOOLKIT} == "{r[_TOOLKIT]}" else' for r in rows[:-1]]
        expressions[key] = " ".join(["${{", *cases, json.dumps(rows[-1][key]), "}}"])
    return dict(sorted(expressions.items()))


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


def _test_only_what_installs(outputs: Sequence[Any]) -> None:
    for output in outputs:
        if condition := _TESTED_IF.get(output.get("package", {}).get("name")):
            output["tests"] = [{"if": condition, "then": test} for test in output["tests"]]


def _standing_alone(text: str) -> str:
    rewrites = {
        r"\A(#.*\n)+": "",  # a comment on keys that the build task would give
        # conda-forge's bot updates a version in the context, and a checksum beside the address.
        r"\bsource_version\b": "version",
        rf"\b{_REVISION} \| int\b": _REVISION,  # a number, in the context
        r"\$\{\{ source_sha256 \}\}": Source.pinned().sha256,
        # Its builds start from nothing, so there is no cache for a digest to outwit.
        r"(?m)^( *#.*\n)* *(INPUTS_DIGEST:.*|use_keys: \[inputs_digest\])\n": "",
        # A bare name would give one build for each version of Python.
        r"(?m)- python$": "- python >=${{ python_min }}",
        # conda-smithy lints with no variant, and these filters raise on a key without a value.
        r" \| (int|split)\b": r' | default("0") | \1',
    }
    for pattern, replacement in rewrites.items():
        text = re.sub(pattern, replacement, text)
    return text


def _recipe(text: str, url: str, maintainers: Sequence[str], context: dict[str, str]) -> Any:
    recipe = _yaml().load(text)
    for mapping in _mappings(recipe):
        if "LLAMA_CORE_SOURCE_URL" in mapping.get("url", ""):
            mapping["url"] = url
        for key in ("env", "variant"):
            if key in mapping and mapping[key] is None:
                del mapping[key]

    first = {
        "version": DoubleQuotedScalarString(Source.pinned().version),
        _REVISION: build_revision(),
    }
    recipe.insert(0, "context", CommentedMap({**first, **context, **recipe.pop("context", {})}))
    if "outputs" in recipe:
        _describe_at_the_top(recipe)
        _test_only_what_installs(recipe["outputs"])
    recipe["extra"] = {"recipe-maintainers": list(maintainers)}
    return recipe


def _variant_config(text: str, rows: Sequence[Row]) -> str:
    """Those of our pins that the recipe reads, and its rows. As text, for the selectors' sake."""
    blocks = re.findall(r"(?m)^(\w+)(:.*\n)((?:  - .*\n)+)", CONFIG.read_text())
    ours = {key: (head, values) for key, head, values in blocks}
    read = set(re.findall(r"[\w-]+", text))
    for language in re.findall(r'compiler\("(\w+)"\)', text):
        read |= {f"{language}_compiler_version", "c_stdlib_version"}
    if "staging:" in text:
        # conda-smithy drops a key that only such an output reads, and Windows then gets vs2017.
        read.add("cxx_compiler")
    pins = {key: block for key, block in ours.items() if key in read - {_TOOLKIT, _REVISION}}
    columns: dict[str, object] = {}
    if rows and _TOOLKIT in rows[0]:
        pins |= {key: (ours[key][0], ours[key][1] * len(rows)) for key in _ZIPPED}
        pins["fortran_compiler_version"] = pins["c_compiler_version"]
        columns[_TOOLKIT] = [row[_TOOLKIT] for row in rows]
    elif rows:
        columns = {key: [row[key] for row in rows] for key in rows[0]}
        columns["zip_keys"] = [list(rows[0])]
    pinned = "".join(key + head + values for key, (head, values) in pins.items())
    return pinned + (yaml.safe_dump(columns, sort_keys=False) if columns else "")


def _write(folder: Path, jobs: Sequence[Job], url: str, maintainers: Sequence[str]) -> None:
    origin = ROOT / "recipes" / jobs[0].recipe
    rows = list({str(row): row for job in jobs for row in job.rows}.values())
    text = _standing_alone((origin / "recipe.yaml").read_text())
    context = _by_toolkit(rows) if rows and _TOOLKIT in rows[0] else {}
    recipe = _recipe(text, url, maintainers, context)
    name = (recipe.get("package") or recipe["recipe"])["name"].removesuffix("-split")
    recipe["extra"]["feedstock-name"] = name
    served = sorted({job.platform for job in jobs})
    settings: dict[str, object] = dict(_SETTINGS)
    if "noarch:" not in text:
        skip = recipe["build"].get("skip")
        recipe["build"]["skip"] = [f"target_platform not in {json.dumps(served)}"]
        recipe["build"]["skip"] += [skip] if skip else []
        settings["provider"] = {p.replace("-", "_"): "default" for p in served if p in _ON_REQUEST}

    target = folder / f"{name}-feedstock/recipe"
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(origin, target, ignore=ignored)
    if jobs[0].inputs:
        # Our own source has no released archive, so it travels beside the recipe.
        recipe["source"]["path"] = "source"
        (target / "source").mkdir()
        for path in (CONFIG, *(ROOT / top for top in jobs[0].inputs)):
            if path.is_dir():
                shutil.copytree(path, target / "source" / path.name, ignore=ignored)
            else:
                shutil.copy(path, target / "source")
    _yaml().dump(recipe, target / "recipe.yaml")
    if config := _variant_config(text, rows):
        (target / CONFIG.name).write_text(config)
    _yaml().dump(settings, target.parent / "conda-forge.yml")


def write_feedstocks(folder: Path, url: str, maintainers: Sequence[str]) -> None:
    jobs = [job for platform in platforms() for job in every_job(platform)]
    for recipe in dict.fromkeys(job.recipe for job in jobs):
        _write(folder, [job for job in jobs if job.recipe == recipe], url, maintainers)
