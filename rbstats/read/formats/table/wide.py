"""Tables with a column for each variant, turned into tables with a `variant` column."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from rbstats.errors import InputError
from rbstats.model.metrics import PARTS
from rbstats.phrases import listing, option
from rbstats.read.formats.content import Hints
from rbstats.read.formats.table.cells import Column, NumberColumn, Sheet
from rbstats.read.formats.table.columns import has_statuses
from rbstats.read.formats.table.headings import (
    FAILURES,
    MEASURED,
    SETTINGS,
    TIMINGS,
    Field,
    fields_of,
    known_heading,
    words_of,
)
from rbstats.read.formats.table.numbers import VERSION, Numbers
from rbstats.read.formats.timed import metric_for

_SIDE = re.compile(
    r"before|after|old|new|base(line)?|candidate|control|treatment|experiment|main|master|trunk"
    r"|pr|branch|patch(ed)?|head|original|optimi[sz]ed|with|without|on|off|a|b|v\d+|ruby\d*"
    r"|[ymz]jit|interp(reter)?|jruby|truffleruby|mri|cruby|puma|falcon|unicorn|pitchfork|passenger"
    r"|jemalloc|tcmalloc|glibc|vorher|nachher|avant|apres|antes|despues"
)
_DERIVED = re.compile(r"change|diff(erence)?|delta|ratio|speedup|gain|improvement|faster|slower|%")
# What one process has several of, so that they cannot be each other's rivals.
_OF_ONE_PROCESS = re.compile(
    r"rss|pss|startup|boot|user|sys(tem)?|cpu|real|total|min|max|sd|connect|dns|ttfb|wait|queue"
    r"|heap|slots|count|value|memory|mem|size|x|y"
)


def lengthened(sheet: Sheet, hints: Hints) -> tuple[Sheet, Hints] | None:
    """The long table, and how to read it. None unless there is a column for each variant."""
    fields = fields_of(sheet, hints)
    if not (sides := [field for field in fields if field.role == "variant"]):
        sides = [] if "latency" in hints.columns else _sides(fields, hints, len(sheet))
    if len(sides) < 2:
        return None
    others = [field for field in fields if field not in sides]
    numbers = Numbers(sheet, hints.decimal)
    read = [numbers.read(side.column, known_heading(side.heading)[2]) for side in sides]
    # One side's errors would be lost, or held against both.
    mixed = [f for f in others for side in sides if f.role in FAILURES and f.words & side.words]
    is_one_kind = len({unit and unit.base for _, unit in read}) == 1
    if mixed or not is_one_kind or any(side.column.empty.all() for side in sides):
        raise InputError(
            f"the header: {listing(field.heading[:40] for field in sides + mixed)} do not all hold "
            "one kind of number. Keep one column for each variant, with its unit, as in before_ms; "
            "or give the table a variant column."
        )
    values = np.concatenate([unit.convert(each) if unit else each for each, unit in read])
    metric, unit = _metric(sides), sides[0].unit
    names = [_variant_name(side, metric) for side in sides]
    names = names if len(set(names) - {""}) == len(sides) else [side.heading for side in sides]
    filled = np.flatnonzero(~np.isnan(values))
    long = replace(sheet, columns=[field.column for field in others]).take(filled % len(sheet))
    own = NumberColumn(f"{metric} ({unit.base})" if unit else metric, values[filled])
    columns = [Column("variant", names, filled // len(sheet)), own, *long.columns]
    stated = {role: text for role, text in hints.columns.items() if role != "variant"}
    if labels := [field.typed for field in others if field.role in TIMINGS or _is_derived(field)]:
        stated["label"] = ",".join(filter(None, [*labels, stated.get("label")]))
    return replace(long, columns=columns), replace(hints, columns=stated)


def _sides(fields: list[Field], hints: Hints, rows: int) -> list[Field]:
    """Where rows say what they are, columns are metrics, unless they are named as sides."""
    measured = [field for field in fields if _is_mostly_numbers(field) and not _is_derived(field)]
    named = [f for f in measured if VERSION.fullmatch(f.name) or any(map(_SIDE.fullmatch, f.words))]
    has_own_rows = hints.rows or any(_describes_a_row(field, rows) for field in fields)
    shared = _shared_words(measured) if not has_own_rows else frozenset()
    metrics = [
        field
        for field in measured
        if field.role in (*TIMINGS, "statistic", *PARTS)
        or field.name == "throughput"
        or any(map(_OF_ONE_PROCESS.fullmatch, field.words - shared))
    ]
    if not metrics and len({field.unit and field.unit.base for field in measured}) == 1:
        return measured if named or not has_own_rows else []
    if len(named) < 2 or metrics:
        return []
    flag = option("columns", {"variant": [field.typed for field in named[:2]]})
    raise InputError(
        f"the header: {listing(field.heading[:40] for field in measured)} mix variants and "
        f"metrics. Choose the variants' columns, as in {flag}."
    )


def _describes_a_row(field: Field, rows: int) -> bool:
    """By its role, or as it only repeats a few words or codes, as no variant's timings do."""
    cells = field.column.sample
    is_code = field.role == "number" and not field.unit and len(cells) < 4
    is_worded = field.role == "text" or (is_code and has_statuses(field.column))
    return field.role in ("run", "status", *SETTINGS) or (is_worded and 0 < len(cells) <= rows / 2)


def _is_mostly_numbers(field: Field) -> bool:
    """A slip in one cell, or an empty column, must be an error and not the loss of a variant."""
    cells = field.column.sample
    is_mostly = field.role == "text" and 2 * sum(c[:1].isdigit() for c in cells) > len(cells)
    return field.role in MEASURED or is_mostly or bool(field.unit and not cells)


def _is_derived(field: Field) -> bool:
    return field.role in (*MEASURED, "text") and any(map(_DERIVED.fullmatch, field.words))


def _shared_words(fields: list[Field]) -> frozenset[str]:
    return frozenset.intersection(*(field.words for field in fields)) if fields else frozenset()


def _metric(sides: list[Field]) -> str:
    """What the headings share, if it names a metric: `p95` in `before_p95` and `after_p95`."""
    shared, unit = _shared_words(sides), sides[0].unit
    name = "_".join(w for w in words_of(sides[0].name) if w in shared and not w.isdecimal())
    role = known_heading(name)[0]
    is_a_metric = role in MEASURED or (name and not unit and not any(map(_SIDE.fullmatch, shared)))
    if is_a_metric and role not in TIMINGS:
        return name
    return metric_for(unit.base) if unit else "time"


def _variant_name(field: Field, metric: str) -> str:
    """The heading as the user wrote it, less its unit and its metric."""
    kept = [
        piece
        for piece in re.split(r"([\s_()\[\],]+)", field.heading)
        if not words_of(piece) or (field.words & {*words_of(piece)} and piece.lower() != metric)
        if known_heading(piece)[0] not in TIMINGS
    ]
    return "".join(kept).strip(" _,").removesuffix("()").removesuffix("[]").strip(" _,")
