"""The other platforms, as far as a linux-64 machine can test them without compiling."""

import functools
import json
import os
import time
from pathlib import PurePosixPath, PureWindowsPath

import pytest

from selector.errors import ChildError
from selector.facts.layout import library_name
from selector.probes.spawned import Spawned
from tasks.build.jobs import NATIVE, platforms
from tests.installs import MANAGERS
from tests.rendered import index_entry, our_recipes, self_contained, solve, write_channel

OTHERS = [platform for platform in platforms() if platform != NATIVE]

# The driver's CUDA, what the user asks for, the build of llama-core, and its plugin.
WITH_CUDA = [
    ("", "llama-core", "auto", "vulkan"),
    ("12.4", "llama-core", "cuda12", "cuda"),
    ("13.1", "llama-core", "cuda13", "cuda"),
    ("", "llama-core-cuda12", "cuda12_any", "cuda"),
    ("13.1", "llama-core-vulkan", "vulkan", "vulkan"),
]
TABLE = [
    *((platform, *row) for platform in ("linux-aarch64", "win-64") for row in WITH_CUDA),
    ("osx-arm64", "", "llama-core", "metal", "metal"),
    ("osx-arm64", "", "llama-core-cpu", "cpu", None),
]


@pytest.fixture(scope="module")
def rendered(shared, rendered_channel):
    def render(folder):
        recipes = {platform: our_recipes(folder, platform) for platform in OTHERS}
        (folder / "recipes.json").write_text(json.dumps(recipes))
        records = json.loads((rendered_channel.parent / "records.json").read_bytes())
        records += [index_entry(r, platform) for platform in OTHERS for r in recipes[platform]]
        write_channel(folder / "channel", self_contained(records))

    return shared("platforms", render)


@pytest.mark.parametrize(("platform", "cuda", "spec", "build", "plugin"), TABLE)
@pytest.mark.parametrize("manager", MANAGERS)
def test_solver_picks(rendered, tmp_path, manager, platform, cuda, spec, build, plugin):
    specs = (spec, "llama-core-python")
    solution = solve(manager, tmp_path, rendered / "channel", *specs, cuda=cuda, platform=platform)
    assert solution["llama-core"][1].rpartition("_h")[0] == build
    native = {name for name in solution if name.startswith("lib") or "microarch" in name}
    assert native == {"libllama-core", *([f"libllama-core-{plugin}"] if plugin else [])}


@pytest.mark.parametrize("platform", OTHERS)
def test_every_build_script_exists_and_is_for_the_platforms_shell(rendered, platform):
    recipes = json.loads((rendered / "recipes.json").read_bytes())[platform]
    steps = [step for recipe in recipes for step in recipe.get("staging_caches") or [recipe]]
    for script in {step["build"]["script"]["file"] for step in steps}:
        assert script.endswith(".bat" if platform == "win-64" else ".sh")
        assert list(rendered.glob(f"*-{platform}/recipes/*/{script}"))


@pytest.mark.parametrize(
    ("path", "name"),
    [
        (PurePosixPath("/e/libllama.so.0.0.1"), "libllama"),
        (PurePosixPath("/e/libggml-cpu-armv8.2_1.so"), "libggml-cpu-armv8.2_1"),
        (PurePosixPath("/e/libggml-base.0.9.dylib"), "libggml-base"),
        (PureWindowsPath(r"C:\e\ggml-cpu-x64.dll"), "libggml-cpu-x64"),
        (PureWindowsPath(r"C:\e\cublasLt64_12.DLL"), "libcublasLt"),
        (PureWindowsPath(r"C:\e\vulkan-1.dll"), "libvulkan"),
        (PureWindowsPath(r"C:\e\llama-cli.exe"), ""),
    ],
)
def test_library_has_one_name_on_every_platform(path, name):
    assert library_name(path) == name


def test_spawned_child_answers():
    assert Spawned(os.getppid, 60).result() == os.getpid()


@pytest.mark.parametrize(
    ("function", "seconds", "cause"),
    [
        (functools.partial(time.sleep, 60), 0.5, "did not answer within 0.5 s"),
        (functools.partial(os._exit, 7), 60, "ended with status 7"),
        (functools.partial(int, "x"), 60, "ended with status 1: ValueError"),
    ],
)
def test_spawned_child_that_fails_is_one_error(function, seconds, cause):
    with pytest.raises(ChildError, match=cause):
        Spawned(function, seconds).result()
