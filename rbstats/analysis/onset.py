"""The onset of a batch's steady state, and the one cut that ``warmup="auto"`` makes at it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rbstats.errors import UsageError
from rbstats.model.batch import Batch, implied_per
from rbstats.model.findings import Finding
from rbstats.model.labels import ENDPOINT
from rbstats.model.requests import Requests
from rbstats.model.run import Measurement, Run
from rbstats.model.units import Floats
from rbstats.read.screening import is_in_time_order, trim_run, why_not_in_time_order
from rbstats.stats.warmup import FEWEST_REQUESTS, PooledRuns, Warmup

COST = "warmup_cost"

_FEWEST_OF_AN_ENDPOINT = 8


@dataclass(frozen=True, eq=False)
class Timeline:
    """One run's requests in time order, warmup included.

    ``weight`` says how costly each request's endpoint is when warm.
    """

    run: Run
    latency: Floats
    weight: Floats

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
        # That of the median request's run, so that many short runs cannot hide what long ones show.
        lengths = np.sort([len(each) for each in ordered])
        usual = lengths[np.searchsorted(lengths.cumsum(), lengths.sum() / 2)]
        needed = max(FEWEST_REQUESTS, 0.75 * usual)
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
        if self.pool is None:
            return None
        return self.pool.fit().unsettled() if self.late_refusals else self.pool.fit()

    @cached_property
    def late_refusals(self) -> tuple[float, float] | None:
        """The shares of redirects and errors in the runs' first tenth and last quarter, if it rose.

        A session that expires, or a rate limit, makes a step down that is no warmup.
        """
        refused = [_refused(each.run) for each in self.used]
        early = np.concatenate([each[: len(each) // 10] for each in refused])
        late = np.concatenate([each[len(each) * 3 // 4 :] for each in refused])
        if not len(early) or not late.any():
            return None
        before, after = float(early.mean()), float(late.mean())
        chance = 4 * (after * (1 - after) / len(early)) ** 0.5
        return (before, after) if after - before > max(0.2, chance) else None

    @cached_property
    def odd_runs(self) -> dict[Run, Warmup]:
        """Those whose own curve is plainly unlike that of them all."""
        found = self.pool.runs_that_differ(self.fit) if self.pool and self.fit else {}
        return {self.used[index].run: own for index, own in found.items()}

    @property
    def onset(self) -> int | None:
        return self.fit.onset if self.fit else None

    def time_lost(self, count: int) -> float | None:
        """The median of the runs that are longer than ``count`` requests."""
        lost = [time for each in self.every if (time := each.time_lost(count)) is not None]
        return float(np.median(lost)) if lost else None

    def to_discard(self, onset: int) -> int:
        """The onset as a count of measured requests, which is what ``warmup=`` takes.

        Runs that warm up later are covered too, except the very latest: one may be disturbed.
        """
        late = sorted(own.onset or 0 for own in self.odd_runs.values() if own.kind == "warmup")
        recorded = min(len(each.run.measured.warmup or ()) for each in self.used)
        return max(0, max([onset, *late[:-1]]) - recorded)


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


def _refused(run: Run) -> Floats:
    """1 for each request that got a redirect or an error, in time order; empty if unknown."""
    phases = (each for each in (run.measured.warmup, run.requests) if each)
    found = [np.zeros(0)]
    for each in phases:
        if (status := each.status) is not None:
            status = status if each.start is None else status[each.start.argsort(kind="stable")]
            found.append((status >= 300) & (status != 304))
    return np.concatenate(found)


def _weights(ordered: Sequence[Requests]) -> list[Floats]:
    """Each endpoint's typical timing when warm, against that of the runs' second halves."""
    if not all(ENDPOINT in each.tags for each in ordered):
        return [np.ones(len(each)) for each in ordered]
    codes: dict[str, int] = {}
    names = (name for each in ordered for name in each.tags[ENDPOINT].tolist())
    coded = np.array([codes.setdefault(name, len(codes)) for name in names])
    logs = _logs(np.concatenate([each.latency for each in ordered]))
    past_half = np.concatenate([np.arange(len(each)) - len(each) // 2 for each in ordered])
    offsets, overall = np.zeros(len(codes)), np.median(logs[past_half >= 0])
    for code in np.flatnonzero(np.bincount(coded) >= _FEWEST_OF_AN_ENDPOINT):
        own = np.flatnonzero(coded == code)
        warm = own[past_half[own] >= 0]
        if len(warm) < _FEWEST_OF_AN_ENDPOINT:  # A script may be done with it before then.
            warm = own[past_half[own] >= np.median(past_half[own])]
        if len(warm) >= _FEWEST_OF_AN_ENDPOINT:
            offsets[code] = np.median(logs[warm]) - overall
    return np.split(np.exp(offsets[coded]), np.cumsum([len(each) for each in ordered])[:-1])


def trimmed_to_onset(
    batches: Sequence[Batch], per: str | None
) -> tuple[list[Batch], list[Finding]]:
    """Discard, on every side alike, as many requests as the slowest to settle needs."""
    trimmed: dict[Run, Run] = {}
    findings = []
    for group, sides in _groups(batches, per):
        count = 0
        for name, side in sides.items():
            if side.onset is None:
                case = "unsettled" if side.fit else "short"
                findings.append(Finding(f"no-steady-state/{case}", name=name, group=group))
            else:
                count = max(count, side.to_discard(side.onset))
        findings.append(Finding("warmup-auto", count=count, group=group))
        for side in sides.values() if count else ():
            trimmed |= {each.run: trim_run(each.run, count) for each in side.every}
    return _replaced(batches, trimmed), findings


def with_warmup_cost(
    batches: Sequence[Batch], per: str | None
) -> tuple[list[Batch], list[Finding]]:
    """Give each run the time that it lost before the latest onset of any side."""
    costed: dict[Run, Run] = {}
    findings = []
    for group, sides in _groups(batches, per):
        for name, side in sides.items():
            if side.onset is None:
                why = "reaches no steady state" if side.fit else "has too few requests"
                raise UsageError(
                    f"{COST} needs a steady state, but {name}{group} {why}. Record longer runs."
                )
        count = max(side.onset or 0 for side in sides.values())
        findings.append(Finding("warmup-cost", count=count, group=group))
        for each in (each for side in sides.values() for each in side.every):
            if (lost := each.time_lost(count)) is not None:
                recorded = {**each.run.measured.recorded, COST: Measurement(lost)}
                costed[each.run] = each.run.with_measured(recorded=recorded)
    return _replaced(batches, costed), findings


def _groups(
    batches: Sequence[Batch], per: str | None
) -> Iterator[tuple[str, dict[str, Timelines]]]:
    """The sides that share a cut: all of them, or those of a ``per`` group, named in brackets."""
    per = implied_per(batches) if per is None else per
    found: dict[str, dict[str, list[Run]]] = {}
    for batch in batches:
        for run in batch.kept:
            sides = found.setdefault(run.labels.get(per or "", ""), {})
            sides.setdefault(batch.name, []).append(run)
    for value, sides in found.items():
        yield f" ({value})" if value else "", {k: Timelines(v) for k, v in sides.items()}


def _replaced(batches: Sequence[Batch], runs: dict[Run, Run]) -> list[Batch]:
    return [batch.with_runs([runs.get(run, run) for run in batch.members]) for batch in batches]
