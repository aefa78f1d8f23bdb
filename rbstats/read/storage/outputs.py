"""The one policy on overwriting.

rbstats replaces only what it wrote itself and nobody has edited since, unless it is forced. It
never replaces an input. It knows its own files by their SHA-256, which it notes in the cache.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from rbstats.errors import UsageError
from rbstats.phrases import listing, option
from rbstats.read.storage.files import cache_folder, file_sha256, write_file


@dataclass(frozen=True, kw_only=True)
class Outputs:
    """Writes a command's files. ``sums`` is a folder's own list of what rbstats put in it, which
    holds on another machine too."""

    force: bool = False
    inputs: Collection[str] = ()
    sums: Mapping[Path, str] = field(default_factory=dict)

    def write(self, files: Mapping[Path, bytes | Path], *, stale: Iterable[Path] = ()) -> None:
        """Write all of these, from their bytes or a file to copy, or else refuse before the first.

        The ``stale`` files are then removed, if they are still as rbstats left them.
        """
        sums = {path: _sha256(content) for path, content in files.items()}
        stale = [path for path in stale if path not in files and self._is_ours(path)]
        self._refuse_inputs([*files, *stale])
        changed = {path for path in files if file_sha256(path) != sums[path]}
        self.check(sorted(changed))
        for path, content in files.items():
            if path in changed:
                write_file(path, content)
            with suppress(OSError):  # Without its receipt, the file is only kept next time.
                _receipt(path).parent.mkdir(parents=True, exist_ok=True)
                _receipt(path).write_text(sums[path])
        for path in stale:
            path.unlink()

    def check(self, paths: Collection[Path]) -> None:
        """Refuse if any of these may not be replaced. An empty file, as from mktemp, may."""
        self._refuse_inputs(paths)
        filled = (path for path in paths if path.is_file() and path.stat().st_size)
        if not self.force and (theirs := [path for path in filled if not self._is_ours(path)]):
            it = "it" if len(theirs) == 1 else "them"
            raise UsageError(
                f"{listing(theirs, 3)} would be replaced, but rbstats did not write {it} here, or "
                f"someone has edited {it} since. Choose another place, or replace {it} with "
                f"{option('force', True)}."
            )

    def _is_ours(self, path: Path) -> bool:
        known = {self.sums.get(path, "")}
        with suppress(OSError):
            known.add(_receipt(path).read_text())
        return file_sha256(path) in known

    def _refuse_inputs(self, paths: Iterable[Path]) -> None:
        """Under whatever name or link they are reached."""
        existing = {file: path for path in paths if (file := _file_at(path))}
        for source in set(self.inputs) if existing else ():
            if (file := _file_at(source)) in existing:
                raise UsageError(
                    f"{existing[file]}: this is one of the inputs. Choose another name for the "
                    "output."
                )


def _sha256(content: bytes | Path) -> str:
    if isinstance(content, Path):
        return file_sha256(content) or ""
    return hashlib.sha256(content).hexdigest()


def _receipt(path: Path) -> Path:
    return cache_folder() / "written" / _sha256(os.fsencode(os.path.realpath(path)))


def _file_at(path: Path | str) -> tuple[int, int] | None:
    """What tells a file from all others; None if there is none."""
    try:
        status = os.stat(path)
    except NotADirectoryError:  # It was read from an archive, which is then the input.
        return _file_at(Path(path).parent)
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino
