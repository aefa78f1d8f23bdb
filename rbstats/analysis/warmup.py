"""``warmup``: when does a run reach its steady state?"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, Unpack

import numpy as np

from rbstats.analysis import quality
from rbstats.analysis.inputs import Input, Selection, arrange
from rbstats.analysis.metrics import find_directed_metric
from rbstats.analysis.onset import Timelines
from rbstats.analysis.per_group import Part, PartEntry, parts_of
from rbstats.analysis.result import Entries, Entry, Record, Result, key
from rbstats.errors import UsageError
from rbstats.model import numbers
from rbstats.model.batch import Batch, implied_per, kept_runs
from rbstats.model.findings import Finding, Note
from rbstats.model.labels import as_number, find_label
from rbstats.model.metrics import Metric
from rbstats.model.numbers import percent
from rbstats.model.units import SECONDS, Floats
from rbstats.phrases import counted, listing, option
from rbstats.read.screening import require_runs
from rbstats.show.document import Block, Table
from rbstats.show.results import run_counts
from rbstats.stats.curves import r_squared
from rbstats.stats.warmup import (
    BAND,
    FEWEST_REQUESTS,
    FEWEST_RUNS_FOR_INTERVAL,
    Kind,
    Warmup,
    close_rival,
    fit_over_counts,
    onset_interval,
)

_COLUMNS = ("onset", "onset_low", "onset_high", "steady", "unit", "time_lost", "discard")


@dataclass(frozen=True, eq=False, repr=False)
class CurveFit(Entry):
    """One model of the typical time at each request.

    Attributes:
        model: ``constant``, ``linear``, ``exponential``, ``power-law`` or ``steps``.
        parameters: The model's own, in seconds and requests.
        r_squared: The share of the variance that it explains.
        score: Its misfit, plus a penalty for each parameter. The lowest wins.
    """

    model: str
    parameters: Mapping[str, Any]
    r_squared: float | None
    score: float


@dataclass(frozen=True, eq=False, repr=False)
class WarmupBatch(PartEntry):
    """One batch's warmup. What needs a steady state is None without one.

    Attributes:
        kind: ``flat``, ``warmup``, ``slowdown``, ``no-steady-state`` or ``too-short``.
        onset: The request from which the typical timing stays within 5% of ``steady``.
        onset_low, onset_high: The ends of its 95% interval, which needs four runs.
        steady, unit: The level at which it settles.
        discard: How many of a run's measured requests precede the onset, as ``warmup=`` takes.
        time_lost: The seconds that a typical run took beyond its steady pace, up to the onset.
        warmup_cost: The same up to the latest onset of any batch, as ``compare`` tests it.
        fit, other_fits: The best curve, and the others from the next best.
        group: Its value of ``per``, if the batches were split.
    """

    _warmup: Warmup | None  # Its curve is a time, never a rate.
    _interval: tuple[int, int] | None = None
    discard: int | None = None
    time_lost: float | None = None
    warmup_cost: float | None = None
    _metric: Metric | None = None

    @key
    def kind(self) -> Kind:
        return self._warmup.kind if self._warmup else "too-short"

    @key
    def onset(self) -> int | None:
        return self._warmup.onset if self._warmup else None

    @key
    def onset_low(self) -> int | None:
        return self._interval[0] if self._interval else None

    @key
    def onset_high(self) -> int | None:
        return self._interval[1] if self._interval else None

    @key
    def steady(self) -> float | None:
        steady = self._warmup.steady if self._warmup else None
        return 1 / steady if steady and self._is_rate else steady

    @key
    def unit(self) -> str:
        return self._metric.unit if self._metric else SECONDS

    @key
    def fit(self) -> CurveFit | None:
        return next(iter(self._fits()), None)

    @key
    def other_fits(self) -> Entries[CurveFit]:
        return Entries(self._fits()[1:])

    def _fits(self) -> list[CurveFit]:
        if (found := self._warmup) is None:
            return []
        return [
            CurveFit(curve.model, curve.parameters, r_squared(curve, found.points), curve.score)
            for curve in found.curves
        ]

    @property
    def _is_rate(self) -> bool:
        return self._metric is not None and self._metric.direction == "higher"

    def _in_own_unit(self, times: Floats) -> Floats:
        return 1 / times if self._is_rate else times

    @property
    def _in_brief(self) -> str:
        return self.kind + (f" until request {self.onset:,}" if self.onset else "")


@dataclass(frozen=True, eq=False, repr=False)
class WarmupResult(Result):
    """When each batch reaches its steady state.

    Attributes:
        advice: How many requests to discard, in a sentence.
        batches: Each batch's ``kind``, ``onset`` and ``fit``, by position or by name.
        over, metric: In a fit of whole runs, the label of their warmup counts and what was fitted.
        notes: What to know before trusting this.
    """

    over: str | None
    _entries: Sequence[WarmupBatch]
    _metric: Metric | None
    _per: str | None

    @key
    def metric(self) -> str | None:
        return self._metric.name if self._metric else None

    @key
    def batches(self) -> Entries[WarmupBatch]:
        return Entries(self._entries)

    @key
    def advice(self) -> str:
        if unsettled := [each.name for each in self._entries if each.discard is None]:
            longer = "a wider range of warmup counts" if self.over else "longer runs"
            return f"No steady state is in sight for {listing(unsettled)}: record {longer}."
        count = max(each.discard or 0 for each in self._entries)
        requests = counted(count, "request")
        if self.over and count:
            return (
                f"Warm up with at least {requests}. That brings the {self.metric} of a whole run "
                "within 5% of steady, although its first requests may still be slow."
            )
        if self.over:
            return "These runs show no gain from warming up."
        if count:
            alike = ", on every side alike" if len(self._entries) > 1 else ""
            return f"Discard the first {requests} of each run{alike}: {option('warmup', count)}."
        if any(each.onset for each in self._entries):
            return "Discard nothing: the recorded warmup requests already cover the onset."
        return "Discard nothing."

    @property
    def headline(self) -> str:
        classes = "; ".join(f"{each.name}: {each._in_brief}" for each in self._entries)
        return f"{classes} ({run_counts(self.inputs)})"

    def _blocks(self) -> list[Block]:
        rows = [_fit_row(each.name, each.fit) for each in self._entries if each.fit]
        if not rows:
            return [self.advice]
        header = ["", "model", "typical time at request i", "R^2"]
        return [self.advice, self._table(), _filled(header, rows, "Best fit", words=(0, 1, 2))]

    def _table(self) -> Table:
        steady = f"steady {self.metric}" if self.metric else "steady"
        header = ["", "class", "onset", "95% interval", steady, "time lost"]
        footer = "From the onset on, the typical timing stays within 5% of its steady level."
        if self.over:
            footer = f"After that many warmup requests, the fit stays within 5% of {steady}."
        elif len({each.onset for each in self._entries} - {None}) > 1:
            footer += " Time lost is counted up to the latest onset, for every side alike."
        return _filled(header, list(map(_row, self._entries)), footer=footer, words=(0, 1))

    def records(self) -> list[Record]:
        return [
            {
                "name": each.name,
                "class": each.kind,
                **{column: getattr(each, column) for column in _COLUMNS},
                "model": each.fit.model if each.fit else None,
                "warmup_cost": each.warmup_cost,
            }
            for each in self._entries
        ]


def _filled(
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    title: str = "",
    *,
    footer: str = "",
    words: Sequence[int],
) -> Table:
    """A table without the columns that no row has a number for."""
    kept = [
        i for i in range(len(header)) if i in words or {r[i] for r in rows} != {numbers.MISSING}
    ]
    header, *rows = ([row[i] for i in kept] for row in (header, *rows))
    return Table(header, rows, title, footer, words)


def _row(batch: WarmupBatch) -> list[str]:
    return [
        batch.name,
        batch.kind,
        numbers.MISSING if batch.onset is None else f"{batch.onset:,}",
        "{:,} to {:,}".format(*batch._interval) if batch._interval else numbers.MISSING,
        numbers.quantity(batch.steady, batch.unit),
        numbers.quantity(batch.warmup_cost, SECONDS),
    ]


def _fit_row(name: str, fit: CurveFit) -> list[str]:
    explains = fit.model != "constant" and fit.r_squared is not None
    return [name, fit.model, _formula(fit), f"{fit.r_squared:.2f}" if explains else numbers.MISSING]


def _formula(fit: CurveFit) -> str:
    def time(seconds: float) -> str:
        return numbers.quantity(seconds, SECONDS)

    def term(seconds: float) -> str:
        return f"{'-' if seconds < 0 else '+'} {time(abs(seconds))}"

    p = fit.parameters
    if fit.model == "steps":
        stages = zip_longest(p["levels"], p["breaks"])
        return ", ".join(time(level) + (f" until {end:,}" if end else "") for level, end in stages)
    if fit.model == "linear":
        return f"{time(p['level'])} {term(p['slope'])} * i"
    if fit.model == "exponential":
        return f"{time(p['level'])} {term(p['amplitude'])} * exp(-i/{numbers.figures(p['tau'])})"
    if fit.model == "power-law":
        return f"{time(p['level'])} {term(p['amplitude'])} / (i+1)^{p['exponent']:.2f}"
    return time(p["level"])


_FEWEST_COUNTS = 4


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
    parts = parts_of(arranged.batches, per)
    batches, notes = [part.batch for part in parts], list(arranged.findings)
    require_runs(batches)
    runs, fitted = kept_runs(batches), None
    if over is None:
        entries = list(_from_requests(parts, notes))
        if per is not None:
            wholes = {batch.name: batch for batch in arranged.batches}
            entries = [_for_whole_runs(each, wholes[each._variant], per) for each in entries]
    else:
        over, fitted = find_label(runs, over), find_directed_metric(metric, runs)
        entries = [_from_counts(part, over, fitted, notes) for part in parts]
    notes += [n for batch in batches for n in quality.mixed_notes(batch, ignoring=[over or ""])]
    notes += quality.loading_notes(batches)
    return WarmupResult(batches, tuple(notes), over, entries, fitted, per)


def _from_requests(parts: Sequence[Part], notes: list[Finding]) -> Iterator[WarmupBatch]:
    every = [(part, Timelines(part.batch.kept)) for part in parts]
    latest: dict[str | None, int] = {}
    for part, timelines in every:
        latest[part.group] = max(latest.get(part.group, 0), timelines.onset or 0)
    for part, timelines in every:
        notes += _request_notes(part.batch.name, timelines)
        pool, fit = timelines.pool, timelines.fit
        if pool is None or fit is None or fit.onset is None:
            yield WarmupBatch(*part, fit)
        else:
            yield WarmupBatch(
                *part,
                fit,
                pool.interval(fit),
                discard=timelines.to_discard(fit.onset),
                time_lost=timelines.time_lost(fit.onset),
                warmup_cost=timelines.time_lost(latest[part.group]),
            )


def _for_whole_runs(entry: WarmupBatch, whole: Batch, per: str) -> WarmupBatch:
    """An endpoint's onset counts its own requests, but what is discarded counts the whole run's."""
    tag, counts = find_label(whole.members, per), []
    for run in whole.kept:
        if entry.discard and run.requests is not None and tag in run.requests.tags:
            own = np.flatnonzero(run.requests.by_start().tags[tag] == entry.group)
            counts += (own[: entry.discard][-1:] + 1).tolist()
    return replace(entry, discard=max(counts, default=entry.discard))


def _request_notes(name: str, timelines: Timelines) -> Iterator[Finding]:
    pool, fit = timelines.pool, timelines.fit
    if pool is None or fit is None:
        longest = max(len(each.latency) for each in timelines.every)
        finding = (
            f"{name} is too short to tell: a curve needs {FEWEST_REQUESTS} requests a run, "
            f"and its longest has {longest}."
        )
        yield Note("too-short", finding, "Record longer runs.")
        return
    if short := [each.run.id for each in timelines.every if each not in timelines.used]:
        finding = f"{name}: left out {counted(len(short), 'run')} as too short ({listing(short)})."
        yield Note("short-runs", finding, "Give every run the same number of requests.")
    yield from _close_call(name, fit)
    if odd := pool.runs_that_differ(fit):
        which = listing(f"run {timelines.used[i].run.id} is {own.kind}" for i, own in odd.items())
        yield Note(
            "runs-disagree",
            f"The runs of {name} disagree: together they are {fit.kind}, but {which}.",
            "Check what else the machine was doing, and record more runs.",
        )
    if fit.onset and pool.runs < FEWEST_RUNS_FOR_INTERVAL:
        finding = f"{name} has {counted(pool.runs, 'run')}, so its onset has no interval."
        remedy = f"One run's curve need not repeat: record at least {FEWEST_RUNS_FOR_INTERVAL}."
        yield Note("few-runs", finding, remedy)
    if fit.kind == "flat" and (visible := pool.smallest_visible()) > 2 * BAND:
        yield Note(
            "warmup-noisy",
            f"{name} is noisy: a first tenth up to {percent(round(visible, 2))} slower than the "
            "rest could have been missed.",
            "Record more runs.",
        )


def _close_call(name: str, fit: Warmup) -> Iterator[Finding]:
    if rival := close_rival(fit):
        until = f" until request {rival.onset:,}" if rival.onset else ""
        finding = f"{name} is a close call: {rival.kind}{until} fits nearly as well."
        yield Note("close-call", finding, "Record more runs, or longer ones.")


def _from_counts(part: Part, label: str, metric: Metric, notes: list[Finding]) -> WarmupBatch:
    batch = part.batch
    values = _values_by_count(batch, label, metric)
    if len(values) < _FEWEST_COUNTS:
        finding = (
            f"{batch.name} has too few points for a fit: {counted(len(values), 'value')} of "
            f"{label}, and a curve needs {_FEWEST_COUNTS}."
        )
        notes.append(Note("too-few-points", finding, "Record more counts."))
        return WarmupBatch(*part, None, _metric=metric)
    counts = np.array(sorted(values))
    logs = [np.log(values[count]) * metric.sign for count in counts]  # A rate becomes a time.
    fit = fit_over_counts(counts, logs)

    def resample(rng: np.random.Generator, models: Collection[str]) -> Warmup:
        return fit_over_counts(counts, [rng.choice(each, len(each)) for each in logs], models)

    enough = min(map(len, logs)) >= FEWEST_RUNS_FOR_INTERVAL
    interval = onset_interval(fit, resample) if enough else None
    notes += _close_call(batch.name, fit)
    visible = 4 * float(fit.points.error[0]) / len(logs[0]) ** 0.5
    if fit.kind == "flat" and visible > 2 * BAND:
        finding = (
            f"{batch.name} is noisy: a gain from warming up of up to "
            f"{percent(round(visible, 2))} could have been missed."
        )
        notes.append(Note("warmup-noisy", finding, "Record more runs."))
    return WarmupBatch(*part, fit, interval, discard=fit.onset, _metric=metric)


def _values_by_count(batch: Batch, label: str, metric: Metric) -> dict[float, list[float]]:
    values: dict[float, list[float]] = {}
    for run in batch.kept:
        count, reading = as_number(run.labels.get(label, "")), run.reading(metric.name)
        if count is None or not 0 <= count <= 10**12 or reading is None or reading.value <= 0:
            raise UsageError(
                f"{run.origin.source}: run {run.id} needs a count as its {label}, and a "
                f"{metric.name} above zero. Leave it out with {option('where')}, or change "
                f"{option('over')} or {option('metric')}."
            )
        values.setdefault(count, []).append(reading.value)
    return values
