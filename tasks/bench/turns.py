"""Compares two llama-bench programs by letting them take turns on the same cores.

On a shared machine, speed drifts by 10% between runs. Within a turn of 50 ms it does not.
"""

import os
import select
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from tasks.workspace import TaskError

TURN = 0.05
MIN_REPETITIONS = 2

Command = Sequence[str | Path]


class _Runner:
    """A llama-bench that repeats without end, with a clock that runs only in its turns."""

    def __init__(self, command: Command) -> None:
        self._pipe, sender = os.pipe()
        self._process = subprocess.Popen(
            [*command, "--repetitions", "1000000", "--progress"],
            stdout=subprocess.DEVNULL,
            stderr=sender,
        )
        os.close(sender)
        self._process.send_signal(signal.SIGSTOP)
        self._clock = 0.0
        self._said = b""
        self.starts: list[float] = []  # of each repetition, by that clock

    def take_turn(self) -> None:
        began = time.perf_counter()
        self._process.send_signal(signal.SIGCONT)
        while (left := began + TURN - time.perf_counter()) > 0:
            if select.select([self._pipe], [], [], left)[0]:
                now, text = time.perf_counter(), os.read(self._pipe, 1 << 16)
                if not text:
                    raise TaskError(f"llama-bench ended: {self._said.decode(errors='replace')}")
                self._said = (self._said + text)[-600:]
                self.starts += [self._clock + now - began] * text.count(b"/1000000")
        self._process.send_signal(signal.SIGSTOP)
        self._clock += time.perf_counter() - began

    def rate(self) -> float:
        return (len(self.starts) - 1) / (self.starts[-1] - self.starts[0])

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        os.close(self._pipe)


def speed_ratio(first: Command, second: Command, seconds: float) -> float:
    """How many times faster the first is."""
    with ExitStack() as stack:
        runners = []
        for command in (first, second):
            runners.append(_Runner(command))
            stack.callback(runners[-1].close)
        # Each loads and warms up, then waits for the other.
        for runner in runners:
            while not runner.starts:
                runner.take_turn()
            runner.starts.clear()
        end = time.monotonic() + seconds
        while time.monotonic() < end or any(len(r.starts) <= MIN_REPETITIONS for r in runners):
            for runner in runners:
                runner.take_turn()
        return runners[0].rate() / runners[1].rate()
