"""Working on many files at once, with a progress bar. The outcomes keep their order."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from rbstats.errors import UsageError

if TYPE_CHECKING:
    from concurrent.futures import Executor

_Item = TypeVar("_Item")
_Outcome = TypeVar("_Outcome")

WORKERS = 8
_WORTH_WORKERS = 4 * 2**20  # Bytes. Below this, starting them costs more than they save.
_FILES_A_TASK, _FEWEST_TASKS = 24, 16


def download_all(work: Callable[[_Item], _Outcome], items: Sequence[_Item]) -> list[_Outcome]:
    """In threads that are daemons, unlike an executor's, so Ctrl-C waits for no stalled one."""
    from multiprocessing.pool import ThreadPool

    with ThreadPool(WORKERS) as pool:
        return _tracked(pool.imap(work, items), len(items), "Fetching")


def read_all(
    read: Callable[[_Item], _Outcome], files: Sequence[_Item], size: int, executor: Executor | None
) -> list[_Outcome]:
    """With the executor, or else in processes of our own if ``size`` bytes are worth them."""
    each = max(1, min(_FILES_A_TASK, len(files) // _FEWEST_TASKS))
    tasks = [files[start : start + each] for start in range(0, len(files), each)]

    def read_with(mapper: Any) -> list[_Outcome]:
        parts = _tracked(mapper(partial(_read_some, read), tasks), len(tasks), "Reading")
        return [outcome for part in parts for outcome in part]

    is_worthwhile = executor is None and size >= _WORTH_WORKERS and len(files) > 1
    if not (is_worthwhile and (pool := forked_pool(len(files)))):
        return read_with(executor.map if executor else map)

    from concurrent.futures.process import BrokenProcessPool

    try:
        return read_with(pool.map)
    except BrokenProcessPool:
        raise UsageError(
            "a worker was killed while reading, most likely for want of memory. Give rbstats "
            "fewer files at once, or more memory."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _read_some(read: Callable[[_Item], _Outcome], files: Sequence[_Item]) -> list[_Outcome]:
    return [read(file) for file in files]


def _tracked(outcomes: Iterable[_Outcome], total: int, doing: str) -> list[_Outcome]:
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import track

        outcomes = track(outcomes, doing, total, console=Console(stderr=True), transient=True)
    return list(outcomes)


def forked_pool(most: int) -> Executor | None:
    """Up to that many workers, which inherit our memory. None where we should work alone."""
    if (workers := _workers()) < 2:
        return None
    from concurrent.futures.process import ProcessPoolExecutor  # Slow to import.
    from multiprocessing import get_context

    try:
        return ProcessPoolExecutor(min(workers, most), get_context("fork"), _start_worker)
    except (OSError, NotImplementedError):  # Some sandboxes allow no semaphores.
        return None


def _workers() -> int:
    """Threads gain nothing, as decoding holds the GIL, and spawned workers spend their gain on
    importing NumPy. Forking is safe only on Linux, unthreaded, and a daemon may not fork at all."""
    from multiprocessing import current_process

    if sys.platform != "linux" or threading.active_count() > 1 or current_process().daemon:
        return 1
    return min(len(os.sched_getaffinity(0)), WORKERS)


def _start_worker() -> None:
    """The parent handles Ctrl-C. If it is killed, its workers must not wait for it for ever."""
    from multiprocessing import parent_process

    def end_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            signal.raise_signal(signal.SIGKILL)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
