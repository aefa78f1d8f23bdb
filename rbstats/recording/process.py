"""Starting a shell command, watching its processes, and ending them."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

from rbstats.errors import UsageError
from rbstats.model.run import MemoryTrace, Outcome, Run

_SUPERVISOR = Path(__file__).with_name("supervisor.py")
_SAMPLE_SECONDS = 0.25
_SHELLS = ("sh", "dash", "bash")
_folders_in_use: list[int] = []  # The pipes of `temporary_folder`.


class RunFailedError(Exception):
    """The run cannot go on. The message is stored with it, so it holds no local path."""

    def run(self) -> Run:
        return Run(outcome=Outcome(succeeded=False, failure=str(self)))


class TimedOutError(RunFailedError):
    """A command was still running at the variant's ``timeout``."""


@dataclass(frozen=True)
class Ending:
    """How a command ended. ``peak_rss`` is that of its largest single process."""

    status: int
    wall: float
    cpu: float
    peak_rss: float
    left_processes: bool

    @property
    def in_words(self) -> str:
        if self.status < 0:
            return f"was killed by signal {-self.status} ({signal.strsignal(-self.status)})"
        return f"exited with status {self.status}"


@dataclass(frozen=True)
class Usage:
    """Bytes and CPU seconds so far, summed over a command's processes. None where unknown."""

    rss: float
    pss: float | None
    cpu: float | None
    programs: list[str]

    @property
    def forked(self) -> bool:
        return len(set(self.programs)) < len(self.programs)


class Process:
    """A running command. ``start`` is on the clock of ``time.monotonic``."""

    def __init__(self, supervisor: subprocess.Popen[bytes], first_report: bytes) -> None:
        facts = json.loads(first_report)
        self.pid: int = facts["pid"]
        self.start: float = facts["start"]
        self.ending: Ending | None = None
        self._supervisor = supervisor
        self._pids: list[int] = []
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
            while process.name() in _SHELLS and len(below := process.children()) == 1:
                process = below[0]
        return process.pid

    def usage(self, *, with_pss: bool = False) -> Usage:
        """Reading PSS stalls a process for some milliseconds, so it is not for use under load."""
        rss = pss = cpu = 0.0
        programs, family = [], []
        with suppress(psutil.Error):
            family = psutil.Process(self._supervisor.pid).children(recursive=True)
        for process in family:
            with suppress(psutil.Error):
                cpu += sum(process.cpu_times()[:4])  # Its own, and its ended children's.
                rss += process.memory_info().rss
                if process.name() not in _SHELLS:
                    programs.append(process.exe())
                if with_pss and sys.platform == "linux":
                    pss += process.memory_full_info().pss
        self._pids = [process.pid for process in family]
        # Elsewhere psutil gives 0 for the time of ended children.
        return Usage(rss, pss or None, cpu if sys.platform == "linux" else None, programs)

    def is_busy(self) -> bool:
        """Whether any thread wants a core, of the processes that ``usage`` last saw.

        Only Linux tells. This is asked after every turn, for which psutil is too slow.
        """
        for pid in self._pids:
            with suppress(OSError):
                for thread in os.listdir(f"/proc/{pid}/task"):
                    with open(f"/proc/{pid}/task/{thread}/stat", "rb", buffering=0) as stat:
                        if stat.read(128).rpartition(b") ")[2].startswith(b"R"):
                            return True
        return False


@contextmanager
def running(
    command: str,
    *,
    cwd: Path,
    env: Mapping[str, str],
    log: Path,
    stdout: Path | None = None,
    stderr: Path | None = None,
    cores: Sequence[int] = (),
) -> Iterator[Process]:
    """Run a command. When the block ends, so has every process that the command started."""
    job = {"command": command, "cwd": str(cwd), "env": dict(env), "cores": list(cores)}
    job |= {"stdout": str(stdout or log), "stderr": str(stderr or log)}
    with open(log, "ab") as errors:
        supervisor = subprocess.Popen(
            [sys.executable, "-P", str(_SUPERVISOR)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            pass_fds=_folders_in_use,
            start_new_session=True,  # Ctrl-C is for the recorder, which then winds down in order.
        )
    assert supervisor.stdin is not None and supervisor.stdout is not None
    try:
        supervisor.stdin.write(json.dumps(job).encode() + b"\n")
        supervisor.stdin.flush()
        if not (report := supervisor.stdout.readline()):
            raise UsageError(f"could not start a command. The reason is in {log}.")
        yield Process(supervisor, report)
    finally:
        supervisor.stdin.close()
        supervisor.wait()
        supervisor.stdout.close()


@contextmanager
def temporary_folder(last_command: Sequence[str] = ()) -> Iterator[Path]:
    """A folder that is removed even if the recorder is killed.

    A shell waits until the recorder and every supervisor have let go of a pipe, so that no command
    can still write there. It removes the folder, and runs ``last_command`` with the folder's path.
    """
    parent = os.path.realpath(tempfile.mkdtemp(prefix="rbstats-"))
    folder = Path(parent, "work")
    script = 'read _; chmod -R u+rwX "$0"; rm -rf "$0"; "$@"'
    janitor = subprocess.Popen(
        ["/bin/sh", "-c", script, parent, *last_command, *([folder] if last_command else [])],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    assert janitor.stdin is not None
    _folders_in_use.append(pipe := janitor.stdin.fileno())
    try:
        folder.mkdir()
        yield folder
    finally:
        _folders_in_use.remove(pipe)
        janitor.stdin.close()
        janitor.wait()


@dataclass(frozen=True)
class Cores:
    """Where the measured commands run, and where the load comes from. Empty means anywhere."""

    measured: tuple[int, ...] = ()
    others: tuple[int, ...] = ()

    @classmethod
    def split(cls, wanted: int) -> Cores:
        """The last cores are for what is measured, since the first gets most interrupts."""
        usable = sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else []
        if (count := min(wanted, len(usable) - 1)) < 1:
            return cls()
        return cls(tuple(usable[-count:]), tuple(usable[:-count]))

    @contextmanager
    def kept_clear(self) -> Iterator[None]:
        """Keep this thread, and those that it starts, off the measured cores."""
        with ExitStack() as stack:
            if self.others and sys.platform == "linux":
                stack.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
                os.sched_setaffinity(0, self.others)
            yield


class Watch:
    """Samples a command's RSS when asked, or all through a ``with`` block.

    ``clock`` gives the seconds that the run has lasted; by default, all since now count.
    """

    def __init__(self, process: Process, clock: Callable[[], float] | None = None) -> None:
        origin = time.monotonic()
        self.programs: dict[str, None] = {}  # Each that was seen running, in order.
        self._clock = clock or (lambda: time.monotonic() - origin)
        self._process = process
        self._samples: dict[float, float] = {}
        self._due = 0.0
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Watch:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def _watch(self) -> None:
        self.sample()
        while not self._done.wait(_SAMPLE_SECONDS):
            self.sample()

    def now(self) -> float:
        return round(self._clock(), 3)

    def sample_if_due(self) -> None:
        if self.now() >= self._due:
            self.sample()

    def sample(self) -> None:
        usage = self._process.usage()
        self.programs |= dict.fromkeys(usage.programs)
        self._due = self.now() + _SAMPLE_SECONDS
        if usage.rss and self._process.ending is None:
            self._samples[self.now()] = usage.rss

    def trace(self) -> MemoryTrace | None:
        return MemoryTrace(*np.array(list(self._samples.items())).T) if self._samples else None
