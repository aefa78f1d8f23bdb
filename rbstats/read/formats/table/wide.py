"""Tables with a column for each variant, turned into tables with a `variant` column."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from itertools import filterfalse

import numpy as np

from rbstats.errors import InputError
from rbstats.model.units import Unit, spelled
from rbstats.phrases import listing
from rbstats.read.formats.content import Hints
from rbstats.read.formats.table.cells import Column, Sheet, number_column
from rbstats.read.formats.table.columns import has_statuses
from rbstats.read.formats.table.failures import FAILURE_ROLES
from rbstats.read.formats.table.headings import VERSION, Field, fields_of, stated_columns, words_of
from rbstats.read.formats.table.numbers import Numbers

_SIDE = re.compile(
    r"before|after|old|new|base(line)?|candidate|control|treatment|experiment|main|master|trunk"
    r"|pr|branch|patch(ed)?|head|original|optimi[sz]ed|with|without|on|off|a|b|v\d+|ruby\d*"
    r"|[ymz]jit|interp(reter)?|jruby|truffleruby|mri|cruby|puma|falcon|unicorn|pitchfork|passenger"
    r"|jemalloc|tcmalloc|glibc|vorher|nachher|avant|apres|antes|despues"
)
_DERIVED = re.compile(r"change|diff(erence)?|delta|ratio|speedup|gain|improvement|faster|slower|%")
_OF_A_RUN = ("run", "status", "setting", "commit", "seed", "block")
# What one process has several of, so that they cannot be each other's rivals.
_OF_ONE_PROCESS = re.compile(
    r"rss|pss|startup|boot|user|sys(tem)?|cpu|real|total|min|max|sd|connect|dns|ttfb|wait|queue"
    r"|heap|slots|count|value|memory|mem|size|x|y"
)


@dataclass(frozen=True)
class Variants:
    """The long table, how to read it, and the variants' names."""

    sheet: Sheet
    hints: Hints
    names: list[str]
    lacks_a_direction: bool  # Neither a unit nor a name says what the numbers are.


def variant_columns(sheet: Sheet, hints: Hints) -> Variants | None:
    """None unless the table has a column for each variant."""
    stated = stated_columns(sheet, hints).get("variant", [])
    if len(stated) == 1 or (not stated and "latency" in hints.columns):
        return None
    rest = replace(hints, columns={r: n for r, n in hints.columns.items() if r != "variant"})
    fields = fields_of(sheet, rest)
    sides = [field for field in fields if field.column in stated] or _evident_sides(
        sheet, fields, hints
    )
    if len(sides) < 2:
        return None
    own_words = frozenset[str]().union(*(field.words for field in sides))
    if failures := [f for f in fields if f.role in FAILURE_ROLES and f.words & own_words]:
        raise _mixed([*sides, *failures])
    return _lengthened(sheet, sides, rest)


def _evident_sides(sheet: Sheet, fields: list[Field], hints: Hints) -> list[Field]:
    if any(field.role == "variant" for field in fields):
        return []
    measured = [f for f in fields if not f.role and _is_mostly_numbers(f) and not _is_derived(f)]
    named = [field for field in measured if _names_a_side(field)]
    # Where rows say what they are, columns are metrics, unless they are named as sides.
    has_own_rows = hints.rows or any(
        field.role in _OF_A_RUN or _is_a_setting(field, len(sheet)) for field in fields
    )
    if has_own_rows and any(map(_OF_ONE_PROCESS.fullmatch, _shared_words(named))):
        return []
    is_one_kind = len({field.any_unit and field.any_unit.base for field in measured}) == 1
    shared = _shared_words(measured)
    if is_one_kind and not any(_has_own_meaning(field, shared) for field in measured):
        return measured if named or not has_own_rows else []
    if len(named) < 2 or any(_has_own_meaning(f, shared) for f in measured if f not in named):
        return []
    if len({frozenset(filterfalse(_SIDE.fullmatch, field.words)) for field in named}) > 1:
        raise _mixed(named)
    return named


def _is_a_setting(field: Field, rows: int) -> bool:
    """Whether a column only repeats a few words or codes, as no variant's timings do."""
    cells = field.column.sample
    is_code = field.unit is None and has_statuses(field.column) and len(cells) < 4
    return not field.role and 0 < len(cells) <= rows / 2 and (is_code or not field.is_numeric)


def _names_a_side(field: Field) -> bool:
    return bool(VERSION.fullmatch(field.name)) or any(map(_SIDE.fullmatch, field.words))


def _has_own_meaning(field: Field, shared: frozenset[str]) -> bool:
    is_a_metric = field.is_timing or field.is_statistic or field.part or field.name == "throughput"
    return bool(is_a_metric) or any(map(_OF_ONE_PROCESS.fullmatch, field.words - shared))


def _mixed(fields: list[Field]) -> InputError:
    return InputError(
        f"the header: {listing(field.heading[:40] for field in fields)} mix variants and "
        "metrics. Keep one column for each variant, or give the table a variant column."
    )


def _is_mostly_numbers(field: Field) -> bool:
    """A slip in one cell must be an error, and not the loss of a variant."""
    cells = field.column.sample
    return field.is_numeric or 2 * sum(cell[:1].isdigit() for cell in cells) > len(cells)


def _is_derived(field: Field) -> bool:
    return any(map(_DERIVED.fullmatch, field.words))


def _shared_words(fields: list[Field]) -> frozenset[str]:
    return frozenset.intersection(*(field.words for field in fields)) if fields else frozenset()


def _lengthened(sheet: Sheet, sides: list[Field], hints: Hints) -> Variants:
    metric = _metric(sides)
    names = [_variant_name(field, metric) for field in sides]
    if len(set(names)) < len(names) or not all(names):
        names = [field.heading for field in sides]
    numbers = Numbers(sheet, hints.decimal)
    read = [numbers.read(field.column, field.unit) for field in sides]
    if len({unit and unit.base for _, unit in read}) > 1:
        raise InputError(
            f"the header: {listing(field.heading[:40] for field in sides)} are not in one kind "
            "of unit. Give each its unit, as in before_ms."
        )
    values = np.concatenate([unit.convert(each) if unit else each for each, unit in read])
    filled = np.flatnonzero(~np.isnan(values))
    if empty := [name for name, (each, _) in zip(names, read, strict=True) if np.isnan(each).all()]:
        raise InputError(f"the header: the column of {listing(empty)} is empty. Fill or remove it.")
    unit = read[0][1]
    heading = f"{metric or 'time'} ({spelled(Unit(unit.base))})" if unit else metric or "time"
    others = [column for column in sheet.columns if all(column is not f.column for f in sides)]
    long = replace(sheet, columns=others).take(filled % len(sheet))
    columns = [
        Column("variant", names, filled // len(sheet)),
        number_column(heading, values[filled]),
        *long.columns,
    ]
    labels = [
        f.heading for f in fields_of(long, hints) if not f.role and (_is_derived(f) or f.is_timing)
    ]
    labels += filter(None, [hints.columns.get("label")])
    stated = {**hints.columns, **({"label": ",".join(labels)} if labels else {})}
    return Variants(
        replace(long, columns=columns), replace(hints, columns=stated), names, not (unit or metric)
    )


def _metric(sides: list[Field]) -> str:
    """What the headings share, if it names a metric: `p95` in `before_p95` and `after_p95`."""
    shared = _shared_words(sides)
    name = "_".join(w for w in words_of(sides[0].name) if w in shared and not w.isdecimal())
    probe = Field(Column(name, []), name, None)
    is_metric = (
        probe.is_timing
        or probe.is_statistic
        or probe.part
        or name in ("rss", "throughput", "startup")
    )
    unit = sides[0].any_unit
    if name and is_metric:
        return "time" if probe.is_timing else name
    if name and unit is None and not any(map(_SIDE.fullmatch, shared)):
        return name
    return "" if unit is None or unit.base == "s" else "throughput" if unit.is_rate else "size"


def _variant_name(field: Field, metric: str) -> str:
    """The heading as the user wrote it, less its unit and its metric."""
    pieces = re.split(r"([\s_()\[\],]+)", field.heading)
    own = set(words_of(field.name))
    probe = [(piece, Field(Column(piece, []), piece.lower(), None)) for piece in pieces]
    kept = [
        piece
        for piece, each in probe
        if not each.words or (each.words & own and not each.is_timing and piece.lower() != metric)
    ]
    return "".join(kept).strip(" _,").removesuffix("()").removesuffix("[]").strip(" _,")
