"""The build task, run in a scratch clone."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from tasks.build.channel import packages_in, publish
from tasks.build.jobs import every_job, parse_architectures
from tasks.build.rebuild import differences
from tasks.upstream.source import Source
from tasks.workspace import CACHE, OUTPUT, ROOT, TaskError
from tests.installs import BARE, TOOLS, create, run, tool
from tests.rendered import recipes


def build(clone, *arguments, via=(), cache=None, status=0):
    variables = TOOLS | ({"XDG_CACHE_HOME": cache} if cache else {})
    command = (*via, sys.executable, "-m", "tasks.build", *arguments)
    return run(*command, cwd=clone, env=variables, status=status)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def digests(clone):
    script = (
        "import json; from tasks.build.jobs import every_job;"
        "print(json.dumps({job.name: job.digest() for job in every_job()}))"
    )
    return json.loads(run(sys.executable, "-c", script, cwd=clone).stdout)


def test_second_clone_builds_nothing(clone):
    assert "building" not in build(clone, "cpu").stdout
    assert set(packages_in(clone / "output")) <= set(packages_in(OUTPUT))
    assert len(packages_in(clone / "output")) == 11


def test_demo_verifies_and_answers_with_the_callers_model(clone, model):
    command = (sys.executable, "-m", "tasks.demo", "--model", model.name, "--prompt", "a")
    variables = TOOLS | {"LLAMA_CORE_CALLER_DIR": model.parent}
    report, answer = run(*command, cwd=clone, env=variables).stdout.split("\n> a\n")
    for words in (": ok", "kernel", "tokens/s"):
        assert words in report
    assert len(answer) > 8


@pytest.mark.parametrize(
    ("file", "stale"),
    [
        ("recipes/core/patches/0006-flush-the-log-at-exit.patch", "core"),
        ("recipes/core/loader/cuda.cpp", "core"),
        ("recipes/core/build-core.sh", "core"),
        ("recipes/core/configure.sh", "core plugin-blas plugin-cuda12 plugin-cuda13 plugin-vulkan"),
        ("selector/hooks/check.sh.j2", "selector"),
        ("variants/cuda12.toml", "selector"),
        ("tests/conftest.py", ""),
    ],
)
def test_edit_makes_just_the_jobs_that_read_the_file_stale(clone, file, stale):
    before = digests(clone)
    with (clone / file).open("a") as text:
        text.write("\n")
    assert [
        name for name, d in sorted(digests(clone).items()) if d != before[name]
    ] == stale.split()


def test_digest_is_in_every_build_string_and_in_the_staged_script(tmp_path):
    def rendered(job, digest):
        options = (*job.lay_out(tmp_path / job.name), "--variant", f"inputs_digest={digest}")
        variables = {"LLAMA_CORE_SOURCE_URL": Source.pinned().archive.as_uri()}
        return recipes(tmp_path, *options, env=variables)

    stages = []
    for job in every_job():
        for old, new in zip(rendered(job, "old"), rendered(job, "new"), strict=True):
            assert old["build"]["string"] != new["build"]["string"]
            stages += new.get("staging_caches", ())
    assert {stage["build"]["script"]["env"]["INPUTS_DIGEST"] for stage in stages} == {"new"}


def test_rebuilds_comparison_names_the_files_that_differ():
    v2, v3 = sorted(OUTPUT.glob("linux-64/llama-core-microarch-*-v[23]_*.conda"))
    assert differences(v2, v2) == []
    changed = " ".join(differences(v2, v3))
    assert all(
        name in changed for name in ("info/index.json", "v2/libggml-base", "v3/libggml-base")
    )
    assert "LICENSE" not in changed


@pytest.mark.parametrize(("ending", "status"), [(signal.SIGTERM, 130), (signal.SIGKILL, -9)])
def test_edited_patch_reaches_the_package_also_after_an_interruption(
    clone, tmp_path, ending, status
):
    build(clone, "cpu")
    before = packages_in(clone / "output")
    patch = clone / "recipes/binding/patches/0001-find-the-core-in-lib-llama-core.patch"
    edit(patch, "+    _llama_core.LIBRARY_DIR\n", f"+    _llama_core.LIBRARY_DIR  # {tmp_path}\n")

    command = [sys.executable, "-m", "tasks.build", "cpu"]
    with subprocess.Popen(command, cwd=clone, env=BARE | TOOLS, stdout=subprocess.PIPE) as task:
        next(line for line in task.stdout if b"building" in line)
        task.send_signal(ending)
    assert (task.returncode, packages_in(clone / "output")) == (status, before)

    try:
        assert "core is up to date" in build(clone, "cpu").stdout
    finally:
        shutil.rmtree(CACHE / "packages" / f"binding-{digests(clone)['binding']}")
    assert len(packages_in(clone / "output")) == len(before)
    channels = (clone / "output", "conda-forge")
    env = create("micromamba", tmp_path / "edited", "llama-core-python", channels=channels)
    assert str(tmp_path) in (env.site_packages / "llama_cpp/llama_cpp.py").read_text()


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (
            ["cuda11"],
            "unknown variant 'cuda11'. The variants are blas, cpu, cuda12, cuda13, vulkan, all.",
        ),
        (["--conda-build", "--platform", "linux-aarch64"], "--conda-build builds for linux-64"),
        (["metal"], "the variant metal is for osx-arm64, not for linux-64."),
        (["cuda12", "--cuda-archs", "90,hopper"], "--cuda-archs: 'hopper' is not an architecture"),
        (["cuda12", "--cuda-archs", ""], "--cuda-archs: '' is not an architecture"),
        (["all", "--cuda-archs", "70"], "--cuda-archs: cuda13 cannot be built for 70."),
    ],
)
def test_bad_argument_gets_one_error(clone, arguments, error):
    (line,) = build(clone, *arguments, status=1).stderr.splitlines()
    assert line.startswith(f"error: {error}")


def test_architectures_are_read_as_people_write_them():
    assert parse_architectures(" 8.6; SM_90, 120A 90-virtual,86-real ") == (
        "86",
        "90",
        "120a",
        "90-virtual",
    )
    with pytest.raises(TaskError):
        parse_architectures("90;$(reboot)")


@pytest.mark.parametrize("downloaded", [True, False])
def test_wrong_checksum_gets_one_error(clone, tmp_path, downloaded):
    source = Source.pinned()
    if downloaded:
        (tmp_path / "llama-core/sources").mkdir(parents=True)
        (tmp_path / "llama-core/sources" / source.archive.name).symlink_to(source.fetch())
    edit(clone / "conda_build_config.yaml", source.sha256, "f" * 64)
    (line,) = build(clone, "cpu", cache=tmp_path, status=1).stderr.splitlines()
    assert line.startswith("error: wrong checksum")
    assert source.sha256 in line


def small_disk(folder):
    folder.mkdir(exist_ok=True)
    return (tool("bwrap"), "--dev-bind", "/", "/", "--size", 2**20, "--tmpfs", folder)


def test_full_cache_disk_gets_one_error(clone, tmp_path):
    result = build(clone, "cpu", via=small_disk(tmp_path / "c"), cache=tmp_path / "c", status=1)
    (line,) = result.stderr.splitlines()
    assert line.startswith("error: the disk is too full")


def test_full_output_disk_gets_one_error_and_no_half_written_package(clone):
    script = f'"$0" -m tasks.build cpu > {os.devnull}; find output -type f -printf "%p %s\\n"'
    via = small_disk(clone / "output")
    result = run(*via, "sh", "-c", script, sys.executable, cwd=clone, env=TOOLS)
    (line,) = result.stderr.splitlines()
    assert line.startswith("error: the disk is full")
    for path, size in map(str.split, result.stdout.splitlines()):
        assert (ROOT / path).stat().st_size == int(size)


def test_packages_of_another_version_leave_the_channel(tmp_path):
    (package, *_) = OUTPUT.glob("linux-64/llama-core-cpu-*.conda")
    for job, name in (("old", "plugin-0.1-0.conda"), ("new", package.name)):
        (tmp_path / job / "linux-64").mkdir(parents=True)
        shutil.copy(package, tmp_path / job / "linux-64" / name)
        publish(tmp_path / "channel", {job: tmp_path / job})
    index = json.loads((tmp_path / "channel/linux-64/repodata.json").read_bytes())
    assert list(index["packages.conda"]) == [package.name]
    assert [path.name for path in packages_in(tmp_path / "channel")] == [package.name]
