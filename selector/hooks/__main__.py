"""Renders the hooks into a prefix."""

import string
import sys
from pathlib import Path

import jinja2

from selector.facts.backends import gpu_backends
from selector.hooks import EXIT_STATUS
from selector.variants import all_variants

SUFFIXES = ("sh", "fish", "csh", "ps1", "bat")
_ACCELERATORS = Path(__file__).with_name("accelerators")

# Deactivation restores each of these from LLAMA_CORE_<NAME>_BEFORE. That holds "-" if the
# variable was unset, and else "=" and its value: never the empty string, which cmd cannot keep.
VARIABLES = ("LLAMA_CORE_LIB_DIR", "LLAMA_CORE_STATUS", "PKG_CONFIG_PATH")


def render(prefix: Path) -> None:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    saved = {name: f"LLAMA_CORE_{name.removeprefix('LLAMA_CORE_')}_BEFORE" for name in VARIABLES}
    context = {
        "saved": saved,
        "exit_status": EXIT_STATUS,
        "variants": list(all_variants().values()),
        "accelerators": sorted(
            p.name.removesuffix(".sh.j2") for p in _ACCELERATORS.glob("*.sh.j2")
        ),
        "gpu_backends": gpu_backends,
        "capitals": string.ascii_uppercase,
    }
    targets = {"check.sh.j2": prefix / "share/llama-core/check.sh"}
    for suffix in SUFFIXES:
        for action in ("activate", "deactivate"):
            target = prefix / f"etc/conda/{action}.d/llama-core.{suffix}"
            targets[f"{action}.{suffix}.j2"] = target
    for name, target in targets.items():
        text = templates.get_template(name).render(context)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text, newline="\r\n" if target.suffix == ".bat" else "\n")


if __name__ == "__main__":
    render(Path(sys.argv[1]))
