"""Starting a shell command, watching its processes, and ending them."""

from __future__ import annotations

import json
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

from rbstats.errors import UsageError
from rbstats.model.run import MemoryTrace

_SUPERVISOR = Path(__file__).with_name("supervisor.py")
_SAMPLE_SECONDS = 0.25


@dataclass(frozen=True)
class Ending:
    """How a command ended. ``peak_rss`` is that of its largest single process."""

    status: int
    wall: float
    cpu: float
    peak_rss: float

    @property
    def in_words(self) -> str:
        if self.status < 0:
            return f"was killed by signal {-self.status} ({signal.strsignal(-self.status)})"
        return f"exited with status {self.status}"


class Process:
    """A running command. ``start`` is on the clock of ``time.monotonic``."""

    def __init__(self, supervisor: subprocess.Popen[bytes], first_report: bytes) -> None:
        facts = json.loads(first_report)
        self.pid: int = facts["pid"]
        self.start: float = facts["start"]
        self.ending: Ending | None = None
        self._supervisor = supervisor
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def _listen(self) -> None:
        assert self._supervisor.stdout is not None
        with suppress(ValueError):  # The pipe was closed first.
            if line := self._supervisor.stdout.readline():
                self.ending = Ending(**json.loads(line))

    def wait(self, seconds: float) -> Ending | None:
        """None if it is still running after that long."""
        self._listener.join(seconds)
        return self.ending

    def main_pid(self) -> int:
        """The server itself, below any shell that is only waiting for it."""
        process = psutil.Process(self.pid)
        with suppress(psutil.Error):
            while (
                process.name() in ("sh", "dash", "bash") and len(below := process.children()) == 1
            ):
                process = below[0]
        return process.pid

    def usage(self) -> tuple[float, float]:
        """The summed RSS in bytes, and CPU seconds so far, of the command's processes."""
        rss = cpu = 0.0
        with suppress(psutil.Error):
            for process in psutil.Process(self._supervisor.pid).children(recursive=True):
                with suppress(psutil.Error):
                    cpu += sum(process.cpu_times()[:4])  # Its own, and its ended children's.
                    rss += process.memory_info().rss
        return rss, cpu


@contextmanager
def running(
    command: str, *, cwd: Path, env: Mapping[str, str], log: Path, stdout: Path | None = None
) -> Iterator[Process]:
    """Run a command. When the block ends, so has every process that the command started."""
    job = {"command": command, "cwd": str(cwd), "env": dict(env), "stderr": str(log)}
    job["stdout"] = str(stdout or log)
    with open(log, "ab") as errors:
        supervisor = subprocess.Popen(
            [sys.executable, "-P", str(_SUPERVISOR)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            start_new_session=True,  # Ctrl-C is for the recorder, which then winds down in order.
        )
    assert supervisor.stdin is not None and supervisor.stdout is not None
    try:
        supervisor.stdin.write(json.dumps(job).encode() + b"\n")
        supervisor.stdin.flush()
        if not (report := supervisor.stdout.readline()):
            raise UsageError(f"could not start `{command}`. The reason is in {log}.")
        yield Process(supervisor, report)
    finally:
        supervisor.stdin.close()
        supervisor.wait()
        supervisor.stdout.close()


class MemoryWatch:
    """Samples a command's RSS for as long as the ``with`` block lasts."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._samples: list[tuple[float, float]] = []
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._origin = time.monotonic()

    def __enter__(self) -> MemoryWatch:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()
        self._sample()

    def _watch(self) -> None:
        self._sample()
        while not self._done.wait(_SAMPLE_SECONDS):
            self._sample()

    def _sample(self) -> None:
        rss, _ = self._process.usage()
        if rss and self._process.ending is None:
            self._samples.append((round(time.monotonic() - self._origin, 3), rss))

    def trace(self) -> MemoryTrace | None:
        return MemoryTrace(*np.array(self._samples).T) if self._samples else None
