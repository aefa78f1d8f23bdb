"""What a report on capacity says, and the figure and tables that go with it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rbstats.analysis import capacity as api
from rbstats.analysis.capacity import CapacityResult
from rbstats.analysis.inputs import Input
from rbstats.analysis.result import Result, as_json
from rbstats.errors import UsageError
from rbstats.phrases import option
from rbstats.show.document import Block, Heading, csv_of, rejected_table, to_csv
from rbstats.show.figures.capacity_curves import capacity
from rbstats.show.figures.inputs import result_to_draw
from rbstats.show.figures.options import Options
from rbstats.show.report import appendix
from rbstats.show.report.folder import Folder
from rbstats.show.words import capacity as words

_OPTIONS = {"slo", "max_memory", "baseline", "alpha", "margin", "fail_if_worse", "allow"}


def capacity_to_report(
    inputs: Sequence[Input | Result], options: Options, given: Mapping[str, Any]
) -> CapacityResult:
    if unfit := given.keys() - _OPTIONS:
        raise UsageError(f"{option(min(unfit))} does not apply to a capacity. Leave it out.")
    return result_to_draw(capacity, api.capacity, CapacityResult, inputs, options, given)[1]


def capacity_contents(result: CapacityResult, folder: Folder) -> Iterator[Block]:
    folder.table("capacity", csv_of(result))
    points = [{"batch": x.name, **as_json(point)} for x in result.batches for point in x.curve]
    folder.table("rates", to_csv(points))
    yield from rejected_table(result.inputs, "Boots that failed")
    yield from words.answer(result)
    yield from folder.figure(capacity, result)
    yield Heading("Each rate")
    yield from words.curves(result)
    if origins := appendix.provenance(result.inputs):
        yield from (Heading("Where the runs came from"), *origins)
    yield from (Heading("Method"), words.METHOD)
