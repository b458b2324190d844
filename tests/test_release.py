"""The release workflow and its task, with a recorder in place of the uploader."""

import json
import re
import sys

import pytest
import yaml

from selector.variants import variants_for
from selector.variants.cuda import cuda_variants
from tasks.build.jobs import NATIVE, every_job
from tasks.publishing.release import KEYSTONE
from tasks.upstream.source import Source, build_revision
from tasks.workspace import ROOT
from tests.installs import run
from tests.rendered import set_revision

VERSION = Source.pinned().version
TAG = f"v{VERSION}-{build_revision()}".removesuffix("-0")
# Twice what docs/building.md has measured on 2 cores of a Zen 5.
MINUTES_FOR_AN_ARCHITECTURE = 60


def jobs_of(workflow):
    return yaml.safe_load((ROOT / ".github/workflows" / workflow).read_bytes())["jobs"]


def release(*arguments, cwd=ROOT, **options):
    return run(sys.executable, "-m", "tasks.publishing.release", *arguments, cwd=cwd, **options)


def fill(cache, jobs):
    names = {"core": (KEYSTONE, "llama-core-tools")}
    for job in jobs:
        folder = cache / f"llama-core/packages/{job.name}-{job.digest()}/linux-64"
        folder.mkdir(parents=True)
        for name in names.get(job.name, [f"{KEYSTONE}-{job.name}"]):
            (folder / f"{name}-{VERSION}-h0_0.conda").touch()


@pytest.fixture
def upload(tmp_path):
    """Upload these jobs' packages; return the result, and the names that the uploader took."""

    def get(jobs, refused="nothing", status=0):
        fill(tmp_path / "cache", jobs)
        log, pixi = tmp_path / "log", tmp_path / "pixi"
        log.touch()
        pixi.write_text(f'#!/bin/sh\ncase "$*" in *{refused}*) exit 1;; esac\necho "$*" >> {log}\n')
        pixi.chmod(0o755)
        variables = {"XDG_CACHE_HOME": tmp_path / "cache", "PIXI_EXE": pixi}
        result = release("upload", "us", env=variables, status=status)
        return result, re.findall(rf"--user=us .*/(.*)-{VERSION}-h0_0.conda", log.read_text())

    return get


def test_new_file_in_variants_joins_the_matrix(clone):
    (clone / "variants/cuda99.toml").write_text((clone / "variants/cuda13.toml").read_text())
    matrix = json.loads(release("matrix", TAG, cwd=clone).stdout)
    assert set(matrix) == {*(v.name for v in variants_for(NATIVE)), "cuda99"} - {"cpu"}


def test_tag_of_another_version_is_refused():
    assert f"Tag {TAG}." in release("matrix", "v0.0.1", status=1).stderr


def test_later_revision_needs_a_tag_of_its_own(clone):
    set_revision(clone, 99)
    assert f"Tag v{VERSION}-99." in release("matrix", TAG, cwd=clone, status=1).stderr
    release("matrix", f"v{VERSION}-99", cwd=clone)


def test_every_job_ends_within_six_hours():
    jobs = [*jobs_of("release.yml").values(), *jobs_of("leg.yml").values()]
    assert max(job["timeout-minutes"] for job in jobs if "uses" not in job) <= 360


def test_legs_hand_on_the_cache_and_have_time_for_the_longest_variant():
    legs = [job["with"] for job in jobs_of("release.yml").values() if "uses" in job]
    assert [leg["from"] for leg in legs] == ["core", *(leg["to"] for leg in legs[:-1])]
    (minutes,) = re.findall(r"(\d+)m \./pixiw run build", str(jobs_of("leg.yml")))
    longest = max(len(variant.architectures) for variant in cuda_variants())
    assert len(legs) * int(minutes) >= longest * MINUTES_FOR_AN_ARCHITECTURE


def test_upload_sends_every_package_and_the_keystone_last(upload):
    _, sent = upload(every_job())
    assert len(set(sent)) == len(every_job()) + 1
    assert sent[-1] == KEYSTONE


def test_upload_that_fails_holds_the_keystone_back(upload):
    result, sent = upload(every_job(), refused="plugin-vulkan", status=1)
    assert f"plugin-vulkan-{VERSION}-h0_0.conda did not upload" in result.stderr
    assert sent
    assert KEYSTONE not in sent


def test_nothing_is_uploaded_while_a_plugin_is_only_a_draft(upload):
    result, sent = upload(every_job(draft=True), status=1)
    assert "not built: plugin-cuda12, plugin-cuda13" in result.stderr
    assert sent == []
