"""Which of a user's files may be published."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from rbstats.errors import InputError, UsageError, naming
from rbstats.model.secrets import label_without_secrets, run_without_secrets
from rbstats.phrases import option
from rbstats.read.formats.content import Content, Hints
from rbstats.read.paths import InputPath
from rbstats.read.reading import read_one
from rbstats.read.storage.archives import unpack_into
from rbstats.read.storage.files import opened

_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_SETTING = re.compile(r'(?<![\w-])([\w-]++)"?: *"?(?![\d.]+\W)([\w+/!#%-]{6,})')  # As in YAML.


class Shared(NamedTuple):
    """A file or a folder, the files of it that may be shared, and those that are left out."""

    path: Path
    files: list[Path]
    private: list[Path]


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
            if any(label_without_secrets(name, text) != text for name, text in named):
                return f"line {number}"
    # A reader knows which texts are commands and environment values.
    runs = read_one(InputPath(os.path.abspath(path)), Hints()).runs
    return "a command or a label" if any(run_without_secrets(r) is not r for r in runs) else ""


def _json_strings(line: str) -> Iterator[str]:
    for quoted in set(_JSON_STRING.findall(line)) if '"' in line else ():
        with suppress(ValueError):
            quoted = json.loads(quoted)
        yield quoted
