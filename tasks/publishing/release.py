"""The release workflow's steps: what to build, a check, and an upload of all variants or none."""

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from selector.variants import variants_for
from tasks.accelerators import plugin_package
from tasks.build.channel import packages_in, publish
from tasks.build.jobs import NATIVE, every_job
from tasks.build.rattler_build import cached
from tasks.upstream.source import CONFIG, Source, build_revision
from tasks.workspace import CACHE, ROOT, TaskError, pixi_run, run_task

# Every variant needs this package at its own version, so no solver takes one before it is there.
KEYSTONE = "libllama-core"
_TOKEN = "ANACONDA_API_TOKEN"


def matrix(tag: str) -> list[str]:
    """The variants that have a plugin to compile."""
    version, revision = Source.pinned().version, build_revision()
    wanted = f"v{version}-{revision}" if revision else f"v{version}"
    if tag != wanted:
        raise TaskError(
            f"the tag is {tag!r}, and {CONFIG.name} has {version}, revision {revision}. "
            f"Tag {wanted}."
        )
    return [variant.name for variant in variants_for(NATIVE) if plugin_package(variant)]


def _built(draft: bool = False) -> dict[str, Path]:
    """The folders of every variant's default build, which no draft or narrowed build passes for."""
    folders = {job.name: cached(job) for job in every_job(draft=draft)}
    if missing := [name for name, folder in folders.items() if not packages_in(folder)]:
        raise TaskError(
            f"nothing was uploaded, since these are not built: {', '.join(missing)}. "
            f"Run: ./pixiw run build all{' --draft' if draft else ''}"
        )
    return folders


def check(folders: Mapping[str, Path]) -> None:
    """Install, audit and load every variant, from a channel of exactly these packages."""
    # It runs other people's packages, which have no use for the token.
    variables = {name: value for name, value in os.environ.items() if name != _TOKEN}
    with tempfile.TemporaryDirectory(dir=CACHE, prefix="release-") as channel:
        publish(Path(channel), folders)
        command = (*pixi_run("dev"), "python", "-m", "tasks.publishing.inspection", channel)
        if subprocess.run(command, cwd=ROOT, env=variables, stdin=subprocess.DEVNULL).returncode:
            raise TaskError("nothing was uploaded, since the check failed; its message is above.")


def upload(owner: str) -> None:
    if not owner.strip():
        raise TaskError("the owner of the channel is empty.")
    folders = _built()
    check(folders)
    packages = [folder / package for folder in folders.values() for package in packages_in(folder)]
    packages.sort(key=lambda path: path.name.rsplit("-", 2)[0] == KEYSTONE)
    command = (*pixi_run("upload"), "anaconda", "upload", f"--user={owner}", "--skip-existing")
    for package in packages:  # one at a time, since the client would sort them by name
        if subprocess.run([*command, package], stdin=subprocess.DEVNULL).returncode:
            raise TaskError(f"{package.name} did not upload. Run again to resume.")
    print(f"{owner} has all {len(packages)} packages of {Source.pinned().version}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="release", description=__doc__)
    steps = parser.add_subparsers(dest="step", required=True)
    listing = steps.add_parser("matrix", help="print the variants to build, as JSON")
    listing.add_argument("tag", metavar="TAG", help="vVERSION, or vVERSION-REVISION")
    checking = steps.add_parser("check", help="install, audit and load every variant in the cache")
    checking.add_argument("--draft", action="store_true", help="those of `build all --draft`")
    sending = steps.add_parser("upload", help="check, then upload every variant from the cache")
    sending.add_argument("owner", metavar="OWNER", help="the Anaconda account of the channel")
    args = parser.parse_args()
    if args.step == "matrix":
        print(json.dumps(matrix(args.tag)))
    elif args.step == "check":
        check(_built(args.draft))
    else:
        upload(args.owner)


if __name__ == "__main__":
    run_task(main)
