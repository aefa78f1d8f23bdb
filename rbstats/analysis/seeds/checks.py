"""The two questions about seeds: do they move one batch, and do they move a ratio?"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rbstats.analysis.compare.change import Change, measure
from rbstats.analysis.compare.seed_check import SEED, dependence_p, seed_cells, sides_by_seed
from rbstats.analysis.compare.sides import Sides
from rbstats.analysis.options import Standard
from rbstats.model.batch import Batch
from rbstats.model.labels import group_runs, natural_key
from rbstats.model.metrics import Metric
from rbstats.model.units import Floats
from rbstats.stats import groups
from rbstats.stats.significance import holm, significant

Verdict = Literal["seed-dependent", "consistent", "inconclusive", "too-few-runs"]


@dataclass(frozen=True, eq=False)
class SeedEffect:
    """One batch under each seed. ``p`` and ``share`` need two seeds of two runs."""

    batch: Batch
    values: dict[str, Floats]
    p: float | None
    share: float | None

    @property
    def cells(self) -> list[list[Floats]]:
        return [[np.log(each)] for each in self.values.values() if len(each) >= 2]


@dataclass(frozen=True)
class SeedRatios:
    """A candidate against the baseline under each shared seed."""

    sides: Sides
    changes: dict[str, Change]
    p: float | None


@dataclass(frozen=True)
class Conclusion:
    """``runs_needed`` counts the runs of each batch under each seed."""

    verdict: Verdict
    p: float | None = None
    detectable: float | None = None
    runs_needed: int | None = None


def seed_effect(batch: Batch, metric: Metric) -> SeedEffect:
    by_seed = {key[0]: runs for key, runs in group_runs(batch.kept, [SEED]).items() if key[0]}
    every = {
        s: batch.with_runs(by_seed[s]).values(metric.name) for s in sorted(by_seed, key=natural_key)
    }
    values = {seed: each for seed, each in every.items() if len(each)}
    if sum(len(each) >= 2 for each in values.values()) < 2:
        return SeedEffect(batch, values, None, None)
    logs = [np.log(each) for each in values.values()]
    return SeedEffect(
        batch, values, groups.kruskal_wallis(logs), groups.intraclass_correlation(logs)
    )


def seed_ratios(sides: Sides, metric: Metric, alpha: float) -> SeedRatios:
    changes = {seed: measure(own, metric, alpha) for seed, own in sides_by_seed(sides).items()}
    found = {seed: change for seed, change in changes.items() if change}
    return SeedRatios(sides, found, dependence_p(sides, metric.name))


def conclude_alone(effect: SeedEffect, standard: Standard, rounding: float) -> Conclusion:
    return _conclude([(effect.p, effect.cells)], standard, rounding, by_ranks=True)


def conclude_ratios(
    every: Sequence[SeedRatios], metric: Metric, standard: Standard, rounding: float
) -> Conclusion:
    """Several candidates form one Holm family."""
    tests = [(each.p, seed_cells(each.sides, metric.name)) for each in every]
    return _conclude(tests, standard, rounding, by_ranks=False)


def _conclude(
    tests: Sequence[tuple[float | None, groups.Cells]],
    standard: Standard,
    rounding: float,
    *,
    by_ranks: bool,
) -> Conclusion:
    tested = [(p, cells) for p, cells in tests if p is not None]
    if not tested:
        return Conclusion("too-few-runs", runs_needed=2)
    p, alpha = min(holm([p for p, _ in tested])), standard.alpha / len(tested)
    spreads = [groups.detectable_spread(cells, alpha, by_ranks=by_ranks) for _, cells in tested]
    known = [spread for spread in spreads if spread is not None]
    detectable = None
    if len(known) == len(spreads):
        detectable = max(math.expm1(min(max(known), 50)), rounding)
    if significant(p, standard.alpha):
        return Conclusion("seed-dependent", p, detectable)
    if len(tested) < len(tests):
        return Conclusion("too-few-runs", p, runs_needed=2)
    if detectable is not None and detectable <= 2 * standard.effect:
        return Conclusion("consistent", p, detectable)
    wanted = math.log1p(2 * standard.effect)
    needed = max(groups.runs_to_detect(c, wanted, alpha, by_ranks=by_ranks) for _, c in tested)
    return Conclusion("inconclusive", p, detectable, needed)


def rankings(effects: Sequence[SeedEffect], metric: Metric) -> dict[str, list[str]]:
    """Under each seed that all batches have: their names by median, the best first."""
    sign = metric.sign
    shared = [seed for seed in effects[0].values if all(seed in each.values for each in effects)]
    return {
        seed: [
            each.batch.name
            for each in sorted(effects, key=lambda each: sign * float(np.median(each.values[seed])))
        ]
        for seed in shared
    }
