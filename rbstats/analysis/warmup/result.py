"""The result of ``warmup``."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from rbstats.analysis.result import Record, Result, batch_fields, run_counts
from rbstats.analysis.warmup.finding import Finding
from rbstats.model.metrics import Metric
from rbstats.model.units import SECONDS
from rbstats.phrases import counted, listing
from rbstats.render import numbers
from rbstats.render.document import Block, Table
from rbstats.stats.curves import Curve, r_squared


@dataclass(frozen=True, eq=False, repr=False)
class WarmupResult(Result):
    findings: Sequence[Finding]
    over: str | None
    metric: Metric | None

    @property
    def unit(self) -> str:
        return self.metric.unit if self.metric else SECONDS

    @property
    def headline(self) -> str:
        classes = "; ".join(f"{each.batch.name}: {in_brief(each)}" for each in self.findings)
        return f"{classes} ({run_counts(self.batches)})"

    def blocks(self) -> list[Block]:
        fitted = [each for each in self.findings if each.settling]
        if not fitted:
            return [self._advice()]
        steady = f"steady {self.metric.name}" if self.metric else "steady"
        header = ["", "class", "onset", "95% interval", steady, "time lost"]
        rows = [self._row(each) for each in self.findings]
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

    def _row(self, finding: Finding) -> list[str]:
        return [
            finding.batch.name,
            finding.kind,
            numbers.MISSING if finding.onset is None else f"{finding.onset:,}",
            "{:,} to {:,}".format(*finding.interval) if finding.interval else numbers.MISSING,
            numbers.quantity(finding.steady, self.unit),
            numbers.quantity(finding.time_lost, SECONDS),
        ]

    def _advice(self) -> str:
        if unsettled := [each.batch.name for each in self.findings if each.discard is None]:
            longer = "a wider range of warmup counts" if self.over else "longer runs"
            return f"No steady state is in sight for {listing(unsettled)}: record {longer}."
        count = max(each.discard or 0 for each in self.findings)
        requests = counted(count, "request")
        if self.over:
            return (
                f"Warm up with {requests}." if count else "These runs show no gain from warming up."
            )
        if count:
            alike = ", on every side alike" if len(self.findings) > 1 else ""
            return f"Discard the first {requests} of each run{alike}: --warmup {count}."
        if any(each.onset for each in self.findings):
            return "Discard nothing: the recorded warmup requests already cover the onset."
        return "Discard nothing."

    def fields(self) -> Record:
        batches = [
            {**batch_fields(each.batch), **self._flat(each), **_fit_fields(each)}
            for each in self.findings
        ]
        metric = self.metric.name if self.metric else None
        return {"over": self.over, "metric": metric, "advice": self._advice(), "batches": batches}

    def _flat(self, finding: Finding) -> Record:
        low, high = finding.interval or (None, None)
        return {
            "name": finding.batch.name,
            "class": finding.kind,
            "onset": finding.onset,
            "onset_low": low,
            "onset_high": high,
            "steady": finding.steady,
            "unit": self.unit,
            "time_lost": finding.time_lost,
            "discard": finding.discard,
        }

    def records(self) -> list[Record]:
        return [
            self._flat(each) | {"model": each.settling.curves[0].model if each.settling else None}
            for each in self.findings
        ]


def in_brief(finding: Finding) -> str:
    return finding.kind + (f" until request {finding.onset:,}" if finding.onset else "")


def _fit_fields(finding: Finding) -> Record:
    if (settling := finding.settling) is None:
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


def _fit_row(finding: Finding) -> list[str]:
    assert finding.settling is not None
    curve = finding.settling.curves[0]
    explained = None if curve.model == "constant" else r_squared(curve, finding.settling.points)
    goodness = numbers.MISSING if explained is None else f"{explained:.2f}"
    return [finding.batch.name, curve.model, _formula(curve), goodness]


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
