"""Records as CSV, in full precision and inert in a spreadsheet."""

from __future__ import annotations

import csv
import io
from collections.abc import Mapping, Sequence

from rbstats.phrases import printable


def to_csv(records: Sequence[Mapping[str, object]]) -> str:
    columns = list(dict.fromkeys(key for record in records for key in record))
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(record.get(key)) for key in columns] for record in records)
    return buffer.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return value
    text = printable(value)
    # A spreadsheet would run such text as a formula; the apostrophe marks it as text.
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
