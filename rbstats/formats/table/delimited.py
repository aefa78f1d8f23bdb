"""Delimited text: finding the separator and the header, and reading the rows."""

from __future__ import annotations

import csv
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, repeat

from rbstats.errors import InputError
from rbstats.formats.content import Content
from rbstats.formats.table.cells import (
    Column,
    NumberedRow,
    Sheet,
    gather,
    is_plainly_data,
    letters,
    stripped,
)

MOST_TITLE_ROWS = 30
_DELIMITERS = ",;\t|"


def numbered_rows(text: str, delimiter: str) -> Iterator[NumberedRow]:
    # vegeta stores whole response bodies in a cell. The limit is global, so it is only raised.
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))
    reader = csv.reader(
        (line + "\n" for block in _blocks(text) for line in block),
        delimiter=delimiter,
        skipinitialspace=True,
    )
    try:
        for row in reader:
            yield reader.line_num, row
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}. Correct or remove it.") from None


def _blocks(text: str, start: int = 0) -> Iterator[list[str]]:
    """Lines a block at a time, so that a large file is not held twice."""
    while start < len(text):
        end = text.find("\n", start + 2**18) + 1 or len(text)
        yield text[start:end].removesuffix("\n").split("\n")
        start = end


def best_header(rows: Sequence[NumberedRow], score: Callable[[list[str]], int]) -> tuple[int, int]:
    """The score and position of the row most like a header; the earliest, of equals."""
    found = max(((score(row), -position) for position, row in rows), default=(0, 0))
    return found[0], -found[1]


def find_header(content: Content, score: Callable[[list[str]], int]) -> tuple[str, int] | None:
    """The separator, and the line of the header, below any title."""
    if "\0" in content.head[:512]:
        return None
    best = (0, "", 0)
    for delimiter in _DELIMITERS:
        rows = list(islice(numbered_rows(content.head, delimiter), MOST_TITLE_ROWS))
        points, position = best_header(rows, score)
        if points > best[0]:
            best = points, delimiter, position
    return best[1:] if best[0] else None


def read_delimited(content: Content, delimiter: str, header_line: int = 1) -> Sheet:
    if header_line == 1 and (sheet := _tidy_sheet(content.text, delimiter)) is not None:
        return sheet
    rows = numbered_rows(content.text, delimiter)
    header = next(row for position, row in rows if position >= header_line and any(row))
    if len(header) == 1:  # In a single column a comma can only be part of a number.
        delimiter = ""
        rows = ((position, [",".join(row)]) for position, row in rows)
    return gather(header, rows, delimiter=delimiter)


def _tidy_sheet(text: str, delimiter: str) -> Sheet | None:
    """The quick way, for a table as programs write it: no quotes, and nothing but full rows."""
    end = text.find("\n")
    headings = [heading.strip() for heading in text[:end].split(delimiter)]
    if end < 0 or '"' in text or len(headings) < 2 or not all(headings):
        return None
    columns = [Column(heading, []) for heading in headings]
    for lines in _blocks(text, end + 1):
        if set(map(str.count, lines, repeat(delimiter))) != {len(headings) - 1}:
            return None
        cells = delimiter.join(lines).split(delimiter)
        if not all(is_plainly_data(x.strip(), headings[0]) for x in set(cells[:: len(headings)])):
            return None
        for index, column in enumerate(columns):
            column.cells.extend(stripped(cells[index :: len(headings)]))
    return Sheet(columns, range(2, len(columns[0].cells) + 2), delimiter=delimiter)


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
