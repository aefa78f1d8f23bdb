"""One simulated user: a kept-alive connection to loopback, with cookies."""

from __future__ import annotations

import html
import http.client
import io
import re
import select
import socket
import time
from dataclasses import dataclass
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any
from urllib.parse import quote
from urllib.request import Request

from rbstats.model.requests import NO_ANSWER
from rbstats.recording.commands import fill
from rbstats.recording.experiment import Step
from rbstats.recording.process import RunFailedError
from rbstats.recording.server_timing import PROBE_HEADER

HOST = "127.0.0.1"
_MOST_KEPT_BYTES = 2**24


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


class _TimedStream(io.RawIOBase):
    """A socket's input, with one deadline for all reads. Its own timeout starts anew at each."""

    def __init__(self, connection: socket.socket, deadline: float) -> None:
        self._socket, self._deadline = connection, deadline
        self._stream = connection.makefile("rb", buffering=0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        if (left := self._deadline - time.perf_counter()) <= 0:
            raise TimeoutError
        self._socket.settimeout(left)
        return self._stream.readinto(buffer)

    def close(self) -> None:
        self._stream.close()
        super().close()

    def makefile(self, _mode: str) -> io.BufferedReader:
        """All that a response asks of its socket."""
        return io.BufferedReader(self)


class _FinalResponse(http.client.HTTPResponse):
    """The standard library reads past ``100 Continue``, but takes ``103`` for the answer."""

    def begin(self) -> None:
        super().begin()
        while self.status < http.HTTPStatus.OK:
            self.headers = None  # type: ignore[assignment]
            super().begin()


def _always(*_: Any, **__: Any) -> bool:
    return True


class _OneSite(DefaultCookiePolicy):
    """Loopback stands in for the app's own domain, and browsers count it as secure."""

    set_ok_domain = return_ok_domain = domain_return_ok = return_ok_secure = _always


class Client:
    """It follows no redirect and retries nothing, since either would hide a failure."""

    def __init__(self, port: int, timeout: float, values: dict[str, str]) -> None:
        self._connection = http.client.HTTPConnection(HOST, port, timeout=timeout)
        self._connection.response_class = self._response  # type: ignore[assignment]
        self._timeout, self._deadline = timeout, 0.0
        self._jar = CookieJar(_OneSite())
        self._values = {name: quote(value, safe="") for name, value in values.items()}
        self._raw_values = dict(values)

    def close(self) -> None:
        self._connection.close()

    def send(self, step: Step, *, keep_body: bool = False) -> Answer:
        """Its status is ``NO_ANSWER`` unless the whole answer came in time."""
        path = fill(step.path, self._values)
        headers, body = self._headers_and_body(step, path)
        self._drop_closed_connection()
        start = time.perf_counter()
        self._deadline = start + self._timeout
        try:
            self._connection.request(step.method, path, body, headers)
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
                self._raw_values[name] = html.unescape(found[1] or "")
                self._values[name] = quote(self._raw_values[name], safe="")

    def _response(self, connection: socket.socket, method: str) -> _FinalResponse:
        stream: Any = _TimedStream(connection, self._deadline)
        return _FinalResponse(stream, method=method)

    def _headers_and_body(self, step: Step, path: str) -> tuple[dict[str, str], bytes | None]:
        headers = {name: fill(value, self._raw_values) for name, value in step.headers.items()}
        spelt = {name.lower(): name for name in headers}
        if cookies := self._cookies(path, headers.pop(spelt.get("cookie", ""), "")):
            headers["Cookie"] = cookies
        if step.body is None:
            return headers, None
        name = spelt.get("content-type", "Content-Type")
        kind = headers.setdefault(name, "application/x-www-form-urlencoded")
        values = self._values if "urlencoded" in kind else self._raw_values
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

    def _drop_closed_connection(self) -> None:
        if (connection := self._connection.sock) is not None:
            connection.settimeout(self._timeout)
            poll = select.poll()
            poll.register(connection, select.POLLIN)
            if poll.poll(0):  # The server closed it while idle.
                self.close()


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
