"""Reads a TOML table strictly: every key is known, and every value is of its key's kind."""

import difflib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

_REQUIRED = object()


class VariantError(Exception):
    """A fault in a file of variants/. The message names the file and the key."""


@dataclass(frozen=True)
class Key:
    expected: str  # completes "KEY must be ..."
    accepts: Callable[[Any], object]
    convert: Callable[[Any], object] = lambda value: value
    default: object = _REQUIRED


def matching(pattern: str) -> Callable[[object], bool]:
    return lambda value: isinstance(value, str) and bool(re.fullmatch(pattern, value, re.ASCII))


def list_of(accepts: Callable[[Any], object]) -> Callable[[object], bool]:
    return lambda value: isinstance(value, list) and bool(value) and all(map(accepts, value))


def is_count(value: object) -> bool:
    return type(value) is int and value >= 0  # to isinstance, true is an integer too


def read_table(table: Mapping[str, object], keys: Mapping[str, Key], where: str) -> dict[str, Any]:
    """The value of every key. An unknown key is reported first, since it explains a missing one."""
    for name in table:
        if name not in keys:
            close = difflib.get_close_matches(name, keys, 1)
            hint = f"Did you mean {close[0]!r}?" if close else f"The keys are {', '.join(keys)}."
            raise VariantError(f"{where}: unknown key {name!r}. {hint}")
    values = {}
    for name, key in keys.items():
        if name in table and not key.accepts(table[name]):
            raise VariantError(f"{where}: {name!r} must be {key.expected}, not {table[name]!r}.")
        if name not in table and key.default is _REQUIRED:
            raise VariantError(f"{where}: {name!r} is missing. It must be {key.expected}.")
        values[name] = key.convert(table[name]) if name in table else key.default
    return values
