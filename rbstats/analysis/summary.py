"""``summary``: percentiles, per-run metrics, run-to-run noise and rejected runs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Unpack

import numpy as np

from rbstats.analysis import quality
from rbstats.analysis.inputs import Input, Selection, arrange, split_per
from rbstats.analysis.metrics import find_metric, known_metrics, metric_named
from rbstats.analysis.options import PERCENTILES, as_list, check_percentiles
from rbstats.analysis.percentiles import Profile, profile_table, request_profile, request_title
from rbstats.analysis.result import Record, Result, batch_fields, run_counts
from rbstats.errors import UsageError
from rbstats.model.batch import Batch, kept_runs
from rbstats.model.distribution import Distribution
from rbstats.model.metrics import percentile_level
from rbstats.model.notes import Note, merge_notes
from rbstats.model.run import USUAL_LEVELS, Run
from rbstats.model.units import Floats
from rbstats.phrases import listing
from rbstats.render import numbers
from rbstats.render.document import Block, Table

_MOST_PERCENTILES = 5  # ab prints up to 101, which would drown the other metrics.


def summary(
    *inputs: Input,
    metric: str | Sequence[str] | None = None,
    percentiles: Sequence[float] = PERCENTILES,
    per: str | None = None,
    **selection: Unpack[Selection],
) -> SummaryResult:
    """Describe each batch.

    Args:
        inputs: Batches, or anything that :func:`rbstats.load` takes.
        metric: Metrics to show beside the usual ones, such as ``"p99.9"``.
        percentiles: The percentiles in the tables.
        per: A label by which to split each batch further.
        selection: ``by``, ``where``, ``rename``, ``warmup`` and the options of ``load``.
    """
    levels = check_percentiles(percentiles)
    wanted = as_list(metric)
    arranged = arrange(inputs, selection, metric=metric)
    batches = split_per(arranged.batches, per)
    runs = kept_runs(batches)
    extra = [find_metric(text, runs).name for text in wanted if runs]
    notes = [*arranged.notes, *quality.loading_notes(batches)]
    notes += [note for batch in batches for note in _batch_notes(batch)]
    notes += quality.short_run_notes(batches, list(dict.fromkeys(["p90", "p99", *extra])))
    return SummaryResult(batches, merge_notes(notes), levels, extra)


def _batch_notes(batch: Batch) -> Iterator[Note]:
    mixed = list(quality.mixed_notes(batch))
    yield from mixed
    if batch.kept and not mixed:
        with suppress(UsageError):  # With no obvious metric there is nothing to check.
            primary = find_metric(None, batch.kept)
            yield from quality.outlier_notes(batch, primary)
            yield from quality.drift_notes([batch], primary)


@dataclass(frozen=True)
class _Spread:
    """A metric from run to run. The fields are its JSON keys."""

    unit: str
    runs: int
    median: float
    mean: float
    sd: float | None
    min: float
    max: float
    noise: float | None

    @classmethod
    def of(cls, values: Floats, unit: str) -> _Spread:
        mean, sd = float(values.mean()), float(values.std(ddof=1)) if len(values) > 1 else None
        noise = sd / abs(mean) if sd is not None and mean else None
        least, most = float(values.min()), float(values.max())
        return cls(unit, len(values), float(np.median(values)), mean, sd, least, most, noise)


@dataclass(frozen=True, eq=False, repr=False)
class SummaryResult(Result):
    levels: Sequence[float]
    extra_metrics: Sequence[str]

    @property
    def headline(self) -> str:
        return f"{listing(batch.name for batch in self._batches)}: {run_counts(self._batches)}"

    def _blocks(self) -> list[Block]:
        batches = [batch for batch in self._batches if batch.kept]
        if not batches:
            return ["Every run was rejected, so there is nothing to summarise."]
        profiles = [request_profile(batch, self.levels) for batch in batches]
        blocks = profile_table(request_title(batches, profiles), profiles)
        totals = [
            Profile.of(batch.name, timings, self.levels)
            for batch in batches
            if (timings := batch.thread_totals()) is not None
        ]
        if totals:
            blocks += profile_table("Percentiles of the load threads' total times", totals)
        return blocks + [table for batch in batches if (table := self._table(batch)).rows]

    def _table(self, batch: Batch) -> Table:
        rows = []
        for name, spread in self._spreads(batch).items():
            values = (spread.median, spread.mean, spread.sd, spread.min, spread.max)
            cells = (numbers.quantity(value, spread.unit, like=spread.median) for value in values)
            noise = numbers.MISSING if spread.noise is None else numbers.percent(spread.noise)
            rows.append([name, *cells, noise])
        header = ("", "median", "mean", "SD", "min", "max", "noise")
        title = f"{batch.name}, from run to run (noise is SD / mean)"
        return Table(header, rows, title)

    def _spreads(self, batch: Batch) -> dict[str, _Spread]:
        names = known_metrics(batch.kept)
        if sum(percentile_level(name) is not None for name in names) > _MOST_PERCENTILES:
            names = [name for name in names if percentile_level(name) in (None, *USUAL_LEVELS)]
        is_one_request = batch.single_timings and any(run.requests for run in batch.kept)
        return {
            name: _Spread.of(batch.values(name), metric_named(name, batch.kept).unit)
            for name in (*names, *self.extra_metrics)
            if batch.readings(name)
            and not (is_one_request and name in ("mean", "p50"))  # They only repeat `time`.
            and not any(run.too_short_for(name) for run in batch.kept)
        }

    def _fields(self) -> Record:
        return {"batches": [self._batch_fields(batch) for batch in self._batches]}

    def _batch_fields(self, batch: Batch) -> Record:
        def every_percentile(timings: Distribution | None) -> Record | None:
            levels = sorted({*map(float, range(101)), *self.levels})
            return None if timings is None else Profile.of("", timings, levels).as_dict()

        return {
            **batch_fields(batch),
            "request_percentiles": every_percentile(batch.pooled()),
            "thread_total_percentiles": every_percentile(batch.thread_totals()),
            "metrics": {name: asdict(spread) for name, spread in self._spreads(batch).items()},
            "runs": [
                {**_run_fields(run), "labels": dict(run.labels), "metrics": self._values(run)}
                for run in batch.members
            ],
        }

    def _values(self, run: Run) -> dict[str, float]:
        readings = ((name, run.reading(name)) for name in (*run.metrics, *self.extra_metrics))
        return {name: reading.value for name, reading in readings if reading}

    def _records(self) -> list[Record]:
        records = []
        for batch in self._batches:
            for run in batch.members:
                own = {"batch": batch.name, **_run_fields(run)}
                values = self._values(run)
                records.append(own | {f"{k}_" if k in own else k: v for k, v in values.items()})
        return records


def _run_fields(run: Run) -> Record:
    return {
        "id": run.id,
        "source": run.origin.source,
        "kept": run.kept,
        "reason": run.outcome.rejection.reason if run.outcome.rejection else None,
        "detail": run.outcome.rejection.detail if run.outcome.rejection else None,
        "requests": run.request_count,
    }
