"""benchmark-ips: its printed text, and the files of ``json!``, ``save!`` and ``hold!``.

One process is one run of each report. The ± is variation within that process, and is not used.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from rbstats.errors import InputError
from rbstats.model.labels import as_label
from rbstats.model.run import Measured, Measurement, Origin, Outcome, Run
from rbstats.phrases import excerpt
from rbstats.read.formats.content import AGAIN, Content, Format, labels_of, number, shaped, timings
from rbstats.read.formats.tools.printed import (
    NUMBER,
    Printout,
    as_printed,
    printed_format,
    printed_runs,
)
from rbstats.read.formats.tools.sections import kept_apart

IPS = "ips"
CALCULATING = r"Calculating -{5}"

_POWERS = {"": 0, "k": 1, "M": 2, "B": 3, "G": 3, "T": 4, "Q": 5}
# The ± reaches us in many encodings.
_RATE = re.compile(rf"(?<!\S){NUMBER}([kMBTQ]?) {{1,20}}\([^()\n]{{1,20}}%\) i/s")
_WARMED = re.compile(rf"(?<!\S){NUMBER}([kMBTQ]?) {{1,20}}i/100ms")
_HEADER = re.compile(
    rf"(?P<warming>Warming up -{{5}})|(?P<calculating>{CALCULATING})|(?P<comparison>^Comparison:$)"
)
# The order of a printout's parts. Before 2.4, the warmup stood below `Calculating`.
_ORDER = {"warming": 0, "calculating": 1, "warmed": 1, "rate": 2, "comparison": 3}
_COMPARED = re.compile(rf"(.*): {{1,20}}{NUMBER} i/s(?: .*)?")
_OWN_KEYS = {
    *("name", "ips", "central_tendency", "error", "stddev", "microseconds", "iterations"),
    *("item", "measured_us", "iter", "samples", "cycles"),
}
_ORIGIN = Origin(read_as="each report is one run; iterations a second")


def scaled(digits: str, suffix: str, unit: str) -> Measurement:
    """``72.105k``, with the step in which it was printed."""
    return as_printed(digits, 1000 ** _POWERS[suffix], unit)


def _run(name: str, rate: Measurement | None) -> Run:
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
    return is_excerpt and bool(re.search(r"(?m)^ *+Comparison: *\n.*: +[\d.]+ i/s", text))


class _Part(NamedTuple):
    """A header, or a report's figure. ``line`` counts from 0, and is that of the report's label."""

    line: int
    kind: str
    name: str = ""
    rate: Measurement | None = None
    follows_a_gap: bool = True


def _read_text(text: str) -> list[Run]:
    return printed_runs(text, _starts(text), _reports)


def _starts(text: str) -> Iterator[int]:
    """People paste any stretch of a printout. Another begins where a part comes again."""
    offsets = [0, *(found.end() for found in re.finditer("\n", text))]
    seen: set[tuple[str, str]] = set()
    reached = len(_ORDER)
    for part in _parts(Printout(text, 1)):
        # With `iterations`, one process repeats its reports in an unbroken table.
        is_in_a_table = not part.follows_a_gap and any(kind != "rate" for kind, _ in seen)
        if _ORDER[part.kind] < reached or ((part.kind, part.name) in seen and not is_in_a_table):
            yield offsets[part.line]
            seen.clear()
        seen.add((part.kind, part.name))
        reached = _ORDER[part.kind]


def _reports(out: Printout) -> Iterator[Run]:
    parts = list(_parts(out))
    rates = {part.name: part.rate for part in parts if part.rate}  # Only the last round counts.
    warmed = list(dict.fromkeys(part.name for part in parts if part.kind == "warmed"))
    yield from (_run(name, rate) for name, rate in rates.items() or _compared(out))
    if "Pausing here" not in out.text:  # `hold!` measures one report in each process.
        yield from (_run(name, None) for name in warmed[len(rates) :])


def _parts(out: Printout) -> Iterator[_Part]:
    """A label is printed first. Its figure is on a later line if it is long, or the code prints."""
    label, label_line, is_in_table = "", 0, False
    for index, (line_number, line) in enumerate(out.lines()):
        if found := _RATE.search(line) or _WARMED.search(line):
            rate = scaled(found[1], found[2], IPS) if found.re is _RATE else None
            own = line[: found.start()].strip()
            at = label_line if label and not own else index
            yield _Part(at, "rate" if rate else "warmed", own or label, rate, not is_in_table)
            label, is_in_table = "", True
        elif "%) i/s" in line:
            raise InputError(f"line {line_number}: {excerpt(line)} has no readable rate. {AGAIN}")
        elif (header := _HEADER.search(line)) or line.endswith("-----"):
            if header:
                yield _Part(index, header.lastgroup or "")
            label, is_in_table = "", True
        else:
            if not (label and is_in_table):
                label, label_line = line, index
            is_in_table &= bool(line)


def _compared(out: Printout) -> Iterator[tuple[str, Measurement]]:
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
    return kept_apart([_stored(each, f"[{i}]") for i, each in enumerate(reports)])


def _stored(report: dict[str, Any], place: str) -> Run:
    """``json!`` writes a name and ips; ``save!`` and ``hold!`` write an item and samples."""
    if "item" not in report:
        name, rate = report.get("name"), number(report.get("ips"), f"{place}.ips")
    elif len(samples := timings(report.get("samples"), f"{place}.samples")):
        name, rate = report["item"], float(samples.mean())
    else:
        raise InputError(f"{place}.samples: the list is empty. {AGAIN}")
    run = _run(as_label(name), Measurement(rate, IPS))
    # People add keys of their own, such as a commit, or a variant that the reports ran under.
    added = labels_of({key: value for key, value in report.items() if key not in _OWN_KEYS})
    own = {"benchmark": as_label(name)} if "variant" in added else run.labels
    return run.with_fields(labels={**own, **added})


TEXT = printed_format("benchmark-ips", "benchmark-ips", _appears, _read_text)
JSON = Format("benchmark-ips-json", "benchmark-ips JSON", _recognise_json, _read_json)
FORMATS = (TEXT, JSON)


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
