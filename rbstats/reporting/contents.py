"""What a report says, section by section."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from matplotlib.axes import Axes

from rbstats import plot
from rbstats.analysis.compare.result import CompareResult
from rbstats.analysis.compare.seed_check import SEED
from rbstats.analysis.compare.sides import PREVIOUS
from rbstats.analysis.inputs import Arranged
from rbstats.analysis.options import PERCENTILES
from rbstats.analysis.result import Result, csv_of, rejected_table
from rbstats.analysis.seeds.api import seeds
from rbstats.analysis.warmup.api import warmup
from rbstats.errors import RbstatsError
from rbstats.model.batch import kept_runs
from rbstats.model.notes import merge_notes
from rbstats.render.document import Block, Document, Heading
from rbstats.reporting import appendix
from rbstats.reporting.attachments import Attachments

# A figure's title has a verdict of its own, so it must be given all that decides one.
_DECIDING = ("metric", "baseline", "paired_by", "alpha", "margin", "per")


class Contents:
    """``options`` are those that the user gave. Sections add to ``attachments`` as they go."""

    def __init__(
        self,
        arranged: Arranged,
        result: Result,
        options: Mapping[str, Any],
        attachments: Attachments,
    ) -> None:
        self._arranged, self._result, self._options = arranged, result, options
        self._attachments = attachments
        self._compared = result if isinstance(result, CompareResult) else None
        self._notes = list(result._notes)

    def document(self, title: str | None, command: appendix.Command | None) -> Document:
        result, options = self._result, self._options
        self._attachments.describe(options.get("per"), options.get("percentiles", PERCENTILES))
        blocks: list[Block] = [
            *([result.headline] if title else []),
            *self._verdict(),
            *self._distribution(),
            Heading("Rejected runs"),
            *(rejected_table(result._batches, title="") or ["No run was rejected."]),
            Heading("Seeds"),
            *self._seeds(),
            Heading("Warmup"),
            *self._check(warmup, plot.warmup, "per"),
            *_section("Where the runs came from", appendix.provenance(result._batches)),
            Heading("Method"),
            appendix.method(result),
            Heading("Reproduce"),
            *appendix.reproduction(result, command),
        ]
        return Document(title or result.headline, blocks, merge_notes(self._notes))

    def _given(self, *names: str) -> dict[str, Any]:
        return {name: self._options[name] for name in names if self._options.get(name) is not None}

    def _figure(self, kind: Callable[..., Axes], *names: str) -> list[Block]:
        return self._attachments.figure(kind, self._given(*names))

    def _verdict(self) -> Iterator[Block]:
        if compared := self._compared:
            self._attachments.table("comparisons", csv_of(compared))
            yield from compared.verdict_blocks()
            if len(compared.comparisons) > 1:
                yield from self._figure(plot.forest, *_DECIDING)
        else:
            yield from self._result._blocks()
        if self._result._notes:
            yield "Before you quote this, read the notes at the end."
        yield from self._figure(plot.runs, *_DECIDING)

    def _distribution(self) -> list[Block]:
        baseline = () if self._options.get("baseline") == PREVIOUS else ("baseline",)
        blocks = [
            *(self._compared.percentile_table() if self._compared else []),
            *self._figure(plot.percentiles, "per", "percentiles", *baseline),
            *self._figure(plot.cdf, "per"),
            *self._figure(plot.shift, "per", "baseline", "paired_by", "alpha"),
        ]
        return _section("Percentiles", blocks)

    def _seeds(self) -> list[Block]:
        if len({run.labels.get(SEED) for run in kept_runs(self._result._batches)}) < 2:
            return ["Not checked: the runs were not made under several seeds."]
        if self._compared.per if self._compared else self._options.get("per"):
            return ["Not checked: run `rbstats seeds` on each group, with --where."]
        return self._check(seeds, plot.seeds, "metric", "baseline", "paired_by", "alpha", "effect")

    def _check(
        self, analysis: Callable[..., Result], kind: Callable[..., Axes], *names: str
    ) -> list[Block]:
        """Another analysis of the same runs, with its figure and its table."""
        try:
            found = analysis(self._arranged, **self._given(*names))
        except RbstatsError as error:
            return [f"Not checked: {error}"]
        self._attachments.table(analysis.__name__, csv_of(found))
        self._notes += found._notes
        return [f"{found.headline}.", *found._blocks(), *self._figure(kind, *names)]


def _section(title: str, blocks: list[Block]) -> list[Block]:
    return [Heading(title), *blocks] if blocks else []
