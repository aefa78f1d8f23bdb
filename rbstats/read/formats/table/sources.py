"""The plain things that hold tables: delimited or aligned text, Markdown, JSON and DataFrames."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from rbstats.errors import InputError, UnknownFormatError, naming
from rbstats.model.findings import Finding
from rbstats.model.labels import as_label
from rbstats.model.metrics import TIMING_NAMES, metric_of_heading
from rbstats.model.run import Run
from rbstats.phrases import excerpt, listing
from rbstats.read.formats.content import (
    Content,
    Format,
    Hints,
    data_lines,
    labels_of,
    not_a_measurement,
)
from rbstats.read.formats.table import wide
from rbstats.read.formats.table.cells import Column, Sheet, check_extent, letters
from rbstats.read.formats.table.delimited import (
    best_header,
    find_header,
    frame_column,
    read_delimited,
)
from rbstats.read.formats.table.headings import FAILURES, SPEEDS, known_heading
from rbstats.read.formats.table.numbers import VERSION, looks_like_a_timing
from rbstats.read.formats.table.shapes import table_runs
from rbstats.read.formats.table.table import Table
from rbstats.read.formats.table.tidy import NumberedRow, gather, is_a_row_of_units, tidied

if TYPE_CHECKING:
    import pandas as pd

TABLE = "table"
_TELLING = (*SPEEDS, "run", "variant", "rss", "value", "queries", "allocations")
_HEADING = re.compile(r"(?!\d+ ?[a-z]?s$)[\w.%/\ufffd-]+( [\w.%/-]+){0,2}( ?[(\[].*[)\]])?")
# The line below the header. psql and mysql draw it with plus signs.
_RULE = re.compile(r"(?m)^(?=.*[|+])[ >]*+[|+]? *:?-+:? *([|+] *:?-+:? *)*[|+]? *$")


def header_score(rows: list[list[str]], hints: Hints) -> int:
    """How like a header the first row is: more than 1 if it names a measurement or a run.

    It is 1 for other names above rows of numbers, which may be variants.
    """
    cells = [cell.strip() for cell in rows[0] if cell.strip()]
    words = [cell for cell in cells if not looks_like_a_timing(cell)]
    if letters(rows[0][0] if cells else "") in ("run", "benchmark"):
        words += filter(VERSION.fullmatch, cells)
    stated = {letters(name) for text in hints.columns.values() for name in str(text).split(",")}
    if named := sum(letters(cell) in stated for cell in cells):
        return 100 * named
    if 3 * len(words) < 2 * len(cells) or any(len(cell) > 200 for cell in cells):
        return 0
    # `rps,ms` and `second,rps` are headers, though each word is also a unit.
    if len(rows[0]) > 1 and is_a_row_of_units(rows[0]) and not (rows[0][0] and "rps" in cells):
        return 0
    known = [known_heading(cell) for cell in words if _HEADING.fullmatch(cell)]
    telling = sum(role in _TELLING or unit is not None for role, _, unit in known)
    if telling:  # A row of data may name its metric and unit, but it also holds a number.
        return 2 * telling + sum(bool(r) for r, _, _ in known) if len(words) == len(cells) else 2
    return len(known) == len(cells) and len(rows) > 2 and _are_alike(rows[:4])


def _are_alike(rows: list[list[str]]) -> bool:
    """Whether the rows below the first are as wide as it is, and hold numbers."""
    return len(rows) > 1 and all(
        len(row) == len(rows[0]) and any(looks_like_a_timing(cell.strip()) for cell in row)
        for row in rows[1:]
    )


def _recognise(content: Content) -> bool:
    if content.is_json:
        keys = [k for k, v in content.first_object.items() if not isinstance(v, list | dict)]
        return header_score([keys], content.hints) > 1
    return bool(_markdown_sheets(content) or _aligned_sheets(content) or _header(content))


def _read(content: Content) -> list[Run]:
    if content.is_json:
        return table_runs(_record_sheet(content.json_items), content.hints)
    sheets = _markdown_sheets(content) or _aligned_sheets(content)
    sheets = sheets or {"": read_delimited(content, *_header(content) or (",", 1))}
    return sheets_runs(sheets, content.hints, "table")


def _header(content: Content) -> tuple[str, int] | None:
    return find_header(content, partial(header_score, hints=content.hints))


def _aligned_sheets(content: Content) -> dict[str, Sheet]:
    """A table whose columns only spaces line up. Two or more part the cells, or else one."""

    def split(text: str, gap: str) -> Iterator[NumberedRow]:
        return ((n, re.split(gap, line)) for n, line in data_lines(text) if line.strip("-=_ "))

    def score(rows: list[list[str]]) -> int:
        is_spaced = len(rows[0]) > 1 and not re.search(r"[,;|\t]", "".join(rows[0]))
        # A log may open with a small table, but only totals may follow one that is a result.
        is_whole = _are_alike(rows[: max(4, len(rows) - 3)])
        return header_score(rows, content.hints) if is_spaced and is_whole else 0

    for gap in (" {2,}", " +"):
        points, line = best_header(split(content.head, gap), score)
        if points > (gap == " +"):
            return {"": gather(split(content.text, gap), line, pad=False)}
    return {}


def sheets_runs(sheets: Mapping[str, Sheet], hints: Hints, noun: str) -> list[Run]:
    """Several tables with the same columns are variants, named by their titles."""
    known = {name: sheet for name, sheet in sheets.items() if header_score([sheet.headings], hints)}
    if not known and len(sheets) == 1:
        # With no known heading, only a column for each variant is a result.
        [sheet] = (known := dict(sheets)).values()
        if (long := wide.lengthened(sheet, hints)) is None or len(long[0].columns) > 3:
            raise UnknownFormatError(Table(sheet, hints).no_timing())
    if len({frozenset(map(letters, sheet.headings)) for sheet in known.values()}) != 1:
        raise InputError(
            f"the {noun}s that hold timings are: {listing(known)}. Keep one, or one for each "
            "variant with the same header, such as run, latency_ms."
        )
    found = []
    for title, sheet in known.items():
        with naming(f"{noun} {excerpt(title)}") if len(known) > 1 else nullcontext():
            runs = table_runs(sheet, hints)
        found += [_titled(run, title, noun) for run in runs] if len(known) > 1 else runs
    if skipped := [title for title in sheets if title not in known]:
        finding = Finding("sheets-skipped", noun=noun, titles=skipped)
        found = [run.with_findings(finding) for run in found]
    return found


def _titled(run: Run, title: str, noun: str) -> Run:
    """Where a table names its own variants, its title is that of a benchmark."""
    label = "benchmark" if "variant" in run.labels else "variant"
    value = f"{title}: {run.labels[label]}" if label in run.labels else title
    how = f"a {noun} for each {label}; {run.origin.read_as}"
    run = run.with_labels({label: value}).read_as(how, inferred=True)
    return run.with_outcome(workload=value) if label == "benchmark" else run


def _markdown_sheets(content: Content) -> dict[str, Sheet]:
    """Each table that holds numbers, under the heading or the line above it."""
    if not _RULE.search(content.head):
        return {}
    lines, sheets = content.text.split("\n"), {}
    for at in (n for n, line in enumerate(lines) if n and _RULE.fullmatch(line)):
        body = takewhile(lambda n: "|" in lines[n], range(at + 1, len(lines)))
        rows = [(n + 1, _markdown_cells(lines[n])) for n in (at - 1, *body)]
        if any(rows[0][1]) and any(any(map(looks_like_a_timing, cells)) for _, cells in rows[1:]):
            title = _title(lines, at - 1)
            sheets[title if title and title not in sheets else f"line {at}"] = gather(rows, at)
    return sheets


def _markdown_cells(line: str) -> list[str]:
    inner = line.lstrip("> ").strip().removeprefix("|").removesuffix("|")
    cells = (cell.strip().strip("*`") for cell in re.split(r"(?<!\\)\|", inner))
    return [re.sub(r"\\([|_])", r"\1", cell) for cell in cells]


def _title(lines: list[str], header: int) -> str:
    above = list(takewhile(lambda line: "|" not in line, reversed(lines[:header])))
    titles = [line for line in above if line.startswith("#")] or list(filter(str.strip, above))
    return titles[0].strip("#*_: ")[:60] if titles else ""


def _record_sheet(records: list[Any]) -> Sheet:
    keys: dict[str, None] = {}
    cells = 0
    for position, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(f"item {position}: it is not an object like the first. Remove it.")
        keys |= dict.fromkeys(record)
        cells += len(record)
        check_extent(len(keys), len(keys) * position - cells)
        for key, value in record.items():
            if value is None and metric_of_heading(key)[0] in TIMING_NAMES:
                raise not_a_measurement(f"item {position}, {key!r}", None)
            if isinstance(value, list | dict) and (inner := next(_measurements(key, value), "")):
                raise UnknownFormatError(
                    f"this JSON has measurements nested in it, as at {excerpt(inner)}, in a layout "
                    "that rbstats does not know. Write one flat object for each request or run."
                )
    rows = list(map(labels_of, records))
    columns = [Column(key, [row.get(key, "") for row in rows]) for key in keys]
    return tidied(Sheet(columns, range(1, len(rows) + 1), "item", ","))


def _measurements(path: str, value: Any) -> Iterator[str]:
    """Where a nested value holds more than settings, which can stay one label."""
    is_named_so = known_heading(path.rpartition(".")[2])[0] in (*SPEEDS, *FAILURES)
    if is_named_so and value not in (None, [], {}):
        yield path
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _measurements(f"{path}.{key}", inner)
    elif isinstance(value, list):
        for inner in value:
            yield from [path] if isinstance(inner, float) else _measurements(path, inner)


def frame_runs(frame: pd.DataFrame, hints: Hints) -> list[Run]:
    """A DataFrame's runs. A missing value is an empty cell, as pandas read it."""
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    columns = [_frame_column(str(heading), series) for heading, series in frame.items()]
    return table_runs(tidied(Sheet(columns, range(1, len(frame) + 1), "row", ",")), hints)


def _frame_column(heading: str, series: pd.Series[Any]) -> Column:
    if series.dtype.kind == "m":
        heading, series = f"{metric_of_heading(heading)[0]}_s", series.dt.total_seconds()
    if series.dtype == object:  # Lists and the like cannot be hashed.
        series = series.map(as_label, na_action="ignore")
    return frame_column(heading, series.copy(), as_label)


FORMAT = Format(TABLE, "a table", _recognise, _read)
