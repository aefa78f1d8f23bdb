"""benchmark-driver's printed table: a row for each benchmark, and a column for each Ruby."""

from __future__ import annotations

import re
from collections.abc import Iterator

from rbstats.errors import InputError
from rbstats.model.run import Measured, Origin, Outcome, Run
from rbstats.model.units import BYTES, SECONDS, parse_unit
from rbstats.phrases import excerpt
from rbstats.read.formats.content import AGAIN
from rbstats.read.formats.tools.benchmark_ips import CALCULATING, scaled
from rbstats.read.formats.tools.printed import Printout, printed_format, printed_runs, starts_of

_CELL = r"(?:\d{1,15}\.(?:\d{3}[kMGTQ]?|0)|ERROR|N/A)"
_ROW = re.compile(
    rf"(?<!\S)(?P<cells>(?:{_CELL} +)+)(?P<unit>(?!i/100ms)[A-Za-z][\w/]*)(?: - +\S+ +times\b.*)?$"
)
_METRICS = {SECONDS: "time", BYTES: "peak_rss"}
_ORIGIN = Origin(read_as="each figure below Calculating is one run")


def _appears(text: str) -> bool:
    openings = re.findall(rf"{CALCULATING}.*\n((?:.*\n?){{3}})", text)
    return any(_row(line) for lines in openings for line in lines.split("\n"))


def _row(line: str) -> re.Match[str] | None:
    return _ROW.search(line.rstrip()) if len(line) < 1000 else None


def _read(text: str) -> list[Run]:
    return printed_runs(text, starts_of(text, CALCULATING), _table)


def _table(out: Printout) -> Iterator[Run]:
    """The names of the Rubies come first, if there are several. A long name has its own line."""
    above: list[str] = []
    rubies: list[str] | None = None
    for line_number, line in list(out.lines())[1:]:
        if not line or line.startswith(("Comparison:", "```")):
            break
        if not (row := _row(line)):
            above.append(line)
            continue
        cells = row["cells"].split()
        if rubies is None:
            rubies = re.split(r"\s{2,}", above.pop(0)) if above and len(cells) > 1 else [""]
        if len(cells) != len(rubies):
            raise InputError(
                f"line {line_number}: {excerpt(line)} does not have a figure for each Ruby. {AGAIN}"
            )
        name = line[: row.start()].strip() or "".join(above[:1])
        for ruby, cell in zip(rubies, cells, strict=True):
            labels = {"variant": ruby, "benchmark": name} if ruby else {"variant": name}
            yield _cell_run(labels, cell, row["unit"])
        above.clear()
    if rubies is None:
        raise out.damaged("has no readable row")


def _cell_run(labels: dict[str, str], cell: str, unit_name: str) -> Run:
    if not cell[0].isdigit():
        failed = Outcome(succeeded=False, failure=f"benchmark-driver printed {cell}")
        return Run(labels=labels, outcome=failed, origin=_ORIGIN)
    digits = cell.rstrip("kMGTQ")
    unit = parse_unit(unit_name)
    if unit is None or unit.convert(1.0) != 1:  # A benchmark may bring a metric of its own.
        metric, base = unit_name, ""
    else:
        metric, base = _METRICS.get(unit.base, "throughput"), unit.base
    measured = Measured(recorded={metric: scaled(digits, cell[len(digits) :], base)})
    return Run(labels=labels, measured=measured, outcome=Outcome(succeeded=True), origin=_ORIGIN)


FORMAT = printed_format("benchmark-driver", "benchmark-driver", _appears, _read)
