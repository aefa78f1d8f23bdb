"""benchmark-ips: its printed text, and the files of ``json!``, ``save!`` and ``hold!``.

One process is one run of each report. The ± is variation within that process, and is not used.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from rbstats.errors import InputError
from rbstats.model.labels import as_label
from rbstats.model.run import Measured, Origin, Outcome, Reading, Run
from rbstats.phrases import excerpt
from rbstats.read.formats.content import Content, Format
from rbstats.read.formats.fields import AGAIN, labels_of, number, shaped, timings
from rbstats.read.formats.tools.printed import (
    NUMBER,
    Printout,
    checked_for_sizes,
    printed_format,
    printouts,
    starts_by_order,
)

IPS = "ips"
WARMING, CALCULATING, COMPARISON = r"Warming up -{5}", r"Calculating -{5}", r"^ *+Comparison: *$"

_POWERS = {"": 0, "k": 1, "M": 2, "B": 3, "G": 3, "T": 4, "Q": 5}
# The ± reaches us in many encodings.
_RATE = re.compile(rf"(?<!\S){NUMBER}([kMBTQ]?) {{1,20}}\([^()\n]{{1,20}}%\) i/s")
_WARMED = re.compile(rf"(?<!\S){NUMBER}([kMBTQ]?) {{1,20}}i/100ms")
_COMPARED = re.compile(rf"(.*): {{1,20}}{NUMBER} i/s(?: .*)?")
_OWN_KEYS = {
    *("name", "ips", "central_tendency", "error", "stddev", "microseconds", "iterations"),
    *("item", "measured_us", "iter", "samples", "cycles"),
}
_FOR_REQUESTS = (
    "benchmark-ips keeps one rate for each report; for each iteration use `rbstats record`."
)
_ORIGIN = Origin(read_as="each report is one run; iterations a second")


def scaled(digits: str, suffix: str, unit: str) -> Reading:
    """``72.105k``, with the step in which it was printed."""
    exponent = 3 * _POWERS[suffix]
    step = 10.0 ** (exponent - len(digits.partition(".")[2]))
    return Reading(float(f"{digits}e{exponent}"), unit, step)


def _run(name: str, rate: Reading | None) -> Run:
    """Without a rate, the process ended before it had measured this report."""
    failure = "" if rate else "the report was warmed up, but has no result"
    return Run(
        labels={"variant": name} if name else {},
        measured=Measured(recorded={"throughput": rate} if rate else {}),
        outcome=Outcome(succeeded=rate is not None, failure=failure),
        origin=_ORIGIN,
    )


def _appears(text: str) -> bool:
    if "%) i/s" in text or " i/100ms" in text:
        return bool(_RATE.search(text) or _WARMED.search(text))
    # benchmark-driver prints the same comparison, below its own table.
    is_excerpt = " i/s" in text and not re.search(CALCULATING, text)
    return is_excerpt and bool(re.search(rf"(?m){COMPARISON}\n.*: +[\d.]+ i/s", text))


def _read_text(text: str) -> list[Run]:
    starts = starts_by_order(text, (WARMING, CALCULATING, COMPARISON))
    first = next(starts, len(text))
    # An excerpt may begin with its rates, and then the comparison below only repeats them.
    is_cut = bool(_RATE.search(text, 0, first))
    opens_with_comparison = re.compile(COMPARISON, re.MULTILINE).match(text, first)
    opening = [0] * is_cut + [first] * (not (is_cut and opens_with_comparison))
    outs = printouts(text, [*opening, *starts])
    return checked_for_sizes([out.own(run) for out in outs for run in _reports(out)])


def _reports(out: Printout) -> Iterator[Run]:
    figures = list(_figures(out))
    rates = [(name, rate) for name, rate in figures if rate]
    warmed = list(dict.fromkeys(name for name, rate in figures if not rate))
    if not figures:
        rates = list(_compared(out))
    elif re.search(CALCULATING, out.text):
        # With `iterations`, the process repeats every report, and only the last round counts.
        rates = list(dict(rates).items())
    yield from (_run(name, rate) for name, rate in rates)
    if "Pausing here" not in out.text:  # `hold!` measures one report in each process.
        yield from (_run(name, None) for name in warmed[len(rates) :])


def _figures(out: Printout) -> Iterator[tuple[str, Reading | None]]:
    """Each label with its rate, or with None where it was warmed up.

    A label is printed first. Its figure is on a later line if it is long, or the code prints.
    """
    label, is_in_table = "", False
    for line_number, line in out.lines():
        if found := _RATE.search(line) or _WARMED.search(line):
            rate = scaled(found[1], found[2], IPS) if found.re is _RATE else None
            yield line[: found.start()].strip() or label, rate
            label, is_in_table = "", True
        elif "%) i/s" in line:
            raise InputError(f"line {line_number}: {excerpt(line)} has no readable rate. {AGAIN}")
        elif line.endswith("-----"):
            label, is_in_table = "", True
        else:
            label = label if label and is_in_table else line
            is_in_table &= bool(line)


def _compared(out: Printout) -> Iterator[tuple[str, Reading]]:
    """The lines below ``Comparison:``, which is often all that people paste."""
    for _, line in list(out.lines())[1:]:
        if not (found := _COMPARED.fullmatch(line[:500])):
            return
        yield found[1].strip(), scaled(found[2], "", IPS)


def _recognise_json(content: Content) -> bool:
    first: Any = content.first_object
    if not first and isinstance(content.json, list):  # Several lists, appended to one file.
        first = next(iter(_flattened(content.json[:1])), None)
    return isinstance(first, dict) and (
        first.keys() >= {"name", "ips", "stddev"} or first.keys() >= {"item", "measured_us"}
    )


def _flattened(items: list[Any]) -> list[Any]:
    return [each for item in items for each in (item if isinstance(item, list) else [item])]


def _read_json(content: Content) -> list[Run]:
    reports = shaped(_flattened(content.json_items), list[dict[str, Any]])
    return checked_for_sizes([_stored(each, f"[{i}]") for i, each in enumerate(reports)])


def _stored(report: dict[str, Any], place: str) -> Run:
    """``json!`` writes a name and ips; ``save!`` and ``hold!`` write an item and samples."""
    if "item" not in report:
        name, rate = report.get("name"), number(report.get("ips"), f"{place}.ips")
    elif len(samples := timings(report.get("samples"), f"{place}.samples")):
        name, rate = report["item"], float(samples.mean())
    else:
        raise InputError(f"{place}.samples: the list is empty. {AGAIN}")
    run = _run(as_label(name), Reading(rate, IPS))
    # People add keys of their own, such as a commit, or a variant that the reports ran under.
    added = labels_of({key: value for key, value in report.items() if key not in _OWN_KEYS})
    own = {"benchmark": as_label(name)} if "variant" in added else run.labels
    return run.with_fields(labels={**own, **added})


TEXT = printed_format("benchmark-ips", "benchmark-ips", _appears, _read_text, _FOR_REQUESTS)
JSON = Format(
    "benchmark-ips-json", "benchmark-ips JSON", _recognise_json, _read_json, _FOR_REQUESTS
)


def printed_again(runs: Sequence[Run]) -> list[Run]:
    """The printed runs that a JSON file among these holds too."""
    stored: dict[str | None, list[float]] = {}
    for run in runs:
        if run.origin.format == JSON.name:
            rate = run.measured.recorded["throughput"]
            stored.setdefault(run.labels.get("variant"), []).append(rate.value)

    def is_stored(run: Run) -> bool:
        rate, rates = run.measured.recorded.get("throughput"), stored.get(run.labels.get("variant"))
        return bool(rate and any(abs(x - rate.value) <= rate.rounding / 2 for x in rates or ()))

    return [run for run in runs if run.origin.format == TEXT.name and is_stored(run)]
