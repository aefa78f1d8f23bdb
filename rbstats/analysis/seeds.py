"""``seeds``: does the result survive another random seed?"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple, Unpack

import numpy as np

from rbstats.analysis import quality
from rbstats.analysis.compare.change import measure
from rbstats.analysis.compare.sides import (
    SEED,
    Sides,
    dependence_p,
    matchups,
    seed_cells,
    sides_by_seed,
    sides_of,
)
from rbstats.analysis.evidence import differing_seeds
from rbstats.analysis.inputs import Input, Selection, arrange
from rbstats.analysis.metrics import find_metric, rounding_share
from rbstats.analysis.options import ALPHA, EFFECT, Criteria
from rbstats.analysis.result import BatchEntry, Entries, Entry, Record, Result, as_json, key
from rbstats.errors import UsageError
from rbstats.model import numbers
from rbstats.model.batch import Batch, kept_runs
from rbstats.model.findings import Finding, Note
from rbstats.model.labels import find_labels, group_runs, natural_key
from rbstats.model.metrics import Metric
from rbstats.model.numbers import percent
from rbstats.model.units import Floats
from rbstats.phrases import counted, listing, option
from rbstats.read.screening import require_runs
from rbstats.show.document import Block, Table
from rbstats.show.results import run_counts
from rbstats.stats import groups
from rbstats.stats.significance import holm, significant

Verdict = Literal["seed-dependent", "consistent", "inconclusive", "too-few-runs"]


@dataclass(frozen=True, eq=False, repr=False)
class SeedRuns(Entry):
    """One batch under one ``seed``: how many ``runs`` it has there, and their ``median``."""

    seed: str
    runs: int
    median: float
    _values: Floats


@dataclass(frozen=True, eq=False, repr=False)
class SeedBatch(BatchEntry):
    """One batch. ``p`` and ``seed_share`` are None without two seeds of two runs each.

    Attributes:
        p: Whether the seed moves this batch, by the Kruskal-Wallis test.
        seed_share: The share of its variance that lies between seeds.
        seeds: Its runs under each seed.
    """

    p: float | None
    seed_share: float | None
    seeds: Entries[SeedRuns]


@dataclass(frozen=True, eq=False, repr=False)
class SeedChange(Entry):
    """The ``ratio`` of a ``candidate`` to its ``baseline`` under one ``seed``.

    ``low`` and ``high`` are the ends of its interval, which needs four runs a side or six pairs.
    """

    seed: str
    baseline: str
    candidate: str
    ratio: float
    low: float | None
    high: float | None
    _values: tuple[Floats, Floats]  # The baseline's and the candidate's; when paired, in step.


@dataclass(frozen=True, eq=False, repr=False)
class Ranking(Entry):
    """The batches' names under one ``seed``, in ``order`` from the best."""

    seed: str
    order: list[str]


@dataclass(frozen=True, eq=False, repr=False)
class SeedsResult(Result):
    """Whether a result holds under every seed.

    Attributes:
        verdict: ``seed-dependent``, ``consistent``, ``inconclusive`` or ``too-few-runs``.
        message: What that means, in sentences.
        metric: The name of the metric that was tested.
        p: How often chance alone would make the seeds differ this much.
        detectable: The gap between two seeds that would be found 80% of the time, as a share.
        runs_needed: To settle it, the runs of each batch under each seed.
        per_seed: Each candidate's change under each seed.
        rankings: The order of the batches under each seed.
        same_ranking: Whether those orders are all the same.
        batches: Each batch's runs under each seed.
        notes: What to know before trusting this.
    """

    verdict: Verdict
    p: float | None
    detectable: float | None
    runs_needed: int | None
    per_seed: Entries[SeedChange]
    _entries: Sequence[SeedBatch]
    _compared: Sequence[Sides]
    _metric: Metric
    _criteria: Criteria

    @key
    def metric(self) -> str:
        return self._metric.name

    @key
    def batches(self) -> Entries[SeedBatch]:
        return Entries(self._entries)

    @key
    def rankings(self) -> Entries[Ranking]:
        levels = self._levels() if self._compared else {}
        return Entries(
            Ranking(seed, sorted(own, key=lambda name: self._metric.sign * own[name]))
            for seed, own in levels.items()
            if len(own) == len(self._entries)
        )

    @key
    def same_ranking(self) -> bool | None:
        orders = [tuple(each.order) for each in self.rankings]
        return len(set(orders)) == 1 if len(orders) > 1 else None

    @key
    def message(self) -> str:
        if self.verdict == "too-few-runs" or self.p is None:
            shared = "shared " if self._compared else ""
            return f"The data cannot tell: that takes two {shared}seeds with two runs a batch."
        what = f"the ratio of {self.metric}" if self._compared else self.metric
        test = f"({'ANOVA' if self._compared else 'Kruskal-Wallis'}, {numbers.p_is(self.p)})"
        if self.verdict == "seed-dependent":
            return (
                f"The seed changes {what} by more than runs of one seed vary {test}. A result "
                "under one seed does not carry over to another: report several."
            )
        opening = f"There is no sign that the seed changes {what} {test}"
        if self.verdict == "consistent" and self.detectable is not None:
            moved = any(significant(each.p or 1, self._criteria.alpha) for each in self._entries)
            alike = " The seed matters, but to every batch alike." if moved else ""
            spread = percent(self.detectable)
            return f"{opening}, and a spread of {spread} would probably have shown.{alike}"
        missed = f"a spread under {percent(self.detectable)}" if self.detectable else "any spread"
        return (
            f"{opening}, but {missed} could well have been missed. To detect one of "
            f"{percent(2 * self._criteria.effect)}, record {self.runs_needed:,} runs of each batch "
            "under each seed."
        )

    @property
    def headline(self) -> str:
        counts = f"{counted(len(self._seeds), 'seed')}, {run_counts(self.inputs)}"
        return f"{self._subject} across seeds: {self.verdict} ({counts})"

    @property
    def _seeds(self) -> list[str]:
        every = {each.seed for batch in self._entries for each in batch.seeds}
        return sorted(every, key=natural_key)

    @property
    def _subject(self) -> str:
        if len(self._compared) == 1:
            return self._compared[0].title
        return listing(batch.name for batch in self.inputs)

    @property
    def _paired(self) -> bool:
        return any(sides.paired for sides in self._compared)

    def _levels(self) -> dict[str, dict[str, float]]:
        """What ranks the batches under each seed. Pairs are judged by their own ratios."""
        levels: dict[str, dict[str, float]] = {seed: {} for seed in self._seeds}
        if self._paired:
            for change in self.per_seed:
                own = levels[change.seed]
                own[change.candidate] = own.setdefault(change.baseline, 1.0) * change.ratio
        else:
            for batch in self._entries:
                for each in batch.seeds:
                    levels[each.seed][batch.name] = each.median
        return levels

    def _blocks(self) -> list[Block]:
        blocks: list[Block] = [self.message]
        for sides in self._compared:
            if own := [each for each in self.per_seed if each.candidate == sides.candidate.name]:
                blocks.append(self._change_table(own))
        if not self._compared and self._seeds:
            blocks.append(self._seed_table(self._entries[0]))
        if self.same_ranking is not None:
            blocks.append(_rankings_in_words(self.rankings))
        rows = [
            [each.name, numbers.p_value(each.p), percent(round(each.seed_share, 2))]
            for each in self._entries
            if each.seed_share is not None
        ]
        if rows:
            title = f"Does the seed move {self.metric} within a batch? (Kruskal-Wallis)"
            blocks.append(Table(["", "p", "the seed's share of the variance"], rows, title))
        return blocks

    def _quantity(self, value: float) -> str:
        typical = next(each.median for batch in self._entries for each in batch.seeds)
        return numbers.quantity(value, self._metric.unit, like=typical)

    def _seed_table(self, batch: SeedBatch) -> Table:
        rows = [
            [s.seed, str(s.runs), *map(self._quantity, (s.median, min(s._values), max(s._values)))]
            for s in batch.seeds
        ]
        return Table(["seed", "runs", f"median {self.metric}", "min", "max"], rows)

    def _change_table(self, changes: Sequence[SeedChange]) -> Table:
        """Paired, it leaves out the sides' medians: the change is not the ratio of those."""
        old, new = changes[0].baseline, changes[0].candidate
        title, footer = f"{self.metric} of {new} against {old}, under each seed", ""
        if self._paired:
            header = ["seed", "pairs", "lowest pair", "highest pair", "typical change"]
            rows = [_paired_row(each) for each in changes]
        else:
            header = ["seed", "runs", old, new, "typical change"]
            rows = [self._unpaired_row(each) for each in changes]
            footer = "The change is between single runs, so it can differ from that of the medians."
        if any(each.low is not None for each in changes):
            header.append(f"{percent(1 - self._criteria.alpha)} interval")
            for row, each in zip(rows, changes, strict=True):
                row.append(numbers.change_range(each.low, each.high))
        return Table(header, rows, title, footer)

    def _unpaired_row(self, change: SeedChange) -> list[str]:
        runs = " + ".join(str(len(side)) for side in change._values)
        medians = (self._quantity(float(np.median(side))) for side in change._values)
        return [change.seed, runs, *medians, numbers.change(change.ratio)]

    def records(self) -> list[Record]:
        rows = as_json(self.per_seed) or [
            {"batch": batch.name, **row} for batch in self._entries for row in as_json(batch.seeds)
        ]
        found = {n: getattr(self, n) for n in ("verdict", "p", "detectable", "runs_needed")}
        return [{**row, **found} for row in rows or [{}]]


def _paired_row(change: SeedChange) -> list[str]:
    ratios = change._values[1] / change._values[0]
    changes = map(numbers.change, (min(ratios), max(ratios), change.ratio))
    return [change.seed, str(len(ratios)), *changes]


def _rankings_in_words(rankings: Sequence[Ranking]) -> str:
    seeds_of: dict[str, list[str]] = {}
    for each in rankings:
        seeds_of.setdefault(", then ".join(each.order), []).append(each.seed)
    if len(seeds_of) == 1:
        return f"Every seed ranks them alike, from the best: {next(iter(seeds_of))}."
    orders = "; ".join(f"{order} (seed {listing(seeds)})" for order, seeds in seeds_of.items())
    return f"The seeds rank them differently, as noise alone can when they are close: {orders}."


class _Conclusion(NamedTuple):
    verdict: Verdict
    p: float | None = None
    detectable: float | None = None
    runs_needed: int | None = None


def seeds(
    *inputs: Input,
    metric: str | None = None,
    baseline: str | None = None,
    paired_by: str | Sequence[str] | None = None,
    alpha: float = ALPHA,
    effect: float = EFFECT,
    **selection: Unpack[Selection],
) -> SeedsResult:
    """Test whether the ``seed`` label moves one batch, or the ratio between several.

    Args:
        inputs: Batches, or anything that :func:`rbstats.load` takes. The first is the baseline.
        metric: The metric to test.
        baseline: Another batch's name.
        paired_by: The label or labels that match runs made together, such as ``"block"``.
        alpha: The chance of a false alarm.
        effect: ``consistent`` needs a spread of twice this share to have been detectable.
        selection: ``by``, ``where``, ``rename``, ``warmup`` and the options of ``load``.

    Returns:
        A :class:`SeedsResult`, with the ``verdict``, its ``p`` and the change ``per_seed``.

    Example:
        The candidate is quicker under one seed, and slower under the other.

        >>> import pandas as pd
        >>> runs = {"run": range(6), "seed": [1, 2] * 3}
        >>> old = pd.DataFrame({**runs, "time_ms": [100, 101, 102, 99, 101, 100]})
        >>> new = pd.DataFrame({**runs, "time_ms": [90, 111, 91, 109, 92, 110]})
        >>> result = rbstats.seeds({"old": old, "new": new})
        >>> result.verdict
        'seed-dependent'
        >>> [(each.seed, round(each.ratio, 2)) for each in result.per_seed]
        [('1', 0.9), ('2', 1.1)]
    """
    criteria = Criteria(alpha=alpha, effect=effect)
    arranged = arrange(inputs, selection, metric=metric, baseline=baseline)
    batches, notes = arranged.batches, list(arranged.findings)
    require_runs(batches)
    runs = kept_runs(batches)
    tested = find_metric(metric, runs)
    entries = [_under_each_seed(batch, tested) for batch in batches]
    compared: list[Sides] = []
    tests: list[tuple[float | None, groups.Cells]]
    if len(batches) == 1:
        repeated = (each._values for each in entries[0].seeds if each.runs > 1)
        tests = [(entries[0].p, [[np.log(values)] for values in repeated])]
    else:
        pairing = find_labels(runs, paired_by)
        for old, new in matchups(batches, baseline):
            compared += sides_of(old, new, None, pairing, notes)
            notes += differing_seeds(compared[-1])
        tests = [(dependence_p(s, tested.name), seed_cells(s, tested.name)) for s in compared]
    rounding = rounding_share(tested.name, batches)
    notes += [note for entry in entries for note in _batch_notes(entry)]
    notes += quality.loading_notes(batches)
    return SeedsResult(
        batches,
        tuple(notes),
        *_conclude(tests, criteria, rounding, by_ranks=not compared),
        per_seed=Entries(c for sides in compared for c in _changes(sides, tested, criteria.alpha)),
        _entries=entries,
        _compared=compared,
        _metric=tested,
        _criteria=criteria,
    )


def _under_each_seed(batch: Batch, metric: Metric) -> SeedBatch:
    if (batch.values(metric.name) <= 0).any():
        raise UsageError(
            f"{batch.origin}: a run's {metric.name} is zero or less, so it has no ratio to "
            f"compare between seeds. Choose another metric with {option('metric')}."
        )
    by_seed = {seed: runs for (seed,), runs in group_runs(batch.kept, [SEED]).items() if seed}
    found = Entries(
        SeedRuns(seed, len(values), float(np.median(values)), values)
        for seed in sorted(by_seed, key=natural_key)
        if len(values := batch.with_runs(by_seed[seed]).values(metric.name))
    )
    if sum(each.runs > 1 for each in found) < 2:
        return SeedBatch(batch, None, None, found)
    logs = [np.log(each._values) for each in found]
    return SeedBatch(batch, groups.kruskal_wallis(logs), groups.intraclass_correlation(logs), found)


def _changes(sides: Sides, metric: Metric, alpha: float) -> Iterator[SeedChange]:
    names = sides.baseline.name, sides.candidate.name
    for seed, own in sides_by_seed(sides).items():
        if (change := measure(own, metric, alpha)) and change.ratio:
            values = own.values(metric.name)
            yield SeedChange(seed, *names, change.ratio, change.low, change.high, values)


def _conclude(
    tests: Sequence[tuple[float | None, groups.Cells]],
    criteria: Criteria,
    rounding: float,
    *,
    by_ranks: bool,
) -> _Conclusion:
    """Each test is a p-value and the values behind it. Several candidates form a Holm family."""
    tested = [(p, cells) for p, cells in tests if p is not None]
    if not tested:
        return _Conclusion("too-few-runs", runs_needed=2)
    p, alpha = min(holm([p for p, _ in tested])), criteria.alpha / len(tested)
    spreads = [groups.detectable_spread(cells, alpha, by_ranks=by_ranks) for _, cells in tested]
    known = [spread for spread in spreads if spread is not None]
    detectable = None
    if len(known) == len(spreads):
        detectable = max(math.expm1(min(max(known), 50)), rounding)
    if significant(p, criteria.alpha):
        return _Conclusion("seed-dependent", p, detectable)
    if len(tested) < len(tests):
        return _Conclusion("too-few-runs", p, runs_needed=2)
    if detectable is not None and detectable <= 2 * criteria.effect:
        return _Conclusion("consistent", p, detectable)
    wanted = math.log1p(2 * criteria.effect)
    needed = max(groups.runs_to_detect(c, wanted, alpha, by_ranks=by_ranks) for _, c in tested)
    return _Conclusion("inconclusive", p, detectable, needed)


def _batch_notes(entry: SeedBatch) -> Iterator[Finding]:
    batch = entry.batch
    yield from quality.mixed_notes(batch)
    if entry.p is None:
        has = counted(len(entry.seeds), "seed") if entry.seeds else f"no {SEED} label"
        repeated = ", but not two with two runs each" if len(entry.seeds) > 1 else ""
        remedy = "Record at least two runs under each of two or more seeds."
        yield Note("too-few-seeds", f"{batch.name} has {has}{repeated}.", remedy)
    elif len(batch.kept) > 5 and (times := quality.run_times([batch])) is not None:
        order = [batch.kept[index].labels.get(SEED) for index in times[0].argsort()]
        if sum(a != b for a, b in pairwise(order)) < len(set(order)):
            yield Note(
                "not-interleaved",
                f"{batch.name} ran one seed after another, so a change in the machine would look "
                "like an effect of the seed.",
                "Let the seeds take turns, as `rbstats record` does.",
            )
