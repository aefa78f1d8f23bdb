"""A report's checks on its runs: whether their seeds or their warmup mattered."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from rbstats import plot
from rbstats.analysis.compare.sides import SEED
from rbstats.analysis.inputs import Arranged
from rbstats.analysis.result import Result
from rbstats.analysis.seeds import seeds
from rbstats.analysis.warmup import warmup
from rbstats.errors import RbstatsError
from rbstats.model.batch import kept_runs
from rbstats.model.findings import Finding
from rbstats.phrases import option
from rbstats.show.document import Block, Heading
from rbstats.show.report.attachments import Attachments, Kind
from rbstats.show.results import blocks_of, csv_of


class Checks:
    """The sections' ``blocks``, with their ``notes`` and ``attachments``.

    ``per`` is the label that the report splits by, and ``deciding`` the options of ``seeds``.
    """

    def __init__(
        self, runs: Arranged, per: str | None, deciding: Mapping[str, Any], theme: str
    ) -> None:
        self.attachments = Attachments(theme)
        self.notes: list[Finding] = []
        self.blocks: list[Block] = [
            Heading("Seeds"),
            *self._seeds(runs, per, deciding),
            Heading("Warmup"),
            *self._warmup(runs, per),
        ]

    def _seeds(self, runs: Arranged, per: str | None, deciding: Mapping[str, Any]) -> list[Block]:
        if len({run.labels.get(SEED) for run in kept_runs(runs.batches)}) < 2:
            return ["Not checked: the runs were not made under several seeds."]
        if per:
            return [f"Not checked: run seeds on each {per}, choosing it with {option('where')}."]
        return self._check(partial(seeds, runs, **deciding), plot.seeds)

    def _warmup(self, runs: Arranged, per: str | None) -> list[Block]:
        """It is the process that warms up, so a run is not taken apart by its requests' tags."""
        is_tag = any(run.requests and per in run.requests.tags for run in kept_runs(runs.batches))
        return self._check(partial(warmup, runs, per=None if is_tag else per), plot.warmup)

    def _check(self, analysis: Callable[[], Result], kind: Kind) -> list[Block]:
        try:
            found = analysis()
        except RbstatsError as error:
            return [f"Not checked: {error}"]
        self.attachments.table(kind.__name__, csv_of(found))
        self.notes += found.findings
        figure = self.attachments.figure_if_any(kind, found)
        return [f"{found.headline}.", *figure, *blocks_of(found)]
