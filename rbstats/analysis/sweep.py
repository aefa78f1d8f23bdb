"""``sweep``: which value of a setting is best, such as the number of threads?"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Unpack

import numpy as np

from rbstats.analysis import evidence, quality
from rbstats.analysis.compare.sides import Sides
from rbstats.analysis.gate import standing_doubts
from rbstats.analysis.inputs import (
    ALPHA,
    Input,
    Selection,
    Subset,
    arrange,
    as_list,
    check_alpha,
    subsets_of,
)
from rbstats.analysis.metrics import find_directed_metric
from rbstats.analysis.result import BatchEntry, Entries, Entry, Record, Result, as_json, key, worded
from rbstats.errors import UsageError
from rbstats.model.batch import Batch, all_runs, implied_per, joined, kept_runs
from rbstats.model.findings import Finding
from rbstats.model.labels import ENDPOINT, NO_VALUE, as_number, find_labels, group_runs, natural_key
from rbstats.model.metrics import Metric
from rbstats.model.units import Floats
from rbstats.phrases import listing, option
from rbstats.read.screening import answers_by_status, require_runs
from rbstats.stats import winner
from rbstats.stats.ranks import median_interval
from rbstats.stats.scalability import FEWEST_SETTINGS, LEVELLED, Scalability, fit_scalability

_POOR_FIT = 0.1  # The runs' typical distance from the curve.
_OVERSHOOT = 0.02  # How far the curve may rise above every run.
_MOST_LOST = 0.25  # The share of its runs that a setting may lose, beyond what they all lose.


def sweep(
    *inputs: Input,
    over: str | Sequence[str],
    metric: str | None = None,
    per: str | None = None,
    alpha: float = ALPHA,
    allow: str | Sequence[str] = (),
    **selection: Unpack[Selection],
) -> SweepResult:
    """Set a metric against one or more labels, and find each batch's best setting.

    Args:
        inputs: Batches, or anything that :func:`rbstats.load` takes.
        over: The label that was varied, such as ``"concurrency"``; several give a ranked table.
        metric: The metric to rank by.
        per: A label by which to split each batch; by default ``benchmark``, where it varies.
        alpha: The chance that the truly best setting is ruled out.
        allow: Differences in the work that are intended, such as ``"sizes-differ"``.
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
    labels = find_labels(all_runs(arranged.batches), over)
    swept = _joined_if_one_setting_each(arranged.batches, labels)
    require_runs(swept)
    ranked_by = find_directed_metric(metric, kept_runs(swept))
    per = _implied_per(swept, labels) if per is None else per
    subsets = subsets_of(swept, per)
    batches, findings = [subset.batch for subset in subsets], list(arranged.findings)
    asked, allowed = evidence.Asked(labels, [ranked_by], alpha), as_list(allow, "allow")
    entries = [_across_settings(subset, asked, allowed, findings) for subset in subsets]
    for batch in batches:
        for setting in batch.split(labels):
            findings += quality.mixed_notes(setting.named(batch.name), ignoring=labels)
    findings += quality.loading_notes(batches)
    return SweepResult(batches, findings, list(labels), Entries(entries), per)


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
        rank: 1 for the best median. Settings that are not ``comparable`` come last.
        may_be_best: Whether the runs leave it in the running.
        comparable: False if it lost many of its runs, or did other work than the rest.
    """

    labels: dict[str, str]
    runs: int
    median: float
    low: float | None
    high: float | None
    confidence: float | None
    rank: int
    may_be_best: bool
    comparable: bool
    values: Floats = field(repr=False)

    @property
    def number(self) -> float | None:
        """Its place on an axis, if it is one number."""
        return as_number(*self.labels.values()) if len(self.labels) == 1 else None


@dataclass(frozen=True, eq=False, repr=False)
class ScalabilityFit(Entry, Scalability):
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

    is_poor: bool = field(repr=False)


@dataclass(frozen=True, eq=False, repr=False)
class SweepBatch(BatchEntry):
    """One batch across its settings.

    Attributes:
        group: Its value of ``per``, if the batches were split.
        settings: Each setting, from the smallest.
        fit: For throughput at four or more values of one numeric label, its curve.
        best: The labels of the comparable setting with the best median.
        message: Which settings may be the best, in sentences.
    """

    variant: str = field(repr=False)
    group: str | None
    settings: Entries[Setting]
    fit: ScalabilityFit | None
    metric: Metric = field(repr=False)
    can_tell: bool = field(repr=False)  # Whether the runs were enough to rule any setting out.
    left_out: Sequence[str] = field(repr=False)  # Those not comparable, or with no usable run.

    message = worded("sweep", "message")

    @key
    def best(self) -> dict[str, str]:
        return self.ranked[0].labels

    @property
    def ranked(self) -> list[Setting]:
        return sorted(self.settings, key=lambda setting: setting.rank)

    @property
    def tops_out(self) -> bool:
        """The curve says so, and the last setting is no clear step up that it smoothed over."""
        if not (self.fit and self.fit.tops_out):
            return False
        *_, before, last = (each for each in self.settings if each.comparable)
        if last.rank > 1 or (self.can_tell and before.may_be_best):
            return True
        if not (before.number and last.number and before.median > 0):
            return True
        gain, load = last.median / before.median, last.number / before.number
        return math.log(gain) < LEVELLED * math.log(load)


@dataclass(frozen=True, eq=False, repr=False)
class SweepResult(Result):
    """A metric across settings.

    Attributes:
        over: The labels that were varied.
        metric, unit: What the settings are ranked by.
        batches: Each batch's ``settings``, its ``best`` and its ``fit``, by position or by name.
        notes: What to know before trusting this.
    """

    words = "sweep"

    over: list[str]
    batches: Entries[SweepBatch] = field()
    per: str | None = field(repr=False)

    @key
    def metric(self) -> str:
        return self.batches[0].metric.name

    @key
    def unit(self) -> str | None:
        return self.batches[0].metric.unit or None

    def records(self) -> list[Record]:
        return [
            {"batch": batch.name, **row.pop("labels"), **row}
            for batch in self.batches
            for row in as_json(batch.settings)
        ]


def setting_name(labels: Mapping[str, str]) -> str:
    """``processes 2, threads 4``."""
    return ", ".join(f"{label} {value or NO_VALUE}" for label, value in labels.items())


def _joined_if_one_setting_each(batches: Sequence[Batch], labels: Sequence[str]) -> Sequence[Batch]:
    """A hyperfine scan, or a file for each setting, is one sweep rather than many."""
    keys = [set(group_runs(batch.kept or batch.members, labels)) for batch in batches]
    if len(batches) == 1 or any(len(k) > 1 for k in keys) or len(set().union(*keys)) < len(keys):
        return batches
    return [joined("all runs", batches)]


def _implied_per(batches: Sequence[Batch], labels: Sequence[str]) -> str | None:
    """Different benchmarks are different sweeps, unless each is just a name for one setting."""
    if (per := implied_per(batches)) is None:
        return None
    subsets = subsets_of(batches, per)
    return (
        per if any(len(group_runs(subset.batch.kept, labels)) > 1 for subset in subsets) else None
    )


@dataclass(frozen=True, eq=False)
class _Tried:
    """The ``runs`` at one setting, rejected ones included, and the ``values`` that they gave."""

    labels: dict[str, str]
    runs: Batch
    values: Floats

    @property
    def lost(self) -> float:
        return 1 - len(self.values) / len(self.runs.members)

    def unsoundness(self) -> tuple[float, float]:
        """The soundest has the fewest redirects and errors, and then the largest answers."""
        counts = [each for run in self.runs.kept for each in answers_by_status(run).items()]
        refused = sum(n for status, n in counts if status[0] != "2" and status != "304")
        sizes = [run.outcome.answer_size or 0 for run in self.runs.kept]
        return round(refused / max(sum(n for _, n in counts), 1), 2), -float(np.mean(sizes))


def _across_settings(
    subset: Subset, asked: evidence.Asked, allow: Sequence[str], findings: list[Finding]
) -> SweepBatch:
    labels, metric, alpha = list(asked.meant), asked.metrics[0], asked.alpha
    name, tried = subset.batch.name, list(_settings_tried(subset.batch, labels, metric))
    if not (usable := [each for each in tried if len(each.values) and all(each.labels.values())]):
        raise UsageError(
            f"{subset.batch.origin}: no usable run has both {listing(labels)} and {metric.name}. "
            f"Leave this batch out, or change {option('over')} or {option('metric')}."
        )
    findings += (
        Finding("setting-missing", name=name, metric=metric.name, setting=each.runs.name)
        for each in tried
        if each not in usable
    )
    against = _objections(subset.batch, usable, asked, allow)
    findings += (finding.at(name) for own in against.values() for finding in own)
    sound = [each for each in usable if not against[each]]
    order = sorted(usable, key=lambda x: (x not in sound, metric.sign * np.median(x.values)))
    ranked = [each.values for each in order[: len(sound)]]
    contenders = winner.count_contenders(ranked, metric.sign, alpha)

    def entry(own: _Tried) -> Setting:
        if (rank := order.index(own) + 1) == 1:
            median = winner.winners_interval(own.values, len(sound), metric.sign, alpha)
        else:
            median = median_interval(own.values, alpha)
        interval = median.estimate, median.low, median.high, median.confidence
        standing = rank, rank <= contenders, own in sound
        return Setting(own.labels, len(own.values), *interval, *standing, own.values)

    settings, can_tell = Entries(map(entry, usable)), winner.can_rule_out(ranked, alpha)
    if len(usable) == 1:
        findings.append(Finding("too-few-points/settings", name=name, labels=labels))
    elif len(sound) > 1 and not can_tell:
        findings.append(Finding("too-few-runs/sweep", name=name))
    fits = len(sound) > 1 and metric.name == "throughput"
    fit = _fit(name, settings, metric, findings) if fits else None
    left_out = [each.runs.name for each in tried if each not in sound and all(each.labels.values())]
    return SweepBatch(*subset, settings, fit, metric, can_tell, left_out)


def _settings_tried(batch: Batch, labels: Sequence[str], metric: Metric) -> Iterator[_Tried]:
    def by_size(setting: tuple[str, ...]) -> list[tuple[float, Any]]:
        """A concurrency of 2.98 comes before 3.1, and numbers before words."""
        return [(np.inf if (n := as_number(v)) is None else n, natural_key(v)) for v in setting]

    groups = group_runs(batch.members, labels)
    for setting in sorted(groups, key=by_size):
        named = dict(zip(labels, setting, strict=True))
        runs = batch.with_runs(groups[setting]).named(setting_name(named))
        values = runs.values(metric.name)
        # A run that crashed may leave a time of zero.
        yield _Tried(named, runs, values[values != 0] if metric.name == "time" else values)


def _objections(
    batch: Batch, settings: Sequence[_Tried], asked: evidence.Asked, allow: Sequence[str]
) -> dict[_Tried, list[Finding]]:
    """A setting that fails, or skips the work, is often the quickest. It must not win."""
    if all(each.runs.rejected_count > len(each.runs.kept) for each in settings):
        raise UsageError(
            f"{batch.origin}: most runs were rejected at every setting, so none can be called the "
            "best. `rbstats summary` says why. Remove the cause, and record again."
        )
    least = min(each.lost for each in settings)
    most = max(least, min(least + _MOST_LOST, 0.5))
    soundest = min((each for each in settings if each.lost <= most), key=_Tried.unsoundness)
    if standing_doubts(evidence.only_redirects(Sides(soundest.runs, soundest.runs), asked), allow):
        raise UsageError(
            f"{batch.origin}: at every setting that kept its runs, nearly all answers are "
            "redirects, so none can be called the best. Log in first, or ask for the address that "
            f"they lead to. If they are the work, pass {option('allow', 'only-redirects')}."
        )
    is_over_pages = not {ENDPOINT, "url", "benchmark"}.isdisjoint(asked.meant)
    tests = [evidence.statuses] if is_over_pages else [evidence.statuses, evidence.sizes]
    against = {}
    for each in settings:
        sides = Sides(soundest.runs, each.runs)
        against[each] = standing_doubts((f for test in tests for f in test(sides, asked)), allow)
        if each.lost > most:
            setting, runs = each.runs.name, len(each.runs.members)
            lost = runs - len(each.values)
            against[each].append(Finding("setting-failed", setting=setting, lost=lost, runs=runs))
    return against


def _fit(
    name: str, settings: Sequence[Setting], metric: Metric, findings: list[Finding]
) -> ScalabilityFit | None:
    usable = [s for s in settings if s.comparable and (s.number or 0) > 0 and s.values.min() > 0]
    if (distinct := len({each.number for each in usable})) < FEWEST_SETTINGS:
        if usable:
            facts = {"name": name, "count": distinct, "fewest": FEWEST_SETTINGS}
            findings.append(Finding("too-few-points/scalability", **facts))
        return None
    load = np.concatenate([np.full(each.runs, each.number) for each in usable])
    throughput = np.concatenate([each.values for each in usable])
    law, best, misfits = fit_scalability(load, throughput), float(throughput.max()), []
    if law.scatter > _POOR_FIT:
        misfits.append(Finding("poor-fit/scatter", name=name, scatter=round(law.scatter, 2)))
    if law.top > best * (1 + _OVERSHOOT):
        misfits.append(Finding("poor-fit/top", name=name, top=law.top, best=best, unit=metric.unit))
    findings += misfits
    return ScalabilityFit(**asdict(law), is_poor=bool(misfits))
