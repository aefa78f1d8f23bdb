"""A table as text cells, whatever it came from."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from rbstats.errors import InputError
from rbstats.model.notes import Note
from rbstats.phrases import excerpt

NumberedRow = tuple[int, list[str]]

_CHUNK_ROWS = 512  # Small enough that the garbage collector's older generations stay idle.
_TOTALS = frozenset(
    "total totals subtotal sum average avg mean median min max stddev stdev".split()  # noqa: SIM905
) | {"grand total"}


@dataclass(frozen=True, eq=False)
class Column:
    heading: str
    cells: list[str]


@dataclass(frozen=True)
class Sheet:
    """Columns of stripped text. ``positions`` say where in the file each row is."""

    columns: list[Column]
    positions: Sequence[int]
    noun: str = "line"
    delimiter: str = ""
    notes: list[Note] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.positions)

    def place(self, row: int, column: Column) -> str:
        where = f"{self.noun} {self.positions[row]}"
        return f"{where}, column {excerpt(column.heading)}" if column.heading else where

    def take(self, rows: Sequence[int]) -> Sheet:
        columns = [Column(c.heading, [c.cells[row] for row in rows]) for c in self.columns]
        return replace(self, columns=columns, positions=[self.positions[row] for row in rows])

    def find(self, heading: str) -> Column | None:
        return next((c for c in self.columns if letters(c.heading) == letters(heading)), None)

    def column(self, heading: str) -> Column:
        if (found := self.find(heading)) is None:
            raise InputError(
                f"the header has no {heading!r} column. Record the file again with that column."
            )
        return found


def letters(heading: str) -> str:
    """What is left of a heading however it is spelled: `Response Code` is `responseCode`."""
    return re.sub(r"[\W_]+", "", heading.lower())


def gather(
    header: Sequence[str], rows: Iterable[NumberedRow], *, noun: str = "line", delimiter: str = ""
) -> Sheet:
    """Collect the rows below a header, passing over empty rows, comments and totals."""
    headings = [heading.strip() for heading in header]
    width = max((i + 1 for i, heading in enumerate(headings) if heading), default=0)
    headings = headings[:width]
    columns: list[list[str]] = [[] for _ in headings]
    positions: list[int] = []
    notes: list[Note] = []
    kept = _data_rows(headings, iter(rows), noun, notes)
    while chunk := list(islice(kept, _CHUNK_ROWS)):
        numbers, cells = zip(*chunk, strict=True)
        positions += numbers
        for column, part in zip(columns, zip(*cells, strict=True), strict=True):
            column += stripped(part)
    named = [Column(*pair) for pair in zip(headings, columns, strict=True) if pair[0]]
    return Sheet(named, positions, noun, delimiter, notes)


def stripped(cells: Sequence[str]) -> Iterable[str]:
    """Where cells repeat, equal ones become one string, which saves much memory."""
    if len(set(cells[:64])) > 48:
        return map(str.strip, cells)
    return map({cell: cell.strip() for cell in set(cells)}.__getitem__, cells)


def is_plainly_data(first_cell: str, first_heading: str) -> bool:
    """Whether a row can be neither empty, a comment, a total, nor the header again."""
    return first_cell[:1].isdigit() or (
        first_cell[:1] not in "#`\ufeff"
        and first_cell != first_heading
        and first_cell.lower().rstrip(":") not in _TOTALS
    )


def _data_rows(
    headings: list[str], rows: Iterable[NumberedRow], noun: str, notes: list[Note]
) -> Iterable[NumberedRow]:
    width = len(headings)
    lead = next((i for i, heading in enumerate(headings) if heading), 0)
    for position, row in rows:
        first = row[lead].strip() if len(row) > lead else ""
        if len(row) == width and is_plainly_data(first, headings[lead]):
            yield position, row
            continue
        cells = [cell.strip().lstrip("\ufeff") for cell in row]
        filled = [cell for cell in cells if cell]
        if not filled:
            continue
        if cells[:width] == headings:
            problem = "repeats the header"
        elif first.startswith(("#", "```")) and (len(filled) == 1 or len(row) != width):
            continue
        elif _is_total(headings[lead], filled[0], cells):
            problem = f"is a row of totals ({excerpt(filled[0])})"
        elif len(cells) < width or any(cells[width:]):
            raise InputError(
                f"{noun} {position}: it has {len(cells)} cells, but the header has {width}. "
                "Correct or remove the row; quote any cell that holds the separator."
            )
        else:
            yield position, row[:width]
            continue
        notes.append(Note("row-skipped", f"{noun.title()} {position} {problem}, and was skipped."))


def _is_total(first_heading: str, first_cell: str, cells: list[str]) -> bool:
    """A benchmark may well be named `sum`; a run never is, and a total leaves cells empty."""
    if first_cell.lower().rstrip(":") not in _TOTALS:
        return False
    return first_heading.lower() in ("run", "iteration", "block", "seed") or not all(cells)
