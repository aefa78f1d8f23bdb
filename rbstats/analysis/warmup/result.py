"""The result of ``warmup``."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from rbstats.analysis.result import Record, Result, batch_fields, run_counts
from rbstats.analysis.warmup.assess import Assessment
from rbstats.model.metrics import Metric
from rbstats.model.units import SECONDS
from rbstats.phrases import counted, listing
from rbstats.render import numbers
from rbstats.render.document import Block, Table
from rbstats.stats.curves import Curve, r_squared


@dataclass(frozen=True, eq=False, repr=False)
class WarmupResult(Result):
    assessments: Sequence[Assessment]
    over: str | None
    metric: Metric | None

    @property
    def unit(self) -> str:
        return self.metric.unit if self.metric else SECONDS

    @property
    def headline(self) -> str:
        classes = "; ".join(f"{each.batch.name}: {each.in_brief}" for each in self.assessments)
        return f"{classes} ({run_counts(self._batches)})"

    def _blocks(self) -> list[Block]:
        fitted = [each for each in self.assessments if each.settling]
        if not fitted:
            return [self._advice()]
        steady = f"steady {self.metric.name}" if self.metric else "steady"
        header = ["", "class", "onset", "95% interval", steady, "time lost"]
        rows = [self._row(each) for each in self.assessments]
        footer = "From the onset on, the typical timing stays within 5% of its steady level."
        if self.over:
            header, rows = header[:-1], [row[:-1] for row in rows]
            footer = f"After that many warmup requests, the fit stays within 5% of {steady}."
        fits = [_fit_row(each) for each in fitted]
        return [
            Table(header, rows, footer=footer, words=(0, 1)),
            Table(
                ["", "model", "typical time at request i", "R^2"], fits, "Best fit", "", (0, 1, 2)
            ),
            self._advice(),
        ]

    def _row(self, assessment: Assessment) -> list[str]:
        return [
            assessment.batch.name,
            assessment.kind,
            numbers.MISSING if assessment.onset is None else f"{assessment.onset:,}",
            "{:,} to {:,}".format(*assessment.interval) if assessment.interval else numbers.MISSING,
            numbers.quantity(assessment.steady, self.unit),
            numbers.quantity(assessment.time_lost, SECONDS),
        ]

    def _advice(self) -> str:
        if unsettled := [each.batch.name for each in self.assessments if each.discard is None]:
            longer = "a wider range of warmup counts" if self.over else "longer runs"
            return f"No steady state is in sight for {listing(unsettled)}: record {longer}."
        count = max(each.discard or 0 for each in self.assessments)
        requests = counted(count, "request")
        if self.over:
            return (
                f"Warm up with {requests}." if count else "These runs show no gain from warming up."
            )
        if count:
            alike = ", on every side alike" if len(self.assessments) > 1 else ""
            return f"Discard the first {requests} of each run{alike}: --warmup {count}."
        if any(each.onset for each in self.assessments):
            return "Discard nothing: the recorded warmup requests already cover the onset."
        return "Discard nothing."

    def _fields(self) -> Record:
        batches = [
            {**batch_fields(each.batch), **self._flat(each), **_fit_fields(each)}
            for each in self.assessments
        ]
        metric = self.metric.name if self.metric else None
        return {"over": self.over, "metric": metric, "advice": self._advice(), "batches": batches}

    def _flat(self, assessment: Assessment) -> Record:
        low, high = assessment.interval or (None, None)
        return {
            "name": assessment.batch.name,
            "class": assessment.kind,
            "onset": assessment.onset,
            "onset_low": low,
            "onset_high": high,
            "steady": assessment.steady,
            "unit": self.unit,
            "time_lost": assessment.time_lost,
            "discard": assessment.discard,
        }

    def _records(self) -> list[Record]:
        return [
            self._flat(each) | {"model": each.settling.curves[0].model if each.settling else None}
            for each in self.assessments
        ]


def _fit_fields(assessment: Assessment) -> Record:
    if (settling := assessment.settling) is None:
        return {"fit": None, "other_fits": []}
    best, *others = (
        {
            "model": curve.model,
            "parameters": dict(curve.parameters),
            "r_squared": r_squared(curve, settling.points),
            "score": curve.score,
        }
        for curve in settling.curves
    )
    return {"fit": best, "other_fits": others}


def _fit_row(assessment: Assessment) -> list[str]:
    assert assessment.settling is not None
    curve = assessment.settling.curves[0]
    explained = None if curve.model == "constant" else r_squared(curve, assessment.settling.points)
    goodness = numbers.MISSING if explained is None else f"{explained:.2f}"
    return [assessment.batch.name, curve.model, _formula(curve), goodness]


def _formula(curve: Curve) -> str:
    def time(seconds: float) -> str:
        return numbers.quantity(seconds, SECONDS)

    def term(seconds: float) -> str:
        return f"{'-' if seconds < 0 else '+'} {time(abs(seconds))}"

    p = curve.parameters
    if curve.model == "steps":
        stages = zip_longest(p["levels"], p["breaks"])
        return ", ".join(time(level) + (f" until {end:,}" if end else "") for level, end in stages)
    if curve.model == "linear":
        return f"{time(p['level'])} {term(p['slope'])} * i"
    if curve.model == "exponential":
        return f"{time(p['level'])} {term(p['amplitude'])} * exp(-i/{numbers.figures(p['tau'])})"
    if curve.model == "power-law":
        return f"{time(p['level'])} {term(p['amplitude'])} / (i+1)^{p['exponent']:.2f}"
    return time(p["level"])
