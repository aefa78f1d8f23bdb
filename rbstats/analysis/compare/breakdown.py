"""Where a change is, by endpoint, and why, by what a request spends its time on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rbstats.analysis.compare.change import Change, measure
from rbstats.analysis.compare.family import Judgement, judge
from rbstats.analysis.compare.sides import Sides
from rbstats.analysis.options import Criteria
from rbstats.model.labels import ENDPOINT, NO_VALUE, pieces_by
from rbstats.model.metrics import PARTS, Metric
from rbstats.model.requests import Requests
from rbstats.model.run import Measured, Outcome, Reading, Run, Tally
from rbstats.model.units import SECONDS, direction_of

MEAN = Metric("mean", SECONDS, "lower")
OTHER = "other"
MOST_ENDPOINTS = 200  # Those that took most time. More are likely to be paths with ids in them.


@dataclass(frozen=True)
class Share:
    """An endpoint or a part. ``contribution`` is the time that it adds to the average request."""

    name: str
    judgement: Judgement
    contribution: float | None


class Breakdown:
    """Each list is a family, worked out when it is first asked for."""

    def __init__(self, sides: Sides, criteria: Criteria) -> None:
        self._sides, self._criteria = sides, criteria

    @cached_property
    def mean(self) -> Change | None:
        return self._measure(self._sides, MEAN)

    @cached_property
    def _means(self) -> dict[str, dict[Run, Run]]:
        """For each endpoint, a stand-in for each run, with its mean and its count of requests."""
        every = {run: run.requests for run in self._sides.runs if run.requests}
        has_endpoints = [ENDPOINT in requests.tags for requests in every.values()]
        if not self._sides.usable or sum(has_endpoints) < len(self._sides.runs):
            return {}
        found: dict[str, dict[Run, Run]] = {}
        totals: dict[str, float] = defaultdict(float)
        for requests in every.values():
            for name, at in requests.positions_by(ENDPOINT).items():
                totals[name] += float(requests.latency[at].sum())
        for name in sorted(totals, key=totals.__getitem__, reverse=True)[:MOST_ENDPOINTS]:
            places = ((run, each.positions_by(ENDPOINT).get(name)) for run, each in every.items())
            found[name] = {run: _as_mean(run, at) for run, at in places if at is not None}
        return found

    @cached_property
    def endpoint_count(self) -> int:
        """How many the runs have. Only those that took most time are compared."""
        tagged = (run.requests for run in self._sides.runs if run.requests)
        return len(
            {n for each in tagged if ENDPOINT in each.tags for n in each.positions_by(ENDPOINT)}
        )

    def of_endpoint(self, name: str) -> Sides:
        """The runs' requests to one endpoint."""
        own = {"" if name == NO_VALUE else name}
        pieces = {run: p for run in self._sides.runs for _, p in pieces_by(run, ENDPOINT, own)}
        return self._sides.standing_in(pieces)

    @cached_property
    def endpoints(self) -> list[Share]:
        """The change in each one's mean, weighted by its share of the requests; largest first."""
        every = {
            name or NO_VALUE: self._sides.standing_in(own) for name, own in self._means.items()
        }
        measured = {name: self._measure(sides, MEAN) for name, sides in every.items()}
        changes = {name: change for name, change in measured.items() if change}
        if not changes or self.mean is None:
            return []
        adds = {
            name: self._weight(every[name]) * change.sample.mean_gap
            for name, change in changes.items()
        }
        # What is left over comes from a change in the mix of requests, which is no endpoint's.
        from_the_mix = self.mean.sample.mean_gap - sum(adds.values())
        if abs(from_the_mix) <= 0.1 * sum(map(abs, adds.values())):
            adds = _adding_up(adds, self.mean.difference.estimate)
        shares = self._shares(changes, adds)
        return sorted(shares, key=lambda share: -abs(share.contribution or 0))

    @cached_property
    def parts(self) -> list[Share]:
        """The timed parts that cannot overlap, and ``other``, add up to the change in the mean."""
        every = [run.requests for run in self._sides.runs if run.requests]
        if not self._sides.usable or len(every) < len(self._sides.runs):
            return []
        known = {
            name: every[0].columns[name].unit
            for name in dict.fromkeys([*PARTS, *every[0].columns])
            if all(name in each.columns for each in every)
        }
        units = {name: unit for name, unit in known.items() if name in PARTS or unit == SECONDS}
        if not units or self.mean is None:
            return []
        separate = _separate_parts(
            every, [name for name in ("db", "view") if units.get(name) == SECONDS]
        )
        units |= {OTHER: SECONDS} if separate else {}
        sides = self._sides.standing_in(
            {run: _as_parts(run, units, separate) for run in self._sides.runs}
        )
        metrics = (
            Metric(name, unit, direction_of(unit) or "lower") for name, unit in units.items()
        )
        changes = {
            metric.name: change for metric in metrics if (change := self._measure(sides, metric))
        }
        adds = {name: changes[name].sample.mean_gap for name in (*separate, OTHER) if separate}
        return self._shares(changes, _adding_up(adds, self.mean.difference.estimate))

    def within(self, endpoint: str) -> Breakdown:
        return Breakdown(self.of_endpoint(endpoint), self._criteria)

    def _measure(self, sides: Sides, metric: Metric) -> Change | None:
        return measure(sides, metric, sides.level(self._criteria.alpha))

    def _shares(self, changes: Mapping[str, Change], adds: Mapping[str, float]) -> list[Share]:
        judged = zip(changes, judge(list(changes.values()), self._criteria), strict=True)
        return [Share(name, judgement, adds.get(name)) for name, judgement in judged]

    def _weight(self, part: Sides) -> float:
        """Its share of the requests, averaged over the two sides."""
        counts = [
            [sum(run.request_count or 0 for run in batch.kept) for batch in sides.both]
            for sides in (part, self._sides)
        ]
        return float(np.divide(counts[0], counts[1]).mean())


def _separate_parts(every: Sequence[Requests], names: list[str]) -> list[str]:
    """Those of the database and the views that can be added.

    With ``load_async`` queries run beside the request, which shows as negative view times or as
    parts that exceed the whole. Rails rounds the whole to milliseconds, hence the allowance.
    """

    def overlap(requests: Requests) -> float:
        parts = np.nan_to_num([requests.columns[name].values for name in names])
        return float(
            ((parts.sum(axis=0) > requests.latency + 0.0015) | (parts < 0).any(axis=0)).mean()
        )

    while names and np.mean([overlap(requests) for requests in every]) > 0.01:
        names = names[:-1]
    return names


def _as_mean(run: Run, positions: NDArray[np.intp]) -> Run:
    assert run.requests is not None
    total = float(run.requests.latency.take(positions).sum())
    mean = Reading(total / len(positions), SECONDS, run.measured.rounding)
    measured = Measured(recorded={MEAN.name: mean}, window=run.measured.window)
    return Run(
        id=run.id,
        measured=measured,
        outcome=Outcome(tally=Tally(len(positions))),
        origin=run.origin,
    )


def _as_parts(run: Run, units: Mapping[str, str], separate: Sequence[str]) -> Run:
    """The run as each part's mean over all its requests: one without a view spent 0 in views."""
    assert run.requests is not None
    columns, size = run.requests.columns, len(run.requests)
    means = {
        name: float(np.nansum(columns[name].values)) / size for name in units if name in columns
    }
    means[OTHER] = float(run.requests.latency.mean()) - sum(means[name] for name in separate)
    recorded = {name: Reading(means[name], unit) for name, unit in units.items()}
    return run.with_measured(requests=None, recorded=recorded)


def _adding_up(adds: Mapping[str, float], total: float) -> dict[str, float]:
    """Differences of averages add up, but to an average, and the change that is shown is robust.

    The small gap between the two is shared in proportion, so that the reader's sum comes out.
    """
    gap, size = total - sum(adds.values()), sum(map(abs, adds.values()))
    return {name: value + (gap * abs(value) / size if size else 0) for name, value in adds.items()}
