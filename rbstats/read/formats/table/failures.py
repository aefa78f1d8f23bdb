"""Columns that tell of failures: by HTTP statuses, words, counts and shares."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from rbstats.errors import InputError
from rbstats.model.findings import Finding
from rbstats.model.requests import NO_ANSWER
from rbstats.model.run import Tally
from rbstats.model.units import Floats
from rbstats.phrases import excerpt, option
from rbstats.read.formats.table import columns
from rbstats.read.formats.table.cells import Mask, Rows
from rbstats.read.formats.table.headings import FAILURES, Field
from rbstats.read.formats.table.numbers import ABSENT, holds_numbers
from rbstats.read.formats.table.table import Table

# As in `Error: refused`, `300 examples, 9 failures` or `200:900 500:100`.
_TELLS_OF_ONE = re.compile(
    r"^(error|fatal|fail(ed|ure)?|timeout|timed.out|crashed|killed)(:|$)"
    r"|\b[1-9]\d* (failure|error)s?\b|(^| )5\d\d[:=]",
    re.IGNORECASE,
)
_SHARE = re.compile(r"rate|ratio|share|pct|percent|quote|taux|tasa|availability|%")


class Failures:
    """What every such column says of each row, which stands for so many ``requests``."""

    def __init__(self, table: Table, http: Field | None, requests: Floats | None = None) -> None:
        self.statuses = columns.statuses(table.sheet, http.column) if http else None
        self._requests = requests
        self._ends: list[tuple[Field, Mask]] = []
        self._counts: list[Floats] = []
        self._shares: list[Floats] = []
        for field in table.having(*FAILURES):
            if field is http or not (field.role == "errors" or field.column.sample):
                continue
            if (numbers := _numbers(table, field)) is None:
                self._ends.append((field, _ended_badly(table, field)))
            elif (share := _share(field, numbers)) is not None:
                self._shares.append(np.nan_to_num(share))
            elif field.role == "errors":
                self._counts.append(np.nan_to_num(numbers))
            elif np.nanmax(numbers) <= 1:
                self._ends.append((field, numbers == 0))
            elif requests is not None:
                self._counts.append(np.nan_to_num(requests - numbers).clip(0))
            else:
                table.note(Finding("reading-ambiguous/successes", column=field.typed))

    def of_requests(self, latency: Floats, rows: Rows) -> dict[str, Any]:
        """An ``Outcome``'s tally, of the failures that the timed requests' statuses do not show."""
        marks = [each[rows] > 0 for each in self._counts + self._shares]
        marks += [failed[rows] for _, failed in self._ends]
        failed = np.logical_or.reduce(marks)
        if self.statuses is None:
            return {"tally": Tally(len(rows), possible_5xx=int(failed.sum()))} if marks else {}
        status = self.statuses[rows]
        untimed = status[np.isnan(latency[rows])]
        server, lost = int((untimed >= 500).sum()), int((untimed == NO_ANSWER).sum())
        checks = int((failed & (status > 0) & (status < 400)).sum())
        tally = Tally(server + lost, transport=lost, http_5xx=server, failed_checks=checks)
        return {"tally": tally} if tally.failed else {}

    def of_a_run(self, rows: Rows) -> dict[str, Any]:
        """The fields of its ``Outcome``."""
        found: dict[str, Any] = {}
        if self._ends:
            ends = ((f, row) for f, failed in self._ends for row in rows[failed[rows]])
            why = next((f"{f.label} {excerpt(f.column[row])}" for f, row in ends), "")
            found |= {"succeeded": not why, "failure": why}
        if self._counts:
            failed = sum(int(np.ceil(counts[rows]).sum()) for counts in self._counts)
            total = 0 if self._requests is None else int(np.nansum(self._requests[rows]))
            found |= {"tally": Tally(total, failed)} if failed or total else {"failed_share": 0.0}
        if self._shares:
            found["failed_share"] = max(float(shares[rows].mean()) for shares in self._shares)
        if self.statuses is None:
            return found
        codes = self.statuses[rows].tolist()
        if (lost := NO_ANSWER in codes) or max(codes) >= 500:
            return found | {"tally": Tally(1, transport=int(lost), http_5xx=int(not lost))}
        why = found.get("failure") or ("" if max(codes) < 400 else f"status {max(codes)}")
        counts = {str(code): codes.count(code) for code in set(codes)}
        return found | {"statuses": counts, "succeeded": not why, "failure": why}


def unread_failures(table: Table) -> Iterator[Finding]:
    """A column of any name, in any language, may be the one that marks the failures."""
    for field in table.having("text", "number", "label"):
        column, name = field.column, field.typed
        is_known = field.role == "label" and not field.words & {"status", "code"}
        if field.stated or field.unit or is_known:
            continue
        if columns.could_be_bad_statuses(column):
            yield Finding("reading-ambiguous/statuses", column=name)
        elif field.name in ("error", "err") and field.role == "number":
            yield Finding("reading-ambiguous/margin", column=name)
        elif len(rows := np.flatnonzero(column.where(_TELLS_OF_ONE.search))):
            yield Finding("reading-ambiguous/failure", column=name, cell=column[rows[0]])


def _numbers(table: Table, field: Field) -> Floats | None:
    """None for a column of words, or of codes such as an error's number."""
    column = field.column
    if column.values is None:
        column = column.rewritten(lambda cell: "" if ABSENT.fullmatch(cell) else cell.rstrip("% "))
    is_code = field.words & {"code", "status"} and not re.search(r"\d", field.name)
    if field.role in ("status", "exit_code") or is_code or not holds_numbers(column):
        return None
    return table.numbers.read(column)[0]


def _share(field: Field, numbers: Floats) -> Floats | None:
    """The failed share. Where 0.4 could be a share or a percentage, it is the larger."""
    is_percent = re.search("%|pct|percent", field.name + "".join(field.column.sample))
    is_small = np.nanmax(numbers) <= 1
    is_fraction = field.unit is None and is_small and (np.nan_to_num(numbers) % 1).any()
    if not (is_percent or is_fraction or _SHARE.search(field.name)):
        return None
    share = numbers if is_small and not is_percent else numbers / 100
    return np.round(share if field.role == "errors" else 1 - share, 12).clip(0, 1)


def _ended_badly(table: Table, field: Field) -> Mask:
    """Beside a known word for success, any other is a failure. Alone it could be either."""
    column = field.column.rewritten(columns.whole_number)
    good = (columns.NO, ABSENT) if field.role == "errors" else (columns.YES,)
    failed = column.where(
        lambda c: c not in ("", "0") and not any(w.fullmatch(c) for w in (columns.SUCCEEDED, *good))
    )
    if field.role in ("errors", "exit_code") or not (failed | column.empty).all():
        return failed
    is_exit_code = str.isdecimal if field.name != "code" else columns.NO.fullmatch
    signs = (is_exit_code, columns.FAILED.match, columns.NO.fullmatch, _TELLS_OF_ONE.search)
    plainly = column.where(lambda cell: any(sign(cell) for sign in signs))
    if not field.stated and len(unclear := np.flatnonzero(failed & ~plainly)):
        raise InputError(
            f"{table.sheet.place(int(unclear[0]), column)}: it is not clear whether "
            f"{excerpt(column[int(unclear[0])])} means success. If it does, pass "
            f"{option('columns', {'success': field.typed})}; if the column says nothing of that, "
            f"{option('columns', {'label': field.typed})}."
        )
    return plainly
