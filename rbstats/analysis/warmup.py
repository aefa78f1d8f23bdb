"""``warmup``: when does a run reach its steady state? docs/warmup.md explains the method."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Unpack

import numpy as np

from rbstats.analysis import quality
from rbstats.analysis.inputs import Input, Selection, Subset, arrange, subsets_of
from rbstats.analysis.metrics import find_directed_metric
from rbstats.analysis.onset import Timelines
from rbstats.analysis.result import BatchEntry, Entries, Entry, Record, Result, key, worded
from rbstats.errors import UsageError
from rbstats.model.batch import Batch, implied_per, kept_runs
from rbstats.model.findings import Finding
from rbstats.model.labels import as_number, find_label
from rbstats.model.metrics import Metric
from rbstats.model.units import SECONDS
from rbstats.phrases import option
from rbstats.read.screening import require_runs
from rbstats.stats.curves import Curve, r_squared
from rbstats.stats.warmup import (
    BAND,
    FEWEST_REQUESTS,
    FEWEST_RUNS_FOR_INTERVAL,
    Kind,
    RunsByCount,
    Warmup,
    close_rival,
)

_FEWEST_COUNTS = 4
_TYPICAL_TIME = Metric("typical time", SECONDS, "lower")
_COLUMNS = ("onset", "onset_low", "onset_high", "steady", "unit", "time_lost", "discard")


def warmup(
    *inputs: Input,
    over: str | None = None,
    metric: str | None = None,
    per: str | None = None,
    **selection: Unpack[Selection],
) -> WarmupResult:
    """Fit each batch's warmup curve, and say how many requests to discard.

    Args:
        inputs: Batches, or anything that :func:`rbstats.load` takes.
        over: A label that holds each run's warmup count, to fit whole runs against it.
        metric: With ``over``, the metric to fit.
        per: A label by which to split each batch; by default ``benchmark``, where it varies.
        selection: ``by``, ``where``, ``rename`` and the options of ``load``.

    Returns:
        A :class:`WarmupResult`, whose ``batches`` each have their ``kind`` and their ``onset``.

    Example:
        >>> import pandas as pd
        >>> requests = pd.DataFrame({"latency_ms": [30] * 50 + [10] * 250})
        >>> (batch,) = rbstats.warmup(requests).batches
        >>> batch.kind, batch.onset, round(batch.time_lost, 3)
        ('warmup', 50, 1.0)
    """
    if metric is not None and over is None:
        raise UsageError(
            f"{option('metric')} belongs to a fit of whole runs. Add {option('over', 'LABEL')}, "
            "or drop it."
        )
    arranged = arrange(inputs, selection)
    per = implied_per(arranged.batches) if per is None else per
    subsets = subsets_of(arranged.batches, per)
    batches, findings = [subset.batch for subset in subsets], list(arranged.findings)
    require_runs(batches)
    if over is None:
        entries = list(_from_requests(subsets, findings))
        if per is not None:
            wholes = {batch.name: batch for batch in arranged.batches}
            entries = [_for_whole_runs(each, wholes[each.variant], per) for each in entries]
    else:
        runs = kept_runs(batches)
        over, fitted = find_label(runs, over), find_directed_metric(metric, runs)
        entries = [_from_counts(subset, over, fitted, findings) for subset in subsets]
    for entry in entries:
        findings += _doubts(entry, "counts" if over else "requests")
        findings += quality.mixed_notes(entry.batch, ignoring=[over or ""])
    findings += quality.loading_notes(batches)
    return WarmupResult(batches, findings, over, Entries(entries), per)


@dataclass(frozen=True, eq=False, repr=False)
class CurveFit(Entry, Curve):
    """One model of the typical time at each request.

    Attributes:
        model: ``constant``, ``linear``, ``exponential``, ``power-law`` or ``steps``.
        parameters: The model's own, in seconds and requests.
        score: Its misfit, plus a penalty for each parameter. The lowest wins.
        r_squared: The share of the variance that it explains.
    """

    r_squared: float | None


@dataclass(frozen=True, eq=False, repr=False)
class WarmupBatch(BatchEntry):
    """One batch's warmup. What needs a steady state is None without one.

    Attributes:
        kind: ``flat``, ``warmup``, ``slowdown``, ``no-steady-state`` or ``too-short``.
        onset: The request from which the typical timing stays within 5% of ``steady``.
        onset_low, onset_high: The ends of its 95% interval, which needs four runs.
        steady, unit: The level at which it settles.
        detectable: If it is ``flat``, how much slower its start could be without showing.
        discard: How many of a run's measured requests precede the onset, as ``warmup=`` takes.
        time_lost: The seconds that a typical run took beyond its steady pace, up to the onset.
        warmup_cost: The same up to the latest onset of any batch, as ``compare`` tests it.
        fit, other_fits: The best curve, and the others from the next best.
        group: Its value of ``per``, if the batches were split.
    """

    variant: str = field(repr=False)
    group: str | None
    metric: Metric = field(repr=False)
    course: Warmup | None = field(repr=False, default=None)  # Always of a time, never a rate.
    onset_low: int | None = None
    onset_high: int | None = None
    discard: int | None = None
    time_lost: float | None = None
    warmup_cost: float | None = None

    @key
    def kind(self) -> Kind:
        return self.course.kind if self.course else "too-short"

    @key
    def onset(self) -> int | None:
        return self.course.onset if self.course else None

    @key
    def steady(self) -> float | None:
        steady = self.course.steady if self.course else None
        return steady and steady**self.metric.sign

    @key
    def unit(self) -> str:
        return self.metric.unit

    @key
    def detectable(self) -> float | None:
        return self.course.smallest_visible if self.course and self.kind == "flat" else None

    @key
    def fit(self) -> CurveFit | None:
        return next(self._fits(slice(1)), None)

    @key
    def other_fits(self) -> Entries[CurveFit]:
        return Entries(self._fits(slice(1, None)))

    def _fits(self, which: slice) -> Iterator[CurveFit]:
        if self.course:
            for curve in self.course.curves[which]:
                yield CurveFit(**asdict(curve), r_squared=r_squared(curve, self.course.points))

    @property
    def is_noisy(self) -> bool:
        """Whether it is flat only as far as one can see, which is not far."""
        return (self.detectable or 0) > 2 * BAND


@dataclass(frozen=True, eq=False, repr=False)
class WarmupResult(Result):
    """When each batch reaches its steady state.

    Attributes:
        advice: How many requests to discard, in a sentence.
        batches: Each batch's ``kind``, ``onset`` and ``fit``, by position or by name.
        over, metric: In a fit of whole runs, the label of their warmup counts and what was fitted.
        notes: What to know before trusting this.
    """

    words = "warmup"

    over: str | None
    batches: Entries[WarmupBatch] = field()
    per: str | None = field(repr=False)

    advice = worded("warmup", "advice")

    @key
    def metric(self) -> str | None:
        return self.batches[0].metric.name if self.over else None

    def records(self) -> list[Record]:
        return [
            {
                "name": each.name,
                "class": each.kind,
                **{column: getattr(each, column) for column in _COLUMNS},
                "model": each.fit.model if each.fit else None,
                "warmup_cost": each.warmup_cost,
            }
            for each in self.batches
        ]


def _from_requests(subsets: Sequence[Subset], findings: list[Finding]) -> Iterator[WarmupBatch]:
    every = [(subset, Timelines(subset.batch.kept)) for subset in subsets]
    for subset, timelines in every:
        findings += _about_the_runs(subset.batch.name, timelines)
        entry = WarmupBatch(*subset, _TYPICAL_TIME, timelines.fit)
        if timelines.pool and timelines.fit and (onset := timelines.onset) is not None:
            latest = max(own.onset or 0 for other, own in every if other.group == subset.group)
            low, high = timelines.pool.interval(timelines.fit)
            entry = replace(
                entry,
                onset_low=low,
                onset_high=high,
                discard=timelines.to_discard(onset),
                time_lost=timelines.time_lost(onset),
                warmup_cost=timelines.time_lost(latest),
            )
        yield entry


def _for_whole_runs(entry: WarmupBatch, whole: Batch, per: str) -> WarmupBatch:
    """An endpoint's onset counts its own requests, but what is discarded counts the whole run's."""
    tag, counts = find_label(whole.members, per), []
    for run in whole.kept:
        if entry.discard and run.requests is not None and tag in run.requests.tags:
            own = np.flatnonzero(run.requests.by_start().tags[tag] == entry.group)
            counts += (own[: entry.discard][-1:] + 1).tolist()
    return replace(entry, discard=max(counts, default=entry.discard))


def _about_the_runs(name: str, timelines: Timelines) -> Iterator[Finding]:
    pool, fit = timelines.pool, timelines.fit
    if pool is None or fit is None:
        longest = max(len(each.latency) for each in timelines.every)
        yield Finding("too-short/warmup", name=name, fewest=FEWEST_REQUESTS, longest=longest)
        return
    if short := [each.run.id for each in timelines.every if each not in timelines.used]:
        yield Finding("short-runs", name=name, count=len(short), runs=short)
    if shares := timelines.late_refusals:
        yield Finding("no-steady-state/answers", name=name, early=shares[0], late=shares[1])
    elif odd := timelines.odd_runs:
        kinds = list(dict.fromkeys(own.kind for own in odd.values()))
        key = "runs-disagree/later" if kinds == [fit.kind] else "runs-disagree/warmup"
        yield Finding(key, name=name, kind=fit.kind, runs=[run.id for run in odd], own=kinds)
    if fit.onset and pool.runs < FEWEST_RUNS_FOR_INTERVAL:
        yield Finding("few-runs", name=name, runs=pool.runs, fewest=FEWEST_RUNS_FOR_INTERVAL)


def _doubts(entry: WarmupBatch, case: str) -> Iterator[Finding]:
    if entry.course and (rival := close_rival(entry.course)):
        shape = "onset" if rival.onset else "class"
        yield Finding(f"close-call/{shape}", name=entry.name, kind=rival.kind, onset=rival.onset)
    if entry.is_noisy:
        unseen = round(entry.detectable or 0, 2)
        yield Finding(f"warmup-noisy/{case}", name=entry.name, share=unseen)


def _from_counts(
    subset: Subset, label: str, metric: Metric, findings: list[Finding]
) -> WarmupBatch:
    values: dict[float, list[float]] = {}
    for run in subset.batch.kept:
        count, measurement = as_number(run.labels.get(label, "")), run.measurement(metric.name)
        if (
            count is None
            or not 0 <= count <= 10**12
            or measurement is None
            or measurement.value <= 0
        ):
            raise UsageError(
                f"{run.origin.source}: run {run.id} needs a count as its {label}, and a "
                f"{metric.name} above zero. Leave it out with {option('where')}, or change "
                f"{option('over')} or {option('metric')}."
            )
        values.setdefault(count, []).append(measurement.value)
    if len(values) < _FEWEST_COUNTS:
        facts = {"name": subset.batch.name, "label": label, "fewest": _FEWEST_COUNTS}
        findings.append(Finding("too-few-points/warmup", count=len(values), **facts))
        return WarmupBatch(*subset, metric)
    counts = sorted(values)
    logs = [np.log(values[count]) * metric.sign for count in counts]  # A rate becomes a time.
    runs = RunsByCount(np.array(counts), logs)
    fit = runs.fit()
    return WarmupBatch(*subset, metric, fit, *runs.interval(fit), discard=fit.onset)
