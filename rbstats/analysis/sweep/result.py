"""The result of ``sweep``."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from rbstats.analysis.per_group import PartEntry
from rbstats.analysis.result import Entries, Entry, Record, Result, as_json, key
from rbstats.model import numbers
from rbstats.model.labels import as_number
from rbstats.model.metrics import Metric
from rbstats.model.units import Floats
from rbstats.phrases import listing
from rbstats.show.document import Block, Table
from rbstats.show.results import run_counts
from rbstats.stats.scalability import LEVELLED, NEAR_THE_TOP, scalability_law

_MOST_IN_A_HEADLINE = 6


@dataclass(frozen=True, eq=False, repr=False)
class Setting(Entry):
    """A batch's runs at one setting.

    Attributes:
        labels: The setting, such as ``{"threads": "4"}``.
        runs: How many runs it has.
        median: Their median.
        low, high: The ends of its interval, which needs three runs. That of the best setting
            allows for its having been picked.
        confidence: How often such an interval holds the true median.
        rank: 1 for the best median.
        may_be_best: Whether the runs leave it in the running.
    """

    labels: dict[str, str]
    runs: int
    median: float
    low: float | None
    high: float | None
    confidence: float | None
    rank: int
    may_be_best: bool
    _values: Floats

    @property
    def _number(self) -> float | None:
        return as_number(*self.labels.values()) if len(self.labels) == 1 else None

    @property
    def _in_words(self) -> str:
        return ", ".join(f"{label} {value}" for label, value in self.labels.items())

    @property
    def _in_brief(self) -> str:
        return " x ".join(self.labels.values())


@dataclass(frozen=True, eq=False, repr=False)
class ScalabilityFit(Entry):
    """The Universal Scalability Law, fitted to throughput. These describe the curve, not a run.

    Attributes:
        rate: The throughput at a load of 1.
        contention: The share of the work that queues.
        coherency: The cost of keeping workers in step.
        scatter: The typical gap between a run and the curve, as a share.
        top, top_at: The curve's highest point within the measured range, and the load there.
        near_top_at: The least load at which the curve reaches 90% of that.
        tops_out: Whether more load has stopped giving more throughput.
    """

    rate: float
    contention: float
    coherency: float
    scatter: float
    top: float
    top_at: float
    near_top_at: float
    tops_out: bool
    _is_poor: bool

    def _at(self, load: Floats) -> Floats:
        return scalability_law(load, self.rate, self.contention, self.coherency)


@dataclass(frozen=True, eq=False, repr=False)
class SweepBatch(PartEntry):
    """One batch across its settings.

    Attributes:
        group: Its value of ``per``, if the batches were split.
        settings: Each setting, from the smallest.
        fit: For throughput at four or more values of one numeric label, its curve.
        best: The labels of the setting with the best median.
        message: Which settings may be the best, in sentences.
    """

    settings: Entries[Setting]
    fit: ScalabilityFit | None
    _metric: Metric
    _can_tell: bool  # Whether the runs were enough to rule any setting out.

    @key
    def best(self) -> dict[str, str]:
        return self._ranked[0].labels

    @key
    def message(self) -> str:
        best, *others = self._ranked
        text = f"The best median is {self._quantity(best.median)}, at {best._in_words}."
        if not self._can_tell:
            return text
        if rivals := [each._in_brief for each in others if each.may_be_best]:
            label = f"{next(iter(best.labels))} " if len(best.labels) == 1 else ""
            text += f" The runs cannot tell it from {label}{listing(rivals, 12)}."
        else:
            text += " The runs tell it from every other setting."
        if self._tops_out:
            least = next(s for s in self.settings if s.median >= NEAR_THE_TOP * best.median)
            if least is not best:
                share = numbers.percent(round(least.median / best.median, 2))
                text += f" At {least._in_words} it already reaches {share} of that."
        return text

    @property
    def _ranked(self) -> list[Setting]:
        return sorted(self.settings, key=lambda setting: setting.rank)

    @property
    def _tops_out(self) -> bool:
        """The curve says so, and the last setting is no clear step up that it smoothed over."""
        if not (self.fit and self.fit.tops_out):
            return False
        before, last = self.settings[-2:]
        if last.rank > 1 or (self._can_tell and before.may_be_best):
            return True
        if not (before._number and last._number and before.median > 0):
            return True
        gain, load = last.median / before.median, last._number / before._number
        return math.log(gain) < LEVELLED * math.log(load)

    @property
    def _in_brief(self) -> str:
        """It quotes what was measured: a curve can rise above every run."""
        best = self._ranked[0]
        median = self._quantity(best.median)
        if self._tops_out:
            return f"tops out near {median}"
        if self.fit and best is self.settings[-1]:
            return f"is still rising at {median}"
        return f"did best at {best._in_words}, with {median}"

    def _quantity(self, value: float | None) -> str:
        return numbers.quantity(value, self._metric.unit, like=self._ranked[0].median)

    def _table(self) -> Table:
        settings = self.settings if len(self.best) == 1 else self._ranked
        levels = [each.confidence for each in settings if each.confidence]
        header = [*self.best, "runs", f"median {self._metric.name}", *["interval"] * bool(levels)]
        rows = [[*self._row(each)[: len(header)], self._mark(each)] for each in settings]
        footer = []
        if levels:
            footer.append(
                f"Intervals hold the true median at least {int(min(levels) * 100)}% of the time."
            )
        if self._ranked[0].confidence and len(settings) > 1:
            footer.append("That of the best is widened, as luck helps a setting to come first.")
        if self.fit and not self.fit._is_poor:
            footer.append(
                f"The Universal Scalability Law fits with contention {self.fit.contention:.3f} "
                f"and coherency {self.fit.coherency:.5f}."
            )
        return Table([*header, ""], rows, self.name, " ".join(footer), (len(header),))

    def _row(self, setting: Setting) -> list[str]:
        ends = numbers.MISSING
        if setting.low is not None:
            low = self._quantity(setting.low).partition(" ")[0]
            ends = f"{low} to {self._quantity(setting.high)}"
        return [*setting.labels.values(), str(setting.runs), self._quantity(setting.median), ends]

    def _mark(self, setting: Setting) -> str:
        if setting.rank == 1:
            return "best"
        return "may be best" if self._can_tell and setting.may_be_best else ""


@dataclass(frozen=True, eq=False, repr=False)
class SweepResult(Result):
    """A metric across settings.

    Attributes:
        over: The labels that were varied.
        metric, unit: What the settings are ranked by.
        batches: Each batch's ``settings``, its ``best`` and its ``fit``, by position or by name.
        notes: What to know before trusting this.
    """

    over: list[str]
    _entries: Sequence[SweepBatch]
    _metric: Metric
    _per: str | None

    @key
    def metric(self) -> str:
        return self._metric.name

    @key
    def unit(self) -> str | None:
        return self._metric.unit or None

    @key
    def batches(self) -> Entries[SweepBatch]:
        return Entries(self._entries)

    @property
    def headline(self) -> str:
        findings = [f"{each.name} {each._in_brief}" for each in self._entries]
        if (more := len(findings) - _MOST_IN_A_HEADLINE) > 0:
            findings[_MOST_IN_A_HEADLINE:] = [f"and {more} more"]
        subject = f"{self.metric} over {listing(self.over)}"
        return f"{subject}: {'; '.join(findings)} ({run_counts(self.inputs)})"

    def _blocks(self) -> list[Block]:
        return [block for each in self._entries for block in (each._table(), each.message)]

    def records(self) -> list[Record]:
        return [
            {"batch": batch.name, **row.pop("labels"), **row}
            for batch in self._entries
            for row in as_json(batch.settings)
        ]
