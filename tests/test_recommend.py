"""recommend, for this host and for clusters."""

import json
from pathlib import Path

import pytest

from selector import host_file
from selector.facts import Card, Host, Nvidia


def write_host(path, cuda=None, *capabilities, encoding="utf-8"):
    cards = tuple(Card("Grafikkarte für Tests", capability) for capability in capabilities)
    data = {"schema": 1, "host": host_file.host_to_json(Host(Nvidia("1.0", cuda, cards)))}
    path.write_text(json.dumps(data, indent=1, ensure_ascii=False), encoding, newline="\r\n")
    return path


def recommend(env, *hosts, **options):
    return json.loads(env.selector("recommend", "--json", *hosts, **options).stdout)


@pytest.mark.parametrize(
    ("nodes", "variant"),
    [
        ([(None,)], "cpu"),
        ([(None,), ((13, 1), (9, 0))], "cuda13"),
        ([((13, 1), (9, 0)), ((13, 0), (7, 0))], "cuda12"),
        ([((13, 1), (9, 0)), ((12, 2), (8, 0))], "cuda12"),
        ([((13, 1), (9, 0)), ((11, 4), (3, 7))], "cuda13"),
        ([((11, 4), (7, 0))], "vulkan"),
    ],
)
def test_cluster_gets_the_variant_that_serves_most_cards(env, tmp_path, nodes, variant):
    files = [write_host(tmp_path / f"{n}.json", *node) for n, node in enumerate(nodes)]
    answer = recommend(env, *files)
    assert answer["variant"] == variant
    assert [host["name"] for host in answer["hosts"]] == list(map(str, files))


def test_inspects_json_is_a_host_file(env, driver, tmp_path):
    (tmp_path / "gpu.json").write_text(env.selector("inspect", "--json", env=driver("13.1")).stdout)
    command, reason = env.selector("recommend", tmp_path / "gpu.json").stdout.splitlines()
    assert command.endswith(" llama-core-cuda13")
    assert reason == f"# {tmp_path}/gpu.json:  uses NVIDIA H100 80GB HBM3"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_host_file_as_windows_saves_it_reads_the_same(tmp_path, encoding):
    path = write_host(tmp_path / "a.json", (12, 4), (8, 6), encoding=encoding)
    assert host_file.read_host_file(path).nvidia.gpus == [((12, 4), (8, 6))]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it is not JSON"),
        ("[" * 100_000, "it is not JSON"),
        ("[]", "no field 'schema'"),
        ('{"schema": true}', "'schema' cannot be true"),
        ('{"schema": 2}', "schema 2, and this selector reads 1; update"),
        ('{"schema": 1, "status": "ok"}', "no field 'host'"),
        ('{"schema": 1, "host": {"nvidia": {"cuda": 12.4, "cards": []}}}', "'cuda' cannot be 12.4"),
        ('{"schema": 1, "host": {"nvidia": {"cuda": "new", "cards": []}}}', "not a version"),
        ('{"schema": 1, "host": {"nvidia": {"cards": [{"name": "x"}]}}}', "no field 'capability'"),
        (Path("/dev/zero"), "larger than 1 MiB"),
        (Path("/no/such.json"), "No such file"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_host_file_is_refused_with_its_name_and_the_cause(env, tmp_path, content, cause):
    path = content if isinstance(content, Path) else tmp_path / "node 7.json"
    if path is not content:
        path.write_text(content)
    (line,) = env.selector("recommend", path, status=2).stderr.splitlines()
    assert (str(path) in line, cause in line) == (True, True), line
