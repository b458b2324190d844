"""Programs under a deadline. A driver may hang or crash any of them."""

import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_LAST_WORDS = 1500


class CheckError(Exception):
    """A check did not pass. `cause` is a code of ours, or one of the selector's."""

    def __init__(self, cause: str, detail: str, **evidence: Any) -> None:
        super().__init__(detail)
        self.cause, self.detail, self.evidence = cause, detail, evidence


@dataclass(frozen=True)
class Ended:
    status: int | None  # negative for a signal, and None if the deadline came first
    output: str
    errors: str

    def failure(self, **evidence: Any) -> CheckError:
        if self.status is None:
            cause, how = "timeout", "did not end in time"
        elif self.status < 0:
            cause, how = "signal", f"died of signal {-self.status}"
        else:
            cause, how = "exit", f"exited {self.status}"
        return CheckError(cause, f"it {how}.\n{self.errors[-_LAST_WORDS:]}".strip(), **evidence)

    def answer(self, statuses: Sequence[int] = (0,)) -> Any:
        """The JSON that it printed."""
        if self.status not in statuses:
            raise self.failure()
        try:
            return json.loads(self.output)
        except ValueError:
            said = (self.output + self.errors)[-_LAST_WORDS:]
            raise CheckError("no-answer", f"it printed no JSON.\n{said}".strip()) from None


def run(command: Sequence[str | Path], variables: Mapping[str, str], deadline: float) -> Ended:
    """The deadline is a time.monotonic(). It also ends whatever the program has started."""
    # Files and not pipes, which a process that is stuck in a driver would hold open.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(
            command,
            env={**os.environ, "GGML_NO_BACKTRACE": "1", **variables},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            start_new_session=True,
        )
        status = None
        try:
            with suppress(subprocess.TimeoutExpired):
                status = process.wait(max(deadline - time.monotonic(), 0))
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
        output.seek(0)
        errors.seek(0)
        return Ended(status, *(file.read().decode(errors="replace") for file in (output, errors)))
