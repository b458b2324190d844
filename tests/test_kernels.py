"""Our tuned matrix products compute what plain arithmetic does, on each kernel that can run."""

import functools
import itertools
import os
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from tasks.upstream.source import Source
from tasks.workspace import ROOT
from tests.installs import INFO, TOOLS, is_text, kernel_taken, run, tool

# One kernel for each way in which our code compiles.
KERNELS = ("ivybridge", "haswell", "alderlake", "skylakex", "icelake", "zen4")
TYPES = (
    *("q4_0", "q5_0", "q5_1", "q8_0", "iq4_nl", "mxfp4"),
    *("q2_K", "q3_K", "q4_K", "q5_K", "q6_K", "iq4_xs"),
)
FORMS = ("dense", "sequences", "heads", "experts-up", "experts-down")
ROUNDING = 1e-6  # one wrong product of 2048 is an error of about 5e-4


@pytest.fixture(scope="module")
def products(shared, env):
    def build(folder):
        run(
            *(tool("g++"), "-O2", Path(__file__).with_name("products.cpp")),
            *(f"-I{env.prefix}/include/llama-core", f"-L{env.lib}", f"-Wl,-rpath,{env.lib}"),
            *("-lggml", "-lggml-base", "-o", folder / "products"),
            env=TOOLS,
        )

    return shared("products", build) / "products"


class Case(NamedTuple):
    type: str
    place: str
    form: str
    shape: str
    digest: str
    error: str


@pytest.fixture(scope="module")
def multiply(env, products):
    @functools.cache
    def cases(kernel, tuning=None):
        score = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).ggml_backend_score())"
        if not int(run(env.python, "-c", score, env.lib / f"libggml-cpu-{kernel}.so").stdout):
            pytest.skip(f"this CPU cannot run the kernel {kernel}")
        result = run(products, env=INFO | {"LLAMA_CORE_CPU": kernel, "LLAMA_CORE_TUNING": tuning})
        assert kernel_taken(result.stderr) == kernel
        return [Case(*line.split()) for line in result.stdout.splitlines()]

    return cases


def wrong(cases):
    return [case for case in cases if not float(case.error) <= ROUNDING]


@pytest.mark.parametrize("kernel", KERNELS)
def test_products_are_right_at_every_edge_of_a_tile(multiply, kernel):
    cases = multiply(kernel)
    plain = {(case.type, case.form) for case in cases if case.place == "CPU"}
    assert plain == set(itertools.product(TYPES, FORMS))
    repacked = {case.type for case in cases if case.place == "CPU_REPACK"}
    assert kernel == "ivybridge" or repacked >= {"q4_0", "iq4_nl", "mxfp4", "q4_K"}
    assert wrong(cases) == []


def test_tuning_off_runs_other_code_that_is_right_too(multiply):
    ours, upstreams = multiply("haswell"), multiply("haswell", "off")
    assert wrong(upstreams) == []
    # Panels add their terms in another order than upstream does, so the last bits differ.
    pairs = zip(ours, upstreams, strict=True)
    differing = {one.type for one, other in pairs if one.digest != other.digest}
    assert differing >= {"q4_0", "q5_0", "q8_0", "iq4_nl"}


@pytest.mark.parametrize(("value", "same_as"), [(" oFF\t", "off"), ("on", None), ("offf", None)])
def test_only_the_word_off_turns_tuning_off(multiply, value, same_as):
    assert multiply("haswell", value) == multiply("haswell", same_as)


def test_upstreams_code_builds_without_the_kernel_folder(tmp_path):
    recipe, source, build = tmp_path / "core", tmp_path / "vendor/llama.cpp", tmp_path / "build"
    shutil.copytree(ROOT / "recipes/core", recipe, ignore=shutil.ignore_patterns("kernels"))
    unused = shutil.ignore_patterns(".git", "*.gguf")
    shutil.copytree(Source.pinned().unpack() / "vendor/llama.cpp", source, ignore=unused)
    run(tool("git"), "apply", *sorted(recipe.glob("patches/*.patch")), cwd=tmp_path)
    run(
        *(tool("cmake"), "-S", source, "-B", build, "-G", "Ninja", "-C", recipe / "options.cmake"),
        *("-DGGML_CPU_ALL_VARIANTS=ON", f"-DLLAMA_CORE_CMAKE={recipe}/core.cmake"),
        *("-DLLAMA_BUILD_COMMON=OFF", "-DLLAMA_BUILD_APP=OFF"),
        *(f"-DCMAKE_{language}_FLAGS_RELEASE=-O0" for language in ("C", "CXX")),
        env=TOOLS,
    )
    run(tool("cmake"), "--build", build, "--target", "ggml-cpu-x64", env=TOOLS)
    symbols = run(tool("nm"), "--dynamic", build / "bin/libggml-cpu-x64.so").stdout
    assert "ggml_backend_init" in symbols
    assert "llama_core" not in symbols


def test_more_threads_than_cpus_pass_the_barrier_with_the_same_text(env, model):
    one_cpu = (tool("taskset"), "--cpu-list", min(os.sched_getaffinity(0)))
    alone, crowded = (env.generate(model, "-t", n, via=one_cpu).stdout for n in (1, 8))
    assert is_text(alone)
    assert crowded == alone
