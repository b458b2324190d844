"""The rules, on made-up and on recorded facts."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from selector import facts as f
from selector.findings import CODES
from selector.report import Report
from selector.report.text import report_lines
from selector.rules import judge
from tasks.workspace import ROOT
from tests.installs import REPORT_SCHEMA

LOADER_SOURCE = "".join(path.read_text() for path in ROOT.glob("recipes/core/loader/*.cpp"))
LOADER_CODES = sorted(set(re.findall(r'fail\((?:"\w*"|backend), "([\w-]+)"', LOADER_SOURCE)))


def some(*values):
    return st.sampled_from(values)


def several(items, most=3):
    return st.lists(items, max_size=most).map(tuple)


PREFIX = Path("/env")
CORE = f.Manifest("core", "libllama-core", "1")
BARE = f.Install(PREFIX, PREFIX / "lib/llama-core", f.Manager("conda"), (CORE,))
FILES = [
    *(
        f"lib/llama-core/lib{name}.so"
        for name in ("llama", "ggml-cpu-x64", "ggml-rpc", "ggml-cuda")
    ),
    "lib/libcudart.so.12",
]
PATHS = some(*(PREFIX / file for file in FILES), Path("/other/libllama.so.1"), Path("/"))
TEXT = st.text(max_size=8) | PATHS.map(str) | PATHS.map(lambda path: f"{path}: undefined symbol")
MESSAGE = TEXT.map(lambda text: f"{text}.")
VERSIONS = st.tuples(st.integers(0, 14), st.integers(0, 9))
CARDS = several(st.builds(f.Card, TEXT, VERSIONS))
BACKENDS = some("cpu", "cuda", "vulkan")

HOSTS = st.builds(
    f.Host,
    nvidia=st.builds(
        f.Nvidia, st.none() | TEXT, st.none() | VERSIONS, CARDS, some(None, 9, 18), st.none() | TEXT
    ),
    gpu_vendors=several(some("NVIDIA", "AMD", "Intel")),
    container=st.booleans(),
    wsl=st.booleans(),
    slurm_without_gpu=st.booleans(),
    binding_overrides=st.dictionaries(some("LLAMA_CPP_LIB_PATH", "MTMD_CPP_LIB"), PATHS),
    variables=st.dictionaries(some("LD_PRELOAD", "LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES"), TEXT),
)


def manifests(kind, **fields):
    version = some(*["1"] * 15, "2")
    return st.builds(f.Manifest, st.just(kind), TEXT, version, several(some(*FILES)), **fields)


VARIANTS = some("cpu", "cuda12", "system_cuda13", "vulkan", "cuda99", "")
OPTIONAL = [
    manifests("variant", variant=VARIANTS, accelerator=BACKENDS),
    manifests("plugin", backend=BACKENDS),
    manifests("level", level=st.integers(1, 4)),
    manifests("pin"),
]
INSTALLS = st.builds(
    f.Install,
    prefix=st.just(PREFIX),
    library_dir=st.just(PREFIX / "lib/llama-core"),
    manager=st.builds(f.Manager, some("pixi", "pixi-global", "conda", "pip"), several(TEXT)),
    manifests=st.just(())
    | st.tuples(manifests("core"), manifests("tools"), *(st.none() | m for m in OPTIONAL)).map(
        lambda found: tuple(filter(None, found))
    ),
    damaged_manifests=some(*[()] * 9, (PREFIX / "a.json",)),
    missing=st.just(()) | several(PATHS),
    libraries=st.frozensets(PATHS),
    binding=st.none()
    | st.builds(
        f.Binding, PATHS, some("1", "2"), st.booleans(), st.booleans(), st.none() | VERSIONS
    ),
    self_compiled=st.booleans(),
    records=several(
        st.builds(f.Record, TEXT, TEXT, some((), (), (PREFIX / "a",)), st.none() | PATHS)
    ),
)
LOADERS = st.builds(
    f.Loader,
    kernel=st.none() | TEXT,
    accelerator=BACKENDS,
    cpu_level=some(None, 1, 3),
    asked=some("auto") | BACKENDS,
    problems=several(
        st.builds(f.Problem, BACKENDS, some(*LOADER_CODES, "from-the-future"), MESSAGE, TEXT)
    ),
    cards=CARDS,
    cuda=st.none() | VERSIONS,
)
TRIALS = st.builds(
    f.Trial,
    unloadable=some(None, None) | MESSAGE,
    loader=LOADERS,
    mapped=several(PATHS),
    missing_symbols=several(TEXT),
    inference=st.none() | st.builds(f.Inference, BACKENDS, TEXT, st.just({}), st.floats(0, 2)),
    failure=some(None, None) | MESSAGE,
    works_on_cpu=st.booleans(),
    tools_failure=some(None, None) | MESSAGE,
)
FACTS = st.builds(
    f.Facts,
    HOSTS,
    INSTALLS,
    st.none() | TRIALS,
    some("", "gpu", "cuda", "vulkan"),
    some(False, False, True),
)


@settings(max_examples=1000)
@given(FACTS)
def test_any_facts_give_a_report_that_fits_the_schema_and_reads_back(facts):
    report = judge(facts)
    data = json.loads(json.dumps(report.to_json(), allow_nan=False))
    jsonschema.Draft202012Validator(REPORT_SCHEMA).validate(data)
    assert Report.from_json(data) == report
    assert all(line.isprintable() for line in report_lines(report))
    if report.status == "ok" and not facts.install_only:
        assert report.inference
        assert {finding.severity for finding in report.findings} <= {"note"}


@pytest.mark.parametrize("code", LOADER_CODES)
@pytest.mark.parametrize("backend", ["cpu", "cuda", "vulkan"])
def test_every_problem_of_the_loader_gets_a_fix_even_without_its_subject(code, backend):
    loader = f.Loader(problems=(f.Problem(backend, code, "it failed.", ""),))
    report = judge(f.Facts(f.Host(), BARE, f.Trial(loader=loader)))
    assert report.status != "ok"
    assert all(finding.fix for finding in report.findings)


def judge_inference(accelerator, error):
    inference = f.Inference(accelerator, "a device", {}, error)
    trial = f.Trial(loader=f.Loader(accelerator="cuda"), inference=inference)
    report = judge(f.Facts(f.Host(), BARE, trial))
    return report.status, [finding.code for finding in report.findings]


def test_gpu_that_computes_other_logits_than_the_cpu_is_broken():
    assert judge_inference("cuda", 1e-4) == ("ok", [])
    assert judge_inference("cuda", 0.5) == ("broken", ["wrong-result"])


def test_plugin_that_loads_while_the_cpu_computes_is_degraded():
    assert judge_inference("cpu", 0) == ("degraded", ["gpu-idle"])


def test_dependency_that_is_gone_is_blamed_on_its_package():
    core = f.Manifest("core", "libllama-core", "1", ("lib/llama-core/libggml-vulkan.so",))
    install = f.Install(PREFIX, PREFIX / "lib/llama-core", f.Manager("pixi"), (core,))
    message = "libggml-vulkan.so does not load: libvulkan.so.1: cannot open shared object file."
    trial = f.Trial(loader=f.Loader(problems=(f.Problem("vulkan", "library-unloadable", message),)))
    (finding,) = judge(f.Facts(f.Host(), install, trial)).findings
    assert finding.fix == "pixi reinstall libvulkan-loader"


def nvidia_host(cuda, capability):
    return f.Host(f.Nvidia("1", cuda, (f.Card("a card", capability),)), ("NVIDIA",))


NO_GPU, AMD, UNSEEN = f.Host(), f.Host(gpu_vendors=("AMD",)), f.Host(gpu_vendors=("NVIDIA",))
OLD_DRIVER, OLD_CARD = nvidia_host((11, 4), (8, 6)), nvidia_host((12, 9), (3, 7))
UNSET, ELSEWHERE = "unset LLAMA_CORE_ACCELERATOR", "run this on a host with such a GPU"


@pytest.mark.parametrize(
    ("host", "code", "asked", "require", "fix"),
    [
        (NO_GPU, "cuda-no-driver", "auto", "", "pixi add llama-core-cpu"),
        (NO_GPU, "cuda-no-driver", "cuda", "", f"{UNSET} && pixi add llama-core-cpu"),
        (NO_GPU, "cuda-no-driver", "auto", "gpu", ELSEWHERE),
        (NO_GPU, "accelerator-not-installed", "cuda", "", UNSET),
        (NO_GPU, None, "auto", "gpu", ELSEWHERE),
        (AMD, "cuda-no-driver", "auto", "gpu", "pixi add llama-core-vulkan"),
        (AMD, "cuda-no-driver", "cuda", "", f"{UNSET} && pixi add llama-core-vulkan"),
        (AMD, "cuda-no-driver", "cuda", "cuda", ELSEWHERE),
        (AMD, "accelerator-not-installed", "cuda", "cuda", ELSEWHERE),
        (UNSEEN, "cuda-no-driver", "auto", "", "install NVIDIA's driver"),
        (UNSEEN, "cuda-no-device", "auto", "", "give this user access to /dev/nvidia*"),
        (UNSEEN, None, "auto", "gpu", "pixi add llama-core-cuda12"),
        (OLD_DRIVER, "cuda-driver-too-old", "auto", "", "pixi add llama-core-vulkan"),
        (OLD_DRIVER, "cuda-driver-too-old", "cuda", "cuda", "update NVIDIA's driver to 525"),
        (OLD_DRIVER, "accelerator-not-installed", "cuda", "cuda", "update NVIDIA's driver to 525"),
        (OLD_DRIVER, None, "auto", "gpu", "pixi add llama-core-vulkan"),
        (OLD_CARD, "cuda-card-unsupported", "cuda", "cuda", ELSEWHERE),
    ],
)
def test_fix_never_leads_to_a_build_that_would_send_the_user_back(host, code, asked, require, fix):
    core = f.Manifest("core", "libllama-core", "1")
    install = f.Install(PREFIX, PREFIX / "lib/llama-core", f.Manager("pixi"), (core,))
    problems = (f.Problem("cuda", code, "none."),) if code else ()
    trial = f.Trial(loader=f.Loader(asked=asked, problems=problems))
    (finding,) = judge(f.Facts(host, install, trial, require)).findings
    assert finding.fix.startswith(fix)


def test_every_code_that_the_loader_or_a_rule_gives_is_in_the_table_and_no_other():
    rules = "".join(path.read_text() for path in ROOT.glob("selector/rules/*.py"))
    made = set(re.findall(r'(?:Finding\.of|finding)\(\s*"([\w-]+)"', rules))
    assert made | set(LOADER_CODES) == set(CODES)


def test_docs_list_each_finding_with_its_status_a_cause_and_a_fix():
    page = (ROOT / "docs/findings.md").read_text()
    rows = re.findall(r"^\| `([\w-]+)` \| (\w+) \| \S.*\S \| \S.*\S \|$", page, re.M)
    assert sorted(rows) == sorted((code, status) for code, (_, status) in CODES.items())
