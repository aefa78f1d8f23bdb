"""Columns with a meaning of their own: statuses, threads, labels and times."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rbstats.errors import InputError
from rbstats.formats.table.cells import Column, Sheet
from rbstats.model.requests import NO_ANSWER
from rbstats.phrases import excerpt

_STATUS = re.compile(r"'?([1-5]\d\d|0+)(?:[.,]0+)?(?: [A-Za-z].*)?")
_WHOLE = re.compile(r"'?(\d+)(?:[.,]0+)?")
_GROUPED = re.compile(r"\d{1,3}(?:[, \u00a0\u202f]\d{3})+")
_NO_ANSWER_WORDS = ("non http response code", "timeout", "timed out", "error", "reset", "refused")


def statuses(sheet: Sheet, column: Column) -> NDArray[np.int16]:
    """HTTP statuses. An empty cell, 0 or a word such as `timeout` means no answer."""
    codes = {}
    for cell in dict.fromkeys(column.cells):
        if match := _STATUS.fullmatch(cell):
            codes[cell] = int(match[1])
        elif not cell or cell.lower().startswith(_NO_ANSWER_WORDS):
            codes[cell] = NO_ANSWER
        else:
            raise InputError(
                f"{sheet.place(column.cells.index(cell), column)}: {excerpt(cell)} is not an HTTP "
                "status. Use 100 to 599, or 0 for no answer, or give the column another name."
            )
    return np.fromiter(map(codes.__getitem__, column.cells), np.int16, len(column.cells))


def numbered(cells: Sequence[object]) -> NDArray[np.int32]:
    """Each distinct cell as a number, in order of first appearance."""
    numbers = {cell: index for index, cell in enumerate(dict.fromkeys(cells))}
    return np.fromiter(map(numbers.__getitem__, cells), np.int32, len(cells))


def whole_numbers(cells: list[str]) -> list[str]:
    """Ids as they were before a spreadsheet made `1` into `1.0`, or `1000` into `1,000`."""
    tidy = {}
    for cell in set(cells):
        if _GROUPED.fullmatch(cell):
            tidy[cell] = re.sub(r"\D", "", cell)
        else:
            tidy[cell] = match[1] if (match := _WHOLE.fullmatch(cell)) else cell
    return list(map(tidy.__getitem__, cells))
