"""Renders the hooks into a prefix."""

import sys
from pathlib import Path

import jinja2

from selector.variants.cuda import cuda_variants

SUFFIXES = ("sh", "fish", "csh", "ps1", "bat")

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
    targets = {"check.sh.j2": prefix / "share/llama-core/check.sh"}
    for suffix in SUFFIXES:
        for action in ("activate", "deactivate"):
            target = prefix / f"etc/conda/{action}.d/llama-core.{suffix}"
            targets[f"{action}.{suffix}.j2"] = target
    for name, target in targets.items():
        text = templates.get_template(name).render(saved=saved, cuda_variants=cuda_variants())
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text, newline="\r\n" if target.suffix == ".bat" else "\n")


if __name__ == "__main__":
    render(Path(sys.argv[1]))
