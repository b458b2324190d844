"""The Jinja expressions in a parsed recipe: what they read, and edits to them."""

from collections.abc import Callable, Iterator
from typing import Any

import jinja2
from jinja2 import nodes

_JINJA = jinja2.Environment(variable_start_string="${{", keep_trailing_newline=True)
# Their values are expressions without the braces.
_CONDITIONS = ("if", "skip")


def containers(node: object) -> Iterator[Any]:
    """Every mapping and list, parents first."""
    if isinstance(node, dict | list):
        yield node
        for child in list(node.values() if isinstance(node, dict) else node):
            yield from containers(child)


def _strings(recipe: object) -> Iterator[tuple[Any, Any, str]]:
    for parent in containers(recipe):
        for key, value in list(parent.items() if isinstance(parent, dict) else enumerate(parent)):
            if isinstance(value, str):
                yield parent, key, value


def edit_strings(recipe: object, edit: Callable[[str], str]) -> None:
    for parent, key, value in _strings(recipe):
        if (edited := edit(value)) != value:
            parent[key] = edited


def _trees(recipe: object) -> Iterator[nodes.Template]:
    for _, key, value in _strings(recipe):
        if key in _CONDITIONS or "${{" in value:
            yield _JINJA.parse(f"${{{{ {value} }}}}" if key in _CONDITIONS else value)


def names_read(recipe: object) -> set[str]:
    return {name.name for tree in _trees(recipe) for name in tree.find_all(nodes.Name)}


def compiled_languages(recipe: object) -> set[str]:
    calls = (call for tree in _trees(recipe) for call in tree.find_all(nodes.Call))
    return {
        call.args[0].as_const() for call in calls if call.node == nodes.Name("compiler", "load")
    }


def replace_names(text: str, replacements: dict[str, str]) -> str:
    """Only a whole name of a variable or filter is replaced, and only inside an expression."""
    if "${{" not in text:
        return text
    tokens = _JINJA.lex(text)
    return "".join(
        replacements.get(word, word) if kind == "name" else word for _, kind, word in tokens
    )
