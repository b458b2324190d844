"""The upstream source archive."""

import hashlib
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path

import yaml

from tasks.workspace import CACHE, ROOT, TaskError, appearing

CONFIG = ROOT / "conda_build_config.yaml"


@dataclass(frozen=True)
class Source:
    version: str
    sha256: str

    @classmethod
    def pinned(cls) -> "Source":
        config = yaml.safe_load(CONFIG.read_bytes())
        return cls(config["source_version"][0], config["source_sha256"][0])

    @property
    def archive(self) -> Path:
        return CACHE / "sources" / f"llama_cpp_python-{self.version}.tar.gz"

    def fetch(self) -> Path:
        """The archive, downloaded if need be, and checked."""
        if not self.archive.exists():
            self._download()
        with self.archive.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
        if found != self.sha256:
            raise TaskError(
                f"wrong checksum: {self.archive} has {found}, and {CONFIG.name} wants "
                f"{self.sha256}. Correct source_sha256, or delete the file to download it again."
            )
        return self.archive

    def unpack(self) -> Path:
        """The unpatched tree."""
        tree = CACHE / "sources" / f"{self.version}-{self.sha256[:12]}"
        if not tree.exists():
            with appearing(tree) as partial, tarfile.open(self.fetch()) as archive:
                archive.extractall(partial.parent, filter="data")
                (partial.parent / f"llama_cpp_python-{self.version}").rename(partial)
        return tree

    def _download(self) -> None:
        print(f"downloading llama-cpp-python {self.version}", flush=True)
        with appearing(self.archive) as partial:
            # Given the hash, pip refuses a wrong file before it runs the archive's build backend.
            wanted = partial.with_name("requirements.txt")
            wanted.write_text(f"llama-cpp-python=={self.version} --hash=sha256:{self.sha256}\n")
            options = ["--no-deps", "--no-binary=llama-cpp-python", f"--dest={partial.parent}"]
            pip = subprocess.run(
                [sys.executable, "-m", "pip", "download", *options, "--requirement", wanted],
                capture_output=True,
                text=True,
            )
            if "DO NOT MATCH THE HASHES" in pip.stderr:
                raise TaskError(
                    f"wrong checksum: the download of llama-cpp-python {self.version} has "
                    f"{pip.stderr.split('Got')[-1].split()[0]}, and {CONFIG.name} wants "
                    f"{self.sha256}."
                )
            if pip.returncode:
                reason = pip.stderr.strip().splitlines()[-1]
                raise TaskError(f"llama-cpp-python {self.version} did not download: {reason}")
