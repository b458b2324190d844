"""A sample of upstream's test-backend-ops, which compares each operation with the CPU's."""

import itertools
import math
import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tasks.gpu_kit.on_host.half import OPERATIONS_PROGRAM, Half
from tasks.gpu_kit.on_host.processes import CheckError, Ended, run

# What a language model's graph is made of, and each one's share of the sample.
_SHARES = {
    "MUL_MAT": 8,
    "MUL_MAT_ID": 2,
    "FLASH_ATTN_EXT": 2,
    **dict.fromkeys(("GET_ROWS", "SET_ROWS", "CPY", "ADD", "RMS_NORM"), 1),
    **dict.fromkeys(("ROPE", "SOFT_MAX", "SWIGLU"), 1),
}
# For the product of a case's dimensions. The largest cases take the CPU's reference minutes.
_MAX_WORK = 1 << 26
_NO_WORK = re.compile(r"\b(hsv|n_dims|n_ctx\w*)=\d+")

# Of its output formats, only SQL has a field that says whether a case passed.
_ROW = re.compile(r"(.*?)INSERT INTO test_backend_ops \((.*)\) VALUES \('(.*)'\);")


@dataclass(frozen=True)
class Case:
    operation: str
    parameters: str
    device: str
    supported: bool
    passed: bool
    remark: str = ""

    @property
    def name(self) -> str:
        return f"{self.operation}({self.parameters})"


def cases_in(output: str) -> Iterator[Case]:
    for remark, names, values in _ROW.findall(output):
        row = dict(zip(names.split(", "), values.split("', '"), strict=True))
        flags = row["supported"] == "1", row["passed"] == "1"
        yield Case(row["op_name"], row["op_params"], row["backend_name"], *flags, remark.strip())


def _is_eligible(case: Case) -> bool:
    numbers = re.findall(r"(?<=[=\[,])[1-9]\d*(?=[,\]]|$)", _NO_WORK.sub("", case.parameters))
    can_be_named = "(" not in case.parameters
    # A model's activations are F32, and for most weights the CPU has no reference with others.
    has_reference = not re.search(r"\btype_b=(?!f32\b)", case.parameters)
    return (
        case.supported
        and can_be_named
        and has_reference
        and math.prod(map(int, numbers)) <= _MAX_WORK
    )


def sample(offered: Sequence[Case], count: int) -> list[str]:
    """The same for every device that supports the same cases."""
    queues = {}
    for operation in _SHARES:
        names = sorted({c.name for c in offered if c.operation == operation and _is_eligible(c)})
        random.Random(0).shuffle(names)
        queues[operation] = names
    turns = [
        name for turn in range(max(_SHARES.values())) for name in _SHARES if turn < _SHARES[name]
    ]
    chosen: list[str] = []
    for operation in itertools.cycle(turns):
        if len(chosen) == count or not any(queues.values()):
            break
        if queues[operation]:
            chosen.append(queues[operation].pop())
    return chosen


def judge(ended: Ended, device: str, chosen: Sequence[str]) -> dict[str, Any]:
    """By the rows, since the program counts whatever it skips as a pass."""
    ran = [case for case in cases_in(ended.output) if case.supported and case.device == device]
    wrong = [case for case in ran if not case.passed]
    evidence = {
        "device": device,
        "chosen": len(chosen),
        "passed": dict(Counter(case.operation for case in ran if case.passed)),
        "failed": [f"{case.name} {case.remark}".strip() for case in wrong],
    }
    if wrong:
        detail = f"{len(wrong)} of {len(ran)} cases differ from the CPU's result."
        raise CheckError("wrong-result", detail, **evidence)
    if ended.status != 0:
        raise ended.failure(**evidence, last_finished=ran[-1].name if ran else None)
    # A few turn out to be unsupported only once their inputs are known.
    if 2 * len({case.name for case in ran} & set(chosen)) <= len(chosen):
        detail = f"only {len(ran)} of {len(chosen)} cases ran on {device}."
        raise CheckError("cases-skipped", detail, **evidence)
    return evidence


def check_operations(half: Half, device: str, count: int, deadline: float) -> dict[str, Any]:
    def program(mode: str, *options: str) -> Ended:
        command = [half.prefix / OPERATIONS_PROGRAM, mode, "-b", device, "--output", "sql"]
        return run([*map(str, command), *options], half.required, deadline)

    listing = program("support")
    if listing.status != 0:
        raise listing.failure()
    if not (chosen := sample(list(cases_in(listing.output)), count)):
        raise CheckError("cases-skipped", f"{device} supports none of the cases.")
    return judge(program("test", "-o", ",".join(chosen)), device, chosen)
