"""One simulated user: a kept-alive connection to loopback, with cookies."""

from __future__ import annotations

import html
import http.client
import re
import select
import time
from urllib.parse import quote

from rbstats.model.requests import NO_ANSWER
from rbstats.recording.experiment import Step, fill

HOST = "127.0.0.1"


class LoginError(Exception):
    """A step of the login did not give what the experiment expects."""


class Client:
    """It follows no redirect and retries nothing, since either would hide a failure."""

    def __init__(self, port: int, timeout: float, values: dict[str, str]) -> None:
        self._connection = http.client.HTTPConnection(HOST, port, timeout=timeout)
        self._timeout = timeout
        self._cookies: dict[str, str] = {}
        self._values = {name: quote(value, safe="") for name, value in values.items()}
        self._raw_values = dict(values)

    def close(self) -> None:
        self._connection.close()

    def send(self, step: Step) -> tuple[int, bytes]:
        """The status and the body; ``NO_ANSWER`` unless the whole answer came in time."""
        headers = {name: fill(value, self._raw_values) for name, value in step.headers.items()}
        if self._cookies:
            headers.setdefault("Cookie", "; ".join(f"{k}={v}" for k, v in self._cookies.items()))
        body = None
        if step.body is not None:
            kind = next((v for k, v in headers.items() if k.lower() == "content-type"), None)
            if kind is None:
                kind = headers["Content-Type"] = "application/x-www-form-urlencoded"
            body = fill(
                step.body, self._values if "urlencoded" in kind else self._raw_values
            ).encode()
        try:
            return self._exchange(step.method, fill(step.path, self._values), body, headers)
        except (OSError, ValueError, http.client.HTTPException):
            self.close()
            return NO_ANSWER, b""

    def _exchange(
        self, method: str, path: str, body: bytes | None, headers: dict[str, str]
    ) -> tuple[int, bytes]:
        deadline = time.monotonic() + self._timeout
        if (socket := self._connection.sock) is not None:
            poll = select.poll()
            poll.register(socket, select.POLLIN)
            if poll.poll(0):  # The server closed it while idle.
                self.close()
        self._connection.request(method, path, body, headers)
        with self._connection.getresponse() as response:
            chunks = []
            while chunk := response.read1(2**16):
                chunks.append(chunk)
                if time.monotonic() > deadline:
                    raise TimeoutError
            if response.length:
                raise http.client.IncompleteRead(b"")
            for cookie in response.headers.get_all("Set-Cookie") or ():
                name, _, value = cookie.partition(";")[0].strip().partition("=")
                self._cookies[name] = value
            return response.status, b"".join(chunks)

    def log_in(self, steps: list[Step]) -> None:
        for step in steps:
            status, body = self.send(step)
            if not step.expects(status):
                got = f"status {status}" if status else "no answer"
                raise LoginError(f"the login's {step.endpoint} got {got}, not {step.expect}")
            for name, pattern in step.capture.items():
                if (found := re.search(pattern, body.decode(errors="replace"))) is None:
                    raise LoginError(f"the login's {step.endpoint} held no {name} to capture")
                self._raw_values[name] = html.unescape(found[1] or "")
                self._values[name] = quote(self._raw_values[name], safe="")
