"""The files beside a report: its figures and tables."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes

from rbstats.errors import RbstatsError
from rbstats.show.document import Block, Image
from rbstats.show.figures import files
from rbstats.show.figures.drawing import offscreen

Kind = Callable[..., Axes]


class Attachments:
    """``files`` gathers each one's bytes by its path."""

    def __init__(self, theme: str) -> None:
        self.files: dict[str, bytes] = {}
        self._theme = theme

    def figure(self, name: str, kind: Kind, subject: object, **options: Any) -> Image:
        """Add a figure as PNG and SVG, and give the block that shows it."""
        with offscreen():
            drawn = kind(subject, theme=self._theme, **options)
        path = f"figures/{name}"
        for suffix in ("png", "svg"):
            self.files[f"{path}.{suffix}"] = files.as_bytes(drawn, suffix)
        return Image(f"{path}.png", files.alt_text(drawn), self.files[f"{path}.svg"])

    def figure_if_any(self, kind: Kind, subject: object, **options: Any) -> list[Block]:
        """No block and no file, where the runs cannot feed this kind."""
        try:
            return [self.figure(kind.__name__, kind, subject, **options)]
        except RbstatsError:
            return []

    def table(self, name: str, csv: str) -> None:
        self.files[f"tables/{name}.csv"] = csv.encode()
