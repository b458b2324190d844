"""Write share/llama-core/PACKAGE.json from the files that a build has just installed."""

import argparse
import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any

PREFIX = Path(os.environ["PREFIX"])


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def level_of(features: list[str]) -> int:
    """The x86-64 level under which LLAMA_CORE_CPU admits a kernel."""
    return 1 + sum(feature in features for feature in ("sse4.2", "avx", "avx512f"))


def kernels(files: list[Path]) -> list[dict[str, Any]]:
    """The CPU kernels, best first, each with the features that the compiler could use."""
    commands = json.loads(Path("build/compile_commands.json").read_text())
    found: list[dict[str, Any]] = []
    for entry in commands:
        target = re.search(r"/ggml-cpu-(\w+)\.dir/ggml-cpu/ggml-cpu\.c\.o", entry["command"])
        if target and any(file.name == f"libggml-cpu-{target[1]}.so" for file in files):
            features = re.findall(r"(?<= )-m([\w.-]+)(?= )", entry["command"])
            found.append({"name": target[1], "level": level_of(features), "features": features})
    # Of two kernels that one CPU can run, upstream scores the one with more features higher.
    return sorted(found, key=lambda kernel: len(kernel["features"]))[::-1]


def cuda_code(plugin: Path) -> dict[str, list[str]]:
    """The architectures inside a CUDA plugin, and the toolkit libraries that it links."""

    def architectures(listing: str) -> list[str]:
        names = set(re.findall(r"\.sm_(\d+[af]?)\.", output_of("cuobjdump", listing, plugin)))
        return sorted(names, key=lambda name: (int(name.rstrip("af")), name))

    linked = output_of(os.environ["READELF"], "--dynamic", plugin)
    runtime = re.findall(r"\[(libcu(?:dart|blas|blasLt)\.so\.\d+)\]", linked)
    return {
        "machine_code": architectures("--list-elf"),
        "ptx": architectures("--list-ptx"),
        # In load order: cuBLAS needs cuBLASLt.
        "runtime": sorted(runtime, reverse=True),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package")
    parser.add_argument("kind", choices=["core", "tools", "level", "plugin"])
    parser.add_argument("patterns", nargs="*", help="the package's programs and libraries")
    parser.add_argument("--fields", type=json.loads, default={}, help="more fields, as JSON")
    args = parser.parse_args()

    files: list[Path] = []
    for pattern in args.patterns:
        matches = sorted(PREFIX.glob(pattern))
        if not matches:
            parser.error(f"the build installed no {pattern}")
        files += matches
    commit = output_of("git", "-C", "vendor/llama.cpp", "rev-parse", "HEAD").strip()
    manifest = {
        "schema": 1,
        "kind": args.kind,
        "package": args.package,
        "version": os.environ["PKG_VERSION"],
        "source_commit": commit,
        "files": [file.relative_to(PREFIX).as_posix() for file in files],
        **args.fields,
    }
    if args.kind == "core":
        manifest["kernels"] = kernels(files)
    if manifest.get("backend") == "cuda":
        manifest |= cuda_code(files[0])

    target = PREFIX / "share/llama-core" / f"{args.package}.json"
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(json.dumps(manifest, indent=2) + "\n")


if __name__ == "__main__":
    main()
