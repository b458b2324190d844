"""The variant table of variants/*.toml.

An accelerator with keys of its own has a module of its name here, whose VARIANT is its class.
"""

import difflib
import functools
import importlib
import importlib.util
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from selector.variants._schema import Key, is_count, list_of, matching, read_table
from selector.variants._schema import VariantError as VariantError

Version = tuple[int, int]

VARIANTS_DIR = Path(__file__).parents[1] / "data" / "variants"
PLATFORMS = ("linux-64", "linux-aarch64", "osx-arm64", "win-64")

# With an underscore, one variant's builds could match another's pin, which asks for NAME_*.
_is_name = matching("[a-z][a-z0-9]*")
_NAME = "lower-case letters and digits"
_FLAG = Key("true or false", lambda value: isinstance(value, bool), default=False)


def parse_version(text: str) -> Version:
    major, minor = text.split(".")
    return int(major), int(minor)


def format_version(version: Version) -> str:
    return f"{version[0]}.{version[1]}"


def pin_package(name: str) -> str:
    return "llama-core-" + name.replace("_", "-")


@dataclass(frozen=True)
class Pick:
    """A build that the solver may take unasked. The higher rank wins."""

    rank: int

    KEYS: ClassVar[Mapping[str, Key]] = {"rank": Key("a whole number from 0", is_count)}


@dataclass(frozen=True)
class Variant:
    name: str
    accelerator: str
    platforms: tuple[str, ...]
    picks: tuple[Pick, ...]
    add_on: bool
    optional: bool  # its plugin loads only for a GPU that is worth it, and none is no fault

    # Where a build gets the vendor's libraries, the default first: "conda", "system" or "none".
    runtimes: ClassVar[tuple[str, ...]] = ("none",)

    PICK: ClassVar[type[Pick]] = Pick
    KEYS: ClassVar[Mapping[str, Key]] = {
        "accelerator": Key(f"a name of {_NAME}", _is_name),
        "platforms": Key(
            f"a list of some of {', '.join(PLATFORMS)}", list_of(PLATFORMS.__contains__), tuple
        ),
        "picks": Key("[[picks]] tables", list_of(lambda pick: isinstance(pick, dict)), default=()),
        "add_on": _FLAG,
        "optional": _FLAG,
    }

    def pin_name(self, runtime: str) -> str:
        """The name, for `pin_package`, of this variant's builds with that runtime."""
        # Not NAME_system, which a request for NAME* would match.
        return f"{runtime}_{self.name}" if runtime in self.runtimes[1:] else self.name


def _class_for(accelerator: object) -> type[Variant]:
    module = f"{__name__}.{accelerator}"
    if not _is_name(accelerator) or not importlib.util.find_spec(module):
        return Variant
    found: type[Variant] = importlib.import_module(module).VARIANT
    return found


def read_variant(path: Path) -> Variant:
    where = f"variants/{path.name}"
    if not _is_name(path.stem):
        raise VariantError(f"{where}: the file's name must be {_NAME}.")
    try:
        table: dict[str, Any] = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise VariantError(f"{where}: it is not TOML in UTF-8: {error}.") from error

    kind = _class_for(table.get("accelerator"))
    if not _is_name(table.get("accelerator")):
        # It decides which other keys there are, so those cannot be judged yet.
        suspects = difflib.get_close_matches("accelerator", table, 1)
        table = {name: table[name] for name in suspects}
    values = read_table(table, kind.KEYS, where)
    values["picks"] = tuple(
        kind.PICK(**read_table(pick, kind.PICK.KEYS, f"{where}, in [[picks]]"))
        for pick in values["picks"]
    )
    if values["add_on"] and values["picks"]:
        raise VariantError(f"{where}: 'add_on' leaves no build of llama-core for 'picks' to rank.")
    return kind(name=path.stem, **values)


@functools.cache
def all_variants() -> dict[str, Variant]:
    # Editors and macOS leave hidden files beside the real ones.
    return {path.stem: read_variant(path) for path in sorted(VARIANTS_DIR.glob("[!.]*.toml"))}


def variants_for(platform: str) -> list[Variant]:
    return [variant for variant in all_variants().values() if platform in variant.platforms]


def variant_named(name: str) -> Variant | None:
    """The variant that has a pin of this name."""
    variants = all_variants().values()
    return next((v for v in variants if name in map(v.pin_name, v.runtimes)), None)
