"""Reading from a web server."""

from __future__ import annotations

import http.client
import urllib.error
import urllib.request
from collections.abc import Iterator

from rbstats.errors import InputError
from rbstats.read.storage.transfer import CHUNK, TIMEOUT_SECONDS, InterruptedTransferError


def is_web(url: str) -> bool:
    """Plain http is accepted too: the manifest's SHA-256 vouches for the bytes."""
    return url.startswith(("https://", "http://"))


def chunks(url: str) -> Iterator[bytes]:
    try:
        with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
            while chunk := response.read(CHUNK):
                yield chunk
    except urllib.error.HTTPError as error:
        error.close()
        problem = f"{url}: the server answered {error.code} {error.reason}."
        if error.code >= 500 or error.code in (408, 429):
            raise InterruptedTransferError(f"{problem} Try again later.") from None
        raise InputError(f"{problem} Check the URL, and that the file is public.") from None
    except (ValueError, http.client.InvalidURL) as error:
        raise InputError(f"{url}: this is not a usable URL ({error}). Correct it.") from None
    except (OSError, http.client.HTTPException) as error:
        reason = getattr(error, "reason", error)
        raise InterruptedTransferError(
            f"{url}: the connection failed ({reason}). Check the URL and the network."
        ) from None
