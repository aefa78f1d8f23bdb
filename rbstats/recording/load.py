"""A run's load: users who each wait for their answer, or requests that arrive at a rate."""

from __future__ import annotations

import random
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from rbstats.model.findings import Finding
from rbstats.model.labels import CONTENT_TYPE, ENDPOINT
from rbstats.model.requests import NO_ANSWER, Requests
from rbstats.model.run import Measured, Outcome, Run
from rbstats.recording.arrivals import Arrivals
from rbstats.recording.client import Answer, Client
from rbstats.recording.commands import fill
from rbstats.recording.experiment import Step, Variant
from rbstats.recording.process import Process
from rbstats.recording.server_timing import MOST_COLUMNS, columns, spent, worker_of
from rbstats.recording.session import is_expected, start_session, why_unexpected
from rbstats.recording.workspace import RunContext

_MOST_TIMEOUTS = 3


def schedule(variant: Variant, seed: int) -> list[Step]:
    """The warmup requests, then the measured ones, which depend only on the seed and the mix."""
    steps: list[Step] = []
    for phase, count in (("warmup", variant.warmup), ("measured", variant.requests)):
        dice = random.Random(f"{phase} {seed}")
        if variant.turn or variant.rate:
            steps += _in_proportion(variant.mix, count, dice)
        else:
            steps += dice.choices(variant.mix, [step.weight for step in variant.mix], k=count)
    return steps


def _in_proportion(mix: Sequence[Step], count: int, dice: random.Random) -> list[Step]:
    """A run in turns is short, and mere draws would leave some endpoints with too few requests."""
    mix = sorted(mix, key=lambda step: step.endpoint)
    ends = np.cumsum([step.weight for step in mix])
    marks = (np.arange(count) + dice.random()) * ends[-1] / max(count, 1)
    steps = [mix[at] for at in np.searchsorted(ends, marks)]
    for step in mix:
        counts = Counter(each.endpoint for each in steps)
        if step.endpoint not in counts and max(counts.values(), default=0) > 1:
            steps[[each.endpoint for each in steps].index(counts.most_common(1)[0][0])] = step
    # Only random() is promised to give the same numbers in every version of Python.
    return sorted(steps, key=lambda _: dice.random())


class _Sent(NamedTuple):
    number: int  # In the schedule.
    user: int
    answer: Answer


class Load:
    """One run's requests, sent all at once or a few at a time.

    Its clock, ``elapsed``, stands still between the calls of ``send``. So a run's throughput counts
    only its own turns. ``users`` are those of an earlier load, who have logged in.
    """

    def __init__(self, context: RunContext, server: Process, users: Sequence[Client] = ()) -> None:
        variant = context.variant
        self.elapsed = 0.0
        self.last_answer = 0.0  # On the clock of ``time.perf_counter``.
        self.stopped = False  # The server has died or hung, or the variant's timeout has passed.
        self._variant, self._values, self._server = variant, context.values, server
        self._steps = schedule(variant, context.seed)
        if context.instrument:  # The tracer keeps the endpoints apart, and passes over the warmup.
            names = sorted({step.endpoint for step in variant.mix})
            self._steps[variant.warmup :] = [
                replace(x, headers={**x.headers, "Rbstats-Endpoint": str(names.index(x.endpoint))})
                for x in self._steps[variant.warmup :]
            ]
        self._sent: list[_Sent] = []
        self._starts: list[float] = []  # Of each of those, on its own clock.
        self._unix_offset = time.time() - time.perf_counter()
        self.arrivals = Arrivals(variant.rate, context.seed) if variant.rate else None
        self._users = list(users) or [
            Client(context.port, variant.request_timeout, context.values, variant.headers)
            for _ in range(variant.concurrency)
        ]

    @property
    def done(self) -> int:
        return len(self._sent)

    @property
    def busiest_worker(self) -> int | None:
        """The pid of the process that answered most, as the probe tells it."""
        return self.workers.most_common(1)[0][0] if self.workers else None

    @property
    def workers(self) -> Counter[int]:
        """How many requests each process answered."""
        return Counter(filter(None, (worker_of(each.answer.probe_timing) for each in self._sent)))

    @property
    def first_user(self) -> Client:
        return self._users[0]

    def log_in(self) -> None:
        for user in self._users:
            with closing(user):
                start_session(user, self._variant)

    def close(self) -> None:
        self.stopped = True
        if len(self._users) == 1:  # Threads close their own, and may be waiting on them now.
            self._users[0].close()

    def send(self, count: int) -> None:
        """Send the next requests, and return when all have been answered."""
        numbers = range(self.done, self.done + count)
        deadline = time.perf_counter() + self._variant.timeout - self.elapsed
        if self.arrivals:
            answered = self._at_a_rate(self.arrivals, numbers, deadline)
        else:
            answered = self._by_users(iter(numbers), deadline)
        # A copy, since after a timeout some users are still at work.
        if sent := sorted(answered, key=lambda each: each.answer.start):
            began = sent[0].answer.start
            self.last_answer = max(each.answer.end for each in sent)
            self._sent += sent
            self._starts += [each.answer.start - began + self.elapsed for each in sent]
            self.elapsed += self.last_answer - began
        if self._is_hung():
            self.stopped = True

    def _at_a_rate(self, arrivals: Arrivals, numbers: range, deadline: float) -> list[_Sent]:
        """Each has its own connection. One that was kept open would hold a thread of Puma's."""
        users = self._users

        def ask(number: int) -> Answer:
            step = self._steps[number]
            with closing(users[number % len(users)].on_a_new_connection()) as user:
                return user.send(step, keep_body=step.form is not None)

        answers = arrivals.send(numbers, ask, lambda: self._server.is_stopped, deadline)
        self.stopped = len(answers) < len(numbers)
        return [_Sent(n, n % len(users), x) for n, x in zip(numbers, answers, strict=False)]

    def _by_users(self, numbers: Iterator[int], deadline: float) -> list[_Sent]:
        answered: list[_Sent] = []  # Taking from `numbers`, and adding to this, are atomic.

        def work(user: int) -> None:
            while not self.stopped and (number := next(numbers, None)) is not None:
                step = self._steps[number]
                answer = self._users[user].send(step, keep_body=step.form is not None)
                answered.append(_Sent(number, user, answer))
                if answer.end > deadline or (
                    answer.status == NO_ANSWER and self._server.wait(0.05)
                ):
                    self.stopped = True
            if len(self._users) > 1:  # Left idle, it would hold one of Puma's threads.
                self._users[user].close()

        if len(self._users) == 1:
            work(0)
        else:
            self._in_threads(work, deadline)
        return answered

    def _in_threads(self, work: Callable[[int], None], deadline: float) -> None:
        users = range(len(self._users))
        threads = [threading.Thread(target=work, args=(user,), daemon=True) for user in users]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(max(0.0, deadline - time.perf_counter()))
        if any(thread.is_alive() for thread in threads):
            self.stopped = True

    def _is_hung(self) -> bool:
        """In turns, waiting out every request's timeout would hold up the other variants."""
        last = [each.answer for each in self._sent[-_MOST_TIMEOUTS:]] if self._variant.turn else []
        limit = self._variant.request_timeout
        return sum(answer.end - answer.start >= limit for answer in last) == _MOST_TIMEOUTS

    def run(self) -> Run:
        """What has been sent so far."""
        variant, sent = self._variant, self._sent
        timings = [spent(each.answer.server_timing, each.answer.probe_timing) for each in sent]
        every = self._requests(timings)
        is_measured = np.array([each.number >= variant.warmup for each in sent], dtype=bool)
        measured = Measured(
            requests=every.take(is_measured),
            warmup=every.take(~is_measured) if variant.warmup else None,
            fixed_rate=bool(variant.rate),
        )
        run = Run(measured=measured, outcome=self._outcome(), findings=(*self._never_served(),))
        if len({name for each in timings for name in each}) > MOST_COLUMNS:
            run = run.with_findings(Finding("many-timings", kept=MOST_COLUMNS))
        if self.arrivals:
            run = run.with_findings(*self.arrivals.findings())
        if (variant.concurrency > 1 or variant.rate) and any(x.answer.probe_timing for x in sent):
            run = run.with_findings(Finding("shared-counters"))
        return run

    def _requests(self, timings: list[dict[str, float]]) -> Requests:
        answers = [each.answer for each in self._sent]
        endpoints = [fill(self._steps[each.number].endpoint, self._values) for each in self._sent]
        began = np.array([answer.start for answer in answers])
        return Requests(
            (np.array([answer.end for answer in answers]) - began).round(6),
            start=np.array(self._starts).round(6),
            status=np.array([answer.status for answer in answers], dtype=np.int16),
            thread=None if self.arrivals else np.array([x.user for x in self._sent], np.int32),
            tags={
                ENDPOINT: np.array(endpoints, dtype=object),
                CONTENT_TYPE: np.array([answer.content_type for answer in answers], dtype=object),
            },
            size=np.array([answer.size if answer.status else np.nan for answer in answers], float),
            columns=columns(timings),
            # Without turns, the run's start and each request's say as much.
            clock=(began + self._unix_offset).round(3) if self._variant.turn else None,
        )

    def _is_expected(self, sent: _Sent) -> bool:
        return is_expected(sent.answer, self._steps[sent.number], self._variant)

    def _never_served(self) -> Iterator[Finding]:
        """A page that both sides redirect or refuse would agree whatever its code did."""
        by_endpoint = defaultdict(list)
        for each in (each for each in self._sent if 0 < each.answer.status < 500):
            by_endpoint[fill(self._steps[each.number].endpoint, self._values)].append(each)
        for endpoint, own in sorted(by_endpoint.items()):
            if 2 * len(odd := [each for each in own if not self._is_expected(each)]) > len(own):
                yield why_unexpected(odd[0].answer, endpoint, self._variant)

    def _outcome(self) -> Outcome:
        variant = self._variant
        answered = [
            x for x in self._sent if x.number >= variant.warmup and 0 < x.answer.status < 500
        ]
        sizes = [each.answer.size for each in answered]
        complete = self.done == len(self._steps)
        failure = f"the load timed out after {variant.timeout:g} s"
        if self._is_hung():
            failure = f"{_MOST_TIMEOUTS} requests in a row got no answer in time"
        if self.arrivals and self.arrivals.why_cut:
            failure = self.arrivals.why_cut
        if self.arrivals and self._server.is_stopped:
            failure = "the server stopped under load"
        return Outcome(
            unexpected=sum(not self._is_expected(each) for each in answered),
            answer_size=round(sum(sizes) / len(sizes), 1) if sizes else None,
            succeeded=complete,
            failure="" if complete else failure,
        )
