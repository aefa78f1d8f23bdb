"""The things that hold tables: delimited text, JSON objects, workbooks and DataFrames."""

from __future__ import annotations

import io
import warnings
import zipfile
from collections.abc import Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from rbstats.errors import InputError, UsageError
from rbstats.formats.content import Content, Format, Hints
from rbstats.formats.fields import labels_of, not_a_measurement
from rbstats.formats.table.cells import Column, NumberedRow, Sheet, gather
from rbstats.formats.table.delimited import (
    MOST_TITLE_ROWS,
    best_header,
    find_header,
    read_delimited,
)
from rbstats.formats.table.headings import header_score
from rbstats.formats.table.runs import table_runs
from rbstats.model.labels import as_label
from rbstats.model.metrics import TIMING_NAMES, metric_of_heading
from rbstats.model.run import Run
from rbstats.phrases import listing
from rbstats.storage.files import check_size

if TYPE_CHECKING:
    import pandas as pd

TABLE = "table"


def _objects(content: Content) -> list[Any]:
    """A list of objects, or JSON Lines with a single line."""
    value = [content.json] if isinstance(content.json, dict) else content.json
    return value if isinstance(value, list) and value and isinstance(value[0], dict) else []


def _recognise(content: Content) -> bool:
    if content.json is None:
        return find_header(content, header_score) is not None
    first: dict[str, Any] = next(iter(_objects(content)), {})
    return header_score([k for k, v in first.items() if not isinstance(v, list | dict)]) > 0


def _read(content: Content) -> list[Run]:
    if content.json is None:
        sheet = read_delimited(content, *find_header(content, header_score) or (",", 1))
    else:
        sheet = _object_sheet(_objects(content))
    return table_runs(sheet, content.hints)


def _object_sheet(objects: list[Any]) -> Sheet:
    rows = []
    for position, item in enumerate(objects, 1):
        if not isinstance(item, dict):
            raise InputError(f"item {position}: it is not an object like the first. Remove it.")
        for key, value in item.items():
            if value is None and metric_of_heading(key)[0] in TIMING_NAMES:
                raise not_a_measurement(f"item {position}, {key!r}", None)
        rows.append(labels_of(item))
    keys = dict.fromkeys(key for row in rows for key in row)
    columns = [Column(key, [row.get(key, "") for row in rows]) for key in keys]
    return Sheet(columns, range(1, len(rows) + 1), "item")


def frame_runs(frame: pd.DataFrame, hints: Hints) -> list[Run]:
    """A DataFrame's runs. A missing value is an empty cell, as pandas read it."""
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    columns = []
    for heading, series in frame.items():
        if series.dtype.kind == "m":
            heading, series = f"{metric_of_heading(str(heading))[0]}_s", series.dt.total_seconds()
        pairs = zip(series.tolist(), series.isna().tolist(), strict=True)
        columns.append(Column(str(heading), ["" if gap else as_label(v) for v, gap in pairs]))
    return table_runs(Sheet(columns, range(1, len(frame) + 1), "row"), hints)


def _recognise_workbook(content: Content) -> bool:
    return content.data.startswith(b"PK\x03\x04") and b"xl/" in content.data


def _read_workbook(content: Content) -> list[Run]:
    try:
        import openpyxl
    except ImportError:
        raise UsageError(
            "reading .xlsx needs openpyxl. Run `pip install openpyxl` (rbstats' xlsx extra), "
            "or save the sheet as CSV."
        ) from None
    try:
        with zipfile.ZipFile(io.BytesIO(content.data)) as archive:
            check_size(sum(member.file_size for member in archive.infolist()))
        with warnings.catch_warnings(action="ignore"):  # Of styles, which do not matter here.
            book = openpyxl.load_workbook(io.BytesIO(content.data), read_only=True, data_only=True)
            sheets = {page.title: _worksheet(page) for page in book.worksheets}
    except (InputError, UsageError):
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise.
        raise InputError(f"the workbook is damaged ({error}). Save it again, or as CSV.") from None
    tables = {title: sheet for title, sheet in sheets.items() if sheet is not None}
    if len(tables) != 1:
        raise InputError(
            f"the sheets that hold a table of timings are: {listing(tables)}. "
            "Keep exactly one, with a header such as run, latency_ms."
        )
    return table_runs(tables.popitem()[1], content.hints)


def _worksheet(page: Any) -> Sheet | None:
    page.reset_dimensions()  # Some writers state a size that cuts the sheet short.
    rows: Iterator[NumberedRow] = (
        (position, [as_label(value) for value in values])
        for position, values in enumerate(page.iter_rows(values_only=True), 1)
    )
    top = list(islice(rows, MOST_TITLE_ROWS))
    points, position = best_header(top, header_score)
    if not points:
        return None
    header = top[position - 1][1]
    padded = ((n, row + [""] * (len(header) - len(row))) for n, row in chain(top[position:], rows))
    return gather(header, padded, noun="row")


FORMAT = Format(TABLE, "tables (CSV, TSV, JSON objects, JSON Lines)", _recognise, _read)
WORKBOOK_FORMAT = Format(TABLE, "Excel workbooks", _recognise_workbook, _read_workbook)
