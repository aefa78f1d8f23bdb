"""Local copies of S3 objects, so that each version is downloaded once."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rbstats.errors import naming
from rbstats.storage import progress
from rbstats.storage.files import check_size
from rbstats.storage.s3 import Bucket, Stored
from rbstats.storage.transfer import WORKERS, download


def _cache_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("RBSTATS_CACHE") or Path(base, "rbstats"))


def cached(bucket: Bucket, objects: Sequence[Stored]) -> list[Path]:
    """A copy of each object. Its name is a hash, so no key can lead outside the cache."""

    def copy(stored: Stored) -> Path:
        url = bucket.url(stored.key)
        with naming(url):
            check_size(stored.size)
        # An ETag is not always an MD5, but it does change whenever the object does.
        version = repr((bucket.endpoint, url, stored.etag, stored.size))
        path = _cache_folder() / "s3" / hashlib.sha256(version.encode()).hexdigest()
        if not (path.is_file() and path.stat().st_size == stored.size):
            download(
                lambda: bucket.chunks(stored.key, stored.etag), path, shown=url, size=stored.size
            )
        return path

    with ThreadPoolExecutor(WORKERS) as pool:
        return list(progress.tracked(pool.map(copy, objects), len(objects), "Downloading"))
