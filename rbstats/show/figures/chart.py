"""What one figure is of: its batches, their panels, and the pen that draws each."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from rbstats.analysis.result import BatchEntry
from rbstats.errors import UsageError
from rbstats.model.batch import Batch
from rbstats.model.labels import natural_key
from rbstats.phrases import listing, option
from rbstats.show.document import run_counts
from rbstats.show.figures.options import Options
from rbstats.show.figures.style import Pen, Theme, pens_for, theme_named

WHOLE = ""
"""The name of the one panel of a figure that is not split."""

MOST_PANELS = 24
_WIDTH = 7.0  # Inches: 700 pixels on a page.
_NARROWEST_PANEL = 2.2
_SHORT_TITLE = 22  # Characters: as many as fit over one of three panels.
_Entry = TypeVar("_Entry", bound=BatchEntry)


@dataclass
class Chart:
    """``own`` are the options of this kind of figure, and ``options`` those that all share."""

    kind: str
    options: Options
    own: dict[str, Any]
    batches: Sequence[Batch]
    doubt: str = ""  # Why the sides may not have done the same work, as a clause.
    per: str | None = None  # What there is a panel for each of.
    columns: int | None = None  # Panels across; by default, up to three.
    panels: Mapping[str, Sequence[Batch]] = field(init=False)
    names: list[str] = field(init=False)  # What gets a pen.

    def __post_init__(self) -> None:
        self.panels, self.names = {WHOLE: self.batches}, [batch.name for batch in self.batches]

    def split(self, per: str | None, panels: Mapping[str, Sequence[Batch]]) -> None:
        """Give it these panels, one for each ``per``."""
        if len(panels) > MOST_PANELS:
            raise UsageError(
                f"{per} has {len(panels)} values, and a figure has room for {MOST_PANELS} panels. "
                f"Choose some with {option('where', {per: ['A', 'B']})}."
            )
        self.per, self.panels = per, panels

    def split_entries(
        self, per: str | None, entries: Iterable[tuple[str, str, _Entry]]
    ) -> dict[str, dict[str, _Entry]]:
        """From each entry's panel and name: the entries of each panel, by their pens' names.

        ``per`` is what their analysis split them by, if it did.
        """
        found: dict[str, dict[str, _Entry]] = {}
        for panel, name, entry in sorted(entries, key=lambda each: natural_key(each[0])):
            found.setdefault(panel, {})[name] = entry
        if per is not None:
            self.split(
                per, {panel: [x.batch for x in own.values()] for panel, own in found.items()}
            )
        self.names = list({name: None for own in found.values() for name in own})
        return found

    @cached_property
    def theme(self) -> Theme:
        return theme_named(self.options.get("theme", "light"))

    @cached_property
    def pens(self) -> dict[str, Pen]:
        return pens_for(self.names, self.theme, self.options.get("colors") or {})

    @property
    def usable_names(self) -> list[str]:
        return [batch.name for batch in self.batches if batch.kept]

    @property
    def panels_across(self) -> int:
        count = len(self.panels)
        has_long_titles = any(len(self.title_of(panel)) > _SHORT_TITLE for panel in self.panels)
        wanted = self.columns or min(count, 2 if count == 4 or has_long_titles else 3)
        return min(wanted, max(int(self.width / _NARROWEST_PANEL), 1))

    def title_of(self, panel: str) -> str:
        """``/posts`` needs no "endpoint" before it, as ``4`` needs its "threads"."""
        is_evident = self.per in ("endpoint", "benchmark")
        return panel.removeprefix(f"{self.per} ") if is_evident else panel

    @property
    def width(self) -> float:
        """In inches."""
        return (self.options.get("size") or [_WIDTH])[0]

    @property
    def is_narrow(self) -> bool:
        """Whether it is for a phone, where words take more lines."""
        return self.width < 5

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
        shown = [batch for batches in self.panels.values() for batch in batches]
        return f"{run_counts(shown, self.batches)}{which}." if shown else ""


def panel_of(per: str | None, group: str | None) -> str:
    return WHOLE if group is None else f"{per} {group}"
