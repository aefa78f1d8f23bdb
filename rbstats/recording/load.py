"""The load: a fixed number of users, each sending its next request when it has been answered."""

from __future__ import annotations

import html
import http.client
import random
import re
import select
import socket
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any, NamedTuple
from urllib.parse import quote
from urllib.request import Request

import numpy as np

from rbstats.model.findings import Finding
from rbstats.model.requests import NO_ANSWER, Requests
from rbstats.model.run import Measured, Outcome, Run
from rbstats.recording.commands import fill
from rbstats.recording.experiment import Step, Variant
from rbstats.recording.process import Process, RunFailedError
from rbstats.recording.server_timing import MOST_COLUMNS, PROBE_HEADER, columns, spent
from rbstats.recording.workspace import HOST, RunContext

_MOST_KEPT_BYTES = 2**24
_MOST_TIMEOUTS = 3


@dataclass(frozen=True, slots=True)
class Answer:
    """``start`` and ``end`` are on the clock of ``time.perf_counter``."""

    start: float
    end: float
    status: int = NO_ANSWER
    size: int = 0
    server_timing: str = ""
    probe_timing: str = ""
    text: str = ""  # The body, if it was asked for.


class _TimedSocket(socket.socket):
    """One deadline holds for all its reads, whereas a socket's timeout starts anew at each."""

    deadline = 0.0

    def recv_into(self, *arguments: Any, **keywords: Any) -> int:
        if (left := self.deadline - time.perf_counter()) <= 0:
            raise TimeoutError
        self.settimeout(left)
        return super().recv_into(*arguments, **keywords)


class _FinalResponse(http.client.HTTPResponse):
    """The standard library reads past ``100 Continue``, but takes ``103`` for the answer."""

    def begin(self) -> None:
        super().begin()
        while self.status < http.HTTPStatus.OK:
            self.headers = None  # type: ignore[assignment]
            super().begin()


class _Connection(http.client.HTTPConnection):
    response_class = _FinalResponse

    def connect(self) -> None:
        super().connect()
        self.sock = _TimedSocket(fileno=self.sock.detach())
        self.sock.settimeout(self.timeout)

    def close_if_dropped(self) -> None:
        """A server may close a connection that is idle. The next request then opens another."""
        if self.sock is not None:
            self.sock.settimeout(self.timeout)
            poll = select.poll()
            poll.register(self.sock, select.POLLIN)
            if poll.poll(0):
                self.close()


class _OneSite(DefaultCookiePolicy):
    """Loopback stands in for the app's own domain, and browsers count it as secure."""

    def _always(self, *_: Any, **__: Any) -> bool:
        return True

    set_ok_domain = return_ok_domain = domain_return_ok = return_ok_secure = _always


class Client:
    """One user. It follows no redirect and retries nothing, since either would hide a failure."""

    def __init__(self, port: int, timeout: float, values: dict[str, str]) -> None:
        self._connection = _Connection(HOST, port, timeout=timeout)
        self._timeout = timeout
        self._jar = CookieJar(_OneSite())
        self._values = dict(values)
        self._escaped = {name: quote(value, safe="") for name, value in values.items()}

    def close(self) -> None:
        self._connection.close()

    def send(self, step: Step, *, keep_body: bool = False) -> Answer:
        """Its status is ``NO_ANSWER`` unless the whole answer came in time."""
        path = fill(step.path, self._escaped)
        headers, body = self._headers_and_body(step, path)
        self._connection.close_if_dropped()
        start = time.perf_counter()
        try:
            self._connection.request(step.method, path, body, headers)
            self._connection.sock.deadline = start + self._timeout
            with self._connection.getresponse() as response:
                size, kept = _drain(response, _MOST_KEPT_BYTES if keep_body else 0)
        except (OSError, ValueError, http.client.HTTPException):
            self.close()
            return Answer(start, time.perf_counter())
        end = time.perf_counter()
        if "Set-Cookie" in response.headers:
            self._jar.extract_cookies(response, Request(f"http://{HOST}{path}"))
        own, probe = (response.getheader(name, "") for name in ("Server-Timing", PROBE_HEADER))
        return Answer(start, end, response.status, size, own, probe, kept)

    def log_in(self, steps: list[Step]) -> None:
        for step in steps:
            answer = self.send(step, keep_body=True)
            if not step.expects(answer.status):
                got = f"status {answer.status}" if answer.status else "no answer"
                raise RunFailedError(f"the login's {step.endpoint} got {got}, not {step.expect}")
            for name, pattern in step.capture.items():
                if (found := re.search(pattern, answer.text)) is None:
                    raise RunFailedError(f"the login's {step.endpoint} held no {name} to capture")
                self._values[name] = html.unescape(found[1] or "")
                self._escaped[name] = quote(self._values[name], safe="")

    def _headers_and_body(self, step: Step, path: str) -> tuple[dict[str, str], bytes | None]:
        headers = {name: fill(value, self._values) for name, value in step.headers.items()}
        spelt = {name.lower(): name for name in headers}
        if cookies := self._cookies(path, headers.pop(spelt.get("cookie", ""), "")):
            headers["Cookie"] = cookies
        if step.body is None:
            return headers, None
        name = spelt.get("content-type", "Content-Type")
        kind = headers.setdefault(name, "application/x-www-form-urlencoded")
        values = self._escaped if "urlencoded" in kind else self._values
        return headers, fill(step.body, values).encode()

    def _cookies(self, path: str, own: str) -> str:
        """A step's own cookies, and those of the jar that it does not replace."""
        if not self._jar:
            return own
        request = Request(f"http://{HOST}{path}")
        self._jar.add_cookie_header(request)
        replaced = {each.partition("=")[0].strip() for each in own.split(";")}
        stored = request.get_header("Cookie", "").split("; ")
        kept = [each for each in stored if each.partition("=")[0] not in replaced]
        return "; ".join(filter(None, [*kept, own]))


def _drain(response: http.client.HTTPResponse, keep: int) -> tuple[int, str]:
    """The body's size, and about ``keep`` bytes of it."""
    size, kept = 0, []
    while chunk := response.read1(2**16):
        if size < keep:
            kept.append(chunk)
        size += len(chunk)
    if response.length:
        raise http.client.IncompleteRead(b"")
    return size, b"".join(kept).decode(errors="replace")


def schedule(variant: Variant, seed: int) -> list[Step]:
    """The warmup requests, then the measured ones, which depend only on the seed and the mix."""
    weights = [step.weight for step in variant.mix]
    return [
        step
        for phase, count in (("warmup", variant.warmup), ("measured", variant.requests))
        for step in random.Random(f"{phase} {seed}").choices(variant.mix, weights, k=count)
    ]


class _Sent(NamedTuple):
    number: int  # In the schedule.
    user: int
    answer: Answer


class Load:
    """One run's requests, sent all at once or a few at a time.

    Its clock, ``elapsed``, stands still between the calls of ``send``. So a run's throughput counts
    only its own turns.
    """

    def __init__(self, context: RunContext, server: Process) -> None:
        variant = context.variant
        self.elapsed = 0.0
        self.last_answer = 0.0  # On the clock of ``time.perf_counter``.
        self.stopped = False  # The server has died or hung, or the variant's timeout has passed.
        self._variant, self._values, self._server = variant, context.values, server
        self._steps = schedule(variant, context.seed)
        self._sent: list[_Sent] = []
        self._starts: list[float] = []  # Of each of those, on its own clock.
        self._unix_offset = time.time() - time.perf_counter()
        self._users = [
            Client(context.port, variant.request_timeout, context.values)
            for _ in range(variant.concurrency)
        ]

    @property
    def done(self) -> int:
        return len(self._sent)

    def log_in(self) -> None:
        for user in self._users:
            with closing(user):
                user.log_in(self._variant.login)

    def close(self) -> None:
        self.stopped = True
        if len(self._users) == 1:  # Threads close their own, and may be waiting on them now.
            self._users[0].close()

    def send(self, count: int) -> None:
        """Send the next requests, and return when all have been answered."""
        numbers = iter(range(self.done, self.done + count))  # Taking from it is atomic.
        deadline = time.perf_counter() + self._variant.timeout - self.elapsed
        answered: list[_Sent] = []

        def work(user: int) -> None:
            while not self.stopped and (number := next(numbers, None)) is not None:
                answer = self._users[user].send(self._steps[number])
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
        # A copy, since after a timeout some users are still at work.
        if sent := sorted(answered, key=lambda each: each.answer.start):
            began = sent[0].answer.start
            self.last_answer = max(each.answer.end for each in sent)
            self._sent += sent
            self._starts += [each.answer.start - began + self.elapsed for each in sent]
            self.elapsed += self.last_answer - began
        if self._is_hung():
            self.stopped = True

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
        )
        run = Run(measured=measured, outcome=self._outcome())
        if len({name for each in timings for name in each}) > MOST_COLUMNS:
            run = run.with_findings(Finding("many-timings", kept=MOST_COLUMNS))
        if variant.concurrency > 1 and any(each.answer.probe_timing for each in sent):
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
            thread=np.array([each.user for each in self._sent], dtype=np.int32),
            tags={"endpoint": np.array(endpoints, dtype=object)},
            size=np.array([answer.size if answer.status else np.nan for answer in answers], float),
            columns=columns(timings),
            # Without turns, the run's start and each request's say as much.
            clock=(began + self._unix_offset).round(3) if self._variant.turn else None,
        )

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
        return Outcome(
            unexpected=sum(not self._steps[x.number].expects(x.answer.status) for x in answered),
            answer_size=round(sum(sizes) / len(sizes), 1) if sizes else None,
            succeeded=complete,
            failure="" if complete else failure,
        )
