"""The manifest, documented in docs/data-sets.md.

Stored manifests must open in every later release: add optional keys only.
"""

from __future__ import annotations

import codecs
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec

from rbstats.errors import InputError, UsageError, naming
from rbstats.phrases import excerpt, listing, option
from rbstats.read.storage.archives import inside
from rbstats.read.storage.files import read_file, write_file

VERSION = 1
_USUAL_PATH = Path("data", "manifest.json")
NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}\Z"


class DataSet(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """``file`` is its path beside the manifest, and below the address of any mirror."""

    name: Annotated[str, msgspec.Meta(pattern=NAME)]
    description: str
    origin: str
    licence: str
    file: str
    size: Annotated[int, msgspec.Meta(ge=0)]
    sha256: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{64}\Z")]
    url: Annotated[str, msgspec.Meta(pattern=r"^(s3|https?)://")] | None = None


class _File(msgspec.Struct):
    datasets: list[DataSet]


@dataclass(frozen=True)
class Manifest:
    path: Path
    datasets: dict[str, DataSet]
    document: dict[str, Any]  # As stored, with any keys that the user has added.

    def shipped(self, dataset: DataSet) -> Path:
        return self.path.parent / dataset.file

    def named(self, name: str) -> DataSet:
        if name not in self.datasets:
            raise UsageError(
                f"{self.path}: no data set is named {name!r}. Choose from "
                f"{listing(self.datasets, 20)}."
            )
        return self.datasets[name]


def find_manifest(path: str | os.PathLike[str] | None) -> Path:
    """The one named, else the nearest data/manifest.json from here upwards, which may not exist."""
    if path is not None:
        return Path(path)
    nearest = (folder / _USUAL_PATH for folder in (Path.cwd(), *Path.cwd().parents))
    return Path(os.path.relpath(next((each for each in nearest if each.is_file()), _USUAL_PATH)))


def read_manifest(path: Path, *, may_be_new: bool = False) -> Manifest:
    if not path.exists():
        if may_be_new:
            return Manifest(path, {}, {"version": VERSION, "datasets": []})
        raise UsageError(
            f"{path}: there is no manifest. Run this in a checkout, or pass {option('manifest')}."
        )
    with naming(path):
        try:
            data = read_file(str(path)).removeprefix(codecs.BOM_UTF8)
            document = msgspec.json.decode(data, type=dict[str, Any])
            _check_version(document.get("version"))
            datasets = msgspec.convert(document, _File).datasets
        except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
            raise InputError(f"{error}. Correct it; docs/data-sets.md has the keys.") from None
    for dataset in datasets:
        inside(dataset.file, str(path))
    if len(named := {dataset.name: dataset for dataset in datasets}) < len(datasets):
        raise InputError(f"{path}: two data sets have one name. Give each its own.")
    return Manifest(path, named, document)


def _check_version(version: object) -> None:
    if isinstance(version, int) and version > VERSION:
        raise InputError(f"this rbstats reads version {VERSION}, not {version}. Upgrade rbstats.")
    if version != VERSION:
        found = "missing" if version is None else excerpt(version)
        raise InputError(f'version is {found}. Write "version": {VERSION}, with no quotes on it.')


def record(path: Path, dataset: DataSet) -> None:
    """Add a data set to the manifest as it is now, or bring its entry up to date."""
    import fcntl  # Windows lacks it, and can still fetch.

    path.parent.mkdir(parents=True, exist_ok=True)
    folder = os.open(path.resolve().parent, os.O_RDONLY)  # The file itself is replaced.
    try:
        with suppress(OSError):  # NFS cannot lock a folder, and publishing must still work there.
            fcntl.flock(folder, fcntl.LOCK_EX)
        document = read_manifest(path, may_be_new=True).document
        entries = {entry["name"]: entry for entry in document["datasets"]}
        known = entries.get(dataset.name, {})
        theirs = {key: known[key] for key in known if key not in DataSet.__struct_fields__}
        entries[dataset.name] = msgspec.to_builtins(dataset) | theirs
        document = {**document, "datasets": list(entries.values())}
        write_file(path, (json.dumps(document, indent=2) + "\n").encode())
    finally:
        os.close(folder)
