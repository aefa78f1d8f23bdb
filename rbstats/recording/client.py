"""One user of a server, who asks and keeps cookies as a browser does."""

from __future__ import annotations

import http.client
import os
import re
import select
import socket
import time
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any
from urllib.parse import quote, urlencode
from urllib.request import Request

from rbstats.errors import UsageError
from rbstats.model.requests import NO_ANSWER
from rbstats.recording.commands import fill
from rbstats.recording.experiment import Step
from rbstats.recording.server_timing import PROBE_HEADER

HOST = "127.0.0.1"

# Formats and compression are part of what a page costs, and Rails can turn old browsers away.
_BROWSER = {
    "Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
    "Accept-Encoding": "gzip, deflate",
    "User-Agent": "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) "
    "Chrome/140.0.0.0 Safari/537.36",
}
_VARIABLE = re.compile(r"(?<![\w$])\$(?:\{(\w+)\}|([A-Z_][A-Z0-9_]*)\b)")
_MOST_KEPT_BYTES = 2**24
_EITHER_HEADER = zlib.MAX_WBITS | 32  # gzip's or zlib's.


@dataclass(frozen=True, slots=True)
class Answer:
    """``start`` and ``end`` are on the clock of ``time.perf_counter``."""

    start: float
    end: float
    status: int = NO_ANSWER
    size: int = 0  # Of its body, unpacked.
    content_type: str = ""
    location: str = ""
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
    """The standard library takes ``103`` for the answer, waits for the chunks of an answer that
    can have no body, and drops trailers.
    """

    def begin(self) -> None:
        super().begin()
        while self.status < http.HTTPStatus.OK:
            self.headers = None  # type: ignore[assignment]
            super().begin()
        if self.chunked and self.length == 0:
            self.chunked, self.will_close = False, True

    def _read_and_discard_trailer(self) -> None:
        for name, value in http.client.parse_headers(self.fp).items():
            self.headers[name] = value


class _Connection(http.client.HTTPConnection):
    response_class = _FinalResponse
    sock: Any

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
    """It follows no redirect and retries nothing, since either would hide a failure.

    ``values`` fill the placeholders of its requests, and a login may add to them.
    """

    def __init__(
        self,
        port: int,
        timeout: float,
        values: Mapping[str, str],
        headers: Mapping[str, str] = {},
        jar: CookieJar | None = None,
    ) -> None:
        self.values = dict(values)
        self.csrf_token = ""
        self._connection = _Connection(HOST, port, timeout=timeout)
        self._timeout, self._headers = timeout, headers
        self._jar = CookieJar(_OneSite()) if jar is None else jar

    def close(self) -> None:
        self._connection.close()

    def on_a_new_connection(self) -> Client:
        """The same user, for one request that may be under way beside others."""
        headers = {"Connection": "close", **self._headers}
        twin = Client(self._connection.port, self._timeout, self.values, headers, self._jar)
        twin.csrf_token = self.csrf_token
        return twin

    def send(self, step: Step, *, keep_body: bool = False) -> Answer:
        """Its status is ``NO_ANSWER`` unless the whole answer came in time."""
        path = self._escaped(step.path)
        headers, body = self._headers_and_body(step, path)
        self._connection.close_if_dropped()
        start = time.perf_counter()
        try:
            self._connection.request(step.method, path, body, headers)
            self._connection.sock.deadline = start + self._timeout
            with self._connection.getresponse() as response:
                is_packed = response.getheader("Content-Encoding") in ("gzip", "deflate")
                size, kept = _drain(response, _MOST_KEPT_BYTES if keep_body or is_packed else 0)
            end = time.perf_counter()
            if is_packed and 0 < size == len(kept):  # Packing an answer does not make it another.
                kept = zlib.decompressobj(_EITHER_HEADER).decompress(kept, 8 * _MOST_KEPT_BYTES)
                size = len(kept)
        except (OSError, ValueError, http.client.HTTPException, zlib.error):
            self.close()
            return Answer(start, time.perf_counter())
        if "Set-Cookie" in response.headers:
            self._jar.extract_cookies(response, Request(f"http://{HOST}{path}"))
        kind, location, own, probe = (
            response.getheader(name, "")
            for name in ("Content-Type", "Location", "Server-Timing", PROBE_HEADER)
        )
        kind = kind.partition(";")[0].strip().lower()
        text = kept.decode(errors="replace") if keep_body else ""
        return Answer(start, end, response.status, size, kind, location, own, probe, text)

    def _escaped(self, template: str) -> str:
        return fill(template, {name: quote(value, safe="") for name, value in self.values.items()})

    def _headers_and_body(self, step: Step, path: str) -> tuple[dict[str, str], bytes | None]:
        given = (*_BROWSER.items(), *self._headers.items(), *step.headers.items())
        headers = {
            name.title(): fill(from_environment(value), self.values) for name, value in given
        }
        if cookies := self._cookies(path, headers.pop("Cookie", "")):
            headers["Cookie"] = cookies
        if step.body is None and step.form is None:
            return headers, None
        kind = headers.setdefault("Content-Type", "application/x-www-form-urlencoded")
        if step.form is None:
            body = step.body or ""
            body = self._escaped(body) if "urlencoded" in kind else fill(body, self.values)
            return headers, body.encode()
        headers.setdefault("Sec-Fetch-Site", "same-origin")
        if self.csrf_token:
            headers.setdefault("X-Csrf-Token", self.csrf_token)
        fields = [
            (name, fill(from_environment(value), self.values))
            for name, values in step.form.items()
            for value in ([values] if isinstance(values, str) else values)
        ]
        return headers, urlencode(fields).encode()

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


def from_environment(text: str) -> str:
    """With the value of each ``$NAME``, which is thus never stored."""

    def value(found: re.Match[str]) -> str:
        if (name := found[1] or found[2]) not in os.environ:
            raise UsageError(f"a field or header names ${name}, which is not set. Export it.")
        return os.environ[name]

    return _VARIABLE.sub(value, text)


def _drain(response: http.client.HTTPResponse, keep: int) -> tuple[int, bytes]:
    """The body's size, and about ``keep`` bytes of it."""
    size, kept = 0, []
    while chunk := response.read1(2**16):
        if size < keep:
            kept.append(chunk)
        size += len(chunk)
    if response.length:
        raise http.client.IncompleteRead(b"")
    return size, b"".join(kept)
