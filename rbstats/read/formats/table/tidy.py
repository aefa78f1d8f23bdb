"""Passing over the rows that are not data: empty ones, comments, units, totals and headers."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from rbstats.errors import InputError
from rbstats.model.findings import Finding
from rbstats.model.units import parse_unit, split_unit
from rbstats.read.formats.table.cells import Column, Mask, Sheet, check_extent
from rbstats.read.formats.table.headings import known_heading

NumberedRow = tuple[int, list[str]]

_TOTAL = re.compile(r"\b(grand |sub)?totals?\b( \(.*\))?:?", re.IGNORECASE)
_STATISTIC = re.compile(r"(sum|average|avg|mean|median|min|max|stdd?ev):?", re.IGNORECASE)


def trimmed(row: Sequence[str]) -> list[str]:
    """A row's cells, stripped, without the empty ones at its end."""
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def gather(
    split: Iterable[NumberedRow], start: int, *, noun: str = "line", pad: bool = True
) -> Sheet:
    """A sheet of the rows from the header's position on. With ``pad``, a row may stop short."""
    (_, header), *rows = (row for row in split if row[0] >= start)
    width = len(headings := trimmed(header))
    check_extent(width, sum(max(width - len(row), 0) for _, row in rows))
    columns = [
        Column(heading, [row[at].strip() if at < len(row) else "" for _, row in rows])
        for at, heading in enumerate(headings)
    ]
    ragged = [any(row[width:]) or (len(row) < width and not pad) for _, row in rows]
    sheet = Sheet(columns, [position for position, _ in rows], noun, "," if noun == "row" else "")
    return tidied(sheet, np.array(ragged, bool))


def tidied(sheet: Sheet, ragged: Mask | None = None) -> Sheet:
    """Only the data. ``ragged`` marks the rows with fewer or more cells than the header."""
    if (lead := next((column for column in sheet.columns if column.heading), None)) is None:
        raise InputError("the header is empty. Name the columns, as in run,latency_ms.")
    ragged = np.zeros(len(sheet), bool) if ragged is None else ragged
    filled = sum((~column.empty for column in sheet.columns), np.zeros(len(sheet), np.int16))
    comments = lead.where(lambda cell: cell.startswith(("#", "```"))) & (ragged | (filled == 1))
    repeats = _repeats_of_the_header(sheet)
    skipped = (filled == 0) | comments | repeats
    first = int(np.argmin(skipped)) if len(sheet) else 0
    if is_a_row_of_units(units := [c[first] for c in sheet.columns if len(sheet)]):
        skipped[first] = True
        sheet = replace(sheet, columns=list(map(_with_unit, sheet.columns, units)))
    lines = [sheet.positions[row] for row in np.flatnonzero(repeats).tolist()]
    notes = [Finding("row-skipped/header", noun=sheet.noun, position=line) for line in lines]
    for row, word in _totals(sheet, skipped, ragged):
        skipped[row] = True
        position = sheet.positions[row]
        notes.append(Finding("row-skipped/total", noun=sheet.noun, position=position, word=word))
    for row in np.flatnonzero(ragged & ~skipped)[:1]:
        raise InputError(
            f"{sheet.noun} {sheet.positions[row]}: it does not have the header's "
            f"{len(sheet.columns)} cells. Correct or remove the row; quote any cell that holds "
            "the separator."
        )
    sheet = sheet.take(np.flatnonzero(~skipped)) if skipped.any() else sheet
    return replace(sheet, columns=list(_named(sheet.columns)), notes=notes, repeats=lines)


def is_a_row_of_units(row: Sequence[str]) -> bool:
    """As some put below the header."""
    units = [cell.strip("()[] ") for cell in row if cell.strip(" -")]
    return bool(units) and all(unit == "%" or parse_unit(unit) for unit in units)


def _with_unit(column: Column, unit: str) -> Column:
    is_news = unit.strip("-") and not split_unit(column.heading)[1]
    return column.headed(f"{column.heading} ({unit.strip('()[] ')})") if is_news else column


def _repeats_of_the_header(sheet: Sheet) -> Mask:
    found = np.ones(len(sheet), bool)
    for column in sheet.columns:
        if found.any():  # A file that was appended may bring its byte-order mark along.
            found &= column.where({column.heading, f"\ufeff{column.heading}"}.__contains__)
    return found


def _totals(sheet: Sheet, skipped: Mask, ragged: Mask) -> Iterator[tuple[int, str]]:
    """A variant may well be named `min`, so such a word marks a total only in an odd row."""
    for at, column in enumerate(sheet.columns):
        role = known_heading(column.heading)[0]
        is_key = at == 0 or role in ("variant", "benchmark", "run", "iteration", "block", "seed")
        if not is_key or column.values is not None:
            continue
        totals = column.where(partial(_says_total, {"", *column.distinct}))
        if not (marked := (totals | column.where(_STATISTIC.fullmatch)) & ~skipped).any():
            continue
        ordinary = ~(marked | skipped)
        odd = ragged.copy()
        for other in sheet.columns if ordinary.any() else ():
            odd |= other.empty & (not other.empty[ordinary].any())
        times = np.bincount(column.codes)[column.codes]
        if ordinary.any() and (role == "run" or not column.where(_is_a_word)[ordinary].any()):
            odd[:] = True
        elif ordinary.any() and np.median(times[ordinary]) > 1:
            odd |= (times == 1) & (np.cumsum(ordinary) == ordinary.sum())  # Alone, at the foot.
        odd |= totals & ((times == 1) | (times < np.median(times) / 2))
        yield from ((row, column[row]) for row in np.flatnonzero(marked & odd).tolist())


def _says_total(names: set[str], cell: str) -> bool:
    """`Total`, or a spreadsheet's `main Total`; but not a benchmark named `cart total`."""
    return _TOTAL.search(cell) is not None and _TOTAL.sub("", cell).strip() in names


def _is_a_word(cell: str) -> bool:
    return any(character.isalpha() for character in cell)


def _named(columns: Sequence[Column]) -> Iterator[Column]:
    """A column with no heading is called by its place, unless it is empty or numbers the rows."""
    for place, column in enumerate(columns, 1):
        if column.heading:
            yield column
        elif column.sample and not (place == 1 and all(map(str.isdecimal, column.sample))):
            yield column.headed(f"column {place}")
