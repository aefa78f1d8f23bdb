"""One batch across its settings: medians, the best, and the scalability fit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rbstats.errors import UsageError
from rbstats.model.batch import Batch
from rbstats.model.labels import NO_VALUE, as_number, group_runs, natural_key
from rbstats.model.metrics import Metric
from rbstats.model.notes import Note
from rbstats.model.units import Floats
from rbstats.phrases import counted, listing
from rbstats.render.numbers import percent
from rbstats.stats import mann_whitney
from rbstats.stats.intervals import Interval, median_interval
from rbstats.stats.scalability import FEWEST_SETTINGS, Scalability, fit_scalability
from rbstats.stats.significance import significant

_POOR_FIT = 0.1


@dataclass(frozen=True, eq=False)
class Setting:
    """``contends`` if it is the best, or cannot be told from the best."""

    key: tuple[str, ...]
    values: Floats
    median: Interval
    rank: int
    contends: bool

    @property
    def number(self) -> float | None:
        return as_number(self.key[0]) if len(self.key) == 1 else None


@dataclass(frozen=True)
class Series:
    batch: Batch
    settings: Sequence[Setting]
    testable: bool  # Whether the runs were enough to rule any setting out.
    fit: Scalability | None
    notes: Sequence[Note]

    @property
    def best(self) -> Setting:
        return min(self.settings, key=lambda setting: setting.rank)


def _setting_order(key: tuple[str, ...]) -> list[tuple[float, Any]]:
    """By size where the values are numbers: a concurrency of 2.98 comes before 3.1."""
    return [(np.inf if (n := as_number(v)) is None else n, natural_key(v)) for v in key]


def series_of(batch: Batch, labels: Sequence[str], metric: Metric, alpha: float) -> Series:
    values, notes = _values(batch, labels, metric)
    sign = metric.sign
    ranked = sorted(values, key=lambda key: sign * float(np.median(values[key])))
    best = values[ranked[0]]
    # One-sided and Bonferroni-adjusted, so that the truly best setting stays in 95% of the time.
    level = min(2 * alpha / max(len(values) - 1, 1), 0.5)

    def contends(own: Floats) -> bool:
        test = mann_whitney.rank_test(best, own)
        return test.sign != sign or not significant(test.p, level)

    settings = [
        Setting(key, own, median_interval(own, alpha), ranked.index(key) + 1, contends(own))
        for key, own in values.items()
    ]
    testable = any(
        significant(mann_whitney.smallest_p(len(best), len(values[key])), level)
        for key in ranked[1:]
    )
    if len(settings) == 1:
        finding = f"{batch.name} has one value of {listing(labels)}, so there is nothing to rank."
        notes.append(Note("too-few-points", finding, "Record it at several."))
    elif not testable:
        finding = f"{batch.name} has too few runs at each setting to tell any from the best."
        notes.append(Note("too-few-runs", finding, "Record five or more runs at each."))
    fits = len(labels) == 1 and len(settings) > 1 and metric.name == "throughput"
    return Series(batch, settings, testable, _fit(batch, settings, notes) if fits else None, notes)


def _values(
    batch: Batch, labels: Sequence[str], metric: Metric
) -> tuple[dict[tuple[str, ...], Floats], list[Note]]:
    groups = group_runs(batch.members, labels)
    values, notes = {}, []
    for key in sorted(groups, key=_setting_order):
        if all(key) and len(own := batch.with_runs(groups[key]).values(metric.name)):
            values[key] = own
        else:
            where = ", ".join(f"{k} {v or NO_VALUE}" for k, v in zip(labels, key, strict=True))
            finding = f"{batch.name} has no usable {metric.name} at {where}."
            notes.append(Note("setting-missing", finding, "It is left out of the ranking."))
    if not values:
        raise UsageError(
            f"{batch.origin}: no usable run has both {listing(labels)} and "
            f"{metric.name}. Leave this batch out, or choose another --over or --metric."
        )
    return values, notes


def _fit(batch: Batch, settings: Sequence[Setting], notes: list[Note]) -> Scalability | None:
    usable = [each for each in settings if (each.number or 0) > 0 and each.values.min() > 0]
    if (distinct := len({each.number for each in usable})) < FEWEST_SETTINGS:
        if usable:
            finding = (
                f"{batch.name} has too few points for a scalability fit: "
                f"{counted(distinct, 'setting')}, and it needs {FEWEST_SETTINGS}."
            )
            notes.append(Note("too-few-points", finding, "Record more settings."))
        return None
    load = np.concatenate([np.full(len(each.values), each.number) for each in usable])
    fit = fit_scalability(load, np.concatenate([each.values for each in usable]))
    if fit.scatter > _POOR_FIT:
        finding = f"The runs of {batch.name} lie {percent(round(fit.scatter, 2))} from its curve."
        notes.append(Note("poor-fit", finding, "Trust the medians rather than the fit."))
    return fit
