"""The folder of fetched data sets. Each has a folder; what vouches for them is in `.rbstats`."""

from __future__ import annotations

import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from rbstats.datasets.manifest import DataSet, find_manifest, read_manifest
from rbstats.errors import UsageError
from rbstats.storage.archives import unpack_into
from rbstats.storage.files import write_file
from rbstats.storage.transfer import file_sha256


@dataclass(frozen=True)
class Shelf:
    path: Path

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
        folder, (_, before) = self.folder(dataset), self._receipt(dataset)
        try:
            (own := self.path / ".rbstats").mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=own) as scratch:
                names = unpack_into(archive, dataset.file, Path(scratch))
                files = {str(name): file_sha256(Path(scratch, name)) for name in names}
                for name in files:
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    os.replace(Path(scratch, name), folder / name)
            for name in before.keys() - files.keys():
                if file_sha256(folder / name) == before[name]:
                    (folder / name).unlink()
        except OSError as error:
            raise UsageError(f"{folder}: {error.strerror}. Choose another folder.") from None
        receipt = {"sha256": dataset.sha256, "files": files}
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
    """
    listed = read_manifest(find_manifest(manifest))
    wanted, shelf = listed.named(name), Shelf(listed.fetched)
    if not shelf.holds(wanted):
        raise UsageError(f"the data set {name} is missing or has changed. Run `make fetch`.")
    return shelf.folder(wanted)
