"""What each column of a table is for."""

from __future__ import annotations

import re
from dataclasses import dataclass

from rbstats.errors import InputError
from rbstats.formats.table.cells import Column, Sheet
from rbstats.formats.table.numbers import looks_numeric
from rbstats.model.metrics import TIMING_NAMES, metric_of_heading, percentile_level
from rbstats.model.units import Unit
from rbstats.phrases import excerpt

_ROLES = {
    "run": "run run_id run_number",
    "variant": "variant",
    "seed": "seed",
    "block": "block",
    "status": "status status_code http_status response_code http_code",
    "thread": "thread thread_id",
    "start": "start start_time",
    "started": "started started_at timestamp",
    "iteration": "iteration",
    "endpoint": "endpoint",
    "benchmark": "benchmark",
    "exit_code": "exit_code exit_status",
    "checksum": "checksum",
}
_ROLE_OF = {name: role for role, names in _ROLES.items() for name in names.split()}
_PER_RUN_NAMES = ("throughput", "startup", "rss", "mean")


@dataclass(frozen=True, eq=False)
class Field:
    """A column, with its heading's name and unit. ``role`` is empty for other columns."""

    column: Column
    name: str
    unit: Unit | None
    role: str

    @property
    def label(self) -> str:
        """The name of the label that it gives."""
        return self.role or self.column.heading

    @property
    def is_time_of_day(self) -> bool:
        return self.unit is None and any(":" in cell for cell in self.column.cells[:5])

    @property
    def is_per_run(self) -> bool:
        return self.name in _PER_RUN_NAMES

    @property
    def is_numeric(self) -> bool:
        """In a measured column other text is an error to report; elsewhere it makes a label."""
        cells = (cell for cell in self.column.cells if cell)
        if self.unit is not None or self.is_per_run or percentile_level(self.name):
            return any(map(looks_numeric, cells))
        return any(self.column.cells) and all(map(looks_numeric, cells))


def fields_of(sheet: Sheet) -> list[Field]:
    fields: dict[str, Field] = {}
    for column in sheet.columns:
        name, unit = metric_of_heading(column.heading)
        field = Field(column, name, unit, _ROLE_OF.get(name, ""))
        _check_unit(field)
        if (earlier := fields.setdefault(field.label.lower(), field)) is not field:
            raise InputError(
                f"the header: {excerpt(earlier.column.heading)} and {excerpt(column.heading)} "
                "name the same thing. Rename or remove one."
            )
    return list(fields.values())


def _check_unit(field: Field) -> None:
    odd = re.fullmatch(r"(.+?)_?[(\[].*[)\]]", field.name)
    if odd and odd[1] in TIMING_NAMES:
        raise InputError(
            f"the header: the unit of {excerpt(field.column.heading)} is not one that rbstats "
            "knows. Use s, ms, us or ns."
        )


def header_score(row: list[str]) -> int:
    """How like a header a row is; 0 unless it names a measurement or a run."""
    cells = [cell.strip() for cell in row if cell.strip()]
    if not cells or len(cells) > 1000 or any(len(cell) > 200 for cell in cells):
        return 0
    if sum(map(looks_numeric, cells)) > len(cells) / 3:
        return 0
    points = telling = 0
    for cell in cells:
        name, unit = metric_of_heading(cell)
        name = re.sub(r"_?[(\[].*", "", name)
        known = name in TIMING_NAMES or name in _PER_RUN_NAMES or percentile_level(name) is not None
        with_unit = unit is not None and name.count("_") < 3 and not re.search(r"\W", name)
        telling += known or with_unit or _ROLE_OF.get(name) in ("run", "variant")
        points += 2 * (known or name in _ROLE_OF) + with_unit
    return points if telling else 0
