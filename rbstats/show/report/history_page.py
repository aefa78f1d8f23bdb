"""What a report on a history says, and the figures and tables that go with it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rbstats.analysis.history import api
from rbstats.analysis.history.result import HistoryResult, largest
from rbstats.analysis.inputs import Input, as_list
from rbstats.analysis.result import Result
from rbstats.errors import UsageError
from rbstats.phrases import option
from rbstats.show.document import Block, Heading, csv_of, rejected_table, to_csv
from rbstats.show.figures.history_lines import MOST_SERIES, history
from rbstats.show.figures.inputs import result_to_draw
from rbstats.show.figures.options import Options
from rbstats.show.report.folder import Folder
from rbstats.show.words import history as words

_OPTIONS = ("over", "repo", "per", "metric", "fail_if_worse", "since", "allow")
_MOST_DRAWN = 3 * MOST_SERIES
_METHOD = (
    "A point's value is the median of its runs. Each series is cut into the levels that fit it "
    "best, and a cut must explain more than the noise from point to point could. About one quiet "
    "series in twenty shows a change by chance, usually a small one. A change's size is the "
    "Hodges-Lehmann ratio of the levels on its two sides. A history shows when a timing changed, "
    "which a new machine or dependency can also cause: to confirm a commit, measure it against "
    "its parent with rbstats versus."
)


def history_to_report(
    inputs: Sequence[Input | Result], options: Options, given: Mapping[str, Any]
) -> HistoryResult:
    """``given`` are the report's options, most of which only a comparison has."""
    own = {name: given[name] for name in _OPTIONS if name in given}
    if unfit := given.keys() - own.keys():
        raise UsageError(f"{option(min(unfit))} does not apply to a history. Leave it out.")
    if "metric" in own:
        own["metric"], *others = as_list(own["metric"])
        if others:
            raise UsageError(f"a history follows one metric. Give {option('metric')} once.")
    return result_to_draw(history, api.history, HistoryResult, inputs, options, own)[1]


def history_contents(result: HistoryResult, folder: Folder) -> Iterator[Block]:
    folder.table("history", csv_of(result))
    folder.table("points", to_csv(list(_points(result))))
    yield from (*words.gate(result), words.extent(result))
    worse = [each.name for each, _ in result.at_newest("worse")[:MOST_SERIES]]
    if worse and len(result.series) > MOST_SERIES:
        yield from folder.figure(history, result, "newest", series=worse)
    yield from folder.figure(history, result)
    yield from words.tables(result)
    if len(result.series) > MOST_SERIES and (names := _changed_most(result)):
        yield Heading("The series that changed most")
        for number, first in enumerate(range(0, len(names), MOST_SERIES), 1):
            drawn = names[first : first + MOST_SERIES]
            yield from folder.figure(history, result, f"series-{number}", series=drawn)
    yield from (*rejected_table(result.inputs), Heading("Method"), _METHOD)


def _changed_most(result: HistoryResult) -> list[str]:
    suite = result.series
    found = [*largest(suite, "changes"), *largest(suite, "drifts"), *largest(suite, "blips")]
    return list(dict.fromkeys(each.name for each, _ in found))[:_MOST_DRAWN]


def _points(result: HistoryResult) -> Iterator[dict[str, Any]]:
    for each in result.series:
        for point, value, level in zip(result.order, each.values, each.levels, strict=True):
            if not math.isnan(value):
                own = {"value": value, "level": None if math.isnan(level) else level}
                yield {"series": each.name, "point": point, **own, "unit": each.unit}
