"""The onset of a batch's steady state, and the one cut that ``warmup="auto"`` makes at it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rbstats.errors import UsageError
from rbstats.model.batch import Batch, implied_per
from rbstats.model.findings import Finding, Note
from rbstats.model.requests import Requests
from rbstats.model.run import Reading, Run
from rbstats.model.units import Floats
from rbstats.phrases import counted, option
from rbstats.read.load import is_in_time_order, trim_run, why_not_in_time_order
from rbstats.stats.warmup import FEWEST_REQUESTS, PooledRuns, Warmup

_FEWEST_OF_AN_ENDPOINT = 8


@dataclass(frozen=True, eq=False)
class Timeline:
    """One run. ``weight`` says how costly each request's endpoint is when warm."""

    run: Run
    latency: Floats
    weight: Floats

    @property
    def recorded_warmup(self) -> int:
        """How many of these requests come before the measured ones."""
        return len(self.run.measured.warmup) if self.run.measured.warmup else 0

    def time_lost(self, count: int) -> float | None:
        """What the first requests took beyond what the rest of the run says they should."""
        if count >= len(self.latency):
            return None
        pace = self.latency[count:].sum() / self.weight[count:].sum()
        return float((self.latency[:count] - pace * self.weight[:count]).sum())


class Timelines:
    """``used`` are long enough for the curve, which is as long as the shortest of them."""

    def __init__(self, runs: Sequence[Run]) -> None:
        for run in runs:
            if not is_in_time_order(run):
                raise UsageError(f"a warmup curve needs time order: {why_not_in_time_order(run)}")
        ordered = [_in_order(run) for run in runs]
        self.every = [
            Timeline(run, requests.latency, weight)
            for run, requests, weight in zip(runs, ordered, _weights(ordered), strict=True)
        ]
        needed = max(FEWEST_REQUESTS, float(np.median([len(each) for each in ordered])) * 0.75)
        self.used = [each for each in self.every if len(each.latency) >= needed]

    @cached_property
    def pool(self) -> PooledRuns | None:
        """None if the runs are too short."""
        if not self.used:
            return None
        length = min(len(each.latency) for each in self.used)
        logs = _logs(np.array([each.latency[:length] for each in self.used]))
        level = float(np.median(np.median(logs[:, length // 2 :], axis=1)))
        return PooledRuns(logs - np.log([each.weight[:length] for each in self.used]), level)

    @cached_property
    def fit(self) -> Warmup | None:
        return self.pool.fit() if self.pool else None

    @property
    def onset(self) -> int | None:
        return self.fit.onset if self.fit else None

    def time_lost(self, count: int) -> float | None:
        """The median of the runs that are longer than ``count`` requests."""
        lost = [time for each in self.every if (time := each.time_lost(count)) is not None]
        return float(np.median(lost)) if lost else None

    def to_discard(self, onset: int) -> int:
        """The onset as a count of measured requests, which is what ``warmup=`` takes."""
        return max(0, onset - min(each.recorded_warmup for each in self.used))


def _logs(timings: Floats) -> Floats:
    """A timing of zero was below the clock's step; it counts as half of the least seen."""
    positive = timings[timings > 0]
    return np.log(np.maximum(timings, positive.min() / 2 if len(positive) else 1e-9))


def _in_order(run: Run) -> Requests:
    """Without the requests started after a thread had finished, which had less to wait for."""
    assert run.requests is not None
    requests = run.requests.by_start()
    if requests.thread is not None and requests.start is not None:
        ends = np.full(int(requests.thread.max()) + 1, -np.inf)
        np.maximum.at(ends, requests.thread, requests.start + requests.latency)
        busy = requests.start <= ends[np.isfinite(ends)].min()
        if busy.mean() >= 0.5:  # Else the threads took turns, and the load never thinned.
            requests = requests.take(busy)
    return Requests.joined(run.measured.warmup, requests) if run.measured.warmup else requests


def _weights(ordered: Sequence[Requests]) -> list[Floats]:
    """Each endpoint's typical timing in the runs' second halves, against that of all."""
    if not all("endpoint" in each.tags for each in ordered):
        return [np.ones(len(each)) for each in ordered]
    codes: dict[str, int] = {}
    coded = [
        np.array([codes.setdefault(name, len(codes)) for name in each.tags["endpoint"].tolist()])
        for each in ordered
    ]
    late = np.concatenate([each[len(each) // 2 :] for each in coded])
    logs = _logs(np.concatenate([each.latency[len(each) // 2 :] for each in ordered]))
    offsets, overall = np.zeros(len(codes)), np.median(logs)
    for code in np.flatnonzero(np.bincount(late) >= _FEWEST_OF_AN_ENDPOINT):
        offsets[code] = np.median(logs[late == code]) - overall
    return [np.exp(offsets[each]) for each in coded]


COST = "warmup_cost"


@dataclass(frozen=True)
class _Group:
    """The runs that share a cut: all of them, or those of one ``per`` group."""

    name: str
    sides: dict[str, Timelines]

    @property
    def onsets(self) -> dict[str, int | None]:
        return {name: timelines.onset for name, timelines in self.sides.items()}

    def why_no_onset(self, side: str) -> str:
        why = "reaches no steady state" if self.sides[side].fit else "has too few requests"
        return f"{side}{self.name} {why}"


def _groups(batches: Sequence[Batch], per: str | None) -> Iterator[_Group]:
    per = implied_per(batches) if per is None else per
    found: dict[str, dict[str, list[Run]]] = {}
    for batch in batches:
        for run in batch.kept:
            sides = found.setdefault(run.labels.get(per or "", ""), {})
            sides.setdefault(batch.name, []).append(run)
    for value, sides in found.items():
        yield _Group(f" ({value})" if value else "", {k: Timelines(v) for k, v in sides.items()})


def _replaced(batches: Sequence[Batch], runs: dict[Run, Run]) -> list[Batch]:
    return [batch.with_runs([runs.get(run, run) for run in batch.members]) for batch in batches]


def trimmed_to_onset(
    batches: Sequence[Batch], per: str | None
) -> tuple[list[Batch], list[Finding]]:
    """Discard, on every side alike, as many requests as the slowest to settle needs."""
    trimmed: dict[Run, Run] = {}
    notes, auto = [], option("warmup", "auto")
    for group in _groups(batches, per):
        count = 0
        for side, onset in group.onsets.items():
            if onset is None:
                finding = f"{auto} found no onset: {group.why_no_onset(side)}."
                notes.append(Note("no-steady-state", finding, "Record longer runs."))
            else:
                count = max(count, group.sides[side].to_discard(onset))
        finding = f"{auto} discarded {counted(count, 'request')} of every run{group.name}."
        notes.append(Note("warmup-auto", finding))
        for timelines in group.sides.values() if count else ():
            trimmed |= {each.run: trim_run(each.run, count) for each in timelines.every}
    return _replaced(batches, trimmed), notes


def with_warmup_cost(
    batches: Sequence[Batch], per: str | None
) -> tuple[list[Batch], list[Finding]]:
    """Give each run the time that it lost before the latest onset of any side."""
    costed: dict[Run, Run] = {}
    notes = []
    for group in _groups(batches, per):
        for side, onset in group.onsets.items():
            if onset is None:
                raise UsageError(
                    f"{COST} needs a steady state, but {group.why_no_onset(side)}. "
                    "Record longer runs."
                )
        count = max(onset or 0 for onset in group.onsets.values())
        finding = (
            f"{COST}{group.name} is the time that a run's first {counted(count, 'request')} took "
            "beyond its own steady pace."
        )
        notes.append(Note("warmup-cost", finding))
        for each in (each for timelines in group.sides.values() for each in timelines.every):
            if (lost := each.time_lost(count)) is not None:
                recorded = {**each.run.measured.recorded, COST: Reading(lost)}
                costed[each.run] = each.run.with_measured(recorded=recorded)
    return _replaced(batches, costed), notes
