"""A chart made straight from a figure's inputs, for the kinds that do not yet draw results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from rbstats.analysis.inputs import Arranged, Input, arrange
from rbstats.model.batch import implied_per, kept_runs
from rbstats.plot.chart import WHOLE, Chart
from rbstats.plot.options import Options, check_options, selection_in
from rbstats.screening import require_runs

__all__ = ["WHOLE", "Scene"]


class Scene(Chart):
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
        per = own.get("per")
        self.arranged = arrange(inputs, selection_in(options), per=per, metric=own.get("metric"))
        batches = self.arranged.batches
        if not (shows_rejected or kept_runs(batches)):
            require_runs(batches)
        chart = Chart(kind, options, own, batches, {WHOLE: batches})
        vars(self).update(vars(chart.split(per or implied_per(batches)) if panelled else chart))

    def name_pens(self, names: Sequence[str]) -> None:
        vars(self)["series"] = names

    def inputs_of(self, panel: str) -> Arranged:
        return Arranged(self.usable(panel) or list(self.panels[panel]), [], self.arranged.by)
