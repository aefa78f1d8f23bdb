"""Delimited text: finding the separator and the header, and reading the rows."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import IO, TYPE_CHECKING, Any, cast

import numpy as np

from rbstats.errors import InputError
from rbstats.read.formats.content import Content
from rbstats.read.formats.table.cells import (
    Column,
    NumberColumn,
    NumberedRow,
    Sheet,
    gather,
    is_a_row_of_units,
    is_plainly_data,
    letters,
    named,
    without_totals,
)

if TYPE_CHECKING:
    import pandas as pd

MOST_TITLE_ROWS = 30
LARGE = 2**20  # In bytes. A smaller file is read in less time than importing pandas takes.
_DELIMITERS = ",;\t|"
_PLAIN_NUMBER = re.compile(r"\d+(\.\d+)?([eE]-\d+)?")
_DECIMAL_COMMA = re.compile(r"\d+,\d+")
_SURE_POINT = re.compile(r"0\.\d+|\d+\.(\d\d?|\d{4,})")
_FEW = 64  # A column that opens with no more different cells than this is read as categories.


def numbered_rows(lines: Iterable[str], delimiter: str) -> Iterator[NumberedRow]:
    csv.field_size_limit(2**31 - 1)  # vegeta stores whole response bodies in a cell.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            yield reader.line_num, row
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}. Correct or remove it.") from None


def top_rows(content: Content) -> Iterator[tuple[str, list[NumberedRow]]]:
    """The rows among which the header must be, under each separator."""
    for delimiter in _DELIMITERS if "\0" not in content.head[:512] else ():
        yield (
            delimiter,
            list(islice(numbered_rows(io.StringIO(content.head), delimiter), MOST_TITLE_ROWS)),
        )


def best_header(rows: Sequence[NumberedRow], score: Callable[[list[str]], int]) -> tuple[int, int]:
    """The score and position of the row most like a header; the earliest, of equals."""
    found = max(((score(row), -position) for position, row in rows), default=(0, 0))
    return found[0], -found[1]


def find_header(content: Content, score: Callable[[list[str]], int]) -> tuple[str, int] | None:
    """The separator, and the line of the header, below any title."""
    best = (0, "", 0)
    for delimiter, rows in top_rows(content):
        points, position = best_header(rows, score)
        if points > best[0]:
            best = points, delimiter, position
    return best[1:] if best[0] else None


def read_delimited(content: Content, delimiter: str, header_line: int = 1) -> Sheet:
    """pandas reads a large table of full rows, as programs write it.

    It pads a short row in silence, and cannot say on which line a row was. So whatever needs
    explaining, such as a comment or a row that was cut, is left to the csv module.
    """
    is_large = len(content.open().read(LARGE + 1)) > LARGE
    if is_large and (sheet := _large_sheet(content, delimiter, header_line)):
        return sheet
    header, rows = _header_and_rows(content.lines(), delimiter, header_line)
    if len(header) == 1:  # In a single column a comma can only be part of a number.
        delimiter = ""
        rows = ((position, [",".join(row)]) for position, row in rows)
    return gather(header, rows, delimiter=delimiter)


def _header_and_rows(
    lines: Iterable[str], delimiter: str, header_line: int
) -> tuple[list[str], Iterator[NumberedRow]]:
    rows = numbered_rows(lines, delimiter)
    return next((row for line, row in rows if line >= header_line and any(row)), []), rows


def _large_sheet(content: Content, delimiter: str, header_line: int) -> Sheet | None:
    header, rows = _header_and_rows(io.StringIO(content.head), delimiter, header_line)
    opening = [row for _, row in rows][:-1]  # The head ends in the middle of a row.
    if len(header) < 2 or not header[-1].strip() or {len(row) for row in opening} != {len(header)}:
        return None
    if is_a_row_of_units(opening[0]):
        return None
    samples = [list(filter(None, dict.fromkeys(cells))) for cells in zip(*opening, strict=True)]
    dtypes = _dtypes(samples, delimiter, content.hints.decimal)
    lines, marks, nuls, spaces = _counts(_below(content, header_line), delimiter)
    if nuls or lines < 2:  # Such as UTF-16, or lines that end in CR alone.
        return None
    read = partial(_frame, content, delimiter, header_line, lines, spaces > 0)
    try:
        frame = read(dtypes)
    except ValueError:
        return None

    def text_of(place: int) -> Column:
        return text_column("", read({place: object}, usecols=[place])[place])

    columns = [
        NumberColumn(heading, frame[at].to_numpy(), samples[at], partial(text_of, at))
        if dtypes[at] is float
        else text_column(heading, frame[at])
        for at, heading in enumerate(map(str.strip, header))
    ]
    if len(frame) != lines or not _has_full_rows(columns, delimiter, marks):
        return None
    positions = range(header_line + 1, header_line + 1 + lines)
    return without_totals(Sheet(named(columns), positions, delimiter=delimiter))


def _below(content: Content, header_line: int) -> IO[bytes]:
    stream = content.open()
    for _ in range(header_line):
        stream.readline()
    return stream


def _counts(stream: IO[bytes], delimiter: str) -> tuple[int, ...]:
    """How many lines (less empty ones at the end), separators, NULs and spaces."""
    counts, tail = np.zeros(4, np.int64), b""
    for block in iter(partial(stream.read, 2**18), b""):
        each = np.frombuffer(block, np.uint8)
        counts += [np.count_nonzero(each == ord(mark)) for mark in ("\n", delimiter, "\0", " ")]
        tail = (tail + block[-99:])[-99:]
    ends, *others = counts.tolist()
    return ends + 1 - tail.count(b"\n", len(tail.rstrip(b"\r\n"))), *others


def _frame(
    content: Content,
    delimiter: str,
    header_line: int,
    lines: int,
    has_spaces: bool,
    dtypes: dict[int, Any],
    usecols: list[int] | None = None,
) -> pd.DataFrame:
    import pandas as pd

    blanks: dict[Any, Any] = {place: [""] for place, dtype in dtypes.items() if dtype is float}
    return pd.read_csv(
        _below(content, header_line),
        sep=delimiter,
        header=None,
        encoding_errors="replace",
        usecols=usecols,
        dtype=dtypes,
        nrows=lines,
        keep_default_na=False,
        na_values=blanks,
        skipinitialspace=has_spaces,  # Looking for them takes a third longer.
        skip_blank_lines=False,
    )


def _dtypes(samples: list[list[str]], delimiter: str, decimal: str | None) -> dict[int, Any]:
    """pandas may read the numbers itself only where a point is surely the decimal mark."""
    has_points = decimal == "." or (decimal is None and delimiter == ",")
    has_points &= not any(_DECIMAL_COMMA.fullmatch(cell) for each in samples for cell in each)

    def dtype(sample: list[str]) -> object:
        if len(sample) <= _FEW:
            return "category"
        is_sure = has_points or (decimal is None and any(map(_SURE_POINT.fullmatch, sample)))
        return float if is_sure and all(map(_PLAIN_NUMBER.fullmatch, sample)) else object

    return dict(enumerate(map(dtype, samples)))


def _has_full_rows(columns: list[Column], delimiter: str, marks: int) -> bool:
    """Whether each row is data, and the file's separators are exactly those of full rows."""
    lead = next(column for column in columns if column.heading)
    if lead.values is not None:
        rows, is_data = len(lead.values), not np.isnan(lead.values).any()
    else:
        rows = len(lead.codes)
        is_data = all(is_plainly_data(cell, lead.heading) for cell in lead.distinct)
    surplus = marks - rows * (len(columns) - 1)
    quoted = (
        int(column.mapped(lambda cell: cell.count(delimiter), np.int32).sum())
        for column in columns
        if column.values is None and delimiter in "".join(column.distinct)
    )
    return is_data and surplus == sum(quoted)


def text_column(heading: str, series: pd.Series[Any], spell: Callable[[Any], str] = str) -> Column:
    """A pandas column as text, with an empty cell for a missing value."""
    if series.dtype == "category" and not series.hasnans:  # Its codes need only a new order.
        codes = series.cat.codes
        if len(used := codes.iloc[:4096].unique()) < len(series.cat.categories):
            used = codes.unique()
        order = np.zeros(len(series.cat.categories), np.min_scalar_type(len(used)))
        order[used] = np.arange(len(used))
        cells = [spell(value).strip() for value in series.cat.categories[used].tolist()]
        return Column(heading, cells, order.take(codes.to_numpy()))
    picks, uniques = series.factorize(use_na_sentinel=False)
    values = cast("pd.Index[Any]", uniques)
    pairs = zip(values.tolist(), values.isna().tolist(), strict=True)
    cells = ["" if gap else spell(value).strip() for value, gap in pairs]
    return Column(heading, cells, picks.astype(np.min_scalar_type(len(cells))))


class ToolTable:
    """A tool's CSV, known by its headings, however a spreadsheet has since saved it."""

    def __init__(self, *headings: str) -> None:
        self._headings = set(map(letters, headings))

    def _score(self, row: list[str]) -> int:
        return self._headings <= set(map(letters, row))

    def recognise(self, content: Content) -> bool:
        head = letters(content.head[:4096])
        return all(word in head for word in self._headings) and bool(
            find_header(content, self._score)
        )

    def sheet(self, content: Content) -> Sheet:
        return read_delimited(content, *find_header(content, self._score) or (",", 1))
