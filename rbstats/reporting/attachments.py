"""The files beside a report: its figures and tables."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes

from rbstats.analysis.inputs import Arranged, split_per
from rbstats.analysis.percentiles import request_profile
from rbstats.analysis.summary import summary
from rbstats.errors import RbstatsError
from rbstats.plot import files, page
from rbstats.render.csv import to_csv
from rbstats.render.document import Block, Image


class Attachments:
    """``files`` holds each one's bytes under its path. ``shared`` options go to every figure."""

    def __init__(self, arranged: Arranged, shared: Mapping[str, Any]) -> None:
        self.files: dict[str, bytes] = {}
        self._arranged, self._shared = arranged, shared

    def figure(self, kind: Callable[..., Axes], options: Mapping[str, Any]) -> list[Block]:
        """Add a figure, and give the block that shows it; none where the data cannot feed it."""
        try:
            with page.offscreen():
                drawn = kind(self._arranged, **options, **self._shared)
        except RbstatsError:
            return []
        name = f"figures/{kind.__name__}"
        for suffix in ("png", "svg"):
            self.files[f"{name}.{suffix}"] = files.as_bytes(drawn, suffix)
        return [Image(f"{name}.png", files.alt_text(drawn), self.files[f"{name}.svg"])]

    def table(self, name: str, csv: str) -> None:
        self.files[f"tables/{name}.csv"] = csv.encode()

    def describe(self, per: str | None, levels: Sequence[float]) -> None:
        """Add the tables of percentiles and of runs. Paths are left out: they name the machine."""
        profiles = (request_profile(b, levels) for b in split_per(self._arranged.batches, per))
        rows = [
            {"batch": p.name, **{f"p{k}_s": v for k, v in p.as_dict().items()}} for p in profiles
        ]
        self.table("percentiles", to_csv(rows))
        runs = summary(self._arranged)._records()
        self.table("runs", to_csv([{k: v for k, v in r.items() if k != "source"} for r in runs]))
