"""Reading many files at once. Every executor gives the same runs, in the same order."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from rbstats.errors import UsageError
from rbstats.read.formats.content import Hints
from rbstats.read.paths import InputPath
from rbstats.read.reading import FileResult, read_one
from rbstats.read.storage import progress

if TYPE_CHECKING:
    from concurrent.futures import Executor

_Map = Callable[..., Iterable[list[FileResult]]]

_WORTH_WORKERS = 4 * 2**20  # Bytes. Below this, starting them costs more than they save.
_MOST_WORKERS = 8
_FILES_A_TASK, _FEWEST_TASKS = 24, 16


def read_many(
    files: Sequence[InputPath], hints: Hints, executor: Executor | None
) -> list[FileResult]:
    # Another machine sees neither our temporary folder, nor our working folder.
    if executor is not None and not any(file.in_archive for file in files):
        return _read_with(executor.map, [file.anchored() for file in files], hints)
    if sum(file.size() for file in files) < _WORTH_WORKERS or (workers := _workers()) < 2:
        return _read_with(map, files, hints)

    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor  # Slow to import.
    from multiprocessing import get_context

    try:
        pool = ProcessPoolExecutor(min(workers, len(files)), get_context("fork"), _start_worker)
    except (OSError, NotImplementedError):  # Some sandboxes allow no semaphores.
        return _read_with(map, files, hints)
    try:
        return _read_with(pool.map, files, hints)
    except BrokenProcessPool:
        raise UsageError(
            "a worker was killed while reading, most likely for want of memory. Give rbstats "
            "fewer files at once, or more memory."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _read_with(mapper: _Map, files: Sequence[InputPath], hints: Hints) -> list[FileResult]:
    size = max(1, min(_FILES_A_TASK, len(files) // _FEWEST_TASKS))
    tasks = [files[start : start + size] for start in range(0, len(files), size)]
    parts = mapper(partial(_read_some, hints=hints), tasks)
    return [result for part in progress.tracked(parts, len(tasks), "Reading") for result in part]


def _read_some(files: Sequence[InputPath], hints: Hints) -> list[FileResult]:
    results = [read_one(file, hints) for file in files]
    # Every analysis needs these cached properties, so they too are worked out in parallel.
    _ = [(r.metrics, r.requests.fingerprint) for each in results for r in each.runs if r.requests]
    return results


def _workers() -> int:
    """Threads gain nothing, as decoding holds the GIL, and spawned workers spend their gain on
    importing NumPy. Forking is safe only on Linux, unthreaded, and a daemon may not fork at all."""
    from multiprocessing import current_process

    if sys.platform != "linux" or threading.active_count() > 1 or current_process().daemon:
        return 1
    return min(len(os.sched_getaffinity(0)), _MOST_WORKERS)


def _start_worker() -> None:
    """The parent handles Ctrl-C. If it is killed, its workers must not wait for it for ever."""
    from multiprocessing import parent_process

    def end_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            signal.raise_signal(signal.SIGKILL)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
