"""A report's folder, in which a new report takes the place of the last."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rbstats.errors import RbstatsError, UsageError
from rbstats.model.batch import Batch, all_runs
from rbstats.read.storage.files import write_file
from rbstats.read.storage.outputs import Outputs
from rbstats.show.document import Block, Image
from rbstats.show.figures import files
from rbstats.show.figures.drawing import offscreen

SUMS = ".rbstats-report.sha256"
"""The files that the last report wrote, in the layout of ``sha256sum``."""

_PATTERNS = ("figures/*.png", "figures/*.svg", "tables/*.csv")
_PHONE = 4.2  # Inches. At 390 pixels wide, the text of such a figure is about 12 pixels high.


class Folder:
    """Made before the work on a report, so that an unfit place is refused at once.

    ``files`` gathers each figure and table by its path, and none is on disk until ``write``.
    """

    def __init__(
        self, path: str | os.PathLike[str], batches: Sequence[Batch], force: bool, theme: str
    ) -> None:
        self.path, self._theme = Path(path).expanduser(), theme
        self.files: dict[str, bytes] = {}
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

    def figure(
        self, kind: Callable[..., Any], subject: object, name: str = "", **options: Any
    ) -> list[Block]:
        """Add it as PNG and SVG, and give its block: none, where the runs cannot feed this kind."""
        try:
            with offscreen():
                drawn = kind(subject, theme=self._theme, **options)
                narrow = kind(subject, theme=self._theme, size=(_PHONE, None), **options)
        except RbstatsError:
            return []
        png, svg = (files.as_bytes(drawn, suffix) for suffix in ("png", "svg"))
        path = f"figures/{name or kind.__name__}"
        self.files |= {f"{path}.png": png, f"{path}.svg": svg}
        return [
            Image(f"{path}.png", files.alt_text(drawn), png, svg, files.as_bytes(narrow, "svg"))
        ]

    def table(self, name: str, csv: str) -> None:
        self.files[f"tables/{name}.csv"] = csv.encode()

    def write(self, pages: Mapping[str, bytes]) -> None:
        """Write these with the figures and tables, and remove the rest of any earlier report."""
        every = {**self.files, **pages}
        self._outputs.write(
            {self.path / name: data for name, data in every.items()},
            stale=[path for pattern in _PATTERNS for path in self.path.glob(pattern)],
        )
        lines = (f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in every.items())
        write_file(self.path / SUMS, os.fsencode("".join(lines)))
