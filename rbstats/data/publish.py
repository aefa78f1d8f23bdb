"""``rbstats publish``."""

from __future__ import annotations

import gzip
import re
import tarfile
import tempfile
from collections.abc import Mapping
from pathlib import Path

import msgspec

from rbstats.data.fetch import FetchedFolder
from rbstats.data.manifest import NAME, DataSet, Manifest, record
from rbstats.data.sharing import Shared
from rbstats.errors import InputError, UsageError
from rbstats.phrases import option
from rbstats.read.storage.s3 import Bucket, split_url
from rbstats.read.storage.transfer import file_sha256

_UNSTATED = {"description": "", "origin": "", "licence": "not stated"}


def publish(
    manifest: Manifest, name: str, url: str, content: Shared | None, facts: Mapping[str, str]
) -> DataSet:
    """Upload a data set, and only then record it. ``content`` makes a new version of it."""
    bucket, prefix = split_url(url)
    if not re.match(NAME, name):
        raise UsageError(
            f"{name!r} cannot name a data set. Use letters, digits, dots and dashes, and give "
            f"the file or folder with {option('path')}."
        )
    if content is None and name not in manifest.datasets:
        raise UsageError(
            f"{manifest.path}: {name} is not listed. Give its files with {option('path')}."
        )
    with tempfile.TemporaryDirectory(prefix="rbstats-") as scratch:
        if content is None:
            dataset = manifest.named(name)
            archive = _verified_copy(manifest, dataset)
        else:
            archive = _packed(content, Path(scratch, f"{name}.tar.gz"))
            dataset = _described(manifest, name, archive)
        key = "/".join(filter(None, (prefix.rstrip("/"), dataset.file)))
        Bucket(bucket).upload(archive, key)
    dataset = msgspec.structs.replace(dataset, url=f"s3://{bucket}/{key}", **facts)
    record(manifest.path, dataset)
    return dataset


def _verified_copy(manifest: Manifest, dataset: DataSet) -> Path:
    for path in (manifest.shipped(dataset), FetchedFolder(manifest.fetched).download(dataset)):
        if file_sha256(path) == dataset.sha256:
            return path
    raise InputError(
        f"{manifest.shipped(dataset)}: it is missing, or unlike the manifest's SHA-256. Fetch or "
        f"restore it, or publish new content with {option('path')}."
    )


def _packed(content: Shared, archive: Path) -> Path:
    """A folder as .tar.gz, without dates or owners: equal content gives equal bytes."""
    if not content.path.is_dir():
        return content.path
    with (
        open(archive, "wb") as stream,
        gzip.GzipFile(fileobj=stream, mode="wb", mtime=0, filename="") as packed,
        tarfile.open(fileobj=packed, mode="w") as tar,
    ):
        for path in content.files:
            member = tarfile.TarInfo(path.relative_to(content.path).as_posix())
            member.size = path.stat().st_size
            with open(path, "rb") as file:
                tar.addfile(member, file)
    return archive


def _described(manifest: Manifest, name: str, archive: Path) -> DataSet:
    """New content gets a key of its own, so that older manifests still find theirs."""
    sha256, known = file_sha256(archive) or "", manifest.datasets.get(name)
    facts = {key: getattr(known, key, usual) for key, usual in _UNSTATED.items()}
    file = f"{name}/{sha256[:12]}/{archive.name}"
    return DataSet(name=name, file=file, size=archive.stat().st_size, sha256=sha256, **facts)
