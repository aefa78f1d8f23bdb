"""A report's folder, in which a new report takes the place of the last."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from rbstats.errors import UsageError
from rbstats.model.batch import Batch, all_runs
from rbstats.read.storage.files import write_file
from rbstats.read.storage.outputs import Outputs

SUMS = ".rbstats-report.sha256"
"""The files that the last report wrote, in the layout of ``sha256sum``."""

_PATTERNS = ("figures/*.png", "figures/*.svg", "tables/*.csv")


class Folder:
    """Made before the work on a report, so that an unfit place is refused at once."""

    def __init__(self, path: str | os.PathLike[str], batches: Sequence[Batch], force: bool) -> None:
        self.path = Path(path).expanduser()
        for batch in batches:
            inside = self.path.resolve().is_relative_to(Path(batch.path).resolve())
            if inside and os.path.isdir(batch.path):
                raise UsageError(
                    f"{self.path}: this is inside the input {batch.path}, where its tables would "
                    "be read as runs. Choose a folder outside it."
                )
        listed = (self.path / SUMS).read_bytes() if os.path.isfile(self.path / SUMS) else b""
        lines = (os.fsdecode(line).partition("  ") for line in listed.splitlines())
        self._outputs = Outputs(
            force=force,
            inputs={run.origin.source for run in all_runs(batches)},
            sums={self.path / name: sha256 for sha256, _, name in lines},
        )
        self._outputs.check([self.path / "report.md", self.path / "report.html"])

    def write(self, files: Mapping[str, bytes]) -> None:
        """Write these files by their names, and remove the rest of any earlier report."""
        self._outputs.write(
            {self.path / name: data for name, data in files.items()},
            stale=[path for pattern in _PATTERNS for path in self.path.glob(pattern)],
        )
        lines = (f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in files.items())
        write_file(self.path / SUMS, os.fsencode("".join(lines)))
