"""The tables in an Excel workbook."""

from __future__ import annotations

import io
import warnings
import zipfile
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from itertools import chain, islice
from typing import Any

from rbstats.errors import InputError, RbstatsError, UsageError
from rbstats.model.labels import as_label
from rbstats.model.run import Run
from rbstats.read.formats.content import Content, Format, Hints
from rbstats.read.formats.table.cells import NumberedRow, Sheet, gather
from rbstats.read.formats.table.delimited import (
    MOST_TITLE_ROWS,
    best_header,
)
from rbstats.read.formats.table.headings import header_score
from rbstats.read.formats.table.sources import TABLE, sheets_runs, unnamed_header
from rbstats.read.storage.files import check_size


def _recognise(content: Content) -> bool:
    return content.opening.startswith(b"PK\x03\x04") and b"xl/" in content.data


def _read(content: Content) -> list[Run]:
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
            sheets = {page.title: _worksheet(page, content.hints) for page in book.worksheets}
    except RbstatsError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise.
        raise InputError(f"the workbook is damaged ({error}). Save it again, or as CSV.") from None
    tables = {title: sheet for title, sheet in sheets.items() if sheet is not None}
    return sheets_runs(tables, content.hints, "sheet")


def _worksheet(page: Any, hints: Hints) -> Sheet | None:
    page.reset_dimensions()  # Some writers state a size that cuts the sheet short.
    rows: Iterator[NumberedRow] = (
        (position, [_cell(value) for value in values])
        for position, values in enumerate(page.iter_rows(values_only=True), 1)
    )
    top = list(islice(rows, MOST_TITLE_ROWS))
    points, position = best_header(top, partial(header_score, hints=hints))
    if not (position := position if points else unnamed_header(top)):
        return None
    header = top[position - 1][1]
    padded = ((n, row + [""] * (len(header) - len(row))) for n, row in chain(top[position:], rows))
    return gather(header, padded, noun="row", delimiter=",")


def _cell(value: object) -> str:
    return f"{value.total_seconds()} s" if isinstance(value, timedelta) else as_label(value)


FORMAT = Format(TABLE, "an Excel workbook", _recognise, _read)
