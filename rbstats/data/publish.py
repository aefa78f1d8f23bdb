"""``rbstats publish``: which of a user's files may be shared, and uploading them."""

from __future__ import annotations

import gzip
import json
import os
import re
import tarfile
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

import msgspec

from rbstats.data.fetch import FetchedFolder
from rbstats.data.manifest import NAME, DataSet, Manifest, record
from rbstats.errors import InputError, UsageError, naming
from rbstats.model.secrets import command_without_secrets, label_without_secrets
from rbstats.phrases import option
from rbstats.read.formats.content import Content, Hints
from rbstats.read.load import read_one
from rbstats.read.paths import InputPath
from rbstats.read.storage.archives import unpack_into
from rbstats.read.storage.files import file_sha256, opened
from rbstats.read.storage.s3 import Bucket

_UNSTATED = {"description": "", "origin": "", "licence": "not stated"}
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_SETTING = re.compile(r'(?<![\w-])([\w-]++)"?: *"?(?![\d.]+\W)([\w+/!#%-]{6,})')  # As in YAML.
# Plain words under a name that asks for a search, an order or a layout, as in /search?q=socket.
# Any other value may be a secret, since a name such as `t` does not say that it is one.
_INNOCENT_QUERY = re.compile(
    r"""[?&](?:q|query|search|term|keywords?|sort(?:_by)?|order(?:_by)?|direction|filter|format
    |locale|lang|tab|view|type|status|category|tag|scope|include|fields)(?=
    =[A-Za-z][a-z]{0,14}(?:(?:[+,_-]|%20)[a-z]{1,15}){0,3}(?:[\s&'",]|$))=(?:[\w+,-]|%20)+""",
    re.VERBOSE,
)


class Shared(NamedTuple):
    """A file or a folder, the files of it that may be shared, and those that are left out."""

    path: Path
    files: list[Path]
    private: list[Path]


def publish(
    manifest: Manifest, name: str, url: str, content: Shared | None, facts: Mapping[str, str]
) -> DataSet:
    """Upload a data set, and only then record it. ``content`` makes a new version of it."""
    bucket = Bucket(url)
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
        key = "/".join(filter(None, (bucket.key.rstrip("/"), dataset.file)))
        bucket.upload(archive, key)
    dataset = msgspec.structs.replace(dataset, url=bucket.url(key), **facts)
    record(manifest.path, dataset)
    return dataset


def _verified_copy(manifest: Manifest, dataset: DataSet) -> Path:
    for path in (manifest.shipped(dataset), FetchedFolder.beside(manifest.path).download(dataset)):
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


def to_share(path: Path, *, force: bool) -> Shared:
    """Refuses a secret, unless forced. A folder's hidden and private files are left out."""
    files, private = [path], []
    if path.is_dir():
        every = sorted(_files_in(path, (path.resolve(),)))
        files = [file for file in every if not _is_private(file)]
        private = sorted({*every} - {*files})
    if not files:
        raise UsageError(
            f"{path}: the folder has no files that others may read. Name the one that holds the "
            "runs, or let others read them with `chmod -R go+r`."
        )
    for file in () if force else files:
        with naming(file):
            _refuse_secrets(file)
    return Shared(path, files, private)


def _is_private(path: Path) -> bool:
    return path.resolve().name == "experiment.toml" or not path.stat().st_mode & 0o044


def _files_in(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """``above`` is the real path of each folder down to this one. Nothing is left out unseen."""
    try:
        paths = [path for path in folder.iterdir() if not path.name.startswith(".")]
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Check its permissions.") from None
    for path in paths:
        real = Path(os.path.realpath(path))
        if any(part.startswith(".") for part in Path(os.path.relpath(real, above[0])).parts):
            raise InputError(
                f"{path}: this link leads out of the files to publish. Remove it, or put a copy "
                "in its place."
            )
        if real in above:
            raise InputError(f"{path}: this link leads to a folder that holds it. Remove the link.")
        if path.is_dir():
            yield from _files_in(path, (*above, real))
        elif path.is_file() and os.access(path, os.R_OK):
            yield path
        else:
            raise InputError(f"{path}: this is no file that can be read. Mend it, or move it away.")


def _refuse_secrets(path: Path) -> None:
    """A secret is whatever rbstats would hide in its own output."""
    if InputPath(str(path)).is_archive:
        with tempfile.TemporaryDirectory(prefix="rbstats-") as scratch:
            for name in unpack_into(path, path.name, Path(scratch)):
                with naming(name):
                    _refuse_secrets(Path(scratch, name))
    elif place := _place_of_a_secret(path):
        raise UsageError(
            f"{place} may hold a secret, so nothing was published. Publish what `rbstats convert` "
            f"makes of it, which hides secrets. If it holds none, pass {option('force', True)}."
        )


def _place_of_a_secret(path: Path) -> str:
    with opened(os.path.abspath(path)) as source:
        content = Content(source, "", Hints())
        for number, line in enumerate(() if "\0" in content.head else content.lines(), 1):
            texts = _json_strings(line) if content.is_json else [line.strip()]
            named = [("", text) for text in texts] + _SETTING.findall(line)
            if any(_is_secret(name, text) for name, text in named):
                return f"line {number}"
    # A reader knows which texts are commands and environment values.
    for run in read_one(InputPath(os.path.abspath(path)), Hints()).runs:
        phases = [each for each in (run.measured.warmup, run.requests) if each]
        tags = {(name, x) for each in phases for name in each.tags for x in each.tags[name]}
        command = _without_innocent_queries(run.origin.command)
        named = [*run.labels.items(), *tags]
        if command_without_secrets(command) != command or any(starmap(_is_secret, named)):
            return "a command or a label"
    return ""


def _is_secret(name: str, text: str) -> bool:
    text = _without_innocent_queries(text)
    return label_without_secrets(name, text) != text


def _without_innocent_queries(text: str) -> str:
    return _INNOCENT_QUERY.sub(lambda found: f"{found[0][0]}q=1", text)


def _json_strings(line: str) -> Iterator[str]:
    for quoted in set(_JSON_STRING.findall(line)) if '"' in line else ():
        with suppress(ValueError):
            quoted = json.loads(quoted)
        yield quoted
