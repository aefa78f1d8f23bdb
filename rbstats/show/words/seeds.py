"""The words of ``seeds``."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rbstats.analysis.seeds import Ranking, SeedChange, SeedsResult
from rbstats.model import numbers
from rbstats.model.numbers import percent
from rbstats.phrases import counted, listing
from rbstats.show.document import Block, Table, run_counts
from rbstats.stats.significance import significant


def subject_of(result: SeedsResult) -> str:
    if len(result.compared) == 1:
        return result.compared[0].title
    return listing(batch.name for batch in result.inputs)


def headline(result: SeedsResult) -> str:
    counts = f"{counted(len(result.seeds), 'seed')}, {run_counts(result.inputs)}"
    return f"{subject_of(result)} across seeds: {result.verdict} ({counts})"


def message(result: SeedsResult) -> str:
    if result.cause:
        return f"These cannot be compared: {result.cause.clause}."
    if result.p is None:
        shared = "shared " if result.compared else ""
        return f"The data cannot tell: that takes two {shared}seeds with two runs a batch."
    what = f"the ratio of {result.metric}" if result.compared else result.metric
    test = f"({'ANOVA' if result.compared else 'Kruskal-Wallis'}, {numbers.p_is(result.p)})"
    if result.verdict == "seed-dependent":
        return (
            f"The seed changes {what} by more than runs of one seed vary {test}. A result "
            "under one seed does not carry over to another: report several."
        )
    if significant(result.p, result.criteria.alpha):
        return (
            f"The seeds differ in {what} {test}, but they ran one after another, so the machine "
            "may have changed instead. Record again, and let them take turns."
        )
    opening = f"There is no sign that the seed changes {what} {test}"
    if result.verdict == "too-few-runs":
        return f"{opening}, but not every seed was tested. Each needs two runs of each batch."
    if result.verdict == "consistent" and result.detectable is not None:
        moved = any(significant(each.p or 1, result.criteria.alpha) for each in result.batches)
        alike = " The seed matters, but to every batch alike." if moved else ""
        spread = percent(result.detectable)
        return f"{opening}, and a spread of {spread} would probably have shown.{alike}"
    missed = f"a spread under {percent(result.detectable)}" if result.detectable else "any spread"
    return (
        f"{opening}, but {missed} could well have been missed. To detect one of "
        f"{percent(2 * result.criteria.effect)}, record {result.runs_needed:,} runs of each batch "
        "under each seed."
    )


def blocks(result: SeedsResult) -> list[Block]:
    found: list[Block] = [result.message]
    for sides in result.compared:
        if own := [each for each in result.per_seed if each.candidate == sides.candidate.name]:
            found.append(_change_table(result, own))
    if not result.compared and result.seeds:
        found.append(_seed_table(result))
    if result.same_ranking is not None:
        found.append(_rankings(result.rankings))
    rows = [
        [each.name, numbers.p_value(each.p), percent(round(each.seed_share, 2))]
        for each in result.batches
        if each.seed_share is not None
    ]
    if rows:
        title = f"Does the seed move {result.metric} within a batch? (Kruskal-Wallis)"
        found.append(Table(["", "p", "the seed's share of the variance"], rows, title))
    return found


def _quantities(result: SeedsResult, *values: float) -> list[str]:
    typical = next(each.median for batch in result.batches for each in batch.seeds)
    return [numbers.quantity(value, result.tested.unit, like=typical) for value in values]


def _seed_table(result: SeedsResult) -> Table:
    rows = [
        [s.seed, str(s.runs), *_quantities(result, s.median, min(s.values), max(s.values))]
        for s in result.batches[0].seeds
    ]
    return Table(["seed", "runs", f"median {result.metric}", "min", "max"], rows)


def _change_table(result: SeedsResult, changes: Sequence[SeedChange]) -> Table:
    """Paired, it leaves out the sides' medians: the change is not the ratio of those."""
    baseline, candidate = changes[0].baseline, changes[0].candidate
    header = ["seed", "pairs", "lowest pair", "highest pair", "typical change"]
    rows, footer = [], ""
    if not result.paired:
        header[1:4] = "runs", baseline, candidate
        footer = "The change is between single runs, so it can differ from that of the medians."
    for each in changes:
        old, new = each.sample.old, each.sample.new
        if result.paired:
            cells = [str(len(old)), *map(numbers.change, (min(new / old), max(new / old)))]
        else:
            medians = float(np.median(old)), float(np.median(new))
            cells = [f"{len(old)} + {len(new)}", *_quantities(result, *medians)]
        rows.append([each.seed, *cells, numbers.change(each.ratio)])
    if any(each.low is not None for each in changes):
        header.append(f"{percent(1 - result.criteria.alpha)} interval")
        for row, each in zip(rows, changes, strict=True):
            row.append(numbers.change_range(each.low, each.high))
    title = f"{result.metric} of {candidate} against {baseline}, under each seed"
    return Table(header, rows, title, footer)


def _rankings(rankings: Sequence[Ranking]) -> str:
    seeds_of: dict[str, list[str]] = {}
    for each in rankings:
        seeds_of.setdefault(", then ".join(each.order), []).append(each.seed)
    if len(seeds_of) == 1:
        return f"Every seed ranks them alike, from the best: {next(iter(seeds_of))}."
    orders = "; ".join(f"{order} (seed {listing(seeds)})" for order, seeds in seeds_of.items())
    return f"The seeds rank them differently, as noise alone can when they are close: {orders}."
