"""What a report says, section by section."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from rbstats import plot
from rbstats.analysis.compare.result import CompareResult, Comparison
from rbstats.analysis.inputs import Arranged
from rbstats.analysis.options import PERCENTILES, as_list
from rbstats.analysis.percentiles import request_profile
from rbstats.analysis.result import Entries, Result
from rbstats.analysis.summary import summary
from rbstats.model.batch import Batch
from rbstats.model.findings import in_words
from rbstats.show.csv import to_csv
from rbstats.show.document import Block, Details, Document, Heading
from rbstats.show.report import appendix
from rbstats.show.report.attachments import Attachments
from rbstats.show.report.checks import Checks
from rbstats.show.results import blocks_of, csv_of, rejected_table
from rbstats.show.words import compare as compare_words

_MOST_PANELS = 6


class Contents:
    """A report on ``result``, which was made of ``runs`` with ``options``.

    As the sections are written, ``files`` gathers the bytes of each figure and table by its path.
    """

    def __init__(
        self, result: Result, runs: Arranged, options: Mapping[str, Any], theme: str
    ) -> None:
        self._attachments = Attachments(theme)
        self.files = self._attachments.files
        self._result, self._runs, self._theme = result, runs, theme
        self._compared = result if isinstance(result, CompareResult) else None
        self._options = _options_of(self._compared) if self._compared else options
        # While they are held here, every table and figure shares one sorting of the requests.
        self._pooled = [batch.pooled() for batch in self._described().values()]

    def document(self, title: str | None, command: appendix.Command | None) -> Document:
        result = self._result
        deciding = self._given("metric", "baseline", "paired_by", "alpha", "effect")
        self._add_tables()
        blocks: list[Block] = [
            *([result.headline] if title else []),
            *(self._comparison(self._compared) if self._compared else self._summary()),
            Heading("Rejected runs"),
            *(rejected_table(result.inputs, title="") or ["No run was rejected."]),
        ]
        checks = Checks(self._runs, self._options.get("per"), deciding, self._theme)
        self.files |= checks.attachments.files
        blocks += [
            *checks.blocks,
            *_section("Where the runs came from", appendix.provenance(self._runs.batches)),
            Heading("Method"),
            appendix.method(result),
            Heading("Reproduce"),
            *appendix.reproduction(result, command),
        ]
        return Document(
            title or result.headline, blocks, in_words([*result.findings, *checks.notes])
        )

    def _comparison(self, result: CompareResult) -> Iterator[Block]:
        """The findings, their figures, and then what a pull request's comment folds away."""
        self._attachments.table("comparisons", csv_of(result))
        figure = self._attachments.figure_if_any
        findings, panelled = compare_words.answer(result), _groups_that_moved_most(result)
        yield from (block for block in findings if not isinstance(block, Details))
        yield from self._pointer_to_the_notes()
        if len(result.comparisons) > 1:
            yield from figure(plot.forest, result)
        yield from figure(plot.parts, result)
        if panelled is not result:
            yield (
                f"The figures with a panel for each {result.per} show the {_MOST_PANELS} that "
                "moved most. The tables in CSV have them all."
            )
        yield from figure(plot.runs, panelled)
        for details in (block for block in findings if isinstance(block, Details)):
            yield from _section(details.summary, list(details.blocks))
        percentiles = [
            *compare_words.percentile_table(result),
            *figure(plot.percentiles, panelled, percentiles=self._options["percentiles"]),
            *figure(plot.cdf, panelled),
            *figure(plot.shift, panelled),
        ]
        yield from _section("Percentiles", percentiles)

    def _summary(self) -> Iterator[Block]:
        figure = self._attachments.figure_if_any
        yield from blocks_of(self._result)
        yield from self._pointer_to_the_notes()
        yield from figure(plot.runs, self._runs, **self._given("metric", "per"))
        percentiles = [
            *figure(plot.percentiles, self._runs, **self._given("percentiles", "per")),
            *figure(plot.cdf, self._runs, **self._given("per")),
        ]
        yield from _section("Percentiles", percentiles)

    def _pointer_to_the_notes(self) -> list[Block]:
        return (
            ["Before you quote this, read the notes at the end."] if self._result.findings else []
        )

    def _given(self, *names: str) -> dict[str, Any]:
        given = {name: self._options.get(name) for name in names}
        if "metric" in given:  # The first is the one that decides.
            given["metric"] = next(iter(as_list(given["metric"])), None)
        return {name: value for name, value in given.items() if value is not None}

    def _described(self) -> dict[str, Batch]:
        """By name, each batch or else its part in each group."""
        if not (self._compared and self._compared.per):
            return {batch.name: batch for batch in self._result.inputs}
        every = [each.sides for each in self._compared.comparisons]
        parts = [(batch, sides.group) for sides in every for batch in sides.both]
        names = [batch.name for batch in self._runs.batches]
        parts.sort(key=lambda part: names.index(part[0].name))
        return {f"{batch.name}: {group}": batch for batch, group in parts}

    def _add_tables(self) -> None:
        """Those of percentiles and of runs. Paths are left out, as they name the machine."""
        levels = self._given("percentiles").get("percentiles", PERCENTILES)
        profiles = {n: request_profile(b, levels).as_dict() for n, b in self._described().items()}
        rows = [{"batch": n, **{f"p{k}_s": v for k, v in p.items()}} for n, p in profiles.items()]
        self._attachments.table("percentiles", to_csv(rows))
        runs = (summary(self._runs) if self._compared else self._result).records()
        self._attachments.table(
            "runs", to_csv([{k: v for k, v in r.items() if k != "source"} for r in runs])
        )


def _options_of(result: CompareResult) -> dict[str, Any]:
    """Those in force, which the runs themselves may have chosen."""
    metric = result.comparisons[0].metric
    return {
        "metric": f"{metric.name}:{metric.direction}" if metric.direction else metric.name,
        "baseline": result.chosen_baseline,
        "paired_by": result.paired_by or None,
        "per": result.per,
        "alpha": result.alpha,
        "effect": result.effect,
        "percentiles": None if tuple(result.levels) == PERCENTILES else result.levels,
    }


def _groups_that_moved_most(result: CompareResult) -> CompareResult:
    """The result with no more groups than make a readable figure. No verdict changes."""
    every = result.comparisons
    groups = list(dict.fromkeys(each.sides.group for each in sorted(every, key=Comparison.rank)))
    if len(groups) <= _MOST_PANELS:
        return result
    kept = [each for group in groups[:_MOST_PANELS] for each in every if each.sides.group == group]
    return replace(result, comparisons=Entries(kept))


def _section(title: str, blocks: list[Block]) -> list[Block]:
    return [Heading(title), *blocks] if blocks else []
