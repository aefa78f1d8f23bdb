"""Downloads: retried and bounded here, and verified by pooch before they take their name."""

from __future__ import annotations

import atexit
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from rbstats.errors import InputError, RbstatsError, UsageError

CHUNK = 2**18
TIMEOUT_SECONDS = 30

_PAUSES = (0.2, 1.0)  # Seconds before the second and the third attempt.


class InterruptedTransferError(InputError):
    """A failure that another attempt may get past."""


def download(
    chunks: Callable[[], Iterable[bytes]], url: str, target: Path, size: int, sha256: str | None
) -> None:
    """``chunks`` gives what is at ``url``. No more than ``size`` bytes are taken."""
    import pooch  # type: ignore[import-untyped]  # Slow to import.

    def damaged(problem: str) -> InterruptedTransferError:
        return InterruptedTransferError(
            f"{url}: {problem}, so it was not kept. It was damaged on the way, or has changed at "
            "the source: try again, or publish it again."
        )

    def downloader(_url: str, path: str, _pooch: object, **_: object) -> None:
        # A daemon thread is abandoned at exit, and cannot remove its own draft.
        atexit.register(remove := partial(Path(path).unlink, missing_ok=True))
        with open(path, "wb") as draft:
            for chunk in chunks():
                if draft.tell() + len(chunk) > size:
                    raise damaged(f"it has more than the {size:,} bytes expected")
                draft.write(chunk)
            if draft.tell() < size:
                raise damaged(f"only {draft.tell():,} of {size:,} bytes came")
        atexit.unregister(remove)

    pooch.get_logger().setLevel("WARNING")  # It would print each URL whole.
    for pause in (*_PAUSES, None):
        try:
            pooch.retrieve(url, sha256, target.name, target.parent, downloader=downloader)
            return
        except InterruptedTransferError as error:
            failure = error
        except RbstatsError:
            raise
        except ValueError:
            failure = damaged(f"its SHA-256 is not {sha256}")
        except OSError as error:
            reason = error.strerror or "no permission"
            raise UsageError(f"{target}: cannot write it ({reason}). Use another place.") from None
        if pause is None:
            raise failure
        time.sleep(pause)


def web_chunks(url: str) -> Iterator[bytes]:
    import requests

    headers = {"Accept-Encoding": "identity"}
    try:
        with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as answer:
            problem = f"{url}: the server answered {answer.status_code} {answer.reason}."
            if answer.status_code >= 500 or answer.status_code in (408, 429):
                raise InterruptedTransferError(f"{problem} Try again later.")
            if not answer.ok:
                raise InputError(f"{problem} Check the URL, and that the file is public.")
            # A server may say that a .gz file is encoded, but the checksum is of the file itself.
            answer.raw.headers.discard("Content-Encoding")
            yield from answer.iter_content(CHUNK)
    except requests.RequestException as error:
        raise InterruptedTransferError(
            f"{url}: the connection failed ({type(error).__name__}). Check the URL and the network."
        ) from None
