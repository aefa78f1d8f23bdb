"""``rbstats publish``."""

from __future__ import annotations

import gzip
import os
import re
import tarfile
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from rbstats.data.fetch import FetchedFolder
from rbstats.data.manifest import NAME, DataSet, Manifest, record
from rbstats.errors import InputError, UsageError
from rbstats.phrases import option
from rbstats.read.storage.files import replacing
from rbstats.read.storage.s3 import Bucket, split_url
from rbstats.read.storage.transfer import file_sha256

_UNSTATED = {"description": "", "origin": "", "licence": "not stated"}


def publish(
    manifest: Manifest, name: str, url: str, path: Path | None, facts: Mapping[str, str]
) -> DataSet:
    """Upload a data set, and only then record it. ``path`` gives it new content."""
    bucket, prefix = split_url(url)
    if not re.match(NAME, name):
        raise UsageError(
            f"{name!r} cannot name a data set. Use letters, digits, dots and dashes, and give "
            f"the file or folder with {option('path')}."
        )
    if path is None and name not in manifest.datasets:
        raise UsageError(
            f"{manifest.path}: {name} is not listed. Give its files with {option('path')}."
        )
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


def _packed(path: Path, archive: Path) -> Path:
    if path.is_dir():
        _pack_folder(path, archive)
        return archive
    if file_sha256(path) is None:
        raise InputError(f"{path}: no such file or folder can be read. Check the path.")
    return path


def _pack_folder(folder: Path, archive: Path) -> None:
    """As .tar.gz, without hidden files, dates or owners: equal content gives equal bytes."""
    if not (paths := sorted(_files_in(folder, ()))):
        raise UsageError(f"{folder}: the folder has no files. Name the one that holds the runs.")
    with (
        replacing(archive) as stream,
        gzip.GzipFile(fileobj=stream, mode="wb", mtime=0, filename="") as packed,
        tarfile.open(fileobj=packed, mode="w") as tar,
    ):
        for path in paths:
            member = tarfile.TarInfo(path.relative_to(folder).as_posix())
            member.size = path.stat().st_size
            with open(path, "rb") as content:
                tar.addfile(member, content)


def _files_in(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """Links are followed, and what cannot be packed is refused, so nothing is left out unseen."""
    real = folder.resolve()
    if any(each.is_relative_to(real) for each in above):
        raise InputError(f"{folder}: this link leads to a folder that holds it. Remove the link.")
    try:
        paths = [path for path in folder.iterdir() if not path.name.startswith(".")]
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Check its permissions.") from None
    for path in paths:
        if path.is_dir():
            yield from _files_in(path, (*above, real))
        elif path.is_file() and os.access(path, os.R_OK):
            yield path
        else:
            raise InputError(f"{path}: this is no file that can be read. Mend it, or move it away.")


def _described(manifest: Manifest, name: str, archive: Path) -> DataSet:
    """New content gets a key of its own, so that older manifests still find theirs."""
    sha256, known = file_sha256(archive) or "", manifest.datasets.get(name)
    facts = {key: getattr(known, key, usual) for key, usual in _UNSTATED.items()}
    file = f"{name}/{sha256[:12]}/{archive.name}"
    return DataSet(name=name, file=file, size=archive.stat().st_size, sha256=sha256, **facts)
