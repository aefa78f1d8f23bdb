"""Downloads: retried and bounded here, and verified by pooch before they take their name."""

from __future__ import annotations

import atexit
import hashlib
import io
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from rbstats.errors import InputError, RbstatsError, UsageError

_Item = TypeVar("_Item")
_Outcome = TypeVar("_Outcome")

CHUNK = 2**18
TIMEOUT_SECONDS = 30
WORKERS = 8

_PAUSES = (0.2, 1.0)  # Seconds before the second and the third attempt.


class InterruptedTransferError(InputError):
    """A failure that another attempt may get past."""


def in_parallel(
    work: Callable[[_Item], _Outcome], items: Sequence[_Item]
) -> Generator[_Outcome, None, None]:
    """Each item's outcome, in order.

    These threads are daemons, unlike an executor's, so Ctrl-C does not wait for a stalled one.
    """
    from multiprocessing.pool import ThreadPool

    with ThreadPool(WORKERS) as pool:
        yield from pool.imap(work, items)


def download(
    copy: Callable[[BinaryIO], None],
    url: str,
    target: Path,
    *,
    size: int,
    sha256: str | None = None,
    advance: Callable[[int], None] = lambda _: None,
) -> None:
    """``copy`` writes what is at ``url`` to a stream. ``advance`` hears of the bytes that come."""
    import pooch  # type: ignore[import-untyped]  # Slow to import.

    def downloader(_url: str, path: str, _pooch: object, **_: object) -> None:
        # A daemon thread is abandoned at exit, and cannot remove its own draft.
        atexit.register(remove := partial(Path(path).unlink, missing_ok=True))
        with _Draft(path, url, size, advance) as draft:
            copy(draft)
            if draft.tell() < size:
                raise _mismatch(url, f"only {draft.tell():,} of {size:,} bytes came")
        atexit.unregister(remove)

    pooch.get_logger().setLevel("WARNING")  # It would print each URL whole.
    for pause in (*_PAUSES, None):
        try:
            if sha256 is None:  # pooch would take any file of that name for the right one.
                target.unlink(missing_ok=True)
            pooch.retrieve(url, sha256, target.name, target.parent, downloader=downloader)
            return
        except InterruptedTransferError as error:
            failure = error
        except RbstatsError:
            raise
        except ValueError:
            failure = _mismatch(url, f"its SHA-256 is not {sha256}")
        except OSError as error:
            reason = error.strerror or "no permission"
            raise UsageError(f"{target}: cannot write it ({reason}). Use another place.") from None
        if pause is None:
            raise failure
        time.sleep(pause)


class _Draft(io.BufferedWriter):
    """A file that takes no more than the size expected, whatever a server sends."""

    def __init__(self, path: str, url: str, size: int, advance: Callable[[int], None]) -> None:
        super().__init__(io.FileIO(path, "w"))
        self._url, self._size, self._advance = url, size, advance

    def write(self, chunk: Any) -> int:
        if self.tell() + len(chunk) > self._size:
            raise _mismatch(self._url, f"it has more than the {self._size:,} bytes expected")
        self._advance(len(chunk))
        return super().write(chunk)


def _mismatch(url: str, problem: str) -> InterruptedTransferError:
    return InterruptedTransferError(
        f"{url}: {problem}, so it was not kept. It was damaged on the way, or has changed at "
        "the source: try again, or publish it again."
    )


def copy_from_web(url: str, stream: BinaryIO) -> None:
    import pooch
    import requests

    def check(answer: requests.Response, **_: object) -> None:
        # A server may say that a .gz file is encoded, but the checksum is of the file itself.
        answer.raw.headers.discard("Content-Encoding")
        problem = f"{url}: the server answered {answer.status_code} {answer.reason}."
        if answer.status_code >= 500 or answer.status_code in (408, 429):
            raise InterruptedTransferError(f"{problem} Try again later.")
        if not answer.ok:
            raise InputError(f"{problem} Check the URL, and that the file is public.")

    options = {"headers": {"Accept-Encoding": "identity"}, "hooks": {"response": check}}
    try:
        get = pooch.HTTPDownloader(chunk_size=CHUNK, timeout=TIMEOUT_SECONDS, **options)
        get(url, stream, None)
    except requests.RequestException as error:
        raise InterruptedTransferError(
            f"{url}: the connection failed ({type(error).__name__}). Check the URL and the network."
        ) from None


def file_sha256(path: Path) -> str | None:
    """None if there is no such file. A pipe or a device is not opened, as it may never end."""
    with suppress(OSError):
        if path.is_file():
            with open(path, "rb") as stream:
                return hashlib.file_digest(stream, "sha256").hexdigest()
    return None
