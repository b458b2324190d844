"""The checks of one half. Each returns its evidence, or raises CheckError."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from selector.rules.results import TOLERANCE
from selector.seeded_model import Shape
from tasks.gpu_kit.on_host import decisions, operations
from tasks.gpu_kit.on_host.half import HIDING, Half
from tasks.gpu_kit.on_host.processes import CheckError, run
from tasks.gpu_kit.on_host.workload import Workload, seeded

Evidence = dict[str, Any]

_ON_CPU = {"LLAMA_CORE_ACCELERATOR": "cpu"}
_BENCH_FIELDS = (
    *("backends", "gpu_info", "cpu_info", "n_threads", "model_size", "model_n_params"),
    *("n_prompt", "n_gen", "avg_ts", "stddev_ts"),
)


def _expect(found: Evidence, wanted: Evidence) -> Evidence:
    if found != wanted:
        raise CheckError("unexpected", f"it gave {found}, and should give {wanted}.", **found)
    return found


@dataclass(frozen=True)
class Checks:
    half: Half
    workload: Workload
    scratch: Path

    def verify(self, deadline: float) -> Evidence:
        half = self.half
        report = decisions.verify(half, half.asked, deadline, "--require", half.backend)
        evidence = {key: report[key] for key in ("status", "selected", "inference", "findings")}
        if faults := decisions.faults(report):
            raise CheckError(faults[0]["code"], faults[0]["message"], **evidence)
        wanted = {"status": "ok", "accelerator": half.backend, "codes": []}
        _expect(decisions.verifys_decision(report), wanted)
        return evidence

    def decisions(self, deadline: float) -> Evidence:
        """Fails only if no answer comes: the right one depends on the host."""
        return decisions.decisions(self.half, deadline)

    def hidden_device(self, deadline: float) -> Evidence:
        backend = self.half.backend
        report = decisions.verify(self.half, self.half.asked | {HIDING[backend]: ""}, deadline)
        wanted = {
            "status": "degraded",
            "accelerator": "cpu",
            "codes": [f"{backend}-devices-hidden"],
        }
        return _expect(decisions.verifys_decision(report), wanted)

    def _in_binding(self, action: str, variables: dict[str, str], deadline: float) -> Any:
        command = (f"{__package__}.in_binding", action, seeded(self.scratch, Shape(), deadline))
        return self.half.python(*command, variables=variables, deadline=deadline).answer()

    def binding(self, deadline: float) -> Evidence:
        found = self._in_binding("generate", self.half.required, deadline)
        reference = self._in_binding("generate", _ON_CPU, deadline)
        pairs = list(zip(found.pop("logits"), reference.pop("logits"), strict=True))
        error = sum((a - b) ** 2 for a, b in pairs) / sum(b**2 for _, b in pairs)
        if not error <= TOLERANCE:
            raise CheckError("wrong-result", f"its logits differ from the CPU's by {error:.2g}.")
        return _expect(found, reference | {"accelerator": self.half.backend}) | {"error": error}

    def forked_child(self, deadline: float) -> Evidence:
        found = self._in_binding("fork", self.half.required, deadline)
        works = {"accelerator": self.half.backend, "tokens": max(found["parent"]["tokens"], 1)}
        wanted = {"fork": {"refused": ["forked-after-gpu"]}, "spawn": works, "parent": works}
        return _expect(found, wanted)

    def operations(self, deadline: float) -> Evidence:
        gpus = decisions.loaders_decision(self.half, self.half.asked, deadline)["gpus"]
        if not gpus:
            raise CheckError("cases-skipped", "the loader took no GPU.")
        return operations.check_operations(
            self.half, next(iter(gpus)), self.workload.cases, deadline
        )

    def _bench(self, backend: str, variables: dict[str, str], deadline: float) -> Evidence:
        work = self.workload
        command = (
            *(self.half.prefix / "bin/llama-bench", "--output", "json"),
            *("--model", seeded(self.scratch, work.shape, deadline)),
            *("-p", work.prompt, "-n", work.generated, "-r", work.repetitions),
        )
        rows = run(list(map(str, command)), variables, deadline).answer()
        rows = [{field: row[field] for field in _BENCH_FIELDS} for row in rows]
        timed = [row for row in rows if 0 < row["avg_ts"] < math.inf]
        found = [(row["backends"].lower(), row["n_prompt"], row["n_gen"]) for row in timed]
        _expect(
            {"timed": found}, {"timed": [(backend, work.prompt, 0), (backend, 0, work.generated)]}
        )
        return {"rows": rows}

    def bench(self, deadline: float) -> Evidence:
        return self._bench(self.half.backend, self.half.required, deadline)

    def bench_on_cpu(self, deadline: float) -> Evidence:
        return self._bench("cpu", _ON_CPU, deadline)
