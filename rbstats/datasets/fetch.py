"""``rbstats fetch``."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from urllib.parse import quote

from rbstats.datasets.manifest import DataSet, Manifest
from rbstats.datasets.shelf import Shelf
from rbstats.errors import InputError, RbstatsError, UsageError
from rbstats.phrases import counted
from rbstats.storage import https, progress
from rbstats.storage.files import replacing
from rbstats.storage.transfer import WORKERS, download, file_sha256, inside


def fetch(manifest: Manifest, names: Sequence[str], shelf: Shelf, mirror: str) -> Iterator[str]:
    """Yields a line for each data set. One that fails does not stop the others."""
    if mirror and not (mirror.startswith("s3://") or https.is_web(mirror)):
        raise UsageError(f"{mirror}: a mirror is s3://BUCKET/PREFIX or https://HOST/PATH.")
    wanted = [manifest.named(name) for name in dict.fromkeys(names or manifest.datasets)]
    received: dict[str, int] = dict.fromkeys((each.name for each in wanted), 0)
    with progress.bar(sum(d.size for d in wanted), "Fetching") as update:

        def advance(name: str, size: int) -> None:
            received[name] = size
            update(sum(received.values()))

        def attempt(dataset: DataSet) -> str | RbstatsError:
            try:
                return _fetch(manifest, dataset, shelf, mirror, partial(advance, dataset.name))
            except RbstatsError as error:
                return error

        with ThreadPoolExecutor(WORKERS) as pool:
            outcomes = list(pool.map(attempt, wanted))
    yield from (each for each in outcomes if isinstance(each, str))
    if errors := [each for each in outcomes if not isinstance(each, str)]:
        others = (
            f" ({counted(len(errors) - 1, 'other data set')} failed too.)" if errors[1:] else ""
        )
        raise InputError(f"{errors[0]}{others}")


def _fetch(
    manifest: Manifest, dataset: DataSet, shelf: Shelf, mirror: str, advance: Callable[[int], None]
) -> str:
    if shelf.holds(dataset):
        advance(dataset.size)
        return f"{dataset.name}: already in {shelf.folder(dataset)}"
    archive, how = manifest.shipped(dataset), "verified"
    if mirror or (found := file_sha256(archive)) != dataset.sha256:
        if (url := _mirrored(mirror, dataset) if mirror else dataset.url) is None:
            problem = f"its SHA-256 is {found}, not {dataset.sha256}" if found else "it is missing"
            raise InputError(f"{archive}: {problem}. Restore it with `git restore`.")
        archive = shelf.download(dataset)
        if file_sha256(archive) != dataset.sha256:
            size, sha256, how = dataset.size, dataset.sha256, "downloaded"
            download(_source(url), archive, shown=url, size=size, sha256=sha256, advance=advance)
    shelf.unpack(dataset, archive)
    advance(dataset.size)
    return f"{dataset.name}: {how}, and unpacked in {shelf.folder(dataset)}"


def _mirrored(mirror: str, dataset: DataSet) -> str:
    return f"{mirror.rstrip('/')}/{quote(dataset.file) if https.is_web(mirror) else dataset.file}"


def _source(url: str) -> Callable[[], Iterator[bytes]]:
    if https.is_web(url):
        return partial(https.chunks, url)
    from rbstats.storage.s3 import Bucket, split_url

    bucket, key = split_url(url)
    return partial(Bucket(bucket).chunks, key)


def fetch_prefix(url: str, shelf: Shelf) -> str:
    """Copy every object under an S3 prefix. No manifest vouches for them."""
    from rbstats.storage.s3 import Bucket, split_url
    from rbstats.storage.s3_cache import cached

    name, prefix = split_url(url)
    bucket = Bucket(name)
    objects = bucket.listing(prefix)
    folder = shelf.path
    if objects[0].key != prefix:
        folder /= inside(Path(prefix).name or name, url)
    for stored, copy in zip(objects, cached(bucket, objects), strict=True):
        if file_sha256(target := folder / inside(stored.name, url)) != file_sha256(copy):
            with replacing(target) as stream, open(copy, "rb") as content:
                shutil.copyfileobj(content, stream)
    return f"{url}: {counted(len(objects), 'file')} in {folder}"
