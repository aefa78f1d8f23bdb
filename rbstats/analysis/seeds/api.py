"""``rbstats.seeds``: do the seeds move one batch, and do they move the ratio between two?"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Unpack

import numpy as np

from rbstats.analysis import quality
from rbstats.analysis.compare.change import measure
from rbstats.analysis.compare.seed_check import (
    SEED,
    dependence_p,
    differing_seed_notes,
    seed_cells,
    sides_by_seed,
)
from rbstats.analysis.compare.sides import Sides, matchups, sides_of
from rbstats.analysis.inputs import Input, Selection, arrange
from rbstats.analysis.metrics import find_metric, rounding_share
from rbstats.analysis.options import ALPHA, EFFECT, Criteria
from rbstats.analysis.result import Entries
from rbstats.analysis.seeds.result import SeedBatch, SeedChange, SeedRuns, SeedsResult, Verdict
from rbstats.errors import UsageError
from rbstats.model.batch import Batch, kept_runs
from rbstats.model.findings import Finding, Note
from rbstats.model.labels import find_labels, group_runs, natural_key
from rbstats.model.metrics import Metric
from rbstats.phrases import counted, option
from rbstats.read.screening import require_runs
from rbstats.stats import groups
from rbstats.stats.significance import holm, significant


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
            notes += differing_seed_notes(compared[-1])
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
        if (change := measure(own, metric, alpha)) and (ratio := change.ratio):
            values = own.values(metric.name)
            yield SeedChange(seed, *names, ratio.estimate, ratio.low, ratio.high, values)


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
