"""Runs the checks in turn, each within its share of the time that is left."""

import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from tasks.gpu_kit.on_host.checks import Checks, Evidence
from tasks.gpu_kit.on_host.processes import CheckError


@dataclass
class Result:
    half: str
    name: str
    outcome: Literal["passed", "failed", "not-run"] = "not-run"
    cause: str | None = None
    detail: str | None = None
    seconds: float | None = None
    evidence: Evidence = field(default_factory=dict)


@dataclass(frozen=True)
class Step:
    result: Result
    check: Callable[[float], Evidence]
    share: int
    needs_plugin: bool = True


def plan(halves: Sequence[Checks]) -> list[Step]:
    """The quick checks come first, so that the time which they leave goes to the long ones."""

    def each(
        name: str, check: Callable[[Checks, float], Evidence], share: int, needs_plugin: bool = True
    ) -> list[Step]:
        return [
            Step(Result(half.half.backend, name), partial(check, half), share, needs_plugin)
            for half in halves
        ]

    return [
        *each("verify", Checks.verify, 7, needs_plugin=False),
        *each("decisions", Checks.decisions, 3, needs_plugin=False),
        *each("hidden-device", Checks.hidden_device, 2),
        *each("binding", Checks.binding, 4),
        *each("forked-child", Checks.forked_child, 3),
        Step(Result("cpu", "bench"), halves[0].bench_on_cpu, 8, needs_plugin=False),
        *each("bench", Checks.bench, 5),
        *each("operations", Checks.operations, 8),
    ]


def _attempt(step: Step, deadline: float) -> None:
    result, start = step.result, time.monotonic()
    try:
        result.evidence, result.outcome = step.check(deadline), "passed"
    except CheckError as error:
        result.outcome, result.cause, result.detail = "failed", error.cause, error.detail
        result.evidence = error.evidence
    except Exception:  # a rare host's other results are worth more than a traceback
        result.outcome, result.cause, result.detail = "failed", "kit-error", traceback.format_exc()
    result.seconds = round(time.monotonic() - start, 1)


def _found_no_gpu(result: Result) -> bool:
    """Unlike a crash or a wrong result, this leaves the other checks nothing to look at."""
    selected = result.evidence.get("selected", {})
    return result.outcome == "failed" and selected.get("accelerator") == "cpu"


def carry_out(steps: Sequence[Step], deadline: float) -> Iterator[Result]:
    waiting = list(steps)
    while waiting:
        now, shares = time.monotonic(), sum(step.share for step in waiting)
        step = waiting.pop(0)
        _attempt(step, now + (deadline - now) * step.share / shares)
        yield step.result
        if _found_no_gpu(step.result):
            for other in [
                s for s in waiting if s.needs_plugin and s.result.half == step.result.half
            ]:
                other.result.cause = step.result.cause
                waiting.remove(other)
                yield other.result
