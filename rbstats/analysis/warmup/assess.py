"""One batch's warmup: from its requests, or from whole runs made after different warmups."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from weakref import WeakValueDictionary

import numpy as np

from rbstats.analysis.warmup.timeline import Timelines
from rbstats.errors import UsageError
from rbstats.model.batch import Batch
from rbstats.model.labels import as_number
from rbstats.model.metrics import Metric
from rbstats.model.notes import Note
from rbstats.model.units import Floats
from rbstats.phrases import counted, listing
from rbstats.render.numbers import percent
from rbstats.stats.settling import (
    BAND,
    FEWEST_RUNS_FOR_INTERVAL,
    Kind,
    Settling,
    close_rival,
    onset_interval,
    settle_over_counts,
)
from rbstats.stats.warmup import FEWEST_REQUESTS

_FEWEST_COUNTS = 4


@dataclass(frozen=True, eq=False)
class Assessment:
    """``settling`` is None where the data is too short. Its curve is a time, never a rate."""

    batch: Batch
    settling: Settling | None
    notes: Sequence[Note]
    interval: tuple[int, int] | None = None
    discard: int | None = None
    time_lost: float | None = None
    is_rate: bool = False

    @property
    def kind(self) -> Kind:
        return self.settling.kind if self.settling else "too-short"

    @property
    def onset(self) -> int | None:
        return self.settling.onset if self.settling else None

    @property
    def steady(self) -> float | None:
        steady = self.settling.steady if self.settling else None
        return 1 / steady if steady and self.is_rate else steady

    @property
    def in_brief(self) -> str:
        return self.kind + (f" until request {self.onset:,}" if self.onset else "")

    def in_own_unit(self, times: Floats) -> Floats:
        return 1 / times if self.is_rate else times


# While a result is still held, a figure of the same batch need not fit it again.
_HELD: WeakValueDictionary[Batch, Assessment] = WeakValueDictionary()


def from_requests(batch: Batch) -> Assessment:
    return _HELD.get(batch) or _HELD.setdefault(batch, _from_requests(batch))


def _from_requests(batch: Batch) -> Assessment:
    timelines = Timelines(batch.kept)
    pool, settling = timelines.pool, timelines.settling
    if pool is None or settling is None:
        longest = max(len(each.latency) for each in timelines.every)
        finding = (
            f"{batch.name} is too short to tell: a curve needs {FEWEST_REQUESTS} requests a run, "
            f"and its longest has {longest}."
        )
        return Assessment(batch, None, [Note("too-short", finding, "Record longer runs.")])
    notes = list(_notes(batch.name, timelines, settling))
    if settling.onset is None:
        return Assessment(batch, settling, notes)
    lost = [each.time_lost(settling.onset) or 0.0 for each in timelines.used]
    discard = timelines.to_discard(settling.onset)
    return Assessment(
        batch, settling, notes, pool.interval(settling), discard, float(np.median(lost))
    )


def _notes(name: str, timelines: Timelines, settling: Settling) -> Iterator[Note]:
    pool = timelines.pool
    assert pool is not None
    if short := [each.run.id for each in timelines.every if each not in timelines.used]:
        finding = f"{name}: left out {counted(len(short), 'run')} as too short ({listing(short)})."
        yield Note("short-runs", finding, "Give every run the same number of requests.")
    yield from _close_call(name, settling)
    if odd := pool.dissenters(settling):
        which = listing(f"run {timelines.used[i].run.id} is {own.kind}" for i, own in odd.items())
        yield Note(
            "runs-disagree",
            f"The runs of {name} disagree: together they are {settling.kind}, but {which}.",
            "Check what else the machine was doing, and record more runs.",
        )
    if settling.onset and pool.runs < FEWEST_RUNS_FOR_INTERVAL:
        finding = f"{name} has {counted(pool.runs, 'run')}, so its onset has no interval."
        remedy = f"One run's curve need not repeat: record at least {FEWEST_RUNS_FOR_INTERVAL}."
        yield Note("few-runs", finding, remedy)
    if settling.kind == "flat" and (visible := pool.smallest_visible()) > 2 * BAND:
        yield Note(
            "warmup-noisy",
            f"{name} is noisy: a first tenth up to {percent(round(visible, 2))} slower than the "
            "rest could have been missed.",
            "Record more runs.",
        )


def _close_call(name: str, settling: Settling) -> Iterator[Note]:
    if rival := close_rival(settling):
        until = f" until request {rival.onset:,}" if rival.onset else ""
        finding = f"{name} is a close call: {rival.kind}{until} fits nearly as well."
        yield Note("close-call", finding, "Record more runs, or longer ones.")


def from_counts(batch: Batch, label: str, metric: Metric) -> Assessment:
    values: dict[float, list[float]] = {}
    for run in batch.kept:
        count, reading = as_number(run.labels.get(label, "")), run.reading(metric.name)
        if count is None or not 0 <= count <= 10**12 or reading is None or reading.value <= 0:
            raise UsageError(
                f"{run.origin.source}: run {run.id} needs a count as "
                f"its {label}, and a {metric.name} "
                "above zero. Leave it out with --where, or choose another --over or --metric."
            )
        values.setdefault(count, []).append(reading.value)
    if len(values) < _FEWEST_COUNTS:
        finding = (
            f"{batch.name} has too few points for a fit: {counted(len(values), 'value')} of "
            f"{label}, and a curve needs {_FEWEST_COUNTS}."
        )
        return Assessment(batch, None, [Note("too-few-points", finding, "Record more counts.")])
    is_rate = metric.direction == "higher"
    counts = np.array(sorted(values))
    logs = [np.log(values[count]) * (-1 if is_rate else 1) for count in counts]
    settling = settle_over_counts(counts, logs)

    def resample(rng: np.random.Generator) -> Settling:
        return settle_over_counts(counts, [rng.choice(each, len(each)) for each in logs])

    enough = min(map(len, logs)) >= FEWEST_RUNS_FOR_INTERVAL
    interval = onset_interval(settling, resample) if enough else None
    notes = list(_close_call(batch.name, settling))
    visible = 4 * float(settling.points.error[0]) / len(logs[0]) ** 0.5
    if settling.kind == "flat" and visible > 2 * BAND:
        finding = (
            f"{batch.name} is noisy: a gain from warming up of up to "
            f"{percent(round(visible, 2))} could have been missed."
        )
        notes.append(Note("warmup-noisy", finding, "Record more runs."))
    return Assessment(batch, settling, notes, interval, settling.onset, is_rate=is_rate)
