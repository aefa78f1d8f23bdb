"""siege's log: one row for each run, under marks that name the variants."""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import replace

from rbstats.formats.content import Content, Format
from rbstats.formats.table.cells import Column
from rbstats.formats.table.delimited import ToolTable
from rbstats.formats.table.numbers import Numbers
from rbstats.formats.tools.request_table import clock_times
from rbstats.model.run import Measured, Origin, Outcome, Reading, Run, Tally
from rbstats.model.units import REQUEST_RATE

_LOG = ToolTable("Date & Time", "Trans", "Trans Rate")
_MARK = re.compile(r'"?\*{4} (.*) \*{4}[",;\s]*')
_STEP = 0.01


def _read(content: Content) -> Iterator[Run]:
    lines = content.text.split("\n")
    marks = {
        n: found[1].strip() for n, line in enumerate(lines, 1) if (found := _MARK.fullmatch(line))
    }
    unmarked = "\n".join("" if n in marks else line for n, line in enumerate(lines, 1))
    sheet = _LOG.sheet(replace(content, data=unmarked.encode(errors="replace")))
    numbers = Numbers(sheet, content.hints.decimal)
    done, good, failed, rate = (
        numbers.complete(sheet.column(name)).tolist()
        for name in ("Trans", "OKAY", "Failed", "Trans Rate")
    )

    def where_defined(heading: str) -> list[float]:
        """With no transactions, siege writes inf or nan."""
        cells = [c if n else "0" for c, n in zip(sheet.column(heading).cells, done, strict=True)]
        return [float(value) for value in numbers.complete(Column(heading, cells))]

    mean, concurrency = where_defined("Resp Time"), where_defined("Concurrent")
    started = clock_times(sheet, sheet.column("Date & Time")).tolist()
    marked_lines = list(marks)
    for row, position in enumerate(sheet.positions):
        labels = {"concurrency": f"{concurrency[row]:.2f}"}
        if above := bisect(marked_lines, position):
            labels["variant"] = marks[marked_lines[above - 1]]
        recorded = {
            "throughput": Reading(rate[row], REQUEST_RATE, _STEP),
            "mean": Reading(mean[row], rounding=_STEP),
        }
        # A 520 is neither OKAY nor Failed, like a 404.
        doubtful = failed[row] + max(done[row] - good[row], 0)
        yield Run(
            labels=labels,
            measured=Measured(recorded=recorded if done[row] else {}),
            outcome=Outcome(tally=Tally(int(done[row] + failed[row]), possible_5xx=int(doubtful))),
            origin=Origin(started=started[row]),
        )


FORMAT = Format(
    "siege",
    "siege logs",
    _LOG.recognise,
    _read,
    "siege logs only a mean; for each request use `rbstats record`, or hey -o csv.",
)
