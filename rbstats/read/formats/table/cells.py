"""A table as columns of cells, whatever it came from."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from rbstats.errors import InputError, UsageError
from rbstats.model.findings import Finding
from rbstats.model.units import Floats
from rbstats.phrases import excerpt

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]

MOST_COLUMNS = 1000
MOST_GAPS = 10_000_000  # Cells that a file leaves out cost it nothing, but cost us memory.
_SAMPLE = 500  # So many different cells show what a column holds.


class Column:
    """Text cells. Each different one is kept, and later converted, only once.

    ``distinct`` lists them in order of first appearance, and ``codes`` says which is in each row.
    """

    values: Floats | None = None  # The cells as numbers, where the source gave them so.

    def __init__(self, heading: str, cells: Sequence[str], picks: NDArray[Any] | None = None):
        """With ``picks``, row ``i`` holds ``cells[picks[i]]``."""
        numbers = {cell: index for index, cell in enumerate(dict.fromkeys(cells))}
        codes = np.fromiter(map(numbers.get, cells), np.min_scalar_type(len(numbers)), len(cells))
        self.heading, self.distinct = heading, list(numbers)
        self.codes = codes if picks is None else codes[picks]

    @cached_property
    def cells(self) -> list[str]:
        return list(self.mapped(str, object))

    @cached_property
    def sample(self) -> list[str]:
        """The first different cells that are not empty."""
        return list(islice(filter(None, self.distinct), _SAMPLE))

    @property
    def empty(self) -> Mask:
        return self.where(lambda cell: not cell) if self.values is None else np.isnan(self.values)

    def __getitem__(self, row: int) -> str:
        return self.distinct[int(self.codes[row])]

    def first(self, cell: str) -> int:
        """The first row that holds a cell."""
        return int(np.argmax(self.codes == self.distinct.index(cell)))

    def mapped(self, convert: Callable[[str], object], dtype: DTypeLike) -> NDArray[Any]:
        converted: NDArray[Any] = np.fromiter(map(convert, self.distinct), dtype)
        return converted.take(self.codes)

    def where(self, test: Callable[[str], object]) -> Mask:
        """The rows that hold words which pass a test."""
        if self.values is None and any(map(test, self.distinct)):
            return self.mapped(lambda cell: bool(test(cell)), bool)
        return np.zeros(len(self.codes if self.values is None else self.values), bool)

    def rewritten(self, rewrite: Callable[[str], str]) -> Column:
        return Column(self.heading, list(map(rewrite, self.distinct)), self.codes)

    def headed(self, heading: str) -> Column:
        renamed = copy(self)
        renamed.heading = heading
        return renamed

    def take(self, rows: Rows) -> Column:
        return Column(self.heading, np.array(self.distinct, object)[self.codes[rows]].tolist())


class NumberColumn(Column):
    """Cells that came as numbers, with NaN for an empty one. Their text is made on demand."""

    values: Floats

    def __init__(self, heading: str, values: Floats, spell: Callable[[float], str] = repr):
        self.heading, self.values, self._spell = heading, values, spell

    def _spelled(self, values: Floats) -> list[str]:
        return ["" if math.isnan(value) else self._spell(value) for value in values.tolist()]

    @cached_property
    def _text(self) -> Column:
        values, firsts, picks = np.unique(self.values, return_index=True, return_inverse=True)
        order = np.argsort(firsts)
        return Column(self.heading, self._spelled(values[order]), np.argsort(order)[picks])

    @cached_property
    def distinct(self) -> list[str]:  # type: ignore[override]
        return self._text.distinct

    @cached_property
    def codes(self) -> NDArray[Any]:  # type: ignore[override]
        return self._text.codes

    @cached_property
    def sample(self) -> list[str]:
        opening = self.values[np.flatnonzero(~self.empty)[: 4 * _SAMPLE]]
        return list(dict.fromkeys(self._spelled(opening)))[:_SAMPLE]

    def __getitem__(self, row: int) -> str:
        return self._spelled(self.values[row : row + 1])[0]

    def take(self, rows: Rows) -> Column:
        return NumberColumn(self.heading, self.values[rows], self._spell)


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

    @property
    def headings(self) -> list[str]:
        return [column.heading for column in self.columns]

    def place(self, row: int, column: Column) -> str:
        where = f"{self.noun} {self.positions[row]}"
        return f"{where}, column {excerpt(column.heading)}" if column.heading else where

    def take(self, which: Rows | Sequence[int]) -> Sheet:
        rows = np.asarray(which, np.intp)
        columns = [column.take(rows) for column in self.columns]
        return replace(self, columns=columns, positions=np.array(self.positions)[rows].tolist())

    def find(self, heading: str) -> Column | None:
        """The column with this very heading, or else with its letters."""
        alike = [c for c in self.columns if letters(c.heading) == letters(heading)]
        return min(alike, key=lambda column: column.heading != heading.strip(), default=None)

    def column(self, heading: str) -> Column:
        if (found := self.find(heading)) is None:
            raise InputError(
                f"the header has no {heading!r} column. Record the file again with that column."
            )
        return found


def letters(heading: str) -> str:
    """What is left of a heading however it is spelled: `Response Code` is `responseCode`."""
    return re.sub(r"[\W_]+", "", heading.lower())


def check_extent(columns: int, gaps: int = 0) -> None:
    """``gaps`` are the cells that its rows leave out."""
    if columns > MOST_COLUMNS or gaps > MOST_GAPS:
        raise UsageError(
            f"the table has more than {MOST_COLUMNS:,} columns, or leaves out more than "
            f"{MOST_GAPS:,} cells, which are the limits. Keep only the results, with the same "
            "columns in each row."
        )
