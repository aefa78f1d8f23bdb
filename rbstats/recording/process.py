"""Starting a shell command, watching its processes, and ending them."""

from __future__ import annotations

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

from rbstats.errors import UsageError
from rbstats.model.findings import Finding
from rbstats.model.run import MemoryTrace, Outcome, Run

SAMPLE_SECONDS = 0.25

_SUPERVISOR = Path(__file__).with_name("supervisor.py")
_SHELLS = ("sh", "dash", "bash")
_folders_in_use: list[int] = []  # The pipes of `temporary_folder`.


class RunFailedError(Exception):
    """The run cannot go on. The message is stored with it, so it holds no local path."""

    def __init__(self, why: str | Finding) -> None:
        super().__init__(why if isinstance(why, str) else why.clause)
        self.findings = () if isinstance(why, str) else (why,)

    def run(self) -> Run:
        return Run(outcome=Outcome(succeeded=False, failure=str(self)), findings=self.findings)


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
    forked: bool


class Process:
    """A running command, and what has been seen of it. ``start`` is by ``time.monotonic``."""

    def __init__(self, supervisor: subprocess.Popen[bytes], pid: int, start: float) -> None:
        self.start = start
        self.ending: Ending | None = None
        self.programs: dict[str, None] = {}  # Each that was seen running, in order.
        self._supervisor, self._pid = supervisor, pid
        self._family: list[psutil.Process] = []
        self._rss: dict[float, float] = {}  # By the seconds that the run had lasted.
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

    def stop(self) -> None:
        """Begin to end it, without waiting."""
        assert self._supervisor.stdin is not None
        self._supervisor.stdin.close()

    @property
    def is_stopped(self) -> bool:
        return not self._listener.is_alive()

    def move_to(self, cores: Sequence[int]) -> None:
        """Pin every thread. The second pass catches any that was started during the first."""
        for _ in range(2):
            self.usage()
            for process in self._family:
                with suppress(psutil.Error, OSError):
                    for thread in process.threads() if sys.platform == "linux" else ():
                        os.sched_setaffinity(thread.id, cores)

    def main_pid(self) -> int:
        """The server itself, below any shell that is only waiting for it."""
        process = psutil.Process(self._pid)
        with suppress(psutil.Error):
            while process.name() in _SHELLS and len(below := process.children()) == 1:
                process = below[0]
        return process.pid

    def usage(self, *, with_pss: bool = False) -> Usage:
        """Reading PSS stalls a process for some milliseconds, so it is not for use under load."""
        rss = pss = cpu = 0.0
        programs, self._family = [], []
        with suppress(psutil.Error):
            self._family = psutil.Process(self._supervisor.pid).children(recursive=True)
        for process in self._family:
            with suppress(psutil.Error):
                cpu += sum(process.cpu_times()[:4])  # Its own, and its ended children's.
                rss += process.memory_info().rss
                if process.name() not in _SHELLS:
                    programs.append(process.exe())
                if with_pss and sys.platform == "linux":
                    pss += process.memory_full_info().pss
        self.programs |= dict.fromkeys(programs)
        forked = len(set(programs)) < len(programs)
        # Elsewhere psutil gives 0 for the time of ended children.
        return Usage(rss, pss or None, cpu if sys.platform == "linux" else None, forked)

    def is_busy(self) -> bool:
        """Whether any thread wants a core, of the processes that ``usage`` last saw.

        Only Linux tells. This is asked after every turn, for which psutil is too slow.
        """
        for process in self._family:
            with suppress(OSError):
                for thread in os.listdir(f"/proc/{process.pid}/task"):
                    with open(f"/proc/{process.pid}/task/{thread}/stat", "rb", buffering=0) as stat:
                        if stat.read(128).rpartition(b") ")[2].startswith(b"R"):
                            return True
        return False

    def sample(self, seconds: float) -> None:
        """Note its RSS, when the run has lasted so long."""
        if (rss := self.usage().rss) and self.ending is None:
            self._rss[round(seconds, 3)] = rss

    @contextmanager
    def sampled(self, origin: float) -> Iterator[None]:
        """Sample all through the block, for a run that began at ``origin``."""
        done = threading.Event()

        def watch() -> None:
            self.sample(time.monotonic() - origin)
            while not done.wait(SAMPLE_SECONDS):
                self.sample(time.monotonic() - origin)

        thread = threading.Thread(target=watch, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def memory(self) -> MemoryTrace | None:
        return MemoryTrace(*np.array(list(self._rss.items())).T) if self._rss else None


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
    # macOS takes these from the environment of its own shell, so they are set again within it.
    kept = {name: value for name, value in env.items() if re.fullmatch(r"DYLD_\w+", name)}
    command = "".join(f"export {name}={shlex.quote(kept[name])}; " for name in kept) + command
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
        yield Process(supervisor, **json.loads(report))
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

    def to_boot_on(self, position: int) -> tuple[int, ...]:
        """As many as it will be measured on, and not those of the position before."""
        every, count = (*self.others, *self.measured)[::-1], len(self.measured)
        return tuple(every[(position * count + n) % len(every)] for n in range(count))

    @contextmanager
    def kept_clear(self) -> Iterator[None]:
        """Keep this thread, and those that it starts, off the measured cores."""
        with ExitStack() as stack:
            if self.others and sys.platform == "linux":
                stack.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
                os.sched_setaffinity(0, self.others)
            yield
