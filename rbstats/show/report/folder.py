"""A report's folder, in which rbstats replaces and removes only what it wrote itself."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from rbstats.errors import UsageError
from rbstats.model.batch import Batch, all_runs
from rbstats.phrases import listing, option
from rbstats.read.storage.files import refuse_to_overwrite, write_file

SUMS = ".rbstats-report.sha256"
"""The files that the last report wrote, in the layout of ``sha256sum``."""

_PATTERNS = ("report.md", "report.html", "figures/*.png", "figures/*.svg", "tables/*.csv")
# Version 0.1.0 kept no sums. These are the names that it wrote, and how each such file reads.
_FIRST_RELEASE = {
    r"report\.md": rb"(?s)\A## .*\n### Reproduce\n\n(With rbstats|Made in Python by rbstats)",
    r"report\.html": rb'initial-scale=1">\n<link rel="icon"(?s:.*)<div class="rbstats ',
    r"figures/(forest|runs|percentiles|cdf|shift|seeds|warmup)\.(png|svg)": rb'"rbstats": "',
    r"tables/(percentiles|runs)\.csv": rb"\Abatch,(id,kept,|p[\d.]+_s)",
    r"tables/(comparisons|seeds|warmup)\.csv": rb"\A.*,rejected_runs,notes",
}


class Folder:
    """Made before the work on a report, so that an unfit place is refused at once."""

    def __init__(self, path: str | os.PathLike[str], batches: Sequence[Batch], force: bool) -> None:
        self.path, self._force = Path(path).expanduser(), force
        self._sources = {run.origin.source for run in all_runs(batches)}
        for batch in batches:
            inside = self.path.resolve().is_relative_to(Path(batch.path).resolve())
            if inside and os.path.isdir(batch.path):
                raise UsageError(
                    f"{self.path}: this is inside the input {batch.path}, where its tables would "
                    "be read as runs. Choose a folder outside it."
                )
        self._check(["report.md", "report.html"], self._ours())

    def write(self, files: Mapping[str, bytes]) -> None:
        """Write these files by their names, and remove the rest of any earlier report."""
        old = self._ours()
        refuse_to_overwrite((self.path / name for name in old), self._sources)
        self._check(files, old)
        new = [_line(name, data) for name, data in files.items()]
        # Both reports are listed while they are mixed, so that an interruption disowns neither.
        write_file(self.path / SUMS, b"".join([*old.values(), *new]))
        for name, data in files.items():
            write_file(self.path / name, data)
        for name in old.keys() - files.keys():
            (self.path / name).unlink(missing_ok=True)
        write_file(self.path / SUMS, b"".join(new))

    def _check(self, names: Iterable[str], ours: Mapping[str, bytes]) -> None:
        paths = {name: self.path / name for name in names}
        refuse_to_overwrite(paths.values(), self._sources)
        theirs = [name for name, path in paths.items() if name not in ours and path.exists()]
        if theirs and not self._force:
            it = "it" if len(theirs) == 1 else "them"
            raise UsageError(
                f"{self.path}: the report would replace {listing(theirs)}, which rbstats did not "
                f"write or which changed since. Choose another folder, or replace {it} with "
                f"{option('force', True)}."
            )

    def _ours(self) -> dict[str, bytes]:
        """Each file that is just as a report left it, with its line of the sums."""
        found = {}
        for path in (path for pattern in _PATTERNS for path in sorted(self.path.glob(pattern))):
            with suppress(OSError):  # What cannot be read is not known to be ours.
                if path.is_file():
                    found[path.relative_to(self.path).as_posix()] = path.read_bytes()
        lines = {name: _line(name, data) for name, data in found.items()}
        with suppress(OSError):
            listed = set((self.path / SUMS).read_bytes().splitlines(keepends=True))
            return {name: line for name, line in lines.items() if line in listed}
        if not _of_the_first_release("report.html", found.get("report.html", b"")):
            return {}
        return {name: lines[name] for name in found if _of_the_first_release(name, found[name])}


def _line(name: str, data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode() + b"  " + os.fsencode(name) + b"\n"


def _of_the_first_release(name: str, data: bytes) -> bool:
    return any(
        re.fullmatch(names, name) and re.search(text, data)
        for names, text in _FIRST_RELEASE.items()
    )
