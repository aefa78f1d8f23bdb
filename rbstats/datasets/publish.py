"""``rbstats publish``."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

import msgspec

from rbstats.datasets.manifest import NAME, DataSet, Manifest
from rbstats.datasets.shelf import Shelf
from rbstats.errors import InputError, UsageError
from rbstats.storage.archives import pack_folder
from rbstats.storage.s3 import Bucket, split_url
from rbstats.storage.transfer import file_sha256

_UNSTATED = {"description": "", "origin": "", "licence": "not stated"}


def publish(
    manifest: Manifest, name: str, url: str, path: Path | None, facts: Mapping[str, str]
) -> DataSet:
    """Upload a data set, and only then record it. ``path`` gives it new content."""
    bucket, prefix = split_url(url)
    if not re.match(NAME, name):
        raise UsageError(
            f"{name!r} cannot name a data set. Use letters, digits, dots and dashes, and give "
            "the file or folder with --path."
        )
    if path is None and name not in manifest.datasets:
        raise UsageError(f"{manifest.path}: {name} is not listed. Give its files with --path.")
    with tempfile.TemporaryDirectory(prefix="rbstats-") as scratch:
        if path is None:
            dataset = manifest.named(name)
            archive = _verified_copy(manifest, dataset)
        else:
            archive = _packed(path, Path(scratch, f"{name}.tar.gz"))
            dataset = _described(manifest, name, archive)
        key = "/".join(filter(None, (prefix.rstrip("/"), dataset.file)))
        Bucket(bucket).upload(archive, key)
    dataset = msgspec.structs.replace(dataset, url=f"s3://{bucket}/{key}", **facts)
    manifest.record(dataset)
    return dataset


def _verified_copy(manifest: Manifest, dataset: DataSet) -> Path:
    for path in (manifest.shipped(dataset), Shelf(manifest.fetched).download(dataset)):
        if file_sha256(path) == dataset.sha256:
            return path
    raise InputError(
        f"{manifest.shipped(dataset)}: it is missing, or unlike the manifest's SHA-256. Fetch or "
        "restore it, or publish new content with --path."
    )


def _packed(path: Path, archive: Path) -> Path:
    if path.is_dir():
        pack_folder(path, archive)
        return archive
    if file_sha256(path) is None:
        raise InputError(f"{path}: no such file or folder can be read. Check the path.")
    return path


def _described(manifest: Manifest, name: str, archive: Path) -> DataSet:
    """New content gets a key of its own, so that older manifests still find theirs."""
    sha256, known = file_sha256(archive) or "", manifest.datasets.get(name)
    facts = {key: getattr(known, key, usual) for key, usual in _UNSTATED.items()}
    file = f"{name}/{sha256[:12]}/{archive.name}"
    return DataSet(name=name, file=file, size=archive.stat().st_size, sha256=sha256, **facts)
