"""``capacity``: how many requests a second each setting can take, and which takes most."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, median
from typing import Any, Unpack

import numpy as np

from rbstats.analysis import quality
from rbstats.analysis.boots import CAPACITY, Boot, Bottleneck, boots_of
from rbstats.analysis.compare.api import compare
from rbstats.analysis.compare.change import DECIDED
from rbstats.analysis.compare.result import CompareResult, Comparison
from rbstats.analysis.gate import ANY, Gate, Limits, limits_in
from rbstats.analysis.inputs import ALPHA, MARGIN, Arranged, Input, Selection, arrange, check_alpha
from rbstats.analysis.metrics import request_profile
from rbstats.analysis.objective import RATE, STAGE, Objective, Objectives, objectives_in, rate_of
from rbstats.analysis.result import BatchEntry, Entries, Entry, Record, Result, as_json, key
from rbstats.errors import UsageError
from rbstats.model.batch import Batch, joined
from rbstats.model.findings import Finding
from rbstats.model.metrics import percentile_level
from rbstats.model.run import Run
from rbstats.model.units import BYTES, parse_unit
from rbstats.phrases import excerpt, listing, option
from rbstats.read.screening import failed_requests, no_usable_run
from rbstats.stats import winner
from rbstats.stats.capacity import typical

_OF_A_BOOT = (CAPACITY, "pss", "rss", "startup")  # What can be compared, whatever the rates were.
_NO_SETTING = {"variant", "block", "seed", "order", "concurrency", "warmup_iterations", STAGE, RATE}
_MUCH_OF_THE_CORES = 0.1
_MOST_POINTS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Point(Entry):
    """The runs at one ``rate``, or near it. ``latency`` is the first objective's percentile.

    ``errors`` counts the requests that failed, and ``holds`` says whether they met every
    objective, mostly with no error and no growing queue. A rate of 0 is one request at a time.
    """

    rate: float
    p50: float | None
    p90: float | None
    p99: float | None
    errors: int
    latency: float | None
    holds: bool


@dataclass(frozen=True, eq=False, repr=False)
class CapacityBatch(BatchEntry):
    """One setting or revision. ``kept`` and ``rejected`` count its boots.

    Attributes:
        labels: Its setting, such as ``{"threads": "4"}``.
        capacity, low, high: Requests a second, with the interval. ``high`` is None if no rate was
            too much for it, and both are if it left a race too early to have one. Where fresh
            boots confirmed a race, only they count.
        may_be_best: Whether the runs leave it in the running.
        ruled_out: Why it cannot win: ``memory``, ``not-comparable`` or ``failed``; else None.
        pss: Its memory under load, in bytes: the PSS, or the RSS where that is unknown.
        limit: What holds it back: ``cores``, ``threads`` or ``waiting``; None if that is unknown.
        curve: A :class:`Point` for each rate.
    """

    boots: Sequence[Boot] = field(repr=False)  # Those that count.
    labels: dict[str, str]
    capacity: float | None
    low: float | None
    high: float | None
    pss: float | None
    limit: Bottleneck | None
    curve: Entries[Point]
    may_be_best: bool = False
    ruled_out: str | None = None

    def under_load(self, metric: str) -> float | None:
        """The median over the runs that missed the objective, or else over all."""
        stretches = [pair for boot in self.boots for pair in boot.stretches.items()]
        runs = [run for run, x in stretches if not x.holds] or [run for run, _ in stretches]
        values = [run.metrics[metric].value for run in runs if metric in run.metrics]
        return median(values) if values else None


@dataclass(frozen=True, eq=False, repr=False)
class CapacityResult(Result):
    """What :func:`rbstats.capacity` found.

    Attributes:
        slo: Each objective's ``percentile`` and ``seconds``.
        batches: A :class:`CapacityBatch` for each setting or revision, by position or by name.
        best: The name of the one with the most capacity, of those that are not ruled out.
        comparisons: Each against the first; after a race, only its winner, on fresh boots.
        gate: Its ``status``, ``threshold``, ``code`` and ``reason``; None without a limit.
    """

    words = "capacity"

    slo: Entries[Objective]
    batches: Entries[CapacityBatch] = field()
    best: str | None
    compared: CompareResult | None = field(repr=False)

    @key
    def comparisons(self) -> Entries[Comparison]:
        return Entries(self.compared.comparisons if self.compared else ())

    @key
    def gate(self) -> Gate | None:
        return self.compared.gate if self.compared else None

    def records(self) -> list[Record]:
        """A row for each batch."""
        names = ("capacity", "low", "high", "may_be_best", "ruled_out", "pss", "limit")
        return [
            {
                "batch": x.name,
                **x.labels,
                "boots": x.kept,
                **{n: as_json(getattr(x, n)) for n in names},
            }
            for x in self.batches
        ]


def capacity(
    *inputs: Input,
    slo: Objectives | None,
    max_memory: float | str | None = None,
    baseline: str | None = None,
    alpha: float = ALPHA,
    margin: float = MARGIN,
    fail_if_worse: Limits | None = None,
    allow: str | Sequence[str] | None = None,
    **selection: Unpack[Selection],
) -> CapacityResult:
    """Of runs that exist. :func:`rbstats.capacity` describes the arguments."""
    check_alpha(alpha)
    objectives, most_memory = objectives_in(slo or ""), memory_in(max_memory)
    arranged = arrange(inputs, selection, baseline=baseline)
    batches = _servers(arranged.batches)
    boots = {batch.name: boots_of(batch, objectives) for batch in batches}
    options: dict[str, Any] = {"metric": CAPACITY, "baseline": baseline, "allow": allow}
    options |= {"alpha": alpha, "margin": margin, "fail_if_worse": gate_limits(fail_if_worse)}
    fresh = {name: own for name in boots if (own := [x for x in boots[name] if x.is_fresh])}
    raced = {name: own for name in boots if (own := [x for x in boots[name] if not x.is_fresh])}
    if fail_if_worse is not None and len(batches) < 2:
        raise UsageError(f"a gate needs two sides. Add {option('git')} and two revisions.")
    every = _compared(batches, raced, options)
    compared = _compared(batches, fresh, options | {"baseline": None}) or every

    labels = _labels(boots)
    entries = [
        _entry(batch, (raced | fresh)[batch.name], boots[batch.name], labels[batch.name], alpha)
        for batch in batches
    ]
    if not any(entry.kept for entry in entries):
        raise UsageError(no_usable_run(entries[0].batch))
    if most_memory and not any(entry.pss for entry in entries):
        raise UsageError(f"these runs do not show memory. Leave out {option('max_memory')}.")
    unlike = {
        each.candidate
        for each in (
            *(every.comparisons if every else ()),
            *(compared.comparisons if compared else ()),
        )
        if any(cause.code != "limit-not-reached" for cause in each.unlike)
    }
    entries = [replace(x, ruled_out=_why_ruled_out(x, most_memory, unlike)) for x in entries]
    entries, best = _ranked(entries, boots, set(fresh), compared, alpha)
    findings = [x for x in arranged.findings if x.code != "shell-expanded" or len(batches) > 1]
    findings += _findings(batches, entries, compared)
    if best and next(x for x in entries if x.name == best).kept > 2:
        # Beside a real interval, the range of two boots would pass for one.
        entries = [
            replace(x, low=None, high=None) if x.kept < 3 and x.high and x.capacity else x
            for x in entries
        ]
    return CapacityResult(
        [entry.batch for entry in entries], findings, Entries(objectives), Entries(entries), best,
        compared,
    )  # fmt: skip


def memory_in(given: float | str | None) -> float | None:
    """Bytes, from a number or from ``512MB``."""
    if not isinstance(given, str):
        return given
    name = given.strip().lstrip("0123456789.")
    digits, unit = given.strip().removesuffix(name), parse_unit(name.strip())
    if unit is None or unit.base != BYTES or not digits.replace(".", "", 1).isdecimal():
        raise UsageError(
            f"{excerpt(given)} is no size. Give it with its unit, as in "
            f"{option('max_memory', '512MiB')}."
        )
    return unit.convert(float(digits))


def gate_limits(given: Limits | None) -> list[str] | None:
    """Timings differ with the rates that a search happened to try, so they cannot be limited."""
    limits = {CAPACITY if x.metric in (None, ANY) else x.metric: x.share for x in limits_in(given)}
    if unfit := limits.keys() - set(_OF_A_BOOT):
        raise UsageError(
            f"{option('fail_if_worse')} can limit {listing(_OF_A_BOOT)} here, but not "
            f"{listing(unfit)}. For a timing at one rate, use versus with {option('rate')}."
        )
    return [f"{name}={100 * share:g}%" for name, share in limits.items()] or None


def _servers(batches: Sequence[Batch]) -> Sequence[Batch]:
    """A file for each rate is one server rather than many."""
    if any(STAGE in run.labels for run in batches[0].members):  # We recorded them.
        return [batches[0].named(batches[0].variants[0])] if len(batches) == 1 else batches
    rates = [[rate_of(run) or 0.0 for run in batch.members] for batch in batches]
    if len(batches) > 1 and any(max(own) > 1.05 * min(own) for own in rates):
        return batches
    return [joined("the server", batches)]


def _as_runs(batch: Batch, boots: Sequence[Boot]) -> Batch:
    runs = (boot.as_run() for boot in boots)
    return batch.with_runs([run.with_fields(id=str(n)) for n, run in enumerate(runs, 1)])


def _compared(
    batches: Sequence[Batch], boots: dict[str, list[Boot]], options: dict[str, Any]
) -> CompareResult | None:
    sides = [_as_runs(batch, boots[batch.name]) for batch in batches if batch.name in boots]
    if len(sides) < 2 or (not sides[0].kept and not options["fail_if_worse"]):
        return None
    if not options["fail_if_worse"] and len(sides := [x for x in sides if x.kept]) < 2:
        return None
    result = compare(Arranged(sides, [], []), **options)
    comparisons = (
        replace(each, others=[x for x in each.others if x.metric in _OF_A_BOOT])
        for each in result.comparisons
    )
    return replace(result, comparisons=Entries(comparisons))


def _labels(boots: dict[str, list[Boot]]) -> dict[str, dict[str, str]]:
    """Those that all of a batch's runs share."""
    found = {}
    for name, own in boots.items():
        runs = [run for boot in own for run in (boot.idle, *boot.loaded) if run]
        shared = (x for x in runs[0].labels.items() if all(x in r.labels.items() for r in runs))
        found[name] = {label: value for label, value in shared if label not in _NO_SETTING}
    return found


def _entry(
    batch: Batch,
    counted: Sequence[Boot],
    every: Sequence[Boot],
    labels: dict[str, str],
    alpha: float,
) -> CapacityBatch:
    runs, kept = _as_runs(batch, counted), [boot for boot in counted if not boot.is_lost]
    rate = low = high = None
    if kept:
        rate, low, high = typical([boot.limit for boot in kept], alpha)
        high = high if high < math.inf else None
    memory = runs.values("pss") if runs.measurements("pss") else runs.values("rss")
    limits = Counter(filter(None, (boot.bottleneck() for boot in kept)))
    return CapacityBatch(
        runs, kept, labels, rate, low, high,
        pss=float(np.median(memory)) if len(memory) else None,
        limit=limits.most_common(1)[0][0] if limits and rate and high else None,
        curve=Entries(_curve(kept, [boot for boot in every if not boot.is_lost])),
    )  # fmt: skip


def _curve(boots: Sequence[Boot], every: Sequence[Boot]) -> Iterator[Point]:
    """Of the boots that count, so that it agrees with their capacity. The others add low rates."""
    stretches = {run: each for boot in boots for run, each in boot.stretches.items()}
    least = min((each.rate for each in stretches.values()), default=0)
    stretches |= {run: x for boot in every for run, x in boot.stretches.items() if x.rate < least}
    idle = {boot.idle: False for boot in boots if boot.idle}
    at = {0.0: idle} if idle else {}  # Whether each run failed.
    for near in _near_ones(
        {x.rate for x in stretches.values()}, _MOST_POINTS if idle else math.inf
    ):
        own = {run: x for run, x in stretches.items() if x.rate in near}
        rate = float(f"{fmean(x.rate for x in own.values()):.3g}") if len(near) > 1 else near[0]
        at[rate] = {run: x.failed for run, x in own.items()}
    for rate, runs in at.items():
        goals, errors = boots[0].objectives, sum(map(failed_requests, runs))
        names = ("p50", "p90", "p99", *(each.percentile for each in goals))
        p50, p90, p99, *asked = (_percentile(list(runs), name) for name in names)
        is_met = all(x is not None and x <= y.seconds for x, y in zip(asked, goals, strict=True))
        yield Point(
            rate, p50, p90, p99, errors, asked[0], is_met and 2 * sum(runs.values()) < len(runs)
        )


def _near_ones(rates: set[float], most: float) -> list[list[float]]:
    """A search tries many rates once each, and one short stretch's percentiles are mostly noise."""
    groups = [[rate] for rate in sorted(rates)]
    while len(groups) > most:
        n = min(range(len(groups) - 1), key=lambda n: groups[n + 1][-1] / groups[n][0])
        groups[n : n + 2] = [groups[n] + groups[n + 1]]
    return groups


def _percentile(runs: Sequence[Run], name: str) -> float | None:
    """Of the pooled requests; for summaries, the median of what was printed."""
    answered = (run for run in runs if run.metrics and run.request_count != 0)
    timed = Batch("", tuple(run.with_outcome(rejection=None) for run in answered))
    return request_profile(timed, [percentile_level(name) or 0]).values[0]


def _why_ruled_out(entry: CapacityBatch, most_memory: float | None, unlike: set[str]) -> str | None:
    if entry.rejected >= entry.kept:
        return "failed"
    if entry.name in unlike:
        return "not-comparable"
    return "memory" if most_memory and (entry.pss or 0) > most_memory else None


def _ranked(
    entries: list[CapacityBatch],
    boots: dict[str, list[Boot]],
    fresh: set[str],
    compared: CompareResult | None,
    alpha: float,
) -> tuple[list[CapacityBatch], str | None]:
    """With ``may_be_best``, and the best one's name. Fresh boots choose, if there are any."""
    able = [entry for entry in entries if not entry.ruled_out and entry.capacity]
    if not able:
        return entries, None
    best = max(able, key=lambda entry: (entry.name in fresh, entry.capacity))
    rates = [[x.limit.rate for x in boots[entry.name] if x.limit.rate] for entry in able]
    is_behind = winner.surely_behind([np.array(each) for each in rates], alpha)
    behind = {
        x.name: is_it and x.high is not None for x, is_it in zip(able, is_behind, strict=True)
    }
    for each in compared.comparisons if compared else ():  # What was tested goes by its verdict.
        other = {each.baseline: each.candidate, each.candidate: each.baseline}.get(best.name)
        if other in behind and (each.verdict in DECIDED or len(able) == 2 or fresh):
            behind[other] = each.verdict in DECIDED
    if not fresh and len(able) > 2 and len(best.boots) > 2:  # It was chosen for being lucky, too.
        low = typical([boot.limit for boot in best.boots], alpha / len(able))[1]
        entries = [replace(x, low=low) if x is best else x for x in entries]
    behind[best.name] = False
    return [replace(x, may_be_best=not behind.get(x.name, True)) for x in entries], best.name


def _findings(
    batches: Sequence[Batch], entries: Sequence[CapacityBatch], compared: CompareResult | None
) -> Iterator[Finding]:
    """Of a comparison, only the doubts: its other notes are about timings."""
    yield from (each for each in (compared.findings if compared else ()) if each.blocks)
    yield from quality.findings_of([entry.batch for entry in entries])
    yield from (x for x in quality.loading_notes(batches) if x.code == "errors-unchecked")
    bracketed = [entry for entry in entries if entry.capacity and entry.high]
    if bracketed and all(entry.kept < 3 for entry in bracketed):
        yield Finding("few-boots")
    for entry in bracketed:
        share = entry.under_load("generator_share") or 0
        could_use_all = entry.under_load("cores_usable") == entry.under_load("cores")
        if share > _MUCH_OF_THE_CORES and could_use_all and entry.limit in ("cores", None):
            yield Finding("cores-shared", share=round(share, 2)).at(entry.name * (len(entries) > 1))
