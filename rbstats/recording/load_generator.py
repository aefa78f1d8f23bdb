"""The load generator: a fixed number of users, each sending its next request when answered."""

from __future__ import annotations

import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from rbstats.model.findings import Finding
from rbstats.model.requests import NO_ANSWER, Requests
from rbstats.model.run import Measured, Outcome, Run
from rbstats.recording import server_timing
from rbstats.recording.client import Answer, Client
from rbstats.recording.commands import fill
from rbstats.recording.experiment import Step, Variant

_MOST_TIMEOUTS = 3


class _Sent(NamedTuple):
    number: int  # In the schedule.
    user: int
    start: float  # On the load's own clock.
    answer: Answer


def schedule(variant: Variant, seed: int) -> list[Step]:
    """The warmup requests, then the measured ones, which depend only on the seed and the mix."""
    weights = [step.weight for step in variant.mix]
    return [
        step
        for phase, count in (("warmup", variant.warmup), ("measured", variant.requests))
        for step in random.Random(f"{phase} {seed}").choices(variant.mix, weights, k=count)
    ]


class Load:
    """One run's requests, sent all at once or a few at a time.

    Its clock, ``elapsed``, stands still between the calls of ``send``. So a run's throughput counts
    only its own turns.
    """

    def __init__(
        self,
        variant: Variant,
        port: int,
        seed: int,
        values: dict[str, str],
        is_alive: Callable[[], bool],
    ) -> None:
        self.elapsed = 0.0
        self.last_answer = 0.0  # On the clock of ``time.perf_counter``.
        self._variant, self._values, self._is_alive = variant, values, is_alive
        self._steps = schedule(variant, seed)
        self._sent: list[_Sent] = []
        self._stop = threading.Event()
        self._unix_offset = time.time() - time.perf_counter()
        self._users = [
            Client(port, variant.request_timeout, values) for _ in range(variant.concurrency)
        ]

    @property
    def done(self) -> int:
        return len(self._sent)

    @property
    def stopped(self) -> bool:
        """Whether the server has died or hung, or the variant's timeout has passed."""
        return self._stop.is_set()

    def log_in(self) -> None:
        for user in self._users:
            user.log_in(self._variant.login)
            user.close()

    def close(self) -> None:
        self._stop.set()
        if len(self._users) == 1:  # Threads close their own, and may be waiting on them now.
            self._users[0].close()

    def send(self, count: int) -> None:
        """Send the next requests, and return when all have been answered."""
        numbers = iter(range(self.done, self.done + count))  # Taking from it is atomic.
        deadline = time.perf_counter() + self._variant.timeout - self.elapsed
        answers: list[tuple[int, int, Answer]] = []
        if len(self._users) == 1:
            self._work(numbers, 0, answers, deadline)
        else:
            self._work_together(numbers, answers, deadline)
        if answers := answers.copy():  # After a timeout, some users are still at work.
            began = min(answer.start for *_, answer in answers)
            self.last_answer = max(answer.end for *_, answer in answers)
            self._sent += [_Sent(n, u, a.start - began + self.elapsed, a) for n, u, a in answers]
            self.elapsed += self.last_answer - began
        if self._is_hung():
            self._stop.set()

    def _is_hung(self) -> bool:
        """In turns, waiting out every request's timeout would hold up the other variants."""
        last = [each.answer for each in self._sent[-_MOST_TIMEOUTS:]] if self._variant.turn else []
        limit = self._variant.request_timeout
        return sum(answer.end - answer.start >= limit for answer in last) == _MOST_TIMEOUTS

    def _work_together(
        self, numbers: Iterator[int], answers: list[tuple[int, int, Answer]], deadline: float
    ) -> None:
        def work(user: int) -> None:
            with closing(self._users[user]):  # Left idle, it would hold one of Puma's threads.
                self._work(numbers, user, answers, deadline)

        users = range(len(self._users))
        threads = [threading.Thread(target=work, args=(user,), daemon=True) for user in users]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(max(0.0, deadline - time.perf_counter()))
        if any(thread.is_alive() for thread in threads):
            self._stop.set()

    def _work(
        self,
        numbers: Iterator[int],
        user: int,
        answers: list[tuple[int, int, Answer]],
        deadline: float,
    ) -> None:
        for number in numbers:
            if self.stopped:
                return
            answer = self._users[user].send(self._steps[number])
            answers.append((number, user, answer))
            if answer.end > deadline or (answer.status == NO_ANSWER and not self._is_alive()):
                self._stop.set()

    def run(self) -> Run:
        """What has been sent so far."""
        variant, sent = self._variant, sorted(self._sent, key=lambda each: each.start)
        spent = [server_timing.spent(s.answer.server_timing, s.answer.probe_timing) for s in sent]
        names = server_timing.commonest_names(spent)
        every = self._requests(sent, spent, names[: server_timing.MOST_COLUMNS])
        is_measured = np.array([each.number >= variant.warmup for each in sent], dtype=bool)
        answered = [s for s in sent if s.number >= variant.warmup and 0 < s.answer.status < 500]
        sizes = [each.answer.size for each in answered]
        complete = self.done == len(self._steps)
        failure = f"the load timed out after {variant.timeout:g} s"
        if self._is_hung():
            failure = f"{_MOST_TIMEOUTS} requests in a row got no answer in time"
        return Run(
            measured=Measured(
                requests=every.take(is_measured),
                warmup=every.take(~is_measured) if variant.warmup else None,
            ),
            outcome=Outcome(
                unexpected=sum(
                    not self._steps[s.number].expects(s.answer.status) for s in answered
                ),
                answer_size=round(sum(sizes) / len(sizes), 1) if sizes else None,
                succeeded=complete,
                failure="" if complete else failure,
            ),
            findings=tuple(self._findings(names)),
        )

    def _requests(
        self, sent: list[_Sent], spent: list[dict[str, float]], names: list[str]
    ) -> Requests:
        began = np.array([each.answer.start for each in sent])
        endpoints = [fill(self._steps[each.number].endpoint, self._values) for each in sent]
        return Requests(
            (np.array([each.answer.end for each in sent]) - began).round(6),
            start=np.array([each.start for each in sent]).round(6),
            status=np.array([each.answer.status for each in sent], dtype=np.int16),
            thread=np.array([each.user for each in sent], dtype=np.int32),
            tags={"endpoint": np.array(endpoints, dtype=object)},
            size=np.array(
                [each.answer.size if each.answer.status else np.nan for each in sent], float
            ),
            columns=server_timing.columns(spent, names),
            # Without turns, the run's start and each request's say as much.
            clock=(began + self._unix_offset).round(3) if self._variant.turn else None,
        )

    def _findings(self, names: list[str]) -> Iterator[Finding]:
        variant = self._variant
        if len(names) > server_timing.MOST_COLUMNS:
            yield Finding("many-timings", kept=server_timing.MOST_COLUMNS)
        if variant.concurrency > 1 and any(each.answer.probe_timing for each in self._sent):
            yield Finding("shared-counters")
