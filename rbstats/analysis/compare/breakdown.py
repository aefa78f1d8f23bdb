"""Where a change is, by endpoint, and why, by what a request spends its time on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rbstats.analysis.compare.change import Change, judge, measure, without_a_gain
from rbstats.analysis.compare.sides import Sides
from rbstats.analysis.inputs import Criteria
from rbstats.analysis.result import Entry
from rbstats.model.labels import ENDPOINT, NO_VALUE
from rbstats.model.metrics import PARTS, Metric
from rbstats.model.requests import Requests
from rbstats.model.run import Measurement, Run
from rbstats.model.units import SECONDS, direction_of

MEAN = Metric("mean", SECONDS, "lower")
OTHER = "other"
MOST_ENDPOINTS = 200  # Those that took most time. More are likely to be paths with ids in them.
_NOTABLE = 0.02  # Of the allocations.


@dataclass(frozen=True, eq=False, repr=False)
class NamedChange(Change):
    """An endpoint or a part. ``contribution`` is the seconds that it adds to the average request.

    It is None for a count, and for a part such as GC that overlaps the others.
    """

    name: str
    contribution: float | None


@dataclass(frozen=True, eq=False, repr=False)
class CountChange(Entry):
    """The ``queries`` or ``allocations`` of an endpoint's typical request, on both sides."""

    endpoint: str
    name: str
    before: float
    after: float


@dataclass(frozen=True, eq=False)
class Breakdown:
    """Each list is a family, worked out when it is first asked for.

    ``unlike`` holds the codes of the findings that say that the sides did different work.
    """

    sides: Sides
    criteria: Criteria
    unlike: frozenset[str] = frozenset()
    lost_runs: bool = False

    @cached_property
    def mean(self) -> Change | None:
        return self._measure(MEAN)

    @cached_property
    def endpoint_names(self) -> list[str]:
        """All that the runs have, those that took most time first."""
        seconds: Counter[str] = Counter()
        for requests in self._requests.values():
            if ENDPOINT not in requests.tags:
                return []
            for name, at in requests.positions_by(ENDPOINT).items():
                seconds[name] += requests.latency[at].sum()
        return [name for name, _ in seconds.most_common()]

    def endpoint_means(self, name: str) -> dict[Run, Measurement]:
        """The mean of each run that has requests to the endpoint."""
        return {
            run: Measurement(float(requests.latency[at].mean()), SECONDS, run.measured.rounding)
            for run, requests in self._requests.items()
            if (at := requests.positions_by(ENDPOINT).get(name)) is not None
        }

    @cached_property
    def endpoints(self) -> list[NamedChange]:
        """The change in each one's mean, weighted by its share of the requests; largest first."""
        changes = {
            name: change
            for name in self.endpoint_names[:MOST_ENDPOINTS]
            if (change := self._measure(MEAN, self.endpoint_means(name)))
        }
        if not changes or self.mean is None:
            return []
        adds = {name: self._weight(name) * each.sample.mean_gap for name, each in changes.items()}
        # What is left over comes from a change in the mix of requests, which is no endpoint's.
        from_the_mix = self.mean.sample.mean_gap - sum(adds.values())
        if abs(from_the_mix) <= 0.1 * sum(map(abs, adds.values())):
            adds = _adding_up(adds, self.mean.difference)
        # Another mix of requests leaves each endpoint's own work as it was.
        named = self._judged(changes, adds, comparable=self.unlike <= {"endpoints-differ"})
        return sorted(named, key=lambda each: -abs(each.contribution or 0))

    @cached_property
    def parts(self) -> list[NamedChange]:
        """The timed parts that cannot overlap, and ``other``, add up to the change in the mean."""
        every = list(self._requests.values())
        known = {
            name: every[0].columns[name].unit
            for name in dict.fromkeys([*PARTS, *(every[0].columns if every else ())])
            if every and all(name in each.columns for each in every)
        }
        units = {name: unit for name, unit in known.items() if name in PARTS or unit == SECONDS}
        if not units or self.mean is None:
            return []
        separate = _separate_parts(every, [n for n in ("db", "view") if units.get(n) == SECONDS])
        units |= {OTHER: SECONDS} if separate else {}
        means = {run: _part_means(each, separate) for run, each in self._requests.items()}
        changes = {}
        for name, unit in units.items():
            measurements = {run: Measurement(own[name], unit) for run, own in means.items()}
            if change := self._measure(
                Metric(name, unit, direction_of(unit) or "lower"), measurements
            ):
                changes[name] = change
        adds = {name: changes[name].sample.mean_gap for name in (*separate, OTHER) if separate}
        adds = _adding_up(adds, self.mean.difference)
        return self._judged(changes, adds, comparable=not self.unlike)

    @cached_property
    def counts(self) -> list[CountChange]:
        """Counts hardly vary, so two blocks that show the same gap need no test. Largest first."""
        pairs, found = self.sides.pairs or (), []
        if len(pairs) < 2 or self.unlike or not all(run.origin.design for run in self.sides.runs):
            return []
        is_shared = any(run.has_finding("shared-counters") for run in self.sides.runs)
        for name in ("queries",) if is_shared else ("queries", "allocations"):
            for endpoint in self.endpoint_names[:MOST_ENDPOINTS]:
                typical = np.array([[self.count(run, endpoint, name) for run in x] for x in pairs])
                if len(typical := typical[~np.isnan(typical).any(axis=1)]) < 2:
                    continue
                gaps, before = typical[:, 1] - typical[:, 0], float(np.median(typical[:, 0]))
                gap = float(np.median(gaps))
                least = 1.0 if name == "queries" else max(10.0, _NOTABLE * before)
                if abs(gap) >= least and np.ptp(gaps) <= abs(gap) / 2:
                    found.append(CountChange(endpoint, name, before, before + gap))
        return sorted(
            found, key=lambda x: (x.name != "queries", -abs(x.after - x.before) / (x.before or 1))
        )

    def count(self, run: Run, endpoint: str, name: str) -> float:
        """The queries or allocations of the run's typical request to the endpoint; or NaN."""
        requests = self._requests[run]
        at = requests.positions_by(ENDPOINT).get(endpoint)
        if at is None or name not in requests.columns:
            return np.nan
        return float(np.median(requests.columns[name].values[at]))

    def within(self, endpoint: str) -> Breakdown:
        unlike = self.unlike - {"endpoints-differ"}
        return Breakdown(self.sides.of_endpoint(endpoint), self.criteria, unlike, self.lost_runs)

    @cached_property
    def _requests(self) -> dict[Run, Requests]:
        """Empty unless every run lists its requests."""
        listed = {run: run.requests for run in self.sides.runs if run.requests}
        return listed if self.sides.usable and len(listed) == len(self.sides.runs) else {}

    def _measure(
        self, metric: Metric, measurements: Mapping[Run, Measurement] | None = None
    ) -> Change | None:
        return measure(self.sides, metric, self.sides.level(self.criteria.alpha), measurements)

    def _judged(
        self, changes: Mapping[str, Change], adds: Mapping[str, float], *, comparable: bool
    ) -> list[NamedChange]:
        withheld: dict[str, Any] = {} if comparable else {"verdict": "not-comparable"}
        named = [
            NamedChange(**vars(each) | withheld, name=name or NO_VALUE, contribution=adds.get(name))
            for name, each in zip(changes, judge([*changes.values()], self.criteria), strict=True)
        ]
        return [*map(without_a_gain, named)] if self.lost_runs else named

    def _weight(self, endpoint: str) -> float:
        """Its share of the requests, averaged over the two sides."""
        shares = []
        for batch in self.sides.both:
            every = [self._requests[run] for run in batch.kept]
            own = sum(len(each.positions_by(ENDPOINT).get(endpoint, ())) for each in every)
            shares.append(own / sum(map(len, every)))
        return sum(shares) / 2


def _part_means(requests: Requests, separate: Sequence[str]) -> dict[str, float]:
    """Over all the requests: one without a view spent 0 in views."""
    columns = requests.columns.items()
    means = {name: float(np.nansum(column.values)) / len(requests) for name, column in columns}
    return means | {OTHER: float(requests.latency.mean()) - sum(means[name] for name in separate)}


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


def _adding_up(adds: Mapping[str, float], total: float) -> dict[str, float]:
    """Differences of averages add up, but to an average, and the change that is shown is robust.

    The small gap between the two is shared in proportion, so that the reader's sum comes out.
    """
    gap, size = total - sum(adds.values()), sum(map(abs, adds.values()))
    return {name: value + (gap * abs(value) / size if size else 0) for name, value in adds.items()}
