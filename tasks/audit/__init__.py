"""Checks an environment's llama-core packages by reading their files, not their build flags."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile

from tasks.accelerators import accelerator_named, special_accelerators
from tasks.audit.instructions import EXTENSIONS, extensions_in

_GLIBC = re.compile(r"(lib(c|m|dl|rt|pthread|util)|ld-linux-(x86-64|aarch64))\.so")
_COMPANIONS = ("llama", "mtmd", "ggml", "ggml-base", "ggml-rpc", "ggml-trial")

# What a level's library must hold, and all that it may.
_V3 = {"sse4.2", "avx", "f16c", "fma", "bmi2", "avx2"}
_LEVELS = {2: ("sse4.2", {"sse4.2"}), 3: ("avx2", _V3), 4: ("avx512f", _V3 | {"avx512f"})}

# What each kernel is there for. Its manifest would not show flags that the build has lost.
_X86_KERNELS: dict[str, set[str]] = {
    "x64": set(),
    "sse42": {"sse4.2"},
    "sandybridge": {"avx"},
    "ivybridge": {"f16c"},
    "piledriver": {"fma"},
    "haswell": {"avx2"},
    "alderlake": {"avxvnni"},
    "skylakex": {"avx512f"},
    "cannonlake": {"avx512f"},
    "cascadelake": {"avx512vnni"},
    "icelake": {"avx512vnni"},
    "cooperlake": {"avx512bf16"},
    "zen4": {"avx512bf16"},
    "sapphirerapids": {"amx-int8"},
}
_ARM_KERNELS: dict[str, set[str]] = {
    "armv8.0_1": set(),
    "armv8.2_1": {"dotprod"},
    "armv8.2_2": {"dotprod", "fp16"},
    "armv8.2_3": {"dotprod", "sve"},
    **{f"armv{name}": {"sve", "i8mm"} for name in ("8.6_1", "8.6_2", "9.2_1", "9.2_2")},
}
_HALLMARKS = {"linux-64": _X86_KERNELS, "linux-aarch64": _ARM_KERNELS}


@dataclass(frozen=True)
class _Elf:
    path: Path
    machine: str
    needed: list[str]
    rpath: list[str]

    @classmethod
    def read(cls, path: Path) -> "_Elf | None":
        with path.open("rb") as file:
            if path.is_symlink() or file.read(4) != b"\x7fELF":
                return None
            elf = ELFFile(file)
            section = elf.get_section_by_name(".dynamic")
            assert isinstance(section, DynamicSection)
            tags: list[Any] = list(section.iter_tags())
            needed = [tag.needed for tag in tags if tag.entry.d_tag == "DT_NEEDED"]
            # Only DT_RPATH counts: LD_LIBRARY_PATH would come before a DT_RUNPATH.
            rpath = ":".join(tag.rpath for tag in tags if tag.entry.d_tag == "DT_RPATH")
            return cls(path, elf["e_machine"], needed, rpath.split(":"))


class Audit:
    def __init__(self, prefix: Path) -> None:
        self._prefix = prefix
        self._private = prefix / "lib/llama-core"
        self._records = self._by("name", "conda-meta")
        self._manifests = self._by("package", "share/llama-core")

    def _by(self, key: str, folder: str) -> dict[str, Any]:
        found = (json.loads(path.read_bytes()) for path in (self._prefix / folder).glob("*.json"))
        return {entry[key]: entry for entry in found}

    def _hallmarks(self) -> dict[str, set[str]]:
        return _HALLMARKS[self._records["libllama-core"]["subdir"]]

    def _provided(self, package: str) -> set[str]:
        """The names of the files in a package and in those that it depends on directly."""
        record = self._records[package]
        names = [package, *(spec.split()[0] for spec in record["depends"])]
        files = (file for name in names for file in self._records.get(name, {}).get("files", ()))
        return {Path(file).name for file in files}

    def _linking(self, package: str, elf: _Elf) -> Iterator[str]:
        first = Path(os.path.normpath(elf.rpath[0].replace("$ORIGIN", str(elf.path.parent))))
        if not elf.rpath[0].startswith("$ORIGIN") or first != self._private:
            yield f"lib/llama-core is not first in its RPATH, {':'.join(elf.rpath)!r}"

        provided = self._provided(package)
        manifest, variant = self._manifests[package], self._manifests.get("llama-core")
        backend = manifest.get("backend", "")
        provided.update(accelerator_named(backend).driver_libraries)
        if variant and variant["accelerator"] == backend and variant["runtime"] != "none":
            # The variant brings the runtime, or leaves it to the system by design.
            provided |= self._provided("llama-core")
            if variant["runtime"] == "system":
                provided.update(manifest["runtime"])
        for name in elf.needed:
            if name not in provided and not _GLIBC.match(name):
                yield f"it needs {name}, which no declared dependency holds"

    def _instructions(self, manifest: Any, elf: _Elf) -> Iterator[str]:
        kernels = {f"libggml-cpu-{k['name']}.so": k for k in manifest.get("kernels", ())}
        required: set[str] = set()
        allowed: set[str] = set()
        if elf.path.name in kernels:
            kernel = kernels[elf.path.name]
            allowed = set(kernel["features"]) & EXTENSIONS
            required = set(self._hallmarks()[kernel["name"]])
            if elf.machine == "EM_X86_64":
                # With AVX, the compiler writes SSE4 in AVX's encoding.
                required |= allowed - {"sse4.2"} if "avx" in allowed else allowed
            elif "sme" in allowed:
                allowed.add("sve2")  # part of Armv9, as SME is
        elif manifest["kind"] == "level":
            sign, allowed = _LEVELS[manifest["level"]]
            required = {sign}
        found = extensions_in(elf.path, elf.machine)
        if required - found:
            yield f"it holds no instruction of {', '.join(sorted(required - found))}"
        if found - allowed:
            yield f"it uses {', '.join(sorted(found - allowed))}, which its hosts may lack"

    def _package(self, package: str) -> Iterator[str]:
        manifest = self._manifests[package]
        expected = [self._prefix / file for file in manifest.get("files", ())]
        expected.append(self._prefix / f"share/llama-core/{package}.flat")
        if manifest["kind"] == "core":
            expected += [self._private / f"lib{name}.so" for name in _COMPANIONS]
            expected += [self._private / f"libggml-cpu-{name}.so" for name in self._hallmarks()]
        yield from (f"{path.name}: it is missing" for path in set(expected) if not path.exists())

        accelerator = accelerator_named(manifest.get("backend", ""))
        for file in self._records[package]["files"]:
            path = self._prefix / file
            for each in special_accelerators().values():
                if vendor := each.vendor_of(path.name):
                    yield f"{path.name}: it is {vendor}'s, and must not be in {package}"
            if path.exists() and (elf := _Elf.read(path)):
                faults = [*self._linking(package, elf), *self._instructions(manifest, elf)]
                faults += accelerator.plugin_faults(manifest, elf.path)
                if path not in expected:
                    faults.append("the manifest does not list it")
                yield from (f"{path.name}: {fault}" for fault in faults)

    def builds(self) -> dict[str, str]:
        """NAME-VERSION-BUILD of each package that has a manifest."""
        records = (self._records[name] for name in self._manifests)
        return {record["name"]: "{name}-{version}-{build}".format(**record) for record in records}

    def faults(self, packages: Sequence[str] = ()) -> list[str]:
        """In these packages, or else in every package that has a manifest."""
        if not self._manifests:
            return [f"{self._prefix} holds no package of ours"]
        return [fault for name in packages or self._manifests for fault in self._package(name)]
