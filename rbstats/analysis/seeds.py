"""``seeds``: does the result survive another random seed?"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple, Unpack

import numpy as np

from rbstats.analysis import quality
from rbstats.analysis.compare.change import measure
from rbstats.analysis.compare.sides import (
    SEED,
    Sample,
    Sides,
    dependence_p,
    matchups,
    seed_cells,
    sides_by_seed,
    sides_of,
)
from rbstats.analysis.gate import doubts_about, standing_doubts
from rbstats.analysis.inputs import ALPHA, EFFECT, Criteria, Input, Selection, arrange, as_list
from rbstats.analysis.metrics import find_metric, rounding_share
from rbstats.analysis.result import BatchEntry, Entries, Entry, Record, Result, as_json, key, worded
from rbstats.errors import UsageError
from rbstats.model.batch import Batch, all_runs, kept_runs
from rbstats.model.findings import Finding
from rbstats.model.labels import find_labels, group_runs, natural_key
from rbstats.model.metrics import Metric
from rbstats.model.units import Floats
from rbstats.phrases import option
from rbstats.read.screening import require_runs
from rbstats.stats import groups
from rbstats.stats.significance import holm, significant

Verdict = Literal["seed-dependent", "consistent", "inconclusive", "too-few-runs", "not-comparable"]


def seeds(
    *inputs: Input,
    metric: str | None = None,
    baseline: str | None = None,
    paired_by: str | Sequence[str] | None = None,
    alpha: float = ALPHA,
    effect: float = EFFECT,
    allow: str | Sequence[str] = (),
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
        allow: Differences in the work that are intended, such as ``"sizes-differ"``.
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
    batches, findings = arranged.batches, list(arranged.findings)
    require_runs(batches)
    tested = find_metric(metric, kept_runs(batches))
    entries = Entries(_under_each_seed(batch, tested) for batch in batches)
    compared: list[Sides] = []
    tests: list[tuple[float | None, groups.Cells]]
    if len(batches) == 1:
        tests = [(entries[0].p, [[np.log(s.values)] for s in entries[0].seeds if s.runs > 1])]
    else:
        pairing = find_labels(kept_runs(batches), paired_by)
        for old, new in matchups(batches, baseline):
            compared += sides_of(old, new, None, pairing, findings)
            findings += doubts_about(compared[-1], arranged.by, [tested], alpha)
        tests = [(dependence_p(s, tested.name), seed_cells(s, tested.name)) for s in compared]
    tried = {run.labels.get(SEED, "") for run in all_runs(batches)} - {""}
    findings += [each for entry in entries for each in _about_its_seeds(entry, tried)]
    findings += quality.loading_notes(batches)

    rounding = rounding_share(tested.name, batches)
    found = _conclude(tests, len(tried), criteria, rounding, by_ranks=not compared)
    doubts = standing_doubts(findings if compared else (), as_list(allow, "allow"))
    if cause := next((each for each in doubts if each.effect == "blocks-verdict"), None):
        found = _Conclusion("not-comparable")
    elif found.verdict == "seed-dependent" and _one_after_another(batches):
        found = _Conclusion("inconclusive", found.p, found.detectable)
    changes = Entries(each for sides in compared for each in _changes(sides, tested, alpha))
    return SeedsResult(
        batches, findings, *found, changes, entries, compared, tested, criteria, cause
    )


@dataclass(frozen=True, eq=False, repr=False)
class SeedRuns(Entry):
    """One batch under one ``seed``: how many ``runs`` it has there, and their ``median``."""

    seed: str
    runs: int
    median: float
    values: Floats = field(repr=False)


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
    sample: Sample = field(repr=False)


@dataclass(frozen=True, eq=False, repr=False)
class Ranking(Entry):
    """The batches' names under one ``seed``, in ``order`` from the best."""

    seed: str
    order: list[str]


@dataclass(frozen=True, eq=False, repr=False)
class SeedsResult(Result):
    """Whether a result holds under every seed.

    Attributes:
        verdict: ``seed-dependent``, ``consistent``, ``inconclusive``, ``too-few-runs`` or
            ``not-comparable``.
        message: What that means, in sentences.
        metric: The name of the metric that was tested.
        p: How often chance alone would make the seeds differ this much.
        detectable: The gap between two seeds that would be found 80% of the time, as a share.
        runs_needed: To settle it, the runs of each batch under each seed.
        per_seed: Each candidate's change under each seed.
        rankings: The order of the batches under each seed, if they can be ranked.
        same_ranking: Whether those orders are all the same.
        batches: Each batch's runs under each seed.
        notes: What to know before trusting this.
    """

    words = "seeds"

    verdict: Verdict
    p: float | None
    detectable: float | None
    runs_needed: int | None
    per_seed: Entries[SeedChange]
    batches: Entries[SeedBatch] = field()
    compared: Sequence[Sides] = field(repr=False)
    tested: Metric = field(repr=False)
    criteria: Criteria = field(repr=False)
    cause: Finding | None = field(repr=False)  # Why it is not comparable.

    message = worded("seeds", "message")

    @key
    def metric(self) -> str:
        return self.tested.name

    @key
    def rankings(self) -> Entries[Ranking]:
        if not (self.compared and self.tested.direction) or self.cause:
            return Entries()
        levels: dict[str, dict[str, float]] = {seed: {} for seed in self.seeds}
        if self.paired:  # Pairs are judged by their own ratios.
            for change in self.per_seed:
                own = levels[change.seed]
                own[change.candidate] = own.setdefault(change.baseline, 1.0) * change.ratio
        else:
            for batch in self.batches:
                for each in batch.seeds:
                    levels[each.seed][batch.name] = each.median
        return Entries(
            Ranking(seed, sorted(own, key=lambda name: self.tested.sign * own[name]))
            for seed, own in levels.items()
            if len(own) == len(self.batches)
        )

    @key
    def same_ranking(self) -> bool | None:
        orders = [tuple(each.order) for each in self.rankings]
        return len(set(orders)) == 1 if len(orders) > 1 else None

    @property
    def seeds(self) -> list[str]:
        return sorted(
            {each.seed for batch in self.batches for each in batch.seeds}, key=natural_key
        )

    @property
    def paired(self) -> bool:
        return any(sides.paired for sides in self.compared)

    def records(self) -> list[Record]:
        rows = as_json(self.per_seed) or [
            {"batch": batch.name, **row} for batch in self.batches for row in as_json(batch.seeds)
        ]
        found = {name: getattr(self, name) for name in _Conclusion._fields}
        return [{**row, **found} for row in rows or [{}]]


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
    logs = [np.log(each.values) for each in found]
    return SeedBatch(batch, groups.kruskal_wallis(logs), groups.intraclass_correlation(logs), found)


def _changes(sides: Sides, metric: Metric, alpha: float) -> Iterator[SeedChange]:
    names = sides.baseline.name, sides.candidate.name
    for seed, own in sides_by_seed(sides).items():
        if (change := measure(own, metric, alpha)) and change.ratio:
            yield SeedChange(seed, *names, change.ratio, change.low, change.high, change.sample)


class _Conclusion(NamedTuple):
    verdict: Verdict
    p: float | None = None
    detectable: float | None = None
    runs_needed: int | None = None


def _conclude(
    tests: Sequence[tuple[float | None, groups.Cells]],
    seeds_tried: int,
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
    is_settled = detectable is not None and detectable <= 2 * criteria.effect
    # A seed that could not be tested, perhaps because its runs failed, may be the odd one.
    some_untested = any(len(cells) < seeds_tried for _, cells in tests)
    if len(tested) < len(tests) or (is_settled and some_untested):
        return _Conclusion("too-few-runs", p, runs_needed=2)
    if is_settled:
        return _Conclusion("consistent", p, detectable)
    wanted = math.log1p(2 * criteria.effect)
    needed = max(groups.runs_to_detect(c, wanted, alpha, by_ranks=by_ranks) for _, c in tested)
    return _Conclusion("inconclusive", p, detectable, needed)


def _about_its_seeds(entry: SeedBatch, tried: set[str]) -> Iterator[Finding]:
    yield from quality.mixed_notes(entry.batch)
    if entry.p is None:
        case = ("none", "one", "unrepeated")[min(len(entry.seeds), 2)]
        yield Finding(f"too-few-seeds/{case}", name=entry.name, count=len(entry.seeds))
    elif thin := sorted(tried - {s.seed for s in entry.seeds if s.runs > 1}, key=natural_key):
        yield Finding("too-few-seeds/untested", name=entry.name, seeds=thin)
    if entry.p is not None and _one_after_another([entry.batch]):
        yield Finding("not-interleaved/seeds", name=entry.name)


def _one_after_another(batches: Sequence[Batch]) -> bool:
    """Whether each batch's runs under each seed were all made before the next ones began."""
    cells = [(batch.name, run.labels.get(SEED)) for batch in batches for run in batch.kept]
    if len(cells) <= 5 or (times := quality.run_times(batches)) is None:
        return False
    when = np.concatenate(times)
    order = [cells[index] for index in when.argsort()]
    is_known = len(np.unique(when)) >= len(set(cells))  # A column of dates may say nothing.
    return is_known and sum(a != b for a, b in pairwise(order)) < len(set(cells))
