"""``rbstats.warmup``: from each run's requests, or from whole runs after different warmups."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np

from rbstats.analysis import quality
from rbstats.analysis.inputs import Input, Selection, arrange
from rbstats.analysis.metrics import find_directed_metric
from rbstats.analysis.per_group import Part, parts_of
from rbstats.analysis.warmup.result import WarmupBatch, WarmupResult
from rbstats.analysis.warmup.timeline import Timelines
from rbstats.errors import UsageError
from rbstats.model.batch import Batch, implied_per, kept_runs
from rbstats.model.findings import Finding, Note
from rbstats.model.labels import as_number, find_label
from rbstats.model.metrics import Metric
from rbstats.model.numbers import percent
from rbstats.phrases import counted, listing, option
from rbstats.read.screening import require_runs
from rbstats.stats.warmup import (
    BAND,
    FEWEST_REQUESTS,
    FEWEST_RUNS_FOR_INTERVAL,
    Warmup,
    close_rival,
    fit_over_counts,
    onset_interval,
)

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
