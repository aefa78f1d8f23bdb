"""What a report says, section by section."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from rbstats import plot
from rbstats.analysis.compare.result import CompareResult, Comparison
from rbstats.analysis.inputs import Arranged
from rbstats.analysis.metrics import request_profile
from rbstats.analysis.options import PERCENTILES, as_list
from rbstats.analysis.result import Entries, Result
from rbstats.analysis.summary import summary
from rbstats.model.batch import Batch
from rbstats.model.findings import in_words
from rbstats.show.document import (
    Block,
    Details,
    Document,
    Heading,
    blocks_of,
    csv_of,
    rejected_table,
    to_csv,
)
from rbstats.show.report import appendix
from rbstats.show.report.attachments import Attachments
from rbstats.show.report.checks import begin_checks
from rbstats.show.words import compare as compare_words

_MOST_PANELS = 6
_SEE_THE_NOTES = "Before you quote this, read the notes at the end."


class Contents:
    """A report on ``result``, which was made of ``runs`` with ``options``.

    As the sections are written, ``files`` gathers the bytes of each figure and table by its path.
    """

    def __init__(
        self, result: Result, runs: Arranged, options: Mapping[str, Any], theme: str
    ) -> None:
        self._attachments = Attachments(theme)
        self.files, self._figure = self._attachments.files, self._attachments.figure_if_any
        self._result, self._runs, self._theme = result, runs, theme
        self._compared = result if isinstance(result, CompareResult) else None
        self._options = _in_force(result, options)
        self._pointer = [_SEE_THE_NOTES] * any(not each.blocks for each in result.findings)

    def document(self, title: str | None, command: appendix.Command | None) -> Document:
        result, runs, compared = self._result, self._runs, self._compared
        checked = begin_checks(runs, self._options, self._theme)
        described = _described(result)
        # While they are held here, every table and figure shares one sorting of the requests.
        _pooled = [batch.pooled() for batch in described.values()]
        self._add_tables(described)
        answer = list(self._comparison(compared) if compared else self._summary())
        checks = checked()
        self.files |= checks.attachments.files
        blocks: list[Block] = [
            *([result.headline] if title else []),
            *answer,
            Heading("Rejected runs"),
            *(rejected_table(result.inputs, title="") or ["No run was rejected."]),
            *checks.blocks,
            *_section("Where the runs came from", appendix.provenance(runs.batches)),
            Heading("Method"),
            appendix.method(result),
            Heading("Reproduce"),
            *appendix.reproduction(result, command),
        ]
        notes = in_words([*result.findings, *checks.notes])
        return Document(title or result.headline, blocks, notes)

    def _comparison(self, result: CompareResult) -> Iterator[Block]:
        """The findings, their figures, and then what a pull request's comment folds away."""
        self._attachments.table("comparisons", csv_of(result))
        answer, panelled = compare_words.answer(result), _groups_that_moved_most(result)
        yield from (block for block in answer if not isinstance(block, Details))
        yield from self._pointer
        if len(result.comparisons) > 1:
            yield from self._figure(plot.forest, result)
        yield from self._figure(plot.parts, result)
        if panelled is not result:
            yield (
                f"The figures with a panel for each {result.per} show the {_MOST_PANELS} that "
                "moved most. The tables in CSV have them all."
            )
        yield from self._figure(plot.runs, panelled)
        for details in (block for block in answer if isinstance(block, Details)):
            yield from _section(details.summary, list(details.blocks))
        percentiles = [
            *compare_words.percentile_table(result),
            *self._figure(plot.percentiles, panelled, **self._given("percentiles")),
            *self._figure(plot.cdf, panelled),
            *self._figure(plot.shift, panelled),
        ]
        yield from _section("Percentiles", percentiles)

    def _summary(self) -> Iterator[Block]:
        yield from blocks_of(self._result)
        yield from self._pointer
        yield from self._figure(plot.runs, self._runs, **self._given("metric", "per"))
        percentiles = [
            *self._figure(plot.percentiles, self._runs, **self._given("percentiles", "per")),
            *self._figure(plot.cdf, self._runs, **self._given("per")),
        ]
        yield from _section("Percentiles", percentiles)

    def _given(self, *names: str) -> dict[str, Any]:
        return {name: self._options[name] for name in names if name in self._options}

    def _add_tables(self, described: Mapping[str, Batch]) -> None:
        """Those of percentiles and of runs. Paths are left out, as they name the machine."""
        levels = self._options.get("percentiles", PERCENTILES)
        profiles = {name: request_profile(b, levels).as_dict() for name, b in described.items()}
        rows = [{"batch": n, **{f"p{k}_s": v for k, v in p.items()}} for n, p in profiles.items()]
        self._attachments.table("percentiles", to_csv(rows))
        records = (summary(self._runs) if self._compared else self._result).records()
        rows = [{k: v for k, v in record.items() if k != "source"} for record in records]
        self._attachments.table("runs", to_csv(rows))


def _in_force(result: Result, given: Mapping[str, Any]) -> dict[str, Any]:
    """The options, which the runs themselves may have chosen. ``metric`` is the deciding one."""
    options = {**given, "metric": next(iter(as_list(given.get("metric"))), None)}
    if isinstance(result, CompareResult):
        metric = result.comparisons[0].metric
        options = {
            "metric": f"{metric.name}:{metric.direction}" if metric.direction else metric.name,
            "baseline": result.chosen_baseline,
            "paired_by": result.paired_by or None,
            "per": result.per,
            "alpha": result.alpha,
            "effect": result.effect,
            "allow": [f.code for f in result.findings if f.blocks and f.code not in result.doubts],
            "percentiles": None if tuple(result.levels) == PERCENTILES else result.levels,
        }
    return {name: value for name, value in options.items() if value is not None}


def _described(result: Result) -> dict[str, Batch]:
    """By name, each batch, or else its part in each group."""
    if not (isinstance(result, CompareResult) and result.per):
        return {batch.name: batch for batch in result.inputs}
    return {
        f"{batch.name}: {each.group}": batch
        for whole in result.inputs
        for each in result.comparisons
        for batch in each.sides.both
        if batch.name == whole.name
    }


def _groups_that_moved_most(result: CompareResult) -> CompareResult:
    """The result with no more groups than make a readable figure. No verdict changes."""
    every = result.comparisons
    groups = list(dict.fromkeys(each.group for each in sorted(every, key=Comparison.rank)))
    if len(groups) <= _MOST_PANELS:
        return result
    kept = [each for group in groups[:_MOST_PANELS] for each in every if each.group == group]
    return replace(result, comparisons=Entries(kept))


def _section(title: str, blocks: list[Block]) -> list[Block]:
    return [Heading(title), *blocks] if blocks else []
