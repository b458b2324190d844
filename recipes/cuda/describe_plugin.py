"""Write the fields of a built CUDA plugin's manifest, as JSON."""

import argparse
import json
import os
import re
import subprocess
from pathlib import Path


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def architectures(plugin: Path, listing: str) -> list[str]:
    names = set(re.findall(r"\.sm_(\d+[af]?)\.", output_of("cuobjdump", listing, plugin)))
    return sorted(names, key=lambda name: (int(name.rstrip("af")), name))


def runtime(plugin: Path) -> list[str]:
    """The toolkit's libraries that it links, in load order: cuBLAS needs cuBLASLt."""
    if plugin.suffix == ".dll":
        linked = output_of("dumpbin", "/dependents", plugin)
    else:
        linked = output_of(os.environ["READELF"], "--dynamic", plugin)
    names = re.findall(r"(?:lib)?cu(?:dart|blas|blasLt)(?:\.so\.\d+|64_\d+\.dll)", linked)
    return sorted(names, reverse=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plugin", type=Path)
    plugin = parser.parse_args().plugin
    fields = {
        "backend": "cuda",
        "toolkit": os.environ["CUDA_TOOLKIT"],
        "driver_floor": os.environ["CUDA_DRIVER_FLOOR"],
        "machine_code": architectures(plugin, "--list-elf"),
        "ptx": architectures(plugin, "--list-ptx"),
        "runtime": runtime(plugin),
    }
    print(json.dumps(fields))


if __name__ == "__main__":
    main()
