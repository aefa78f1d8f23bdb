"""Endpoints for requests that have a path and no route."""

from __future__ import annotations

import re
from functools import lru_cache

_HOST = re.compile(r"^\w+://[^/]*")
# Their names hold a digest, which a deploy changes.
_ASSET = re.compile(r"^(/(?:assets|packs|vite|rails/active_storage))/.+")
_ID = re.compile(
    r"""(?<=/)(?:
        \d+(?:-[^/.]*)?                                 # 341, or 341-a-title
        | [0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}   # a UUID
        | (?=[a-f]*\d)[0-9a-f]{7,}                      # a digest
        | (?:[a-z]+_)?(?=(?:[a-z]*\d){2})[a-z0-9]{14,}  # a token, such as cus_9s6XKzkNRiz8i3
    )(?=(?:\.[a-z]\w*)?(?:/|$))""",
    re.VERBOSE | re.IGNORECASE,
)


@lru_cache(maxsize=2**12)
def folded(path: str) -> str:
    """A path or URL without its host, query and ids: ``/posts/341?page=2`` is ``/posts/:id``."""
    path = _HOST.sub("", path.partition("?")[0])
    return _ID.sub(":id", _ASSET.sub(r"\1/*", path)).rstrip("/") or "/"


def endpoint_of(method: str, path: str) -> str:
    """Listing posts and creating one share a path, so any method but GET is part of the name."""
    if not path or path == "-":
        return ""
    return folded(path) if method in ("", "GET", "HEAD") else f"{method} {folded(path)}"
