"""The result of ``sweep``."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from rbstats.analysis.result import Record, Result, batch_fields, run_counts
from rbstats.analysis.sweep.series import Series, Setting
from rbstats.model.metrics import Metric
from rbstats.phrases import listing
from rbstats.render import numbers
from rbstats.render.document import Block, Table


@dataclass(frozen=True, eq=False, repr=False)
class SweepResult(Result):
    labels: Sequence[str]
    metric: Metric
    series: Sequence[Series]

    @property
    def headline(self) -> str:
        findings = "; ".join(f"{each.batch.name} {self.in_brief(each)}" for each in self.series[:6])
        more = f"; and {len(self.series) - 6} more" if len(self.series) > 6 else ""
        subject = f"{self.metric.name} over {listing(self.labels)}"
        return f"{subject}: {findings}{more} ({run_counts(self._batches)})"

    def in_brief(self, series: Series) -> str:
        if (fit := series.fit) is None:
            return f"did best at {self._named(series.best)}"
        top = numbers.quantity(fit.top, self.metric.unit)
        return f"tops out near {top}" if fit.tops_out else f"is still rising at {top}"

    def _named(self, setting: Setting) -> str:
        pairs = zip(self.labels, setting.key, strict=True)
        return ", ".join(f"{label} {value}" for label, value in pairs)

    def _blocks(self) -> list[Block]:
        return [block for each in self.series for block in (self._table(each), self._meaning(each))]

    def _table(self, series: Series) -> Table:
        def quantity(value: float | None) -> str:
            return numbers.quantity(value, self.metric.unit, like=series.best.median.estimate)

        def row(setting: Setting) -> list[str]:
            median, mark = setting.median, ""
            if setting.rank == 1 or (series.testable and setting.contends):
                mark = "best" if setting.rank == 1 else "may be best"
            ends = numbers.MISSING
            if median.low is not None:
                ends = f"{quantity(median.low).partition(' ')[0]} to {quantity(median.high)}"
            return [*setting.key, str(len(setting.values)), quantity(median.estimate), ends, mark]

        settings = series.settings
        if len(self.labels) > 1:
            settings = sorted(settings, key=lambda setting: setting.rank)
        header = [*self.labels, "runs", f"median {self.metric.name}", "interval", ""]
        levels = [each.median.confidence for each in settings if each.median.confidence]
        footer = ""
        if levels:
            footer = (
                f"Intervals hold the true median at least {int(min(levels) * 100)}% of the time."
            )
        return Table(
            header, list(map(row, settings)), series.batch.name, footer, (len(header) - 1,)
        )

    def _meaning(self, series: Series) -> str:
        rivals = sum(each.contends for each in series.settings) - 1
        text = f"The best median is at {self._named(series.best)}"
        if not series.testable:
            text += "."
        elif rivals:
            text += f"; the runs cannot tell it from {rivals} of the other settings."
        else:
            text += ", and the runs tell it from every other setting."
        if (fit := series.fit) is None:
            return text
        reach = (
            f", with 90% of that from {self.labels[0]} {numbers.figures(fit.near_top_at, 2)}"
            if fit.tops_out
            else ", at the highest setting measured"
        )
        return (
            f"{text} By the Universal Scalability Law {series.batch.name} {self.in_brief(series)}"
            f"{reach} (contention {fit.contention:.3f}, coherency {fit.coherency:.5f})."
        )

    def _fields(self) -> Record:
        batches = [
            {
                **batch_fields(each.batch),
                "best": self._setting_labels(each.best),
                "settings": [
                    {"labels": self._setting_labels(s), **_setting_fields(s)} for s in each.settings
                ],
                "fit": asdict(each.fit) if each.fit else None,
            }
            for each in self.series
        ]
        metric = {"metric": self.metric.name, "unit": self.metric.unit or None}
        return {"over": list(self.labels), **metric, "batches": batches}

    def _setting_labels(self, setting: Setting) -> dict[str, str]:
        return dict(zip(self.labels, setting.key, strict=True))

    def _records(self) -> list[Record]:
        return [
            {"batch": each.batch.name, **self._setting_labels(setting), **_setting_fields(setting)}
            for each in self.series
            for setting in each.settings
        ]


def _setting_fields(setting: Setting) -> Record:
    median = setting.median
    return {
        "runs": len(setting.values),
        "median": median.estimate,
        "low": median.low,
        "high": median.high,
        "confidence": median.confidence,
        "rank": setting.rank,
        "may_be_best": setting.contends,
    }
