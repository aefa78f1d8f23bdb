"""The result of ``seeds``."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from rbstats.analysis.compare.wording import interval_heading
from rbstats.analysis.options import Standard
from rbstats.analysis.result import Record, Result, batch_fields, run_counts
from rbstats.analysis.seeds.checks import Conclusion, SeedEffect, SeedRatios, rankings
from rbstats.model.labels import natural_key
from rbstats.model.metrics import Metric
from rbstats.phrases import counted, listing
from rbstats.render import numbers
from rbstats.render.document import Block, Table
from rbstats.render.numbers import percent
from rbstats.stats.significance import significant


@dataclass(frozen=True, eq=False, repr=False)
class SeedsResult(Result):
    metric: Metric
    standard: Standard
    conclusion: Conclusion
    effects: Sequence[SeedEffect]
    ratios: Sequence[SeedRatios]

    @property
    def seeds(self) -> list[str]:
        return sorted({seed for each in self.effects for seed in each.values}, key=natural_key)

    @property
    def subject(self) -> str:
        if len(self.ratios) == 1:
            return self.ratios[0].sides.title
        return listing(batch.name for batch in self._batches)

    @property
    def headline(self) -> str:
        counts = f"{counted(len(self.seeds), 'seed')}, {run_counts(self._batches)}"
        return f"{self.subject} across seeds: {self.conclusion.verdict} ({counts})"

    def _blocks(self) -> list[Block]:
        blocks: list[Block] = [self._ratio_table(each) for each in self.ratios if each.changes]
        if not self.ratios and self.seeds:
            blocks.append(self._seed_table(self.effects[0]))
        blocks.append(self._meaning())
        if self.ratios and len(ranked := rankings(self.effects, self.metric)) > 1:
            blocks.append(_ranking_in_words(ranked))
        rows = [
            [each.batch.name, numbers.p_value(each.p), percent(round(each.share, 2))]
            for each in self.effects
            if each.share is not None
        ]
        if rows:
            title = f"Does the seed move {self.metric.name} within a batch? (Kruskal-Wallis)"
            blocks.append(Table(["", "p", "the seed's share of the variance"], rows, title))
        return blocks

    def _quantity(self, value: float) -> str:
        typical = next(float(v[0]) for each in self.effects for v in each.values.values())
        return numbers.quantity(value, self.metric.unit, like=typical)

    def _seed_table(self, effect: SeedEffect) -> Table:
        rows = [
            [seed, str(len(values)), *map(self._quantity, np.percentile(values, [50, 0, 100]))]
            for seed, values in effect.values.items()
        ]
        return Table(["seed", "runs", f"median {self.metric.name}", "min", "max"], rows)

    def _ratio_table(self, ratios: SeedRatios) -> Table:
        rows = [
            [
                seed,
                "{} + {}".format(*change.runs),
                self._quantity(change.baseline_median),
                self._quantity(change.candidate_median),
                numbers.change(change.ratio.estimate),
                numbers.change_range(change.ratio.low, change.ratio.high),
            ]
            for seed, change in ratios.changes.items()
            if change.ratio
        ]
        names = [batch.name for batch in ratios.sides.both]
        header = ["seed", "runs", *names, "change", interval_heading(self.standard)]
        return Table(header, rows, f"{self.metric.name} under each seed")

    def _meaning(self) -> str:
        found = self.conclusion
        if found.verdict == "too-few-runs" or found.p is None:
            shared = "shared " if self.ratios else ""
            return f"The data cannot tell: that takes two {shared}seeds with two runs a batch."
        what = f"the ratio of {self.metric.name}" if self.ratios else self.metric.name
        method = "Welch's ANOVA" if self.ratios else "Kruskal-Wallis"
        test = f"({method}, {numbers.p_is(found.p)})"
        if found.verdict == "seed-dependent":
            return (
                f"The seed changes {what} by more than runs of one seed vary {test}. A result "
                "under one seed does not carry over to another: report several."
            )
        opening = f"There is no sign that the seed changes {what} {test}"
        if found.verdict == "consistent" and found.detectable is not None:
            moved = any(significant(e.p or 1, self.standard.alpha) for e in self.effects)
            alike = " The seed matters, but to every batch alike." if moved else ""
            spread = percent(found.detectable)
            return f"{opening}, and a spread of {spread} would probably have shown.{alike}"
        missed = f"a spread under {percent(found.detectable)}" if found.detectable else "any spread"
        return (
            f"{opening}, but {missed} could well have been missed. To detect one of "
            f"{percent(2 * self.standard.effect)}, record {found.runs_needed:,} runs of each batch "
            "under each seed."
        )

    def _fields(self) -> Record:
        ranked = rankings(self.effects, self.metric) if self.ratios else {}
        orders = {tuple(order) for order in ranked.values()}
        return {
            **asdict(self.conclusion),
            "metric": self.metric.name,
            "message": self._meaning(),
            "batches": [
                {**batch_fields(e.batch), "p": e.p, "seed_share": e.share, "seeds": _medians(e)}
                for e in self.effects
            ],
            "per_seed": self._per_seed(),
            "rankings": [{"seed": seed, "order": order} for seed, order in ranked.items()],
            "same_ranking": len(orders) == 1 if len(ranked) > 1 else None,
        }

    def _per_seed(self) -> list[Record]:
        return [
            {
                "seed": seed,
                "baseline": each.sides.baseline.name,
                "candidate": each.sides.candidate.name,
                "ratio": change.ratio.estimate,
                "low": change.ratio.low,
                "high": change.ratio.high,
            }
            for each in self.ratios
            for seed, change in each.changes.items()
            if change.ratio
        ]

    def _records(self) -> list[Record]:
        rows = self._per_seed() or [
            {"batch": each.batch.name, **row} for each in self.effects for row in _medians(each)
        ]
        return [{**row, **asdict(self.conclusion)} for row in rows or [{}]]


def _medians(effect: SeedEffect) -> list[Record]:
    return [
        {"seed": seed, "runs": len(values), "median": float(np.median(values))}
        for seed, values in effect.values.items()
    ]


def _ranking_in_words(ranked: dict[str, list[str]]) -> str:
    seeds_of: dict[str, list[str]] = {}
    for seed, order in ranked.items():
        seeds_of.setdefault(", then ".join(order), []).append(seed)
    if len(seeds_of) == 1:
        return f"Every seed ranks the medians alike: {next(iter(seeds_of))}."
    orders = "; ".join(f"{order} (seed {listing(seeds)})" for order, seeds in seeds_of.items())
    return (
        f"The seeds rank the medians differently, as noise alone can when they are close: {orders}."
    )
