"""``sweep``: which value of a setting is best, such as the number of threads?"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Unpack

import numpy as np

from rbstats.analysis import quality
from rbstats.analysis.inputs import Input, Selection, arrange
from rbstats.analysis.metrics import find_directed_metric
from rbstats.analysis.options import ALPHA, check_alpha
from rbstats.analysis.per_group import Part, PartEntry, parts_of
from rbstats.analysis.result import Entries, Entry, Record, Result, as_json, key
from rbstats.errors import UsageError
from rbstats.model import numbers
from rbstats.model.batch import Batch, implied_per, joined, kept_runs
from rbstats.model.findings import Finding, Note
from rbstats.model.labels import NO_VALUE, as_number, find_labels, group_runs, natural_key
from rbstats.model.metrics import Metric
from rbstats.model.units import Floats
from rbstats.phrases import counted, listing, option
from rbstats.read.screening import require_runs
from rbstats.show.document import Block, Table
from rbstats.show.results import run_counts
from rbstats.stats import winner
from rbstats.stats.intervals import median_interval
from rbstats.stats.scalability import (
    FEWEST_SETTINGS,
    LEVELLED,
    NEAR_THE_TOP,
    fit_scalability,
    scalability_law,
)

_MOST_IN_A_HEADLINE = 6


@dataclass(frozen=True, eq=False, repr=False)
class Setting(Entry):
    """A batch's runs at one setting.

    Attributes:
        labels: The setting, such as ``{"threads": "4"}``.
        runs: How many runs it has.
        median: Their median.
        low, high: The ends of its interval, which needs three runs. That of the best setting
            allows for its having been picked.
        confidence: How often such an interval holds the true median.
        rank: 1 for the best median.
        may_be_best: Whether the runs leave it in the running.
    """

    labels: dict[str, str]
    runs: int
    median: float
    low: float | None
    high: float | None
    confidence: float | None
    rank: int
    may_be_best: bool
    _values: Floats

    @property
    def _number(self) -> float | None:
        return as_number(*self.labels.values()) if len(self.labels) == 1 else None

    @property
    def _in_words(self) -> str:
        return ", ".join(f"{label} {value}" for label, value in self.labels.items())

    @property
    def _in_brief(self) -> str:
        return " x ".join(self.labels.values())


@dataclass(frozen=True, eq=False, repr=False)
class ScalabilityFit(Entry):
    """The Universal Scalability Law, fitted to throughput. These describe the curve, not a run.

    Attributes:
        rate: The throughput at a load of 1.
        contention: The share of the work that queues.
        coherency: The cost of keeping workers in step.
        scatter: The typical gap between a run and the curve, as a share.
        top, top_at: The curve's highest point within the measured range, and the load there.
        near_top_at: The least load at which the curve reaches 90% of that.
        tops_out: Whether more load has stopped giving more throughput.
    """

    rate: float
    contention: float
    coherency: float
    scatter: float
    top: float
    top_at: float
    near_top_at: float
    tops_out: bool
    _is_poor: bool

    def _at(self, load: Floats) -> Floats:
        return scalability_law(load, self.rate, self.contention, self.coherency)


@dataclass(frozen=True, eq=False, repr=False)
class SweepBatch(PartEntry):
    """One batch across its settings.

    Attributes:
        group: Its value of ``per``, if the batches were split.
        settings: Each setting, from the smallest.
        fit: For throughput at four or more values of one numeric label, its curve.
        best: The labels of the setting with the best median.
        message: Which settings may be the best, in sentences.
    """

    settings: Entries[Setting]
    fit: ScalabilityFit | None
    _metric: Metric
    _can_tell: bool  # Whether the runs were enough to rule any setting out.

    @key
    def best(self) -> dict[str, str]:
        return self._ranked[0].labels

    @key
    def message(self) -> str:
        best, *others = self._ranked
        text = f"The best median is {self._quantity(best.median)}, at {best._in_words}."
        if not self._can_tell:
            return text
        if rivals := [each._in_brief for each in others if each.may_be_best]:
            label = f"{next(iter(best.labels))} " if len(best.labels) == 1 else ""
            text += f" The runs cannot tell it from {label}{listing(rivals, 12)}."
        else:
            text += " The runs tell it from every other setting."
        if self._tops_out:
            least = next(s for s in self.settings if s.median >= NEAR_THE_TOP * best.median)
            if least is not best:
                share = numbers.percent(round(least.median / best.median, 2))
                text += f" At {least._in_words} it already reaches {share} of that."
        return text

    @property
    def _ranked(self) -> list[Setting]:
        return sorted(self.settings, key=lambda setting: setting.rank)

    @property
    def _tops_out(self) -> bool:
        """The curve says so, and the last setting is no clear step up that it smoothed over."""
        if not (self.fit and self.fit.tops_out):
            return False
        before, last = self.settings[-2:]
        if last.rank > 1 or (self._can_tell and before.may_be_best):
            return True
        if not (before._number and last._number and before.median > 0):
            return True
        gain, load = last.median / before.median, last._number / before._number
        return math.log(gain) < LEVELLED * math.log(load)

    @property
    def _in_brief(self) -> str:
        """It quotes what was measured: a curve can rise above every run."""
        best = self._ranked[0]
        median = self._quantity(best.median)
        if self._tops_out:
            return f"tops out near {median}"
        if self.fit and best is self.settings[-1]:
            return f"is still rising at {median}"
        return f"did best at {best._in_words}, with {median}"

    def _quantity(self, value: float | None) -> str:
        return numbers.quantity(value, self._metric.unit, like=self._ranked[0].median)

    def _table(self) -> Table:
        settings = self.settings if len(self.best) == 1 else self._ranked
        levels = [each.confidence for each in settings if each.confidence]
        header = [*self.best, "runs", f"median {self._metric.name}", *["interval"] * bool(levels)]
        rows = [[*self._row(each)[: len(header)], self._mark(each)] for each in settings]
        footer = []
        if levels:
            footer.append(
                f"Intervals hold the true median at least {int(min(levels) * 100)}% of the time."
            )
        if self._ranked[0].confidence and len(settings) > 1:
            footer.append("That of the best is widened, as luck helps a setting to come first.")
        if self.fit and not self.fit._is_poor:
            footer.append(
                f"The Universal Scalability Law fits with contention {self.fit.contention:.3f} "
                f"and coherency {self.fit.coherency:.5f}."
            )
        return Table([*header, ""], rows, self.name, " ".join(footer), (len(header),))

    def _row(self, setting: Setting) -> list[str]:
        ends = numbers.MISSING
        if setting.low is not None:
            low = self._quantity(setting.low).partition(" ")[0]
            ends = f"{low} to {self._quantity(setting.high)}"
        return [*setting.labels.values(), str(setting.runs), self._quantity(setting.median), ends]

    def _mark(self, setting: Setting) -> str:
        if setting.rank == 1:
            return "best"
        return "may be best" if self._can_tell and setting.may_be_best else ""


@dataclass(frozen=True, eq=False, repr=False)
class SweepResult(Result):
    """A metric across settings.

    Attributes:
        over: The labels that were varied.
        metric, unit: What the settings are ranked by.
        batches: Each batch's ``settings``, its ``best`` and its ``fit``, by position or by name.
        notes: What to know before trusting this.
    """

    over: list[str]
    _entries: Sequence[SweepBatch]
    _metric: Metric
    _per: str | None

    @key
    def metric(self) -> str:
        return self._metric.name

    @key
    def unit(self) -> str | None:
        return self._metric.unit or None

    @key
    def batches(self) -> Entries[SweepBatch]:
        return Entries(self._entries)

    @property
    def headline(self) -> str:
        findings = [f"{each.name} {each._in_brief}" for each in self._entries]
        if (more := len(findings) - _MOST_IN_A_HEADLINE) > 0:
            findings[_MOST_IN_A_HEADLINE:] = [f"and {more} more"]
        subject = f"{self.metric} over {listing(self.over)}"
        return f"{subject}: {'; '.join(findings)} ({run_counts(self.inputs)})"

    def _blocks(self) -> list[Block]:
        return [block for each in self._entries for block in (each._table(), each.message)]

    def records(self) -> list[Record]:
        return [
            {"batch": batch.name, **row.pop("labels"), **row}
            for batch in self._entries
            for row in as_json(batch.settings)
        ]


_POOR_FIT = 0.1  # The runs' typical distance from the curve.
_OVERSHOOT = 0.02  # How far the curve may rise above every run.


def sweep(
    *inputs: Input,
    over: str | Sequence[str],
    metric: str | None = None,
    per: str | None = None,
    alpha: float = ALPHA,
    **selection: Unpack[Selection],
) -> SweepResult:
    """Set a metric against one or more labels, and find each batch's best setting.

    Args:
        inputs: Batches, or anything that :func:`rbstats.load` takes.
        over: The label that was varied, such as ``"concurrency"``; several give a ranked table.
        metric: The metric to rank by.
        per: A label by which to split each batch; by default ``benchmark``, where it varies.
        alpha: The chance that the truly best setting is ruled out.
        selection: ``by``, ``where``, ``rename``, ``warmup`` and the options of ``load``.

    Returns:
        A :class:`SweepResult`, whose ``batches`` each have their ``best`` and their ``settings``.

    Example:
        >>> import pandas as pd
        >>> rates = [50, 91, 90, 51, 93, 92, 49, 90, 94, 52, 95, 91, 50, 92, 89]
        >>> runs = pd.DataFrame({"run": range(15), "threads": [1, 4, 8] * 5, "throughput": rates})
        >>> (batch,) = rbstats.sweep(runs, over="threads").batches
        >>> batch.best
        {'threads': '4'}
        >>> [each.labels["threads"] for each in batch.settings if each.may_be_best]
        ['4', '8']
    """
    check_alpha(alpha)
    if not over:
        raise UsageError(
            f"{option('over')} names no label. Give the one that was varied, as in "
            f"{option('over', 'concurrency')}."
        )
    arranged = arrange(inputs, selection, per=per, metric=metric)
    require_runs(arranged.batches)
    runs = kept_runs(arranged.batches)
    labels = find_labels(runs, over)
    ranked_by = find_directed_metric(metric, runs)
    swept = _joined_if_one_setting_each(arranged.batches, labels)
    per = _implied_per(swept, labels) if per is None else per
    parts = parts_of(swept, per)
    batches, notes = [part.batch for part in parts], list(arranged.findings)
    entries = [_across_settings(part, labels, ranked_by, alpha, notes) for part in parts]
    for batch in batches:
        for setting in batch.split(labels):
            notes += quality.mixed_notes(setting.named(batch.name), ignoring=labels)
    notes += quality.loading_notes(batches)
    return SweepResult(batches, tuple(notes), list(labels), entries, ranked_by, per)


def _joined_if_one_setting_each(batches: Sequence[Batch], labels: Sequence[str]) -> Sequence[Batch]:
    """A hyperfine scan, or a file for each setting, is one sweep rather than many."""
    keys = [{tuple(run.labels.get(label) for label in labels) for run in b.kept} for b in batches]
    if len(batches) == 1 or any(len(k) > 1 for k in keys) or len(set().union(*keys)) < len(keys):
        return batches
    return [joined("all runs", batches)]


def _implied_per(batches: Sequence[Batch], labels: Sequence[str]) -> str | None:
    """Different benchmarks are different sweeps, unless each is just a name for one setting."""
    if (per := implied_per(batches)) is None:
        return None
    parts = parts_of(batches, per)
    return per if any(len(group_runs(part.batch.kept, labels)) > 1 for part in parts) else None


def _across_settings(
    part: Part, labels: Sequence[str], metric: Metric, alpha: float, notes: list[Finding]
) -> SweepBatch:
    batch = part.batch
    values = _values_by_setting(batch, labels, metric, notes)
    order = sorted(values, key=lambda setting: metric.sign * float(np.median(values[setting])))
    ranked = [values[setting] for setting in order]
    contenders = winner.count_contenders(ranked, metric.sign, alpha)
    settings = []
    for setting, own in values.items():
        rank = order.index(setting) + 1
        if rank == 1:
            median = winner.winners_interval(own, len(values), metric.sign, alpha)
        else:
            median = median_interval(own, alpha)
        named = dict(zip(labels, setting, strict=True))
        ends = median.low, median.high, median.confidence
        may_be_best = rank <= contenders
        settings.append(Setting(named, len(own), median.estimate, *ends, rank, may_be_best, own))
    can_tell = winner.can_rule_out(ranked, alpha)
    if len(settings) == 1:
        finding = f"{batch.name} has one value of {listing(labels)}, so there is nothing to rank."
        notes.append(Note("too-few-points", finding, "Record it at several."))
    elif not can_tell:
        finding = f"{batch.name} has too few runs at each setting to tell any from the best."
        notes.append(Note("too-few-runs", finding, "Record five or more runs at each."))
    fits = len(labels) == 1 and len(settings) > 1 and metric.name == "throughput"
    fit = _fit(batch.name, settings, metric, notes) if fits else None
    return SweepBatch(*part, Entries(settings), fit, metric, can_tell)


def _values_by_setting(
    batch: Batch, labels: Sequence[str], metric: Metric, notes: list[Finding]
) -> dict[tuple[str, ...], Floats]:
    groups = group_runs(batch.members, labels)
    values = {}
    for setting in sorted(groups, key=_by_size):
        if all(setting) and len(own := batch.with_runs(groups[setting]).values(metric.name)):
            values[setting] = own
        else:
            where = ", ".join(f"{k} {v or NO_VALUE}" for k, v in zip(labels, setting, strict=True))
            finding = f"{batch.name} has no usable {metric.name} at {where}."
            notes.append(Note("setting-missing", finding, "It is left out of the ranking."))
    if not values:
        raise UsageError(
            f"{batch.origin}: no usable run has both {listing(labels)} and {metric.name}. Leave "
            f"this batch out, or change {option('over')} or {option('metric')}."
        )
    return values


def _by_size(setting: tuple[str, ...]) -> list[tuple[float, Any]]:
    """A concurrency of 2.98 comes before 3.1, and numbers before words."""
    return [(np.inf if (n := as_number(v)) is None else n, natural_key(v)) for v in setting]


def _fit(
    name: str, settings: Sequence[Setting], metric: Metric, notes: list[Finding]
) -> ScalabilityFit | None:
    usable = [each for each in settings if (each._number or 0) > 0 and each._values.min() > 0]
    if (distinct := len({each._number for each in usable})) < FEWEST_SETTINGS:
        if usable:
            finding = (
                f"{name} has too few points for a scalability fit: "
                f"{counted(distinct, 'setting')}, and it needs {FEWEST_SETTINGS}."
            )
            notes.append(Note("too-few-points", finding, "Record more settings."))
        return None
    load = np.concatenate([np.full(each.runs, each._number) for each in usable])
    throughput = np.concatenate([each._values for each in usable])
    law = fit_scalability(load, throughput)
    misfits = list(_misfits(name, law.scatter, law.top, float(throughput.max()), metric.unit))
    notes += [Note("poor-fit", each, "Trust the medians rather than the fit.") for each in misfits]
    return ScalabilityFit(**asdict(law), _is_poor=bool(misfits))


def _misfits(name: str, scatter: float, top: float, best_run: float, unit: str) -> Iterator[str]:
    if scatter > _POOR_FIT:
        yield f"The runs of {name} lie {numbers.percent(round(scatter, 2))} from its curve."
    if top > best_run * (1 + _OVERSHOOT):
        yield (
            f"The curve of {name} rises to {numbers.quantity(top, unit)}, but no run passed "
            f"{numbers.quantity(best_run, unit)}."
        )
