"""Local files: bounded reading, gzip, and writes that are whole or absent."""

from __future__ import annotations

import gzip
import io
import os
import secrets
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, BinaryIO

from rbstats.errors import InputError, UsageError
from rbstats.storage.limits import FILE_MIB

STDIN = "-"
_CHUNK = 2**24


def read_file(path: str) -> bytes:
    """A file's bytes as stored; ``-`` is standard input."""
    try:
        if path == STDIN:
            return _read_bounded(sys.stdin.buffer)
        with open(path, "rb", buffering=0) as stream:
            size = os.fstat(stream.fileno()).st_size
            check_size(size)
            return stream.read() if size else _read_bounded(stream)  # A pipe has no size.
    except OSError as error:
        raise InputError(f"{error.strerror}. Check the path and its permissions.") from error


def unpack(data: bytes) -> bytes:
    """The content of gzipped bytes; other bytes as they are."""
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        return _read_bounded(gzip.GzipFile(fileobj=io.BytesIO(data)))
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"the gzip data is damaged ({error}). Copy the file again.") from error


def pack(data: bytes) -> bytes:
    """Gzip with no date or name in it, so that equal content gives equal bytes."""
    buffer = io.BytesIO()
    with gzip.GzipFile(fileobj=buffer, mode="wb", mtime=0, filename="") as stream:
        stream.write(data)
    return buffer.getvalue()


def check_size(size: int) -> None:
    if size > FILE_MIB.value * 2**20:
        raise FILE_MIB.exceeded(f"it holds more than {FILE_MIB.value:,} MiB once unpacked")


def _read_bounded(stream: IO[bytes] | gzip.GzipFile) -> bytes:
    buffer = io.BytesIO()
    while chunk := stream.read(_CHUNK):
        check_size(buffer.tell() + len(chunk))
        buffer.write(chunk)
    return buffer.getvalue()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream that takes the name ``path`` only if the block ends without an error."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise UsageError(f"{path}: this is not a regular file. Name a file to write.")
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with open(draft, "xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, target)
    except OSError as error:
        reason = error.strerror or error
        raise UsageError(f"{path}: cannot write it ({reason}). Choose another place.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def write_file(path: Path, data: bytes) -> None:
    with replacing(path) as stream:
        stream.write(data)


def refuse_to_overwrite(outputs: Iterable[Path], inputs: Iterable[str]) -> None:
    """Inputs are never changed, under whatever name or link they are reached."""
    existing = {file: path for path in outputs if (file := _file_at(path))}
    for source in set(inputs) if existing else ():
        if (file := _file_at(source)) in existing:
            raise UsageError(
                f"{existing[file]}: this is one of the inputs. Choose another name for the output."
            )


def _file_at(path: Path | str) -> tuple[int, int] | None:
    """What tells a file from all others; None if there is none."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino
