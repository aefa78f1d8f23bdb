"""Downloads: retried, bounded, and verified before they take their final name."""

from __future__ import annotations

import hashlib
import time
import weakref
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import TypeVar

from rbstats.errors import InputError
from rbstats.read.storage.files import replacing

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
    chunks: Callable[[], Iterator[bytes]],
    target: Path,
    *,
    shown: str,
    size: int,
    sha256: str | None = None,
    advance: Callable[[int], object] = lambda _: None,
) -> None:
    """``chunks`` starts the transfer afresh. ``advance`` hears how many bytes have come."""
    for pause in (*_PAUSES, None):
        try:
            with replacing(target) as stream:
                # A daemon thread is abandoned at exit, and cannot remove its own draft.
                weakref.finalize(stream, Path(stream.name).unlink, missing_ok=True)
                digest, received = hashlib.sha256(), 0
                for chunk in chunks():
                    if (received := received + len(chunk)) > size:
                        raise _mismatch(shown, f"it has more than the {size:,} bytes expected")
                    digest.update(chunk)
                    stream.write(chunk)
                    advance(received)
                if received < size:
                    raise _mismatch(shown, f"only {received:,} of {size:,} bytes came")
                if sha256 not in (None, digest.hexdigest()):
                    raise _mismatch(shown, f"its SHA-256 is {digest.hexdigest()}, not {sha256}")
            return
        except InterruptedTransferError:
            if pause is None:
                raise
            time.sleep(pause)


def _mismatch(shown: str, problem: str) -> InterruptedTransferError:
    return InterruptedTransferError(
        f"{shown}: {problem}, so it was not kept. It was damaged on the way, or has changed at "
        "the source: try again, or publish it again."
    )


def file_sha256(path: Path) -> str | None:
    """None if there is no such file."""
    try:
        with open(path, "rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError:
        return None


def inside(name: str, owner: str) -> PurePosixPath:
    """A key's or an archive member's name, if it stays within the folder it is put in."""
    path = PurePosixPath(name.replace("\\", "/"))
    is_drive = PureWindowsPath(name).is_absolute() or Path(name).drive
    if path.is_absolute() or is_drive or ".." in path.parts or not path.parts or "\0" in name:
        raise InputError(
            f"{owner}: the name {name!r} would lead outside the data folder, so nothing was "
            "written. Remove or rename it at the source."
        )
    return path
