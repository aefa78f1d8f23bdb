"""Local files: reading within the limit on size, and writes that are whole or absent."""

from __future__ import annotations

import gzip
import hashlib
import io
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

from rbstats.errors import InputError, UsageError

STDIN = "-"
TARS = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")

_HELD_WHOLE = 2**22  # Bytes. A file up to this size is read once and kept, which is quicker.
_BUFFER = 2**18


class InputFile:
    """Bytes that can be read any number of times, each time from their start.

    ``stored`` is the bytes themselves, or an open file of which ``size`` bytes count: a log that
    is still being written then gives every reader the same lines.
    """

    def __init__(self, stored: bytes | IO[bytes], size: int = 0) -> None:
        self._stored = stored
        self._size = size
        self.is_gzipped = self._as_stored().read(2) == b"\x1f\x8b"

    def open(self) -> IO[bytes]:
        """A new stream of the unpacked bytes. It need not be closed, and may not seek."""
        if not self.is_gzipped:
            return self._as_stored()
        return io.BufferedReader(_Checked(gzip.GzipFile(fileobj=self._as_stored())), _BUFFER)

    def read(self) -> bytes:
        """All of the unpacked bytes."""
        if isinstance(self._stored, bytes) and not self.is_gzipped:
            return self._stored
        whole = io.BytesIO()
        shutil.copyfileobj(self.open(), whole, _BUFFER)
        return whole.getvalue()

    def sha256(self, unpacked: IO[bytes] | None = None) -> str:
        """Of the bytes as they are stored, or of a stream of them unpacked."""
        digest, stream = hashlib.sha256(), unpacked or self._as_stored()
        while chunk := stream.read(_BUFFER):
            digest.update(chunk)
        return digest.hexdigest()

    def _as_stored(self) -> IO[bytes]:
        if isinstance(self._stored, bytes):
            return io.BytesIO(self._stored)
        return io.BufferedReader(_Checked(self._stored, self._size), _BUFFER)


@contextmanager
def opened(path: str) -> Iterator[InputFile]:
    """The file at ``path``, for the length of the block; ``-`` is standard input."""
    with ExitStack() as stack:
        with _explained():
            stream = sys.stdin.buffer if path == STDIN else stack.enter_context(open(path, "rb", 0))
            size = 0 if path == STDIN else os.fstat(stream.fileno()).st_size
            check_size(size)
            if not size:  # A pipe has no size, and can be read only once.
                copy = stack.enter_context(tempfile.SpooledTemporaryFile(_HELD_WHOLE))
                shutil.copyfileobj(io.BufferedReader(_Checked(stream)), copy)
                file = InputFile(copy, copy.tell())
            else:
                file = InputFile(stream.read() if size <= _HELD_WHOLE else stream, size)
        yield file


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"the gzip data is damaged ({error}). Copy the file again.") from error
    except OSError as error:
        raise InputError(f"{error.strerror}. Check the path and its permissions.") from error


class _Checked(io.RawIOBase):
    """A stream that is refused once it passes the limit.

    With a ``size``, it is that much of a file, from a position of its own.
    """

    def __init__(self, stream: IO[bytes] | gzip.GzipFile, size: int | None = None) -> None:
        self._stream, self._size, self._position = cast("io.BufferedIOBase", stream), size, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _explained():
            if self._size is not None:
                self._stream.seek(self._position)
                buffer = memoryview(buffer)[: self._size - self._position]
            count = self._stream.readinto(buffer)
        self._position += count
        check_size(self._position)
        return count


def check_size(size: int) -> None:
    if size > FILE_MIB.value * 2**20:
        raise FILE_MIB.exceeded(f"it holds more than {FILE_MIB.value:,} MiB once unpacked")


def read_file(path: str) -> bytes:
    """The whole of a small file, such as a manifest."""
    with opened(path) as file:
        return file.read()


def file_sha256(path: Path) -> str | None:
    """None if there is no such file. A pipe or a device is not opened, as it may never end."""
    with suppress(OSError):
        if path.is_file():
            with open(path, "rb") as stream:
                return hashlib.file_digest(stream, "sha256").hexdigest()
    return None


def write_file(path: Path, data: bytes | Path, *, private: bool = False) -> None:
    """Write the bytes, or copy the file, whole or not at all. A ``private`` one is its owner's."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise UsageError(f"{path}: this is not a regular file. Name a file to write.")
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(0o600 if private else 0o666, exist_ok=False)
        if isinstance(data, Path):
            shutil.copyfile(data, draft)
        else:
            with open(draft, "wb") as stream:
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())  # There is no other copy, should the power fail.
        os.replace(draft, target)
    except OSError as error:
        reason = error.strerror or error
        raise UsageError(f"{path}: cannot write it ({reason}). Choose another place.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def cache_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("RBSTATS_CACHE") or Path(base, "rbstats"))


@dataclass(frozen=True)
class Limit:
    """A default, and the environment variable that changes it."""

    variable: str
    default: int

    @property
    def value(self) -> int:
        text = os.environ.get(self.variable, "").strip()
        if text and not (text.isdecimal() and int(text) > 0):
            raise UsageError(f"{self.variable} is {text!r}. Set it to a whole number above 0.")
        return int(text) if text else self.default

    def exceeded(self, problem: str) -> UsageError:
        return UsageError(
            f"{problem}. If the file is right, raise the limit: {self.variable}={self.value * 4}."
        )


FILE_MIB = Limit("RBSTATS_MAX_FILE_MIB", 1024)
