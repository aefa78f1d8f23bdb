"""``summary``: percentiles, per-run metrics, run-to-run noise and rejected runs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Unpack

import numpy as np

from rbstats.analysis import quality
from rbstats.analysis.inputs import (
    PERCENTILES,
    Input,
    Selection,
    arrange,
    as_list,
    check_percentiles,
    split_per,
)
from rbstats.analysis.metrics import Profile, find_metric, known_metrics, metric_named
from rbstats.analysis.result import BatchEntry, Entries, Entry, Record, Result, as_json, key
from rbstats.errors import UsageError
from rbstats.model.batch import Batch, kept_runs
from rbstats.model.distribution import Distribution
from rbstats.model.findings import Finding
from rbstats.model.metrics import percentile_level
from rbstats.model.run import USUAL_LEVELS, Run
from rbstats.model.units import SECONDS, Floats

_MOST_PERCENTILES = 5  # ab prints up to 101, which would drown the other metrics.


def summary(
    *inputs: Input,
    metric: str | Sequence[str] | None = None,
    percentiles: Sequence[float] = PERCENTILES,
    per: str | None = None,
    **selection: Unpack[Selection],
) -> SummaryResult:
    """Describe each batch: how it was read, its percentiles, and its noise from run to run.

    Args:
        inputs: Batches, or anything that :func:`rbstats.load` takes.
        metric: Metrics to show beside the usual ones, such as ``"p99.9"`` or ``"db.p90"``.
        percentiles: The percentiles in the tables.
        per: A label or tag by which to split each batch further.
        selection: ``by``, ``split_at``, ``rename``, and the options of ``load``.

    Returns:
        The ``batches``, each with its ``metrics``, its ``runs`` and its pooled percentiles.

    Example:
        >>> batch = rbstats.summary({"boot": [2.0, 2.2, 2.1]}, unit="s").batches["boot"]
        >>> batch.kept, batch.metrics["time"].median
        (3, 2.1)
    """
    levels = check_percentiles(percentiles)
    wanted = as_list(metric)
    arranged = arrange(inputs, selection, metric=metric)
    batches = split_per(arranged.batches, per)
    runs = kept_runs(batches)
    extra = [find_metric(text, runs).name for text in wanted if runs]
    findings = [*arranged.findings, *quality.loading_notes(batches)]
    findings += [each for batch in batches for each in _about_its_runs(batch)]
    findings += quality.short_run_notes(batches, list(dict.fromkeys(["p90", "p99", *extra])))
    entries = Entries(SummaryBatch(batch, levels, extra) for batch in batches)
    return SummaryResult(batches, findings, entries, levels)


def _about_its_runs(batch: Batch) -> Iterator[Finding]:
    mixed = list(quality.mixed_notes(batch))
    yield from mixed
    if batch.kept and not mixed:
        with suppress(UsageError):  # With no obvious metric there is nothing to check.
            primary = find_metric(None, batch.kept)
            yield from quality.outlier_notes(batch, primary)
            yield from quality.drift_notes([batch], primary)


@dataclass(frozen=True, eq=False, repr=False)
class Spread(Entry):
    """A metric from run to run. ``noise`` is its SD over its mean."""

    unit: str
    runs: int
    median: float
    mean: float
    sd: float | None
    min: float
    max: float
    noise: float | None


def _spread(values: Floats, unit: str) -> Spread:
    mean, sd = float(values.mean()), float(values.std(ddof=1)) if len(values) > 1 else None
    noise = sd / abs(mean) if sd is not None and mean else None
    least, most = float(values.min()), float(values.max())
    return Spread(unit, len(values), float(np.median(values)), mean, sd, least, most, noise)


@dataclass(frozen=True, eq=False, repr=False)
class RunEntry(Entry):
    """One run. ``reason`` and ``detail`` say why it was rejected, if it was not ``kept``."""

    id: str
    source: str
    kept: bool
    reason: str | None
    detail: str | None
    requests: int | None
    labels: dict[str, str]
    metrics: dict[str, float]


@dataclass(frozen=True, eq=False, repr=False)
class SummaryBatch(BatchEntry):
    """A batch described. Percentiles are by level, from ``"0"`` to ``"100"``.

    ``read_as`` says how its files were read. With a ``gc`` column, ``gc_share`` is GC's share of
    all request time, and ``gc_tail_share`` its share in the slowest 1% of requests.
    """

    levels: Sequence[float] = field(repr=False)
    extra_metrics: Sequence[str] = field(repr=False)

    @key
    def read_as(self) -> str:
        return ". ".join(quality.how_it_was_read(self.batch.members))

    @key
    def request_percentiles(self) -> dict[str, float | None] | None:
        return self._every_percentile(self.batch.pooled())

    @key
    def thread_total_percentiles(self) -> dict[str, float | None] | None:
        return self._every_percentile(self.batch.thread_totals())

    @key
    def gc_share(self) -> float | None:
        return self._gc_shares[0]

    @key
    def gc_tail_share(self) -> float | None:
        return self._gc_shares[1]

    @key
    def metrics(self) -> dict[str, Spread]:
        batch, names = self.batch, known_metrics(self.batch.kept)
        if sum(percentile_level(name) is not None for name in names) > _MOST_PERCENTILES:
            names = [name for name in names if percentile_level(name) in (None, *USUAL_LEVELS)]
        is_one_request = batch.single_timings and any(run.requests for run in batch.kept)
        return {
            name: _spread(batch.values(name), metric_named(name, batch.kept).unit)
            for name in (*names, *self.extra_metrics)
            if batch.measurements(name)
            and not (is_one_request and name in ("mean", "p50"))  # They only repeat `time`.
            and not any(run.too_short_for(name) for run in batch.kept)
        }

    @key
    def runs(self) -> Entries[RunEntry]:
        return Entries(map(self._run_entry, self.batch.members))

    def _run_entry(self, run: Run) -> RunEntry:
        measurements = (
            (name, run.measurement(name)) for name in (*run.metrics, *self.extra_metrics)
        )
        values = {name: measurement.value for name, measurement in measurements if measurement}
        why = run.outcome.rejection
        reason, detail = (why.code, why.clause) if why else (None, None)
        return RunEntry(
            run.id, run.origin.source, run.kept, reason, detail, run.request_count,
            dict(run.labels), values,
        )  # fmt: skip

    def _every_percentile(self, timings: Distribution | None) -> dict[str, float | None] | None:
        levels = sorted({*map(float, range(101)), *self.levels})
        return None if timings is None else Profile.of("", timings, levels).as_dict()

    @cached_property
    def _gc_shares(self) -> tuple[float | None, float | None]:
        listed = (run.requests for run in self.batch.kept)
        every = [each for each in listed if each and "gc" in each.columns]
        if not every or any(each.columns["gc"].unit != SECONDS for each in every):
            return None, None
        gc = np.concatenate([each.columns["gc"].values for each in every])
        latency = np.concatenate([each.latency for each in every])[~np.isnan(gc)]
        gc = gc[~np.isnan(gc)]
        if not latency.sum():
            return None, None
        slowest = np.argsort(latency, kind="stable")[len(latency) - len(latency) // 100 :]
        tail = float(gc[slowest].sum() / latency[slowest].sum()) if len(slowest) else None
        return float(gc.sum() / latency.sum()), tail


@dataclass(frozen=True, eq=False, repr=False)
class SummaryResult(Result):
    """What :func:`rbstats.summary` found.

    Attributes:
        batches: Each with ``read_as``, ``metrics`` (by name), ``runs``, ``request_percentiles``,
            ``thread_total_percentiles``, ``gc_share`` and ``gc_tail_share``.
    """

    words = "summary"

    batches: Entries[SummaryBatch] = field()
    levels: Sequence[float] = field(repr=False)

    def records(self) -> list[Record]:
        records = []
        for batch in self.batches:
            for run in batch.runs:
                own = {"batch": batch.name, **as_json(run)}
                del own["labels"], own["metrics"]
                records.append(
                    own | {f"{k}_" if k in own else k: v for k, v in run.metrics.items()}
                )
        return records
