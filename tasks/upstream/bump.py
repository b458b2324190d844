"""Moves the recipes to another version of the source, if every patch still applies to it."""

import argparse
import re

from tasks.upstream import patches
from tasks.upstream.source import CONFIG, Source, config_with
from tasks.workspace import TaskError, atomic_write, run_task


def _pin(source: Source) -> None:
    with atomic_write(CONFIG) as partial:
        partial.write_bytes(config_with(source.pins | {"build_revision": "0"}))


def bump(version: str) -> None:
    pinned = Source.pinned()
    source = pinned if version == pinned.version else Source.published(version)
    if faults := patches.faults(source.unpack()):
        listing = "".join(f"\n  {fault}" for fault in faults)
        raise TaskError(
            f"{len(faults)} of the patches cannot be applied to {version}:{listing}\n"
            f"The recipes stay at {pinned.version}. Unpack {source.archive}, "
            "fit the patches to it, and run again."
        )
    if source != pinned:
        _pin(source)
    print(f"every patch applies, and the recipes are at {version}. Next: ./pixiw run test")


def main() -> None:
    parser = argparse.ArgumentParser(prog="bump", description=__doc__)
    parser.add_argument("version", metavar="VERSION", help="of llama-cpp-python")
    typed = parser.parse_args().version
    version = typed.strip().lower().removeprefix("v")
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)+((a|b|rc|\.post)[0-9]+)?", version):
        raise TaskError(f"{typed!r} is not a version like {Source.pinned().version}.")
    bump(version)


if __name__ == "__main__":
    run_task(main)
