"""A table as columns of cells, whatever it came from."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from rbstats.errors import InputError
from rbstats.model.findings import Finding, Note
from rbstats.model.units import Floats, parse_unit, split_unit
from rbstats.phrases import excerpt

NumberedRow = tuple[int, list[str]]
Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]

SAMPLE = 500  # So many different cells show what a column holds.
_CHUNK_ROWS = 512  # Small enough that the garbage collector's older generations stay idle.
_TOTALS = frozenset(
    "total totals subtotal sum average avg mean median min max stddev stdev".split()  # noqa: SIM905
) | {"grand total"}
_COUNTERS = ("run", "iteration", "block", "seed")


class Column:
    """Text cells. Each different one is kept, and later converted, only once.

    ``distinct`` lists them in order of first appearance, and ``codes`` says which is in each row.
    """

    values: Floats | None = None  # The cells as numbers, where the source gave them so.

    def __init__(self, heading: str, cells: Sequence[str], picks: NDArray[Any] | None = None):
        """With ``picks``, row ``i`` holds ``cells[picks[i]]``."""
        self.heading, self._source = heading, (cells, picks)

    def _text(self) -> tuple[Sequence[str], NDArray[Any] | None]:
        return self._source

    @cached_property
    def _coded(self) -> tuple[list[str], NDArray[Any]]:
        cells, picks = self._text()
        numbers = {cell: index for index, cell in enumerate(dict.fromkeys(cells))}
        smallest = np.min_scalar_type(len(numbers))
        codes = np.fromiter(map(numbers.__getitem__, cells), smallest, len(cells))
        if picks is None:
            return list(numbers), codes
        return list(numbers), picks if len(numbers) == len(cells) else codes.take(picks)

    @property
    def distinct(self) -> list[str]:
        return self._coded[0]

    @property
    def codes(self) -> NDArray[Any]:
        return self._coded[1]

    @cached_property
    def cells(self) -> list[str]:
        return list(self.mapped(str, object))

    @property
    def sample(self) -> list[str]:
        """The first different cells that are not empty."""
        return list(islice(filter(None, self.distinct), SAMPLE))

    def __getitem__(self, row: int) -> str:
        return self.distinct[int(self.codes[row])]

    def first(self, cell: str) -> int:
        """The first row that holds a cell."""
        return int(np.argmax(self.codes == self.distinct.index(cell)))

    def mapped(self, convert: Callable[[str], object], dtype: DTypeLike) -> NDArray[Any]:
        converted: NDArray[Any] = np.fromiter(map(convert, self.distinct), dtype)
        return converted.take(self.codes)

    def rewritten(self, rewrite: Callable[[str], str]) -> Column:
        return Column(self.heading, list(map(rewrite, self.distinct)), self.codes)

    def headed(self, heading: str) -> Column:
        return Column(heading, self.distinct, self.codes)

    def take(self, rows: Rows) -> Column:
        codes = self.codes[rows]
        used, firsts = np.unique(codes, return_index=True)
        used = used[np.argsort(firsts)]
        picks = np.zeros(len(self.distinct), np.intp)
        picks[used] = np.arange(len(used))
        return Column(self.heading, [self.distinct[code] for code in used.tolist()], picks[codes])


class NumberColumn(Column):
    """Cells that a library has read as numbers. Their text is costly, so it is made on demand."""

    values: Floats

    def __init__(self, heading: str, values: Floats, sample: list[str], text: Callable[[], Column]):
        self.heading, self.values, self._sample, self._as_text = heading, values, sample, text

    def _text(self) -> tuple[Sequence[str], NDArray[Any] | None]:
        return self._as_text()._coded

    @property
    def sample(self) -> list[str]:
        return self._sample

    def headed(self, heading: str) -> Column:
        return NumberColumn(heading, self.values, self._sample, self._as_text)

    def take(self, rows: Rows) -> Column:
        return NumberColumn(
            self.heading, self.values[rows], self._sample, lambda: Column.take(self, rows)
        )


def number_column(heading: str, values: Floats) -> Column:
    """Numbers that never were text. NaN is an empty cell."""

    def text() -> Column:
        return Column(heading, ["" if math.isnan(each) else repr(each) for each in values.tolist()])

    opening = values[~np.isnan(values)][: 4 * SAMPLE].tolist()
    return NumberColumn(heading, values, list(map(repr, dict.fromkeys(opening)))[:SAMPLE], text)


@dataclass(frozen=True)
class Sheet:
    """Columns of stripped text. ``positions`` say where in the file each row is."""

    columns: list[Column]
    positions: Sequence[int]
    noun: str = "line"
    delimiter: str = ""
    notes: list[Finding] = field(default_factory=list)
    repeats: list[int] = field(default_factory=list)  # Where the header came again.

    def __len__(self) -> int:
        return len(self.positions)

    def place(self, row: int, column: Column) -> str:
        where = f"{self.noun} {self.positions[row]}"
        return f"{where}, column {excerpt(column.heading)}" if column.heading else where

    def take(self, which: Rows | Sequence[int]) -> Sheet:
        rows = np.asarray(which, np.intp)
        columns = [column.take(rows) for column in self.columns]
        return replace(self, columns=columns, positions=np.array(self.positions)[rows].tolist())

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
    cells: list[list[str]] = [[] for _ in headings]
    positions: list[int] = []
    sheet = Sheet([], positions, noun, delimiter)
    kept = _data_rows(headings, rows, sheet)
    while chunk := list(islice(kept, _CHUNK_ROWS)):
        numbers, parts = zip(*chunk, strict=True)
        positions += numbers
        for column, part in zip(cells, zip(*parts, strict=True), strict=True):
            # Equal cells become one string, which saves much memory.
            column += map({cell: cell.strip() for cell in set(part)}.__getitem__, part)
    if positions and is_a_row_of_units(units := [column[0] for column in cells]):
        headings = list(map(_with_unit, headings, units))
        cells = [column[1:] for column in cells]
        del positions[0]
    return without_totals(replace(sheet, columns=named(map(Column, headings, cells))))


def is_a_row_of_units(row: Sequence[str]) -> bool:
    """As some put below the header."""
    units = [cell.strip("()[] ") for cell in row if cell.strip()]
    return bool(units) and all(unit == "%" or parse_unit(unit) for unit in units)


def _with_unit(heading: str, unit: str) -> str:
    return f"{heading} ({unit.strip('()[] ')})" if unit and not split_unit(heading)[1] else heading


def named(columns: Iterable[Column]) -> list[Column]:
    """A column with no heading is called by its place, unless it is empty or numbers the rows."""
    found = []
    for place, column in enumerate(columns, 1):
        if column.heading:
            found.append(column)
        elif column.sample and not (place == 1 and all(map(str.isdecimal, column.sample))):
            found.append(column.headed(f"column {place}"))
    return found


def is_plainly_data(first_cell: str, first_heading: str) -> bool:
    """Whether a row can be neither empty, a comment, nor the header again."""
    return first_cell[:1] not in "#`\ufeff" and first_cell != first_heading


def _data_rows(
    headings: list[str], rows: Iterable[NumberedRow], sheet: Sheet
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
        is_comment = first.startswith(("#", "```")) and (len(filled) == 1 or len(row) != width)
        if cells[:width] == headings:
            sheet.repeats.append(position)
            sheet.notes.append(_skipped(sheet, position, "repeats the header"))
        elif not filled or is_comment:
            continue
        elif _is_total(filled[0]) and (len(cells) != width or not first):
            sheet.notes.append(_skipped_total(sheet, position, filled[0]))
        elif len(cells) < width or any(cells[width:]):
            raise InputError(
                f"{sheet.noun} {position}: it has {len(cells)} cells, but the header has {width}. "
                "Correct or remove the row; quote any cell that holds the separator."
            )
        else:
            yield position, row[:width]


def without_totals(sheet: Sheet) -> Sheet:
    """A variant may well be named `min`. But no run is, and a total leaves gaps as no other row."""
    totals, notes = np.zeros(len(sheet), bool), list(sheet.notes)
    for place, column in enumerate(sheet.columns):
        is_counter = letters(column.heading) in _COUNTERS
        if column.values is not None or not (is_counter or place == 0):
            continue
        if any(map(_is_total, column.distinct)):
            found = column.mapped(_is_total, bool) & ~totals
            found &= is_counter or _has_unusual_gap(sheet, ~found) | _is_a_lone_footer(column)
            for row in np.flatnonzero(found).tolist():
                notes.append(_skipped_total(sheet, sheet.positions[row], column[row]))
            totals |= found
    return replace(sheet.take(np.flatnonzero(~totals)), notes=notes) if totals.any() else sheet


def _has_unusual_gap(sheet: Sheet, ordinary: Mask) -> Mask:
    gaps = np.zeros(len(sheet), bool)
    for column in sheet.columns if ordinary.any() else ():
        empty = ~column.mapped(bool, bool)
        gaps |= empty & (not empty[ordinary].any())
    return gaps


def _is_a_lone_footer(column: Column) -> Mask:
    """A last row such as `Total`, below names that all come several times."""
    alone = np.bincount(column.codes)[column.codes] == 1
    footer: Mask = np.logical_and.accumulate(alone[::-1])[::-1]
    return footer & (not alone[~footer].any() and not footer.all())


def _is_total(cell: str) -> bool:
    return cell.lower().rstrip(":") in _TOTALS


def _skipped_total(sheet: Sheet, position: int, word: str) -> Finding:
    return _skipped(sheet, position, f"is a row of totals ({excerpt(word)})")


def _skipped(sheet: Sheet, position: int, problem: str) -> Finding:
    return Note("row-skipped", f"{sheet.noun.title()} {position} {problem}, and was skipped.")
