"""Reading many files at once. Every path gives the same runs, in the same order."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial

from rbstats.formats.content import Hints
from rbstats.loading.paths import Found
from rbstats.loading.reading import FileResult, read_one
from rbstats.storage import progress
from rbstats.storage.files import STDIN

_WORTH_WORKERS = 4 * 2**20  # Bytes. Below this, starting them costs more than they save.
_MOST_WORKERS = 8
_FILES_A_TASK = 12


def read_all(found: Sequence[Found], hints: Hints, executor: Executor | None) -> list[FileResult]:
    if any(file.path == STDIN for file in found):
        return _read_some(found, hints, None)
    # Freeing one large block makes glibc keep each file's buffers for the next, not remap them.
    bytes(2**24)
    if executor is None and (workers := _local_workers(found)) > 1:
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing import get_context

        ignore_ctrl_c = signal.signal, (signal.SIGINT, signal.SIG_IGN)  # The caller handles it.
        try:
            pool = ProcessPoolExecutor(workers, get_context("fork"), *ignore_ctrl_c)
        except (OSError, NotImplementedError):  # Some sandboxes allow no semaphores.
            return _read_some(found, hints, None)
        try:
            return read_all(found, hints, pool)
        finally:
            pool.shutdown(cancel_futures=True)
    size = max(1, min(_FILES_A_TASK, len(found) // 16))
    tasks = [found[start : start + size] for start in range(0, len(found), size)]
    read = partial(_read_some, hints=hints, folder=os.getcwd() if executor else None)
    parts = executor.map(read, tasks) if executor else map(read, tasks)
    return [result for part in progress.tracked(parts, len(tasks), "Reading") for result in part]


def _read_some(found: Sequence[Found], hints: Hints, folder: str | None) -> list[FileResult]:
    """``folder`` is the caller's working folder, which a worker need not share."""
    results = [read_one(file.seen_from(folder) if folder else file, hints) for file in found]
    for run in (run for result in results for run in result.runs):
        _ = run.metrics, run.requests and run.requests.fingerprint  # Cached, while in parallel.
    return results


def _local_workers(found: Sequence[Found]) -> int:
    """Only forked workers start quickly enough, and forking is safe only on Linux, unthreaded."""
    if sys.platform != "linux" or len(found) < 4 or threading.active_count() > 1:
        return 1
    sample = [file.stored_at for file in found[:: -(-len(found) // 16)]]
    size = sum(os.path.getsize(path) for path in sample if os.path.isfile(path))
    if size / len(sample) * len(found) < _WORTH_WORKERS:
        return 1
    from multiprocessing import current_process

    return 1 if current_process().daemon else min(len(os.sched_getaffinity(0)), _MOST_WORKERS)
