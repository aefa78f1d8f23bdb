"""Local worker processes, which hand their arrays back through shared memory.

Simpler ways are too slow for the target of five times a plain script's speed (benchmarks/run.py).
Threads gain nothing, as decoding holds the GIL. Spawned workers spend what they gain on importing
NumPy, which is why macOS and Jupyter read serially. A plain forked pool comes close, but sending
the arrays through its pipe takes the margin away.
"""

from __future__ import annotations

import mmap
import os
import pickle
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from multiprocessing import active_children, current_process, get_context, parent_process
from typing import Any, TypeVar

from rbstats.errors import UsageError

_Answer = TypeVar("_Answer")
_Packed = tuple[bytes, list[slice]]  # A pickled answer, and where in shared memory each array lies.

_ALIGNMENT = 64
# Set only in a worker, which inherits them: each job, and the shared memory for its arrays.
_jobs: Sequence[tuple[Callable[[], object], mmap.mmap]] = ()


def in_workers(
    count: int, jobs: Sequence[Callable[[], _Answer]], sizes: Sequence[int]
) -> Iterator[_Answer]:
    """Fork that many workers, and give each job's answer, in order. They end with the iterator.

    Each job has its size in bytes of shared memory; arrays that do not fit go by the pipe. The
    part that is never written to costs nothing.

    Raises:
        OSError: Where no workers can be had, as in a sandbox that allows no semaphores.
    """
    if current_process().daemon:
        raise OSError("a daemonic process may have no children")
    memories = [mmap.mmap(-1, max(size, 1)) for size in sizes]
    inherited = list(zip(jobs, memories, strict=True))
    others = set(active_children())
    try:
        pool = ProcessPoolExecutor(count, get_context("fork"), _start_worker, (inherited,))
        return _unpacked(pool, pool.map(_work, range(len(jobs))), memories)
    except (OSError, NotImplementedError) as error:
        for worker in set(active_children()) - others:  # A pool half started cannot end them.
            worker.kill()
            worker.join()
        raise OSError(str(error)) from None


def _unpacked(
    pool: Executor, packed: Iterable[_Packed], memories: list[mmap.mmap]
) -> Iterator[Any]:
    try:
        for memory, (pickled, places) in zip(memories, packed, strict=True):
            yield pickle.loads(pickled, buffers=(memoryview(memory)[each] for each in places))
    except BrokenProcessPool:
        raise UsageError(
            "a worker was killed while reading, most likely for want of memory. Give rbstats "
            "fewer files at once, or more memory."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(jobs: Sequence[tuple[Callable[[], object], mmap.mmap]]) -> None:
    global _jobs
    _jobs = jobs
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A pool's workers would otherwise wait for ever on a parent that was killed."""
    if (parent := parent_process()) is not None:
        parent.join()
        os._exit(1)


def _work(number: int) -> _Packed:
    job, memory = _jobs[number]
    places: list[slice] = []

    def goes_by_pipe(buffer: pickle.PickleBuffer) -> bool:
        data = buffer.raw()
        start = -(-places[-1].stop // _ALIGNMENT) * _ALIGNMENT if places else 0
        if start + len(data) > len(memory):
            return True
        places.append(slice(start, start + len(data)))
        memory[places[-1]] = data
        return False

    return pickle.dumps(job(), protocol=5, buffer_callback=goes_by_pipe), places
