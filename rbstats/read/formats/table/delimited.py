"""Delimited text: finding the separator and the header, and having pandas read the rows."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from rbstats.errors import InputError, RbstatsError
from rbstats.read.formats.content import Content
from rbstats.read.formats.table.cells import Column, NumberColumn, Sheet, check_extent, letters
from rbstats.read.formats.table.headings import MEASURED, known_heading
from rbstats.read.formats.table.numbers import has_decimal_points
from rbstats.read.formats.table.tidy import NumberedRow, tidied, trimmed

if TYPE_CHECKING:
    import pandas as pd

Score = Callable[[list[list[str]]], int]  # How like a header the first of some rows is.

_MOST_TITLE_ROWS = 30
_END = "\x03"  # Marks where each line ended.
_NO_DELIMITER = "\x02"
_PLAIN_NUMBER = re.compile(r"(0|[1-9]\d{0,14})(\.\d+)?([eE]-\d+)?")
_FEW = 64  # A column that opens with no more different cells than this is read as categories.


def numbered_rows(lines: Iterable[str], delimiter: str) -> Iterator[NumberedRow]:
    csv.field_size_limit(2**31 - 1)  # vegeta stores whole response bodies in a cell.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            yield reader.line_num, row
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}. Correct or remove it.") from None


def best_header(rows: Iterable[NumberedRow], score: Score) -> tuple[int, int]:
    """The score and position of the row most like a header, below any title."""
    top = list(islice((row for row in rows if any(row[1])), _MOST_TITLE_ROWS))
    scores = [(score([row for _, row in top[at:]]), line) for at, (line, _) in enumerate(top)]
    return max(scores, key=lambda each: each[0], default=(0, 0))


def find_header(content: Content, score: Score) -> tuple[str, int] | None:
    """The separator, and the line of the header."""
    found = [
        (*best_header(numbered_rows(io.StringIO(content.head), delimiter), score), delimiter)
        for delimiter in (",;\t|" if "\0" not in content.head[:512] else "")
    ]
    points, line, delimiter = max(found, key=lambda each: each[0], default=(0, 0, ""))
    return (delimiter, line) if points else None


def read_delimited(content: Content, delimiter: str, header_line: int = 1) -> Sheet:
    """The table whose header is on a line, counted from 1."""
    top = numbered_rows(io.StringIO(content.head), delimiter)
    header, *opening = [row for line, row in top if line >= header_line] or [[]]
    check_extent(width := len(headings := trimmed(header)))
    if len(header) == 1:  # In a single column a comma can only be part of a number.
        delimiter, opening = _NO_DELIMITER, [[",".join(row)] for row in opening]
    # Beyond the header there is the mark, and there may be empty cells.
    spare = min(max(map(len, [header, *opening])) - width, _FEW) + 1
    full = [row for row in opening[:-1] if len(row) >= width]  # The last may be cut.
    cells = ([row[at] for row in full] for at in range(width))
    dtypes = list(map(partial(_dtype, delimiter, content.hints.decimal), headings, cells))
    dtypes += ["category"] * spare
    try:
        frame = _frame(content, delimiter, header_line, dtypes)
    except RbstatsError:
        raise
    except ValueError:  # There are words among the numbers, which must be explained as text.
        frame = _frame(content, delimiter, header_line, [object] * len(dtypes))
    columns = [frame_column(name, frame[at], _as_written) for at, name in enumerate(headings)]
    beyond = [frame_column("", frame[at], _as_written) for at in range(width, width + spare)]
    is_full = np.logical_or.reduce([column.where(_END.__eq__) for column in beyond])
    has_more = np.logical_or.reduce([c.where(lambda cell: cell.strip(_END)) for c in beyond])
    positions: Sequence[int] = range(header_line + 1, header_line + 1 + len(is_full))
    for at, column in enumerate(columns):
        if column.values is None and _END in "".join(column.distinct):
            breaks = column.mapped(lambda cell: cell.count("\n"), np.intp)  # In quoted cells.
            positions = (positions + np.cumsum(breaks) - breaks).tolist()
            columns[at] = column.rewritten(lambda cell: re.sub(f"(?s).?{_END}", "", cell))
    return tidied(Sheet(columns, positions, delimiter=delimiter), ~is_full | has_more)


def _dtype(delimiter: str, decimal: str | None, heading: str, opening: list[str]) -> Any:
    """Text takes ten times the memory, so pandas converts the plainest columns of numbers.

    A name such as the build 3.10 must stay as it was written.
    """
    if len(cells := set(opening) - {""}) <= _FEW:
        return "category" if len(opening) > _FEW else object
    if not all(map(_PLAIN_NUMBER.fullmatch, cells)):
        return object
    is_measured = known_heading(heading)[0] in (*MEASURED, "start", "clock")
    is_sure = is_measured and has_decimal_points(cells, delimiter, decimal)
    return float if is_sure or all(map(str.isdecimal, cells)) else object


def _frame(content: Content, delimiter: str, header_line: int, dtypes: list[Any]) -> pd.DataFrame:
    import pandas as pd

    places = list(range(len(dtypes)))
    blanks: dict[Any, Any] = {at: ["", _END] for at in places if dtypes[at] is float}
    try:  # Parsing blocks on two threads is no quicker, and takes more memory.
        return pd.read_csv(
            _MarkedLines(content, delimiter, header_line, len(dtypes)),
            sep=delimiter,
            header=0,
            names=places,
            usecols=places,
            index_col=False,
            dtype=dict(enumerate(dtypes)),
            keep_default_na=False,
            na_values=blanks,
            skipinitialspace=f"{delimiter} " in content.head,  # Looking takes a third longer.
        )
    except pd.errors.ParserError:
        raise InputError(
            f"below line {header_line}: a quotation mark is never closed. Correct or remove it."
        ) from None


class _MarkedLines(io.TextIOBase):
    """The lines below the header, each with one more cell, which marks its end.

    pandas pads a short row in silence, so only that mark can show that a row was cut.
    """

    def __init__(self, content: Content, delimiter: str, header_line: int, width: int) -> None:
        self._lines, self._end, self._width = content.lines(), f"{delimiter}{_END}\n", width
        self._header, self._gaps = delimiter.join(map(str, range(width))) + "\n", 0
        list(islice(self._lines, header_line))

    def read(self, size: int | None = -1) -> str:
        text = self._lines.read(2**16) + self._lines.readline()
        text += "\n" if text and not text.endswith("\n") else ""
        marked = text.replace("\n", self._end).replace("\0", "\ufffd")  # pandas stops at a NUL.
        self._gaps += (len(marked) - len(text)) // 2 * self._width - len(text)
        check_extent(0, self._gaps)
        header, self._header = self._header, ""
        return header + marked


def frame_column(heading: str, series: pd.Series[Any], spell: Callable[[Any], str]) -> Column:
    """A pandas column, with an empty cell for a missing value."""
    if series.dtype.kind == "f":
        return NumberColumn(heading, series.to_numpy(np.float64, na_value=np.nan), spell)
    values: Any
    if series.dtype == "category":  # Its codes need only a new order, which is far quicker.
        series = series.cat.set_categories(series.unique().dropna().tolist())
        picks, values = series.cat.codes.to_numpy(), series.cat.categories
    else:
        picks, values = series.factorize()
    cells = [spell(value).strip() for value in values.tolist()]
    return Column(heading, cells + [""] * bool(len(picks) and picks.min() < 0), picks)


def _as_written(cell: str | float) -> str:
    return cell if isinstance(cell, str) else repr(cell).removesuffix(".0")


class ToolTable:
    """A tool's CSV, known by its headings, however a spreadsheet has since saved it."""

    def __init__(self, *headings: str) -> None:
        self._headings = set(map(letters, headings))

    def _score(self, rows: list[list[str]]) -> int:
        return self._headings <= set(map(letters, rows[0]))

    def recognise(self, content: Content) -> bool:
        head = letters(content.head[:4096])
        return all(word in head for word in self._headings) and bool(
            find_header(content, self._score)
        )

    def sheet(self, content: Content) -> Sheet:
        return read_delimited(content, *find_header(content, self._score) or (",", 1))
