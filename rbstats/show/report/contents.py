"""What a report on a comparison, or on one batch, says."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from rbstats import plot
from rbstats.analysis.compare.result import CompareResult, Comparison
from rbstats.analysis.inputs import PERCENTILES, Arranged, as_list
from rbstats.analysis.metrics import request_profile
from rbstats.analysis.result import Entries, Result
from rbstats.analysis.summary import summary
from rbstats.model.batch import Batch
from rbstats.model.findings import Finding
from rbstats.phrases import option
from rbstats.show.document import Block, Details, Heading, blocks_of, csv_of, rejected_table, to_csv
from rbstats.show.report import appendix
from rbstats.show.report.checks import begin_checks
from rbstats.show.report.folder import Folder
from rbstats.show.words import compare as compare_words
from rbstats.stats.history import FEWEST_POINTS

_MOST_PANELS = 6
_MOST_REJECTED = 5
_POINTS = ("commit", "sha", "revision", "version", "build", "night", "day", "date")


def contents(
    result: Result, runs: Arranged, given: Mapping[str, Any], folder: Folder
) -> tuple[list[Block], list[Finding]]:
    """The sections on ``result``, which was made of ``runs``, and what checking those found."""
    options, described = _in_force(result, given), _described(result)
    checked = begin_checks(runs, options, folder)
    # While they are held here, every table and figure shares one sorting of the requests.
    _pooled = [batch.pooled() for batch in described.values()]
    levels = options.get("percentiles", PERCENTILES)
    profiles = {name: request_profile(batch, levels).as_dict() for name, batch in described.items()}
    rows = [{"batch": n, **{f"p{k}_s": v for k, v in p.items()}} for n, p in profiles.items()]
    folder.table("percentiles", to_csv(rows))
    records = (summary(runs) if isinstance(result, CompareResult) else result).records()
    rows = [{k: v for k, v in each.items() if k != "source"} for each in records]  # No local path.
    folder.table("runs", to_csv(rows))
    answer = list(_answer(result, runs, options, folder))
    checks, findings, files = checked()
    folder.files |= files
    return [
        *_as_a_history(result),
        *answer,
        *checks,
        *_section("Where the runs came from", appendix.provenance(runs.batches)),
        *_section("Method", [appendix.method(result)]),
    ], findings


def _answer(
    result: Result, runs: Arranged, options: Mapping[str, Any], folder: Folder
) -> Iterator[Block]:
    """The findings, their figures, and then what a pull request's comment folds away."""
    blocks = (
        compare_words.answer(result) if isinstance(result, CompareResult) else blocks_of(result)
    )
    yield from _rejected(result)
    yield from (block for block in blocks if not isinstance(block, Details))
    if any(not each.blocks for each in result.findings):
        yield "Before you quote this, read the notes at the end."

    def given(*names: str) -> dict[str, Any]:
        return {name: options[name] for name in names if name in options}

    if not isinstance(result, CompareResult):
        yield from folder.figure(plot.runs, runs, **given("metric", "per"))
        percentiles = folder.figure(plot.percentiles, runs, **given("percentiles", "per"))
        yield from _section(
            "Percentiles", percentiles + folder.figure(plot.cdf, runs, **given("per"))
        )
        return
    folder.table("comparisons", csv_of(result))
    if len(result.comparisons) > 1:
        yield from folder.figure(plot.forest, result)
    yield from folder.figure(plot.causes, result)
    yield from folder.figure(plot.parts, result)
    if (panelled := _groups_that_moved_most(result)) is not result:
        yield (
            f"The figures with a panel for each {result.per} show the {_MOST_PANELS} that "
            "moved most. The tables in CSV have them all."
        )
    yield from folder.figure(plot.runs, panelled)
    for details in (block for block in blocks if isinstance(block, Details)):
        yield from _section(details.summary, list(details.blocks))
    percentiles = [
        *compare_words.percentile_table(result),
        *folder.figure(plot.percentiles, panelled, **given("percentiles")),
        *folder.figure(plot.cdf, panelled),
        *folder.figure(plot.shift, panelled),
    ]
    yield from _section("Percentiles", percentiles)


def _rejected(result: Result) -> Iterator[Block]:
    """Failures come first, but a long list of them would bury the answer."""
    count = sum(batch.rejected_count for batch in result.inputs)
    if count > _MOST_REJECTED:
        yield Details(f"The {count:,} rejected runs", rejected_table(result.inputs, ""))
    else:
        yield from rejected_table(result.inputs)


def _as_a_history(result: Result) -> Iterator[str]:
    """Runs of many commits or nights were probably not meant to be pooled."""
    for label in _POINTS:
        count = max(len(batch.label_values(label)) for batch in result.inputs)
        if count >= FEWEST_POINTS:
            yield (
                f"These runs span {count:,} values of {label}, which this report pools. To see "
                f"when they changed, add {option('over', label)}."
            )
            return
    if len(result.inputs) >= FEWEST_POINTS:
        yield (
            f"This report compares {len(result.inputs):,} sides. If they follow one another, as "
            f"releases do, {option('over', 'variant')} shows when the timings changed."
        )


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
