"""Reading many files at once. Every path gives the same runs, in the same order."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from rbstats.read.formats.content import Hints
from rbstats.read.paths import InputPath, archives_unpacked
from rbstats.read.reading import FileResult, read_one
from rbstats.read.storage import progress
from rbstats.read.storage.files import STDIN

if TYPE_CHECKING:
    from concurrent.futures import Executor

_Task = Sequence[InputPath]

_WORTH_WORKERS = 4 * 2**20  # Bytes. Below this, starting them costs more than they save.
_MOST_WORKERS = 8
_FILES_A_TASK, _FEWEST_TASKS, _MOST_TASKS = 24, 16, 4096


def read_all(
    found: Sequence[InputPath], hints: Hints, executor: Executor | None
) -> list[FileResult]:
    with archives_unpacked(found) as files:
        # Another machine cannot see our temporary folder.
        is_shared = not any(file.in_archive for file in files)
        return _read_files(files, hints, executor if is_shared else None)


def _read_files(
    found: Sequence[InputPath], hints: Hints, executor: Executor | None
) -> list[FileResult]:
    read = partial(_read_some, hints=hints)
    if any(file.path == STDIN for file in found):
        return read(found)
    _reuse_freed_memory()
    tasks = _tasks(found)
    if executor is None:
        parts = _read_locally(read, tasks)
    else:  # Its workers need not share our working folder.
        parts = executor.map(read, [[file.anchored() for file in task] for task in tasks])
    return [result for part in progress.tracked(parts, len(tasks), "Reading") for result in part]


def _tasks(found: Sequence[InputPath]) -> list[_Task]:
    size = min(_FILES_A_TASK, len(found) // _FEWEST_TASKS)
    size = max(size, len(found) // _MOST_TASKS + 1)
    return [found[start : start + size] for start in range(0, len(found), size)]


def _read_some(found: _Task, hints: Hints) -> list[FileResult]:
    results = [read_one(file, hints) for file in found]
    # Every analysis needs these cached properties, so they too are worked out in parallel.
    _ = [(r.metrics, r.requests.fingerprint) for each in results for r in each.runs if r.requests]
    return results


def _read_locally(
    read: Callable[[_Task], list[FileResult]], tasks: Sequence[_Task]
) -> Iterator[list[FileResult]]:
    if (count := min(most_workers(), len(tasks))) > 1:
        sizes = [sum(file.size() for file in task) for task in tasks]
        if sum(sizes) >= _WORTH_WORKERS:
            from rbstats.read.workers import in_workers  # Slow to import.

            jobs = [partial(read, task) for task in tasks]
            with suppress(OSError):
                # Timings seldom take more room as arrays than twice their room as text.
                return in_workers(count, jobs, [2 * size for size in sizes])
    return map(read, tasks)


def most_workers() -> int:
    """Only forked workers start quickly enough, and forking is safe only on Linux, unthreaded."""
    if sys.platform != "linux" or threading.active_count() > 1:
        return 1
    return min(len(os.sched_getaffinity(0)), _MOST_WORKERS)


def _reuse_freed_memory() -> None:
    """glibc gives each file's buffers back to the system, and takes them anew for the next.

    It keeps them once it has seen a larger block freed, which makes reading a tenth quicker.
    """
    bytes(2**24)
