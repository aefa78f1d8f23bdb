"""Local copies of S3 objects, so that each version is downloaded once."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from rbstats.errors import naming
from rbstats.read.storage import progress
from rbstats.read.storage.files import cache_folder, check_size
from rbstats.read.storage.transfer import download, in_parallel

if TYPE_CHECKING:
    from rbstats.read.storage.s3 import Bucket, Stored


def cached(bucket: Bucket, objects: Sequence[Stored]) -> list[Path]:
    """A copy of each object. Its name is a hash, so no key can lead outside the cache."""

    def copy(stored: Stored) -> Path:
        url = bucket.url(stored.key)
        with naming(url):
            check_size(stored.size)
        # An ETag is not always an MD5, but it does change whenever the object does.
        version = repr((bucket.endpoint, url, stored.etag, stored.size))
        path = cache_folder() / "s3" / hashlib.sha256(version.encode()).hexdigest()
        if not (path.is_file() and path.stat().st_size == stored.size):
            download(
                lambda: bucket.chunks(stored.key, stored.etag), path, shown=url, size=stored.size
            )
        return path

    with closing(in_parallel(copy, objects)) as copies:
        return list(progress.tracked(copies, len(objects), "Downloading"))
