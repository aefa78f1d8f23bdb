"""Fetching data sets into a folder, and finding them there."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import quote

from rbstats.data.manifest import DataSet, Manifest, find_manifest, read_manifest
from rbstats.errors import InputError, RbstatsError, UsageError
from rbstats.phrases import counted
from rbstats.read.parallel import download_all
from rbstats.read.storage.archives import inside, unpack_into
from rbstats.read.storage.files import file_sha256, write_file
from rbstats.read.storage.outputs import Outputs
from rbstats.read.storage.transfer import download, web_chunks


@dataclass(frozen=True)
class FetchedFolder:
    """Each data set has a folder in it, and what vouches for them is in ``.rbstats``.

    With ``force``, files that rbstats did not write, or that were edited since, are replaced too.
    """

    path: Path
    force: bool = False

    @classmethod
    def beside(cls, manifest: Path) -> FetchedFolder:
        return cls(manifest.parent / "fetched")

    def folder(self, dataset: DataSet) -> Path:
        return self.path / dataset.name

    def download(self, dataset: DataSet) -> Path:
        return self.path / ".rbstats" / "downloads" / dataset.name

    def holds(self, dataset: DataSet) -> bool:
        """Whether this version is unpacked, and no file of it has changed since."""
        sha256, files = self._receipt(dataset)
        sums = (file_sha256(self.folder(dataset) / name) for name in files)
        return sha256 == dataset.sha256 and list(sums) == list(files.values())

    def unpack(self, dataset: DataSet, archive: Path) -> None:
        """Nothing is replaced until all of it has unpacked. Files that others added stay."""
        folder = self.folder(dataset)
        before = {folder / name: sha256 for name, sha256 in self._receipt(dataset)[1].items()}
        with tempfile.TemporaryDirectory(prefix="rbstats-") as scratch:
            files = {
                str(name): Path(scratch, name)
                for name in unpack_into(archive, dataset.file, Path(scratch))
            }
            outputs = Outputs(force=self.force, sums=before)
            outputs.write({folder / name: file for name, file in files.items()}, stale=before)
            sums = {name: file_sha256(file) for name, file in files.items()}
        receipt = {"sha256": dataset.sha256, "files": sums}
        write_file(self._receipt_path(dataset), json.dumps(receipt).encode())

    def _receipt_path(self, dataset: DataSet) -> Path:
        return self.path / ".rbstats" / f"{dataset.name}.json"

    def _receipt(self, dataset: DataSet) -> tuple[str, dict[str, str]]:
        try:
            receipt = json.loads(self._receipt_path(dataset).read_bytes())
            return receipt["sha256"], dict(receipt["files"])
        except (OSError, ValueError, KeyError, TypeError):
            return "", {}


def dataset(name: str, *, manifest: str | os.PathLike[str] | None = None) -> Path:
    """The folder of a fetched data set, verified against the manifest.

    Args:
        name: As in the manifest.
        manifest: By default, the nearest ``data/manifest.json`` from the working folder upwards.

    Returns:
        A path to pass to :func:`rbstats.load`, or to any analysis.

    Example:
        Outside a checkout there is no manifest to name ``jit``.

        >>> try:
        ...     runs = rbstats.load(rbstats.dataset("jit"))
        ... except rbstats.RbstatsError as error:
        ...     print(error)
        data/manifest.json: there is no manifest. Run this in a checkout, or pass manifest=.
    """
    listed = read_manifest(find_manifest(manifest))
    wanted, fetched = listed.named(name), FetchedFolder.beside(listed.path)
    if not fetched.holds(wanted):
        raise UsageError(
            f"the data set {name} is missing or has changed. Run `rbstats fetch`, or `make fetch`."
        )
    return fetched.folder(wanted)


def fetch(
    manifest: Manifest, names: Sequence[str], fetched: FetchedFolder, mirror: str
) -> Iterator[str]:
    """Yields a line for each data set. One that fails does not stop the others."""
    if mirror and not mirror.startswith(("s3://", "https://", "http://")):
        raise UsageError("a mirror is s3://BUCKET/PREFIX or https://HOST/PATH. Write it so.")
    wanted = [manifest.named(name) for name in dict.fromkeys(names or manifest.datasets)]

    def attempt(dataset: DataSet) -> str | RbstatsError:
        try:
            return _fetch(manifest, dataset, fetched, mirror)
        except RbstatsError as error:
            return error

    outcomes = download_all(attempt, wanted)
    yield from (each for each in outcomes if isinstance(each, str))
    if errors := [each for each in outcomes if not isinstance(each, str)]:
        others = f" ({counted(len(errors) - 1, 'other data set')} failed too.)"
        raise InputError(f"{errors[0]}{others if errors[1:] else ''}")


def _fetch(manifest: Manifest, dataset: DataSet, fetched: FetchedFolder, mirror: str) -> str:
    if fetched.holds(dataset):
        return f"{dataset.name}: already in {fetched.folder(dataset)}"
    archive, how = manifest.shipped(dataset), "verified"
    if mirror or (found := file_sha256(archive)) != dataset.sha256:
        if (url := _mirrored(mirror, dataset) if mirror else dataset.url) is None:
            problem = f"its SHA-256 is {found}, not {dataset.sha256}" if found else "it is missing"
            raise InputError(f"{archive}: {problem}. Restore it with `git restore`.")
        archive = fetched.download(dataset)
        if file_sha256(archive) != dataset.sha256:
            how = "downloaded"
            download(partial(_chunks, url), url, archive, dataset.size, dataset.sha256)
    fetched.unpack(dataset, archive)
    return f"{dataset.name}: {how}, and unpacked in {fetched.folder(dataset)}"


def _mirrored(mirror: str, dataset: DataSet) -> str:
    if mirror.startswith("s3://"):
        return f"{mirror.rstrip('/')}/{dataset.file}"
    address, mark, query = mirror.partition("?")
    return f"{address.rstrip('/')}/{quote(dataset.file)}{mark}{query}"


def _chunks(url: str) -> Iterator[bytes]:
    """Plain http is accepted too: the manifest's SHA-256 vouches for the bytes."""
    if not url.startswith("s3://"):
        return web_chunks(url)
    from rbstats.read.storage.s3 import Bucket

    bucket = Bucket(url)
    return bucket.chunks(bucket.key)


def fetch_prefix(url: str, fetched: FetchedFolder) -> str:
    """Copy every object under an S3 prefix. No manifest vouches for them."""
    from rbstats.read.storage.s3 import Bucket

    bucket, folder = Bucket(url), fetched.path
    objects = bucket.listing(bucket.key)
    if objects[0].key != bucket.key:
        folder /= inside(Path(bucket.key).name or bucket.name, url)
    targets = [folder / inside(stored.name, url) for stored in objects]
    Outputs(force=fetched.force).write(dict(zip(targets, bucket.cached(objects), strict=True)))
    return f"{url}: {counted(len(objects), 'file')} in {folder}"
