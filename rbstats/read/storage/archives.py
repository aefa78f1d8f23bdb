"""Unpacking an archive into a folder, and nowhere else."""

from __future__ import annotations

import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO

from rbstats.errors import InputError, UsageError
from rbstats.read.storage.files import TARS, check_size

_DISK_BLOCK = 4096  # What an empty file costs, so that millions of them are refused too.
_DAMAGE = (
    OSError, EOFError, RuntimeError, UnicodeError,
    lzma.LZMAError, zlib.error, tarfile.TarError, zipfile.BadZipFile,
)  # fmt: skip


def unpack_into(
    archive: Path, name: str, folder: Path, *, limit_the_total: bool = False
) -> list[PurePosixPath]:
    """Unpack a tar, zip or gzip file, known by ``name``; copy any other. Gives the files made.

    The limit on size holds for each file, or else for all of them together.
    """
    made, total = [], 0
    try:
        for member, size, content in _members(archive, name):
            made.append(inside(member, name))
            total += size + _DISK_BLOCK
            check_size(total if limit_the_total else size)
            (folder / made[-1]).parent.mkdir(parents=True, exist_ok=True)
            with content, open(folder / made[-1], "wb") as stream:
                while chunk := content.read(2**18):
                    check_size(stream.tell() + len(chunk))
                    stream.write(chunk)
    except UsageError as error:
        raise UsageError(f"{name}: {error}") from None
    except _DAMAGE as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0].rstrip(":")
        raise InputError(f"{name}: it cannot be unpacked ({reason}). Pack it again.") from None
    return list(dict.fromkeys(made))


def _members(archive: Path, name: str) -> Iterator[tuple[str, int, IO[bytes] | gzip.GzipFile]]:
    """Each with its stated size, beyond which neither tarfile nor zipfile reads; or else 0."""
    if name.lower().endswith(TARS):
        with tarfile.open(archive) as tar:
            for member in tar:
                if member.isfile() and (content := tar.extractfile(member)):
                    yield member.name, member.size, content
                elif not member.isdir():
                    raise InputError(
                        f"{name}: {member.name!r} is a link or a device, so nothing was written. "
                        "Pack plain files only."
                    )
    elif name.lower().endswith(".zip"):
        with zipfile.ZipFile(archive) as zipped:
            files = (entry for entry in zipped.infolist() if not entry.is_dir())
            yield from ((entry.filename, entry.file_size, zipped.open(entry)) for entry in files)
    elif name.endswith(".gz"):
        yield PurePosixPath(name).stem, 0, gzip.GzipFile(archive)
    else:
        yield PurePosixPath(name).name, 0, open(archive, "rb")  # noqa: SIM115


def inside(name: str, owner: str) -> PurePosixPath:
    """A key's or an archive member's name, if it stays within the folder it is put in."""
    path = PurePosixPath(name.replace("\\", "/"))
    is_drive = PureWindowsPath(name).is_absolute() or Path(name).drive
    if path.is_absolute() or is_drive or ".." in path.parts or not path.parts or "\0" in name:
        raise InputError(
            f"{owner}: the name {name!r} would lead outside the data folder, so nothing was "
            "written. Remove or rename it at the source."
        )
    return path
