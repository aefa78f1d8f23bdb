"""The panels of a figure whose result has an entry for each batch in each ``per`` group."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeVar

from rbstats.analysis.sweep import SweepBatch
from rbstats.analysis.warmup import WarmupBatch
from rbstats.model.labels import natural_key
from rbstats.show.figures.chart import WHOLE, Chart

_Entry = TypeVar("_Entry", SweepBatch, WarmupBatch)


def group_panels(
    chart: Chart, entries: Mapping[str, Sequence[_Entry]], per: str | None
) -> tuple[Chart, dict[str, dict[str, _Entry]]]:
    """The chart with its panels and pens, and in each panel the entries by their pen's name.

    ``entries`` are by the chart's own panels, and ``per`` is what their analysis split them by.
    """
    if per is None or WHOLE not in entries:
        panels = {panel: {each.name: each for each in own} for panel, own in entries.items()}
    else:
        panels = {}
        for each in sorted(entries[WHOLE], key=lambda each: natural_key(each.group or "")):
            panels.setdefault(f"{per} {each.group}", {})[each.variant] = each
        batches = {panel: [each.batch for each in own.values()] for panel, own in panels.items()}
        chart = chart.with_panels(per, batches)
    return chart.with_pens(list({name: None for own in panels.values() for name in own})), panels
