"""Deciding what a table's rows are: runs, requests, or samples of memory."""

from __future__ import annotations

from dataclasses import replace

from rbstats.errors import InputError
from rbstats.formats.content import Hints
from rbstats.formats.table import per_request, per_run, per_sample
from rbstats.formats.table.cells import Sheet
from rbstats.formats.table.table import Table
from rbstats.model.run import Run


def table_runs(sheet: Sheet, hints: Hints) -> list[Run]:
    if not len(sheet):
        raise InputError("there are no rows below the header. Put at least one timing in it.")
    table = Table(sheet, hints)
    runs = _runs(table)
    notes = tuple(table.notes)
    return [replace(run, notes=notes) for run in runs]


def _runs(table: Table) -> list[Run]:
    if table.hints.rows is not None:
        return per_run.runs(table) if table.hints.rows == "runs" else per_request.runs(table)
    if "run" in table.roles and len(table.groups) == len(table.sheet):
        return per_run.runs(table)
    if clock := per_sample.find_clock(table):
        return per_sample.runs(table, *clock)
    if "run" not in table.roles and not table.timings:
        return per_run.runs(table)
    return per_request.runs(table)
