"""From a figure's arguments to what it draws: a result where there is one, or else batches."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from rbstats.analysis.compare.api import compare
from rbstats.analysis.compare.result import CompareResult
from rbstats.analysis.compare.sides import Sides
from rbstats.analysis.gate import doubts_about, standing_doubts
from rbstats.analysis.inputs import Arranged, Input, arrange
from rbstats.analysis.options import as_list
from rbstats.analysis.result import Result
from rbstats.errors import UsageError
from rbstats.model.batch import Batch, implied_per, kept_runs
from rbstats.phrases import listing, option
from rbstats.read.screening import require_runs
from rbstats.show.figures.chart import WHOLE, Chart
from rbstats.show.figures.options import Options, check_options, selection_in
from rbstats.show.words.verdicts import doubt_in_words

_Result = TypeVar("_Result", bound=Result)
Kind = Callable[..., Any]
"""A public function of ``rbstats.plot``."""


def result_to_draw(
    kind: Kind,
    analysis: Callable[..., _Result],
    expected: type[_Result],
    inputs: Sequence[Input | Result],
    options: Options,
    own: Mapping[str, Any],
) -> tuple[Chart, _Result]:
    """The result that was given, or else what ``analysis`` makes of the inputs and ``own``."""
    check_options(options)
    if (result := given_result(inputs)) is None:
        result = analysis(*inputs, **own, **selection_in(options), **_allow(options, analysis))
    elif isinstance(result, expected):
        given = {**own, **selection_in(options), **_allow(options)}
        refuse_with_a_result(given, kind.__kwdefaults__)
    else:
        raise UsageError(
            f"plot.{kind.__name__} draws a result of {analysis.__name__}, and this is a "
            f"{type(result).__name__}. Pass it one of those, or the runs themselves."
        )
    assert isinstance(result, expected)
    return chart_of(kind.__name__, result, options, own), result


def results_to_draw(
    kind: Kind,
    analysis: Callable[..., _Result],
    expected: type[_Result],
    inputs: Sequence[Input | Result],
    options: Options,
    own: Mapping[str, Any],
) -> tuple[Chart, dict[str, _Result]]:
    """As :func:`result_to_draw`, but ``own["per"]`` makes panels, each analysed by itself."""
    if given_result(inputs) is not None:
        chart, result = result_to_draw(kind, analysis, expected, inputs, options, own)
        return chart, {WHOLE: result}
    arranged = runs_to_draw(inputs, options, own)
    chart = _in_panels(chart_of(kind.__name__, arranged, options, own))
    rest = {name: value for name, value in own.items() if name != "per"} | _allow(options, analysis)
    return chart, {
        panel: analysis(Arranged(chart.usable(panel) or list(batches), [], arranged.by), **rest)
        for panel, batches in chart.panels.items()
    }


def batches_to_draw(
    kind: str,
    inputs: Sequence[Input | Result],
    options: Options,
    own: Mapping[str, Any],
    *,
    rejected_too: bool = False,
) -> Chart:
    """For a figure that only describes. Of any result, it draws the runs as they were analysed."""
    result, runs = given_result(inputs), runs_to_draw(inputs, options, own)
    chart = chart_of(kind, result or runs, options, own)
    if isinstance(result, CompareResult):
        return _in_panels(chart) if own.get("per") else with_groups_of(result, chart)
    chart = _in_panels(chart, rejected_too=rejected_too)
    # Curves side by side invite a verdict, so the figure says if their runs did different work.
    panels = (chart.usable(panel) for panel in chart.panels)
    every = [Sides(batches[0], other) for batches in panels for other in batches[1:]]
    found = (f for sides in every for f in doubts_about(sides, runs.by))
    doubts = standing_doubts(found, as_list(options.get("allow"), "allow"))
    causes = (doubt_in_words(each) for each in doubts if each.effect == "blocks-verdict")
    return replace(chart, doubt=next(causes, ""))


def _in_panels(chart: Chart, *, rejected_too: bool = False) -> Chart:
    if not (rejected_too or kept_runs(chart.batches)):
        require_runs(chart.batches)
    return chart.split(chart.own.get("per") or implied_per(chart.batches))


def _allow(options: Options, analysis: Callable[..., Result] = compare) -> dict[str, Any]:
    if "allow" not in options:
        return {}
    if "allow" not in inspect.signature(analysis).parameters:
        raise UsageError(f"{option('allow')} does not apply to {analysis.__name__}. Leave it out.")
    return {"allow": options["allow"]}


def runs_to_draw(inputs: Sequence[Any], options: Options, own: Mapping[str, Any]) -> Arranged:
    check_options(options)
    if (result := given_result(inputs)) is not None:
        refuse_with_a_result({**selection_in(options), **_allow(options)})
        return Arranged(list(result.inputs), [], [])
    later = {name: own.get(name) for name in ("per", "metric", "baseline")}
    return arrange(inputs, selection_in(options), **later)


def chart_of(kind: str, of: Result | Arranged, options: Options, own: Mapping[str, Any]) -> Chart:
    """A figure is shared without its report, so it carries a comparison's doubt itself."""
    batches = of.batches if isinstance(of, Arranged) else of.inputs
    doubt = doubt_in_words(of.standing[0]) if isinstance(of, CompareResult) and of.standing else ""
    return Chart(kind, options, own, batches, {WHOLE: batches}, doubt=doubt)


def with_groups_of(result: CompareResult, chart: Chart) -> Chart:
    """With a panel for each group that the result compares."""
    if result.per is None:
        return chart
    found: dict[str, dict[str, Batch]] = {}
    for sides in (each.sides for each in result.comparisons):
        own = found.setdefault(panel_of(result, sides.group), {})
        own.update({batch.name: batch for batch in sides.both})
    panels = {panel: [own[n] for n in chart.names if n in own] for panel, own in found.items()}
    return chart.with_panels(result.per, panels)


def panel_of(result: CompareResult, group: str | None) -> str:
    return WHOLE if group is None else f"{result.per} {group}"


def given_result(inputs: Sequence[object]) -> Result | None:
    results = [each for each in inputs if isinstance(each, Result)]
    if results and len(inputs) > 1:
        raise UsageError("a result holds all of its runs, so pass it as the only input.")
    return results[0] if results else None


def refuse_with_a_result(
    given: Mapping[str, Any], defaults: Mapping[str, Any] | None = None
) -> None:
    """An option of the analysis would have to be ignored, or give other numbers than the result."""
    defaults = defaults or {}
    # Only an argument that was left out is the default's very object.
    if late := [option(name) for name, value in given.items() if value is not defaults.get(name)]:
        raise UsageError(
            f"{listing(late)} cannot change a result that is already worked out. Pass "
            f"{'it' if len(late) == 1 else 'them'} to the analysis, or give the runs in place of "
            "the result."
        )
