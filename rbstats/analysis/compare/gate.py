"""The gate: comparisons as a pass or a failure."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from rbstats.analysis.compare.breakdown import MOST_ENDPOINTS
from rbstats.analysis.compare.change import Change, measure
from rbstats.analysis.compare.comparison import USUAL_TIMINGS, Comparison, usual_metrics
from rbstats.analysis.compare.family import adjusted
from rbstats.analysis.compare.same_work import Doubt
from rbstats.analysis.compare.sides import Sample, Sides
from rbstats.analysis.compare.workloads import latency_if_paced
from rbstats.analysis.metrics import ask_direction, find_metric, metric_named
from rbstats.analysis.options import Criteria, check_share
from rbstats.analysis.result import Entry
from rbstats.errors import UsageError
from rbstats.model import numbers
from rbstats.model.metrics import Metric
from rbstats.model.numbers import percent
from rbstats.model.run import Run
from rbstats.phrases import listing, option, share_in
from rbstats.stats.significance import significant

Limits: TypeAlias = "float | str | Sequence[float | str] | Mapping[str, float | str]"
Status = Literal["failed", "undecided", "passed"]
ANY = "any"
_ALSO_PRINTED = ("p75", "p95", "p97.5", "p99.9")


@dataclass(frozen=True, eq=False, repr=False)
class Gate(Entry):
    """``status`` is passed, failed or undecided; ``threshold`` is the share that settled it."""

    threshold: float
    status: Status
    reason: str


@dataclass(frozen=True)
class Limit:
    """How much worse a metric may be. None stands for the primary one."""

    metric: str | None
    share: float


def limits_in(given: Limits | None) -> list[Limit]:
    """From ``0.05``, ``"p99=20%"``, ``{"rss": 0.1}``, or a list of the first two."""
    if isinstance(given, Mapping):
        return [_limit(str(name), share) for name, share in given.items()]
    listed = given if isinstance(given, list | tuple) else [] if given is None else [given]
    parted = (each.rpartition("=")[::2] if isinstance(each, str) else ("", each) for each in listed)
    return [_limit(name, share) for name, share in parted]


def _limit(name: str, written: object) -> Limit:
    try:
        share = share_in(written) if isinstance(written, str) else written
    except ValueError as error:
        raise UsageError(f"{option('fail_if_worse')}: {error}.") from None
    if share != 0:
        check_share("fail_if_worse", share, 0.03, below=100)
    return Limit(name.strip() or None, float(str(share)))


def gated_metrics(
    limits: Sequence[Limit], primary: Metric, runs: Sequence[Run]
) -> dict[str | None, Metric]:
    """The metric that each limit names, all of which must have a direction."""
    names = [limit.metric for limit in limits if limit.metric != ANY]
    found = {name: find_metric(name, runs, "fail_if_worse") if name else primary for name in names}
    found = {
        name: primary if each.name == primary.name and not each.direction else each
        for name, each in found.items()
    }
    for name, metric in found.items():
        if metric.direction is None:
            remedy = f"Write it as {metric.name}:higher=5% or {metric.name}:lower=5%."
            raise UsageError(
                f"a gate needs a direction. {remedy if name else ask_direction(metric.name)}"
            )
    return found


@dataclass(frozen=True, eq=False)
class _Check:
    """One metric of one benchmark or endpoint, against its limit."""

    sides: Sides
    metric: Metric
    limit: float
    place: str
    change: Change | None = None

    @property
    def subject(self) -> str:
        return f"{self.metric.name} of {self.place}" if self.place else self.metric.name

    def worse_by(self, margin: float) -> tuple[float, float]:
        """The least and the most that it may be worse by."""
        if self.change is None or (bounds := self.change.relative_bounds()) is None:
            return -math.inf, math.inf
        least, most = sorted(self.metric.sign * end for end in bounds)
        # Rounded timings can give a narrow interval around a value that is a whole step out.
        rounding = self.change.rounding
        slack = rounding if rounding >= min(self.limit, margin) else 0.0
        return least - slack, most + slack

    def beyond_the_limit(self) -> Sample:
        """Its values with the limit taken off, so that a larger ``new`` is a failure."""
        assert self.change is not None
        sample, sign = self.change.sample.on_log_scale(), self.metric.sign
        allowed = sign * self.limit * abs(self.change.baseline_median)
        if self.change.ratio:
            allowed = math.log(max(1 + sign * self.limit, 1e-300))
        return replace(sample, old=sign * sample.old, new=sign * (sample.new - allowed))


def apply_gate(
    comparisons: Sequence[Comparison],
    limits: Sequence[Limit],
    metrics: Mapping[str | None, Metric],
    doubts: Sequence[Doubt],
    criteria: Criteria,
) -> Gate:
    """Fail on what is surely beyond its limit; pass only if all is surely within, and no doubt."""
    checks = _measured(list(_checks(comparisons, limits, metrics)), criteria)
    first = limits[0].share
    if fatal := [doubt for doubt in doubts if doubt.fails]:
        return Gate(first, "failed", fatal[0].summary)
    if offender := _worst_offender(checks, criteria):
        reason = (
            f"{_size(offender)}, and the whole interval is more than {percent(offender.limit)} "
            "worse"
        )
        return Gate(offender.limit, "failed", reason)
    if doubts:
        waiver = option("allow", doubts[0].note.code)
        return Gate(first, "undecided", f"{doubts[0].summary}. If that is intended, pass {waiver}")
    if unsettled := [c for c in checks if c.worse_by(criteria.margin)[1] > c.limit + 1e-12]:
        worst = max(unsettled, key=_excess)
        if not any(check.change and check.change.can_decide for check in checks):
            worst = replace(worst, place="")
        return Gate(worst.limit, "undecided", _why_unsettled(worst, criteria))
    if ANY in (limit.metric for limit in limits) and any(
        each.breakdown.endpoint_count > MOST_ENDPOINTS for each in comparisons
    ):
        return Gate(first, "undecided", f"only the {MOST_ENDPOINTS} busiest endpoints were tested")
    shares = {check.limit for check in checks}
    beyond = f"more than {percent(first)} worse" if len(shares) == 1 else "beyond its limit"
    subject = "the interval" if len(checks) == 1 else f"each of {len(checks):,} intervals"
    caveats = _untested(checks, limits) + out_of_reach((c.metric, c.limit) for c in checks)
    return Gate(first, "passed", f"{subject} rules out a change {beyond}{caveats}")


def out_of_reach(limits: Iterable[tuple[Metric, float]]) -> str:
    """A time can grow by 100%, but a rate that halves has fallen by only 50%."""
    names = {each.name: None for each, share in limits if each.direction == "higher" and share >= 1}
    advice = "cannot fall by more than 100%, so its limit tests nothing (half the speed is 50%)"
    return f"; {listing(names, 3)} {advice}" if names else ""


def _checks(
    comparisons: Sequence[Comparison], limits: Sequence[Limit], metrics: Mapping[str | None, Metric]
) -> Iterator[_Check]:
    """Under ``any``, a metric that has a limit of its own is held to that, on every endpoint."""
    several = len({each.sides.candidate.name for each in comparisons}) > 1
    named = {metrics[x.metric].name: x.share for x in limits if x.metric not in (ANY, None)}
    for each in comparisons:
        sides = each.sides
        place = " in ".join(filter(None, (sides.group, sides.candidate.name * several)))
        for limit in limits:
            if limit.metric == ANY:
                for where, part in _with_endpoints(each, place).items():
                    yield from (
                        _Check(part, metric, named.get(metric.name, limit.share), where)
                        for metric in _timings(part) or [each.metric]
                        if part is not sides or metric.name not in named
                    )
                continue
            yield _Check(sides, metrics[limit.metric], limit.share, place)
            is_by_throughput = limit.metric is None and each.metric.name == "throughput"
            if is_by_throughput and (latency := latency_if_paced(sides)):
                yield _Check(sides, latency, limit.share, place)


def _with_endpoints(comparison: Comparison, place: str) -> dict[str, Sides]:
    found, breakdown = {place: comparison.sides}, comparison.breakdown
    for name in (each.name for each in breakdown.endpoints if breakdown.endpoint_count > 1):
        found[f"{name} in {place}" if place else name] = breakdown.of_endpoint(name)
    return found


def _timings(sides: Sides) -> list[Metric]:
    """The usual ones, and the usual percentiles of load tools, if every run is long enough."""
    printed = [name for name in _ALSO_PRINTED if all(name in run.metrics for run in sides.runs)]
    usual = [each for each in usual_metrics(sides) if each.name in USUAL_TIMINGS]
    return [
        metric
        for metric in (*usual, *(metric_named(name, sides.runs) for name in printed if sides.runs))
        if metric.direction and not any(run.too_short_for(metric.name) for run in sides.runs)
    ]


def _untested(checks: Sequence[_Check], limits: Sequence[Limit]) -> str:
    """What a pass under ``any`` does not vouch for."""
    places = {check.place: check.sides for check in checks if ANY in (x.metric for x in limits)}
    short = [
        f"{name} of {place}" if place else name
        for place, sides in places.items()
        for name in ("p90", "p99")
        if not sides.baseline.single_timings and any(run.too_short_for(name) for run in sides.runs)
    ]
    return f"; the runs are too short to test {listing(short, 3)}" if short else ""


def _measured(checks: Sequence[_Check], criteria: Criteria) -> list[_Check]:
    return [
        replace(c, change=measure(c.sides, c.metric, c.sides.level(criteria.alpha, len(checks))))
        for c in checks
    ]


def _worst_offender(checks: Sequence[_Check], criteria: Criteria) -> _Check | None:
    """Of those whose own interval is beyond the limit, and not by the luck of one in many."""
    beyond = [c for c in checks if c.worse_by(criteria.margin)[0] > c.limit + 1e-12]
    if beyond and not all(check.sides.budget for check in checks):
        able = [check for check in checks if check.change and check.change.can_decide]
        samples = [check.beyond_the_limit() for check in able]
        own = [sample.one_sided_p() for sample in samples]
        found = dict(zip(able, adjusted(samples, own, one_sided=True), strict=True))
        if len(able) > 1:
            beyond = [check for check in beyond if significant(found[check], criteria.alpha / 2)]
    return max(beyond, key=_excess, default=None)


def _excess(check: _Check) -> float:
    return check.metric.sign * check.change.share - check.limit if check.change else math.inf


def _size(check: _Check) -> str:
    assert check.change is not None
    return f"{check.subject} changed by {check.change.in_figures()}"


def _why_unsettled(check: _Check, criteria: Criteria) -> str:
    if check.change is None:
        return f"{check.subject} could not be tested"
    if any(run.measured.window for run in check.sides.runs):
        return "stretches of a log cannot settle it"
    if (bounds := check.change.relative_bounds()) is None:
        return f"there are too few runs{f' of {check.place}' if check.place else ''}"
    limit, (least, _) = percent(check.limit), check.worse_by(criteria.margin)
    if least > check.limit:
        return f"{_size(check)}, but among so many comparisons that could be luck"
    interval = numbers.change_range(1 + bounds[0], 1 + bounds[1])
    is_coarse = check.change.rounding >= min(check.limit, criteria.margin) > 0
    allowing = ", allowing for the format's rounding," if is_coarse else ""
    return (
        f"the interval for {check.subject} ({interval}){allowing} includes a change {limit} worse"
    )
