"""The plain things that hold tables: delimited text, JSON objects and DataFrames."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rbstats.errors import InputError
from rbstats.formats.content import Content, Format, Hints
from rbstats.formats.fields import labels_of, not_a_measurement
from rbstats.formats.table.cells import Column, Sheet
from rbstats.formats.table.delimited import (
    find_header,
    read_delimited,
)
from rbstats.formats.table.headings import header_score
from rbstats.formats.table.runs import table_runs
from rbstats.model.labels import as_label
from rbstats.model.metrics import TIMING_NAMES, metric_of_heading
from rbstats.model.run import Run

if TYPE_CHECKING:
    import pandas as pd

TABLE = "table"


def _recognise(content: Content) -> bool:
    if content.json is None:
        return find_header(content, header_score) is not None
    first = content.first_object
    return header_score([k for k, v in first.items() if not isinstance(v, list | dict)]) > 0


def _read(content: Content) -> list[Run]:
    if content.json is None:
        sheet = read_delimited(content, *find_header(content, header_score) or (",", 1))
    else:
        sheet = _object_sheet(content.json_items)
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


FORMAT = Format(TABLE, "tables (CSV, TSV, JSON objects, JSON Lines)", _recognise, _read)
