"""What one figure is of: its batches, their panels, and the pen that draws each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from rbstats.errors import UsageError
from rbstats.model.batch import Batch, all_runs
from rbstats.model.labels import NO_VALUE, find_label, group_runs, natural_key
from rbstats.phrases import listing, option
from rbstats.show.document import run_counts
from rbstats.show.figures.options import Options
from rbstats.show.figures.style import Pen, Theme, pens_for, theme_named

WHOLE = ""
"""The name of the one panel of a figure that is not split."""

MOST_PANELS = 24
_WIDTH = 7.0  # Inches: 700 pixels on a page.
_SHORT_TITLE = 22  # Characters: as many as fit over one of three panels.
_SELF_EVIDENT = ("endpoint", "benchmark")


@dataclass(frozen=True)
class Chart:
    """``own`` are the options of this kind of figure, and ``options`` those that all share."""

    kind: str
    options: Options
    own: Mapping[str, Any]
    batches: Sequence[Batch]
    panels: Mapping[str, Sequence[Batch]]
    per: str | None = None  # What there is a panel for each of.
    series: Sequence[str] | None = None  # What gets a pen; by default, each batch.
    doubt: str = ""  # Why the sides may not have done the same work, as a clause.
    columns: int | None = None  # Panels across; by default, up to three.

    def split(self, per: str | None) -> Chart:
        """With a panel for each value of a label; as it is, for None."""
        if per is None:
            return self
        label = find_label(all_runs(self.batches), per)
        found: dict[str, list[Batch]] = {}
        for batch in self.batches:
            for (value,), runs in group_runs(batch.members, [label]).items():
                found.setdefault(value or NO_VALUE, []).append(batch.with_runs(runs))
        values = sorted(found, key=natural_key)
        return self.with_panels(label, {f"{label} {value}": found[value] for value in values})

    def with_panels(self, per: str, panels: Mapping[str, Sequence[Batch]]) -> Chart:
        """With these panels, by title, one for each ``per``."""
        if len(panels) > MOST_PANELS:
            raise UsageError(
                f"{per} has {len(panels)} values, and a figure has room for {MOST_PANELS} panels. "
                f"Choose some with {option('where', {per: ['A', 'B']})}."
            )
        return replace(self, per=per, panels=panels)

    def with_pens(self, names: Sequence[str]) -> Chart:
        return replace(self, series=names)

    @cached_property
    def theme(self) -> Theme:
        return theme_named(self.options.get("theme", "light"))

    @cached_property
    def pens(self) -> dict[str, Pen]:
        names = self.names if self.series is None else self.series
        return pens_for(names, self.theme, self.options.get("colors") or {})

    @property
    def names(self) -> list[str]:
        return [batch.name for batch in self.batches]

    @property
    def usable_names(self) -> list[str]:
        return [batch.name for batch in self.batches if batch.kept]

    @property
    def panels_across(self) -> int:
        count = len(self.panels)
        has_long_titles = any(len(self.title_of(panel)) > _SHORT_TITLE for panel in self.panels)
        return self.columns or min(count, 2 if count == 4 or has_long_titles else 3)

    def title_of(self, panel: str) -> str:
        """``/posts`` needs no "endpoint" before it, as ``4`` needs its "threads"."""
        return panel.removeprefix(f"{self.per} ") if self.per in _SELF_EVIDENT else panel

    @property
    def width(self) -> float:
        """In inches."""
        return (self.options.get("size") or [_WIDTH])[0]

    @property
    def panel_width(self) -> float:
        return self.width / self.panels_across

    def usable(self, panel: str) -> list[Batch]:
        return [batch for batch in self.panels[panel] if batch.kept]

    def counts(self) -> str:
        """The sentence that says how many runs there are, and which were rejected."""
        rejected = [f"{b.rejected_count} of {b.name}" for b in self.batches if b.rejected_count]
        reasons = {why.code for batch in self.batches for _, why in batch.rejections}
        which = f" ({listing(rejected, 3)}: {listing(sorted(reasons))})" if rejected else ""
        shown = [batch for batches in self.panels.values() for batch in batches] or self.batches
        return f"{run_counts(shown, self.batches)}{which}."
