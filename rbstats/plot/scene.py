"""What a figure is of: its batches, their panels and their pens."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from rbstats.analysis.inputs import Arranged, Input, arrange
from rbstats.analysis.result import run_counts
from rbstats.errors import UsageError
from rbstats.model.batch import Batch, all_runs, implied_per, kept_runs
from rbstats.model.labels import NO_VALUE, find_label, group_runs, natural_key
from rbstats.phrases import listing
from rbstats.plot import page
from rbstats.plot.options import Options, check_options, selection_in
from rbstats.plot.style import pens_for, theme_named
from rbstats.screening import require_runs

WHOLE = ""
"""The name of the one panel of a figure that is not split."""

_MOST_PANELS = 24


class Scene:
    """``own`` are the options of this kind of figure, and ``options`` those that all share."""

    def __init__(
        self,
        kind: str,
        inputs: Sequence[Input],
        options: Options,
        own: Mapping[str, Any],
        *,
        panelled: bool = True,
        shows_rejected: bool = False,
    ) -> None:
        check_options(options)
        self.kind, self.options, self.own = kind, options, own
        per = own.get("per")
        self.arranged = arrange(inputs, selection_in(options), per=per, metric=own.get("metric"))
        self.batches = self.arranged.batches
        if not (shows_rejected or kept_runs(self.batches)):
            require_runs(self.batches)
        self.per: str | None = (per or implied_per(self.batches)) if panelled else None
        self.panels = _panels(self.batches, self.per) if self.per else {WHOLE: self.batches}
        self.theme = theme_named(options.get("theme", "light"))
        self.name_pens(self.names)

    def name_pens(self, names: Sequence[str]) -> None:
        self.pens = pens_for(names, self.theme, self.options.get("colors") or {})

    @property
    def names(self) -> list[str]:
        return [batch.name for batch in self.batches]

    @property
    def usable_names(self) -> list[str]:
        return [batch.name for batch in self.batches if batch.kept]

    @property
    def panel_width(self) -> float:
        """In inches."""
        width = (self.options.get("size") or [page.WIDTH])[0]
        return width / page.panel_grid(len(self.panels))[1]

    def usable(self, panel: str) -> list[Batch]:
        return [batch for batch in self.panels[panel] if batch.kept]

    def inputs_of(self, panel: str) -> Arranged:
        """A panel's batches as the input of an analysis, which will not arrange them again."""
        return Arranged(self.usable(panel) or list(self.panels[panel]), [], self.arranged.by)

    def counts(self) -> str:
        """The sentence that says how many runs there are, and which were rejected."""
        rejected = [f"{b.rejected_count} of {b.name}" for b in self.batches if b.rejected_count]
        reasons = {why.reason for batch in self.batches for _, why in batch.rejections}
        which = f" ({listing(rejected, 3)}: {listing(sorted(reasons))})" if rejected else ""
        panels = [batch for batches in self.panels.values() for batch in batches]
        return f"{run_counts(panels, self.batches)}{which}."


def _panels(batches: Sequence[Batch], per: str) -> dict[str, list[Batch]]:
    label = find_label(all_runs(batches), per)
    found: dict[str, list[Batch]] = {}
    for batch in batches:
        for (value,), runs in group_runs(batch.members, [label]).items():
            found.setdefault(value or NO_VALUE, []).append(batch.with_runs(runs))
    if len(found) > _MOST_PANELS:
        raise UsageError(
            f"{label} has {len(found)} values, and a figure has room for {_MOST_PANELS} panels. "
            f"Choose some with --where {label}=A,B."
        )
    return {f"{label} {value}": found[value] for value in sorted(found, key=natural_key)}
