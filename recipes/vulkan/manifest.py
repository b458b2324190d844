"""Write share/llama-core/PACKAGE.json from the files that a build has just installed."""

import argparse
import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any

PREFIX = Path(os.environ["PREFIX"])
ROOT = Path(os.environ.get("LIBRARY_PREFIX", PREFIX))  # on Windows, the folder Library


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def describe_kernel(name: str, command: str) -> dict[str, Any]:
    """The features that the compiler could use, and on x86-64 the level that admits them."""
    if arm := re.search(r"-march=armv[\d.]+-a(\S*)(?!.*-march=)", command):
        features = [tag for tag in arm[1].split("+")[1:] if not tag.startswith("no")]
        return {"name": name, "features": features}
    features = re.findall(r"(?<= )-m([\w.-]+)(?= )", command)
    level = 1 + sum(feature in features for feature in ("sse4.2", "avx", "avx512f"))
    return {"name": name, "level": level, "features": features}


def kernels(files: list[Path]) -> list[dict[str, Any]]:
    """The CPU kernels, best first."""
    installed = {file.stem.removeprefix("lib") for file in files}
    found = []
    for entry in json.loads(Path("build/compile_commands.json").read_text()):
        command = entry["command"].replace("\\", "/")
        target = re.search(r"/(ggml-cpu-([\w.]+))\.dir/ggml-cpu/ggml-cpu\.c\.o", command)
        if target and target[1] in installed:
            found.append(describe_kernel(target[2], command))
    # Of two kernels that one CPU can run, upstream scores the one with more features higher.
    return sorted(found, key=lambda kernel: len(kernel["features"]))[::-1]


def cuda_code(plugin: Path) -> dict[str, list[str]]:
    """The architectures inside a CUDA plugin, and the toolkit libraries that it links."""

    def architectures(listing: str) -> list[str]:
        names = set(re.findall(r"\.sm_(\d+[af]?)\.", output_of("cuobjdump", listing, plugin)))
        return sorted(names, key=lambda name: (int(name.rstrip("af")), name))

    if plugin.suffix == ".dll":
        linked = output_of("dumpbin", "/dependents", plugin)
    else:
        linked = output_of(os.environ["READELF"], "--dynamic", plugin)
    runtime = re.findall(r"(?:lib)?cu(?:dart|blas|blasLt)(?:\.so\.\d+|64_\d+\.dll)", linked)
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
        matches = sorted(ROOT.glob(pattern))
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

    target = ROOT / "share/llama-core" / f"{args.package}.json"
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(json.dumps(manifest, indent=2) + "\n")


if __name__ == "__main__":
    main()
