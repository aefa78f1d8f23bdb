"""The plain things that hold tables: delimited text, Markdown, JSON records and DataFrames."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import numpy as np

from rbstats.errors import InputError, UnknownFormatError, naming
from rbstats.model.findings import Note
from rbstats.model.labels import as_label
from rbstats.model.metrics import TIMING_NAMES, metric_of_heading
from rbstats.model.run import Run
from rbstats.phrases import excerpt, listing, option
from rbstats.read.formats.content import Content, Format, Hints
from rbstats.read.formats.fields import labels_of, not_a_measurement
from rbstats.read.formats.table.cells import (
    Column,
    NumberedRow,
    Sheet,
    gather,
    is_a_row_of_units,
    letters,
    number_column,
)
from rbstats.read.formats.table.delimited import (
    find_header,
    read_delimited,
    text_column,
    top_rows,
)
from rbstats.read.formats.table.headings import header_score, names_a_measurement
from rbstats.read.formats.table.numbers import looks_like_a_timing
from rbstats.read.formats.table.runs import table_runs
from rbstats.read.formats.table.wide import variant_columns

if TYPE_CHECKING:
    import pandas as pd

TABLE = "table"
# The line below the header. psql and mysql draw it with plus signs.
_RULE = re.compile(r"(?m)^(?=.*[|+])[ >]*+[|+]? *:?-+:? *([|+] *:?-+:? *)*[|+]? *$")


def _recognise(content: Content) -> bool:
    if content.is_json:
        keys = [k for k, v in content.first_object.items() if not isinstance(v, list | dict)]
        return header_score(keys, content.hints) > 0
    return bool(_markdown_sheets(content) or _header(content))


def _read(content: Content) -> list[Run]:
    if content.is_json:
        return table_runs(_record_sheet(content.json_items), content.hints)
    if sheets := _markdown_sheets(content):
        return sheets_runs(sheets, content.hints, "table")
    sheet = read_delimited(content, *_header(content) or (",", 1))
    if not header_score([column.heading for column in sheet.columns], content.hints):
        return _unnamed_runs(sheet, content.hints)
    return table_runs(sheet, content.hints)


def _header(content: Content) -> tuple[str, int] | None:
    if found := find_header(content, partial(header_score, hints=content.hints)):
        return found
    lines = ((delimiter, unnamed_header(rows)) for delimiter, rows in top_rows(content))
    return next(((delimiter, line) for delimiter, line in lines if line), None)


def unnamed_header(rows: Sequence[NumberedRow]) -> int:
    """The position of a header that names nothing known, but stands above numbers; else 0."""
    filled = [
        (position, [cell.strip() for cell in row])
        for position, row in rows
        if len(row) > 1 and any(row) and not is_a_row_of_units(row)
    ]
    for index, (position, header) in enumerate(filled[:-2]):
        names = [cell for cell in header if cell]
        are_names = all(len(cell) < 40 and not looks_like_a_timing(cell) for cell in names)
        are_numbers = all(
            len(row) == len(header) and any(map(looks_like_a_timing, row))
            for _, row in filled[index + 1 : index + 4]
        )
        if len(names) > 1 and are_names and are_numbers:
            return position
    return 0


def _unnamed_runs(sheet: Sheet, hints: Hints) -> list[Run]:
    """With no known heading, only a column for each variant is a result."""
    if (variants := variant_columns(sheet, hints)) is None or len(sheet.columns) > len(
        variants.names
    ) + 1:
        raise UnknownFormatError(
            f"the header ({listing(c.heading[:40] for c in sheet.columns)}): no column is named as "
            f"a timing. Say which is with {option('columns', {'latency': 'NAME'})}."
        )
    return table_runs(sheet, hints)


def sheets_runs(sheets: Mapping[str, Sheet], hints: Hints, noun: str) -> list[Run]:
    """Several tables with the same columns are variants, named by their titles."""
    known = {
        title: sheet
        for title, sheet in sheets.items()
        if header_score([column.heading for column in sheet.columns], hints)
    }
    if not known and len(sheets) == 1:
        return _unnamed_runs(next(iter(sheets.values())), hints)
    if len({frozenset(letters(c.heading) for c in sheet.columns) for sheet in known.values()}) != 1:
        raise InputError(
            f"the {noun}s that hold timings are: {listing(known)}. Keep one, or one for each "
            "variant with the same header, such as run, latency_ms."
        )
    found = []
    for title, sheet in known.items():
        if len(known) == 1:
            found += table_runs(sheet, hints)
            continue
        with naming(f"{noun} {excerpt(title)}"):
            found += [_titled(run, title, noun) for run in table_runs(sheet, hints)]
    if skipped := [title for title in sheets if title not in known]:
        note = Note("sheets-skipped", f"No timing was found in the {noun}s {listing(skipped)}.")
        found = [run.with_findings(note) for run in found]
    return found


def _titled(run: Run, title: str, noun: str) -> Run:
    """Where a table names its own variants, its title is that of a benchmark."""
    label = "benchmark" if "variant" in run.labels else "variant"
    value = f"{title}: {run.labels[label]}" if label in run.labels else title
    read_as = f"a {noun} for each {label}; {run.origin.read_as}"
    return run.with_labels({label: value}).read_as(read_as, inferred=True)


def _markdown_sheets(content: Content) -> dict[str, Sheet]:
    """Each table that holds numbers, under the heading or the line above it."""
    if not _RULE.search(content.head):
        return {}
    lines, sheets = content.text.split("\n"), {}
    for at in (n for n, line in enumerate(lines) if n and _RULE.fullmatch(line)):
        body = takewhile(lambda n: "|" in lines[n], range(at + 1, len(lines)))
        header = _markdown_cells(lines[at - 1])
        rows = [(n + 1, _markdown_cells(lines[n]) + [""] * len(header)) for n in body]
        if any(any(map(looks_like_a_timing, cells)) for _, cells in rows):
            title = _title(lines, at - 1)
            title = title if title and title not in sheets else f"line {at}"
            sheets[title] = gather(header, rows, delimiter="|")
    return sheets


def _markdown_cells(line: str) -> list[str]:
    inner = line.lstrip("> ").strip().removeprefix("|").removesuffix("|")
    cells = (cell.strip().strip("*`").replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", inner))
    return [cell.replace("\\_", "_") for cell in cells]


def _title(lines: list[str], header: int) -> str:
    above = list(takewhile(lambda line: "|" not in line, reversed(lines[:header])))
    titles = [line for line in above if line.startswith("#")] or list(filter(str.strip, above))
    return titles[0].strip("#*_: ")[:60] if titles else ""


def _record_sheet(records: list[Any]) -> Sheet:
    rows = []
    for position, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(f"item {position}: it is not an object like the first. Remove it.")
        for key, value in record.items():
            if value is None and metric_of_heading(key)[0] in TIMING_NAMES:
                raise not_a_measurement(f"item {position}, {key!r}", None)
            if isinstance(value, list | dict) and (inner := next(_measurements(key, value), "")):
                raise UnknownFormatError(
                    f"this JSON has measurements nested in it, as at {excerpt(inner)}, in a layout "
                    "that rbstats does not know. Write one flat object for each request or run."
                )
        rows.append(labels_of(record))
    keys = dict.fromkeys(key for row in rows for key in row)
    columns = [Column(key, [row.get(key, "") for row in rows]) for key in keys]
    return Sheet(columns, range(1, len(rows) + 1), "item", ",")


def _measurements(key: str, value: Any) -> Iterator[str]:
    """Where a nested value holds more than settings, which can stay one label."""
    waiting = [(key, key, value)]
    while waiting:
        path, name, item = waiting.pop()
        if item not in (None, [], {}) and names_a_measurement(name):
            yield path
        elif isinstance(item, dict):
            waiting += [(f"{path}.{inner}", inner, each) for inner, each in item.items()]
        elif isinstance(item, list):
            if any(isinstance(each, float) for each in item):
                yield path
            waiting += [(path, name, each) for each in item if isinstance(each, list | dict)]


def frame_runs(frame: pd.DataFrame, hints: Hints) -> list[Run]:
    """A DataFrame's runs. A missing value is an empty cell, as pandas read it."""
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    columns = [_frame_column(str(heading), series) for heading, series in frame.items()]
    return table_runs(Sheet(columns, range(1, len(frame) + 1), "row", ","), hints)


def _frame_column(heading: str, series: pd.Series[Any]) -> Column:
    if series.dtype.kind == "m":
        heading, series = f"{metric_of_heading(heading)[0]}_s", series.dt.total_seconds()
    if series.dtype.kind != "f":
        try:
            return text_column(heading, series, as_label)
        except TypeError:  # Lists and the like cannot be hashed.
            return text_column(heading, series.map(as_label, na_action="ignore"))
    return number_column(heading, series.to_numpy(np.float64, na_value=np.nan, copy=True))


FORMAT = Format(TABLE, "a table", _recognise, _read)
