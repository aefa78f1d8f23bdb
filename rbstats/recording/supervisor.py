"""A small program that owns one command, and ends all its processes when its stdin closes.

That happens however the recorder ends, SIGKILL included. It reads one line of JSON saying what
to run, and writes one line when the command has started and another when it has ended. It is
run as a script, and imports little, since a child inherits its peak RSS.
"""

from __future__ import annotations

import ctypes
import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

_GRACE_SECONDS = 3.0
_WINDING_UP_SECONDS = 0.05
_PR_SET_CHILD_SUBREAPER = 36


def _report(**facts: float) -> None:
    with suppress(OSError):
        os.write(sys.stdout.fileno(), json.dumps(facts).encode() + b"\n")


def _await_end(pid: int, start: float) -> None:
    with suppress(ChildProcessError):
        _, status, usage = os.wait4(pid, 0)
        ended = time.monotonic()
        # What its children do in the next moment is timed too. Any that go on are reported.
        deadline = ended + _WINDING_UP_SECONDS
        while (is_left := _is_anything_left(pid)) and ended < deadline:
            time.sleep(0.001)
            ended = time.monotonic()
        _report(
            wall=ended - start,
            left_processes=is_left,
            status=os.waitstatus_to_exitcode(status),
            cpu=usage.ru_utime + usage.ru_stime,
            peak_rss=usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024),
        )


def _is_anything_left(group: int) -> bool:
    """On Linux an orphan becomes our child. Elsewhere only its process group tells."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
        return True
    with suppress(OSError):
        os.killpg(group, 0)
        return True
    return False


def _end_everything(group: int) -> None:
    if not _is_anything_left(group):  # As after most commands. Importing psutil would take longer.
        return
    import psutil

    for number in (signal.SIGTERM, signal.SIGKILL, signal.SIGKILL):
        family = psutil.Process().children(recursive=True)
        with suppress(OSError):
            os.killpg(group, number)
        for process in family:
            with suppress(psutil.Error, OSError):
                if os.getpgid(process.pid) != group:  # A second SIGTERM can abort a shutdown.
                    process.send_signal(number)
        psutil.wait_procs(family, timeout=_GRACE_SECONDS)
        if not psutil.Process().children():
            return


def main() -> None:
    if sys.platform == "linux":  # Adopt orphans, so that a daemon cannot slip away.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    if not (line := sys.stdin.readline()):
        return
    job = json.loads(line)
    if job["cores"] and sys.platform == "linux":
        os.sched_setaffinity(0, job["cores"])
    with open(job["stdout"], "ab") as stdout, open(job["stderr"], "ab") as stderr:
        start = time.monotonic()
        child = subprocess.Popen(
            ["/bin/sh", "-c", job["command"]],
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            cwd=job["cwd"],
            env=job["env"],
            start_new_session=True,
        )
    try:
        _report(pid=child.pid, start=start)
        threading.Thread(target=_await_end, args=(child.pid, start), daemon=True).start()
        sys.stdin.read()
    finally:
        _end_everything(child.pid)


if __name__ == "__main__":
    main()
