"""Open load: requests that arrive at seeded Poisson times, whatever the server does."""

from __future__ import annotations

import math
import random
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from rbstats.model.findings import Finding
from rbstats.recording.client import Answer

_MOST_OPEN, _FILES_TO_SPARE = 1000, 100
_MOST_LAG = 2.0  # Seconds. A generator that is so far behind will not catch up.
# It has fallen behind if its mean lag is over both of these: seconds, and a share of the latency.
_LAG, _LAG_SHARE = 0.002, 0.1
_FLAT_OUT = 0.85  # Of one core, which is all that Python can use.


class Arrivals:
    """A latency counts from when its request was due. Sending ends if ``most_open`` are waiting."""

    def __init__(self, rate: float, seed: int) -> None:
        import resource

        files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._ceiling = min(_MOST_OPEN, max(files - _FILES_TO_SPARE, 10) if files > 0 else math.inf)
        self.most_open = self._ceiling
        self.why_cut = ""
        self.cpu = 0.0  # The share of a core that sending took.
        self._rate, self._dice = rate, random.Random(f"arrivals {seed}")
        self._shortfall: Finding | None = None

    def send(
        self,
        numbers: range,
        ask: Callable[[int], Answer],
        is_down: Callable[[], bool],
        deadline: float,
    ) -> list[Answer]:
        """The answers in order, once all have come or timed out. They are fewer if it was cut."""
        places = threading.Semaphore(most := int(min(self.most_open, self._ceiling)))
        asked: list[tuple[float, Future[Answer]]] = []
        began = due = time.perf_counter()
        cpu, is_full = time.process_time(), False
        senders = ThreadPoolExecutor(most)
        try:
            for number in numbers:
                # Only random() is promised to give the same numbers in every version of Python.
                due -= math.log(1 - self._dice.random()) / self._rate
                if due > deadline or time.perf_counter() - due > _MOST_LAG or is_down():
                    break
                if (early := due - time.perf_counter()) > 0:
                    time.sleep(early)
                if is_full := not places.acquire(blocking=False):
                    break
                asked.append((due, senders.submit(ask, number)))
                asked[-1][1].add_done_callback(lambda _: places.release())
            self.cpu = (time.process_time() - cpu) / (time.perf_counter() - began)
            answers = [replace(future.result(), start=due) for due, future in asked]
        finally:
            senders.shutdown(wait=False, cancel_futures=True)
        lags = [future.result().start - due for due, future in asked]
        self._judge(answers, float(np.mean(lags or [0])), is_full=is_full, most=most)
        return answers

    def _judge(self, answers: list[Answer], lag: float, *, is_full: bool, most: int) -> None:
        """Whether the server or the generator was at its limit."""
        latency = np.array([each.end - each.start for each in answers] or [0.0])
        quarter = max(len(latency) // 4, 1)
        first, last = np.median(latency[:quarter]), np.median(latency[-quarter:])
        has_queue = last > 1.5 * first or not all(each.status for each in answers)
        is_flat_out = self.cpu > _FLAT_OUT and len(answers) > 50
        self._shortfall = None
        if is_flat_out or lag > max(_LAG, _LAG_SHARE * latency.mean()):
            self._shortfall = Finding("generator-behind/late", rate=self._rate)
            self.why_cut = "the load generator could not keep up with the rate"
        elif is_full and most == self._ceiling and not has_queue:
            self._shortfall = Finding("generator-behind/connections", rate=self._rate, most=most)
        if is_full:
            self.why_cut = f"{most:,} requests were waiting at once, and no more were sent"

    def findings(self) -> Iterator[Finding]:
        """Of the last requests sent, which are the measured ones."""
        yield from filter(None, [self._shortfall])
