"""The variant table of variants/*.toml, and which cards a list of architectures serves."""

import functools
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

Version = tuple[int, int]

VARIANTS_DIR = Path(__file__).parents[1] / "data" / "variants"
PTX = "-virtual"


def parse_version(text: str) -> Version:
    major, minor = text.split(".")
    return int(major), int(minor)


def format_version(version: Version) -> str:
    return f"{version[0]}.{version[1]}"


def capability_of(architecture: str) -> Version:
    """The compute capability in a name such as 86, 120a or 90-virtual."""
    return divmod(int(architecture.removesuffix(PTX).rstrip("af")), 10)


def runs_on(architecture: str, card: Version) -> bool:
    """Machine code runs on later cards of its generation, and PTX on every later card."""
    target = capability_of(architecture)
    if architecture.removesuffix(PTX).endswith("a"):
        return card == target
    any_generation = architecture.endswith(PTX) and "f" not in architecture
    return card >= target and (any_generation or card[0] == target[0])


def pin_package(variant: str) -> str:
    return "llama-core-" + variant.replace("_", "-")


@dataclass(frozen=True)
class Pick:
    """A build that the solver may take unasked. The higher rank wins."""

    rank: int
    from_driver: Version


@dataclass(frozen=True)
class Variant:
    name: str
    accelerator: str
    platforms: tuple[str, ...]
    picks: tuple[Pick, ...]
    add_on: bool
    toolkit: Version
    driver_floor: Version
    first_driver: int
    architectures: tuple[str, ...]
    compression: str

    def rank_on(self, driver: Version) -> int:
        return max((pick.rank for pick in self.picks if driver >= pick.from_driver), default=-1)

    def serves(self, driver: Version, card: Version) -> bool:
        """Whether the default build runs on this card. PTX needs a driver as new as the toolkit."""
        return driver >= self.driver_floor and any(
            runs_on(architecture, card)
            for architecture in self.architectures
            if driver >= self.toolkit or not architecture.endswith(PTX)
        )

    def machine_code_for(self, cards: Iterable[Version]) -> list[str]:
        """The architectures that these cards run. Empty if one of them needs the PTX."""
        newest_first = [name for name in reversed(self.architectures) if not name.endswith(PTX)]
        closest = {next((n for n in newest_first if runs_on(n, card)), "") for card in cards}
        return [] if "" in closest else sorted(closest)


def _read(path: Path) -> Variant:
    table = tomllib.loads(path.read_text(encoding="utf-8"))
    floor = table.get("driver_floor", "0.0")
    return Variant(
        name=path.stem,
        accelerator=table["accelerator"],
        platforms=tuple(table["platforms"]),
        picks=tuple(
            Pick(pick["rank"], parse_version(pick.get("from_driver", floor)))
            for pick in table.get("picks", ())
        ),
        add_on=table.get("add_on", False),
        toolkit=parse_version(table.get("toolkit", "0.0")),
        driver_floor=parse_version(floor),
        first_driver=table.get("first_driver", 0),
        architectures=tuple(table.get("architectures", ())),
        compression=table.get("compression", ""),
    )


@functools.cache
def all_variants() -> dict[str, Variant]:
    return {path.stem: _read(path) for path in sorted(VARIANTS_DIR.glob("*.toml"))}


def variants_for(platform: str) -> list[Variant]:
    return [variant for variant in all_variants().values() if platform in variant.platforms]


def cuda_variants() -> list[Variant]:
    """Oldest first."""
    found = (variant for variant in all_variants().values() if variant.accelerator == "cuda")
    return sorted(found, key=lambda variant: variant.driver_floor)


def best_cuda_variant(gpus: Iterable[tuple[Version, Version]]) -> Variant | None:
    """The variant that serves most of these (driver, card) pairs; among equals, the solver's."""
    pairs = list(gpus)

    def merit(variant: Variant) -> tuple[int, int]:
        ranks = [variant.rank_on(driver) for driver, card in pairs if variant.serves(driver, card)]
        return len(ranks), min(ranks, default=0)

    best = max(cuda_variants(), key=merit)
    return best if merit(best)[0] else None
