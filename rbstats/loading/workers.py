"""Local worker processes, which hand their arrays back through shared memory.

Through the pool's own pipe, the arrays would add a third to the time of a load.
"""

from __future__ import annotations

import mmap
import os
import pickle
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from functools import partial
from multiprocessing import current_process, get_context, parent_process
from typing import Any, Generic, TypeVar

from rbstats.errors import UsageError

_Task = TypeVar("_Task")
_Answer = TypeVar("_Answer")

_ALIGNMENT = 64
_inherited_trays: Sequence[mmap.mmap] = ()  # Set only in a worker.


class Workers(Generic[_Task]):
    """A forked pool for these tasks, each with a tray of so many bytes for its arrays.

    The part of a tray that is never written to takes no memory.

    Raises:
        OSError: Where no pool can be had, as in a sandbox that allows no semaphores.
    """

    def __init__(self, count: int, tasks: Sequence[_Task], sizes: Sequence[int]) -> None:
        if current_process().daemon:
            raise OSError("a daemonic process may have no children")
        self._tasks = tasks
        self._trays = [mmap.mmap(-1, max(size, 1)) for size in sizes]
        try:
            self._pool: Executor = ProcessPoolExecutor(
                count, get_context("fork"), _start_worker, (self._trays,)
            )
        except NotImplementedError as error:
            raise OSError(str(error)) from None

    def map(self, function: Callable[[_Task], _Answer]) -> Iterator[_Answer]:
        """The answer to each task, in order. The workers end with the iterator."""
        try:
            answers = self._pool.map(partial(_work, function), range(len(self._tasks)), self._tasks)
            for tray, (pickled, places) in zip(self._trays, answers, strict=True):
                yield pickle.loads(pickled, buffers=(memoryview(tray)[each] for each in places))
        except BrokenProcessPool:
            raise UsageError(
                "a worker was killed while reading, most likely for want of memory. Give "
                "rbstats fewer files at once, or more memory."
            ) from None
        finally:
            self._pool.shutdown(cancel_futures=True)


def _start_worker(trays: Sequence[mmap.mmap]) -> None:
    global _inherited_trays
    _inherited_trays = trays
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A pool's workers would otherwise wait for ever on a parent that was killed."""
    if (parent := parent_process()) is not None:
        parent.join()
        os._exit(1)


def _work(
    function: Callable[[Any], object], number: int, task: object
) -> tuple[bytes, list[slice]]:
    """The pickled answer, and where in its tray each array lies."""
    tray = _inherited_trays[number]
    places: list[slice] = []

    def goes_by_pipe(buffer: pickle.PickleBuffer) -> bool:
        data = buffer.raw()
        start = -(-places[-1].stop // _ALIGNMENT) * _ALIGNMENT if places else 0
        if start + len(data) > len(tray):
            return True
        places.append(slice(start, start + len(data)))
        tray[places[-1]] = data
        return False

    return pickle.dumps(function(task), protocol=5, buffer_callback=goes_by_pipe), places
