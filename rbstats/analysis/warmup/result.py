"""The result of ``warmup``."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from rbstats.analysis.per_group import PartEntry
from rbstats.analysis.result import Entries, Entry, Record, Result, key
from rbstats.model import numbers
from rbstats.model.metrics import Metric
from rbstats.model.units import SECONDS, Floats
from rbstats.phrases import counted, listing, option
from rbstats.show.document import Block, Table
from rbstats.show.results import run_counts
from rbstats.stats.curves import r_squared
from rbstats.stats.warmup import Kind, Warmup

_COLUMNS = ("onset", "onset_low", "onset_high", "steady", "unit", "time_lost", "discard")


@dataclass(frozen=True, eq=False, repr=False)
class CurveFit(Entry):
    """One model of the typical time at each request.

    Attributes:
        model: ``constant``, ``linear``, ``exponential``, ``power-law`` or ``steps``.
        parameters: The model's own, in seconds and requests.
        r_squared: The share of the variance that it explains.
        score: Its misfit, plus a penalty for each parameter. The lowest wins.
    """

    model: str
    parameters: Mapping[str, Any]
    r_squared: float | None
    score: float


@dataclass(frozen=True, eq=False, repr=False)
class WarmupBatch(PartEntry):
    """One batch's warmup. What needs a steady state is None without one.

    Attributes:
        kind: ``flat``, ``warmup``, ``slowdown``, ``no-steady-state`` or ``too-short``.
        onset: The request from which the typical timing stays within 5% of ``steady``.
        onset_low, onset_high: The ends of its 95% interval, which needs four runs.
        steady, unit: The level at which it settles.
        discard: How many of a run's measured requests precede the onset, as ``warmup=`` takes.
        time_lost: The seconds that a typical run took beyond its steady pace, up to the onset.
        warmup_cost: The same up to the latest onset of any batch, as ``compare`` tests it.
        fit, other_fits: The best curve, and the others from the next best.
        group: Its value of ``per``, if the batches were split.
    """

    _warmup: Warmup | None  # Its curve is a time, never a rate.
    _interval: tuple[int, int] | None = None
    discard: int | None = None
    time_lost: float | None = None
    warmup_cost: float | None = None
    _metric: Metric | None = None

    @key
    def kind(self) -> Kind:
        return self._warmup.kind if self._warmup else "too-short"

    @key
    def onset(self) -> int | None:
        return self._warmup.onset if self._warmup else None

    @key
    def onset_low(self) -> int | None:
        return self._interval[0] if self._interval else None

    @key
    def onset_high(self) -> int | None:
        return self._interval[1] if self._interval else None

    @key
    def steady(self) -> float | None:
        steady = self._warmup.steady if self._warmup else None
        return 1 / steady if steady and self._is_rate else steady

    @key
    def unit(self) -> str:
        return self._metric.unit if self._metric else SECONDS

    @key
    def fit(self) -> CurveFit | None:
        return next(iter(self._fits()), None)

    @key
    def other_fits(self) -> Entries[CurveFit]:
        return Entries(self._fits()[1:])

    def _fits(self) -> list[CurveFit]:
        if (found := self._warmup) is None:
            return []
        return [
            CurveFit(curve.model, curve.parameters, r_squared(curve, found.points), curve.score)
            for curve in found.curves
        ]

    @property
    def _is_rate(self) -> bool:
        return self._metric is not None and self._metric.direction == "higher"

    def _in_own_unit(self, times: Floats) -> Floats:
        return 1 / times if self._is_rate else times

    @property
    def _in_brief(self) -> str:
        return self.kind + (f" until request {self.onset:,}" if self.onset else "")


@dataclass(frozen=True, eq=False, repr=False)
class WarmupResult(Result):
    """When each batch reaches its steady state.

    Attributes:
        advice: How many requests to discard, in a sentence.
        batches: Each batch's ``kind``, ``onset`` and ``fit``, by position or by name.
        over, metric: In a fit of whole runs, the label of their warmup counts and what was fitted.
        notes: What to know before trusting this.
    """

    over: str | None
    _entries: Sequence[WarmupBatch]
    _metric: Metric | None
    _per: str | None

    @key
    def metric(self) -> str | None:
        return self._metric.name if self._metric else None

    @key
    def batches(self) -> Entries[WarmupBatch]:
        return Entries(self._entries)

    @key
    def advice(self) -> str:
        if unsettled := [each.name for each in self._entries if each.discard is None]:
            longer = "a wider range of warmup counts" if self.over else "longer runs"
            return f"No steady state is in sight for {listing(unsettled)}: record {longer}."
        count = max(each.discard or 0 for each in self._entries)
        requests = counted(count, "request")
        if self.over and count:
            return (
                f"Warm up with at least {requests}. That brings the {self.metric} of a whole run "
                "within 5% of steady, although its first requests may still be slow."
            )
        if self.over:
            return "These runs show no gain from warming up."
        if count:
            alike = ", on every side alike" if len(self._entries) > 1 else ""
            return f"Discard the first {requests} of each run{alike}: {option('warmup', count)}."
        if any(each.onset for each in self._entries):
            return "Discard nothing: the recorded warmup requests already cover the onset."
        return "Discard nothing."

    @property
    def headline(self) -> str:
        classes = "; ".join(f"{each.name}: {each._in_brief}" for each in self._entries)
        return f"{classes} ({run_counts(self.inputs)})"

    def _blocks(self) -> list[Block]:
        rows = [_fit_row(each.name, each.fit) for each in self._entries if each.fit]
        if not rows:
            return [self.advice]
        header = ["", "model", "typical time at request i", "R^2"]
        return [self.advice, self._table(), _filled(header, rows, "Best fit", words=(0, 1, 2))]

    def _table(self) -> Table:
        steady = f"steady {self.metric}" if self.metric else "steady"
        header = ["", "class", "onset", "95% interval", steady, "time lost"]
        footer = "From the onset on, the typical timing stays within 5% of its steady level."
        if self.over:
            footer = f"After that many warmup requests, the fit stays within 5% of {steady}."
        elif len({each.onset for each in self._entries} - {None}) > 1:
            footer += " Time lost is counted up to the latest onset, for every side alike."
        return _filled(header, list(map(_row, self._entries)), footer=footer, words=(0, 1))

    def records(self) -> list[Record]:
        return [
            {
                "name": each.name,
                "class": each.kind,
                **{column: getattr(each, column) for column in _COLUMNS},
                "model": each.fit.model if each.fit else None,
                "warmup_cost": each.warmup_cost,
            }
            for each in self._entries
        ]


def _filled(
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    title: str = "",
    *,
    footer: str = "",
    words: Sequence[int],
) -> Table:
    """A table without the columns that no row has a number for."""
    kept = [
        i for i in range(len(header)) if i in words or {r[i] for r in rows} != {numbers.MISSING}
    ]
    header, *rows = ([row[i] for i in kept] for row in (header, *rows))
    return Table(header, rows, title, footer, words)


def _row(batch: WarmupBatch) -> list[str]:
    return [
        batch.name,
        batch.kind,
        numbers.MISSING if batch.onset is None else f"{batch.onset:,}",
        "{:,} to {:,}".format(*batch._interval) if batch._interval else numbers.MISSING,
        numbers.quantity(batch.steady, batch.unit),
        numbers.quantity(batch.warmup_cost, SECONDS),
    ]


def _fit_row(name: str, fit: CurveFit) -> list[str]:
    explains = fit.model != "constant" and fit.r_squared is not None
    return [name, fit.model, _formula(fit), f"{fit.r_squared:.2f}" if explains else numbers.MISSING]


def _formula(fit: CurveFit) -> str:
    def time(seconds: float) -> str:
        return numbers.quantity(seconds, SECONDS)

    def term(seconds: float) -> str:
        return f"{'-' if seconds < 0 else '+'} {time(abs(seconds))}"

    p = fit.parameters
    if fit.model == "steps":
        stages = zip_longest(p["levels"], p["breaks"])
        return ", ".join(time(level) + (f" until {end:,}" if end else "") for level, end in stages)
    if fit.model == "linear":
        return f"{time(p['level'])} {term(p['slope'])} * i"
    if fit.model == "exponential":
        return f"{time(p['level'])} {term(p['amplitude'])} * exp(-i/{numbers.figures(p['tau'])})"
    if fit.model == "power-law":
        return f"{time(p['level'])} {term(p['amplitude'])} / (i+1)^{p['exponent']:.2f}"
    return time(p["level"])
