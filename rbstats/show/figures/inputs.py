"""From a figure's arguments to what it draws: a result where there is one, or else batches."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from rbstats.analysis.compare.result import CompareResult
from rbstats.analysis.compare.sides import Sides
from rbstats.analysis.gate import doubts_about, standing_doubts
from rbstats.analysis.inputs import Arranged, Input, arrange, as_list
from rbstats.analysis.result import Result
from rbstats.analysis.sweep import SweepBatch
from rbstats.analysis.warmup import WarmupBatch
from rbstats.errors import UsageError
from rbstats.model.batch import Batch, all_runs, implied_per, kept_runs
from rbstats.model.labels import NO_VALUE, find_label, group_runs, natural_key
from rbstats.phrases import listing, option
from rbstats.read.screening import require_runs
from rbstats.show.figures.chart import WHOLE, Chart, panel_of
from rbstats.show.figures.options import Options, check_options, for_the_analysis, selection_in
from rbstats.show.words.verdicts import doubt_in_words

_Result = TypeVar("_Result", bound=Result)
_Entry = TypeVar("_Entry", SweepBatch, WarmupBatch)


def result_to_draw(
    kind: Callable[..., Any],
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
        refuse_with_a_result({**own, **for_the_analysis(options)}, kind.__kwdefaults__)
    else:
        raise UsageError(
            f"plot.{kind.__name__} draws a result of {analysis.__name__}, and this is a "
            f"{type(result).__name__}. Pass it one of those, or the runs themselves."
        )
    assert isinstance(result, expected)
    return Chart(kind.__name__, options, dict(own), result.inputs, doubt_of(result)), result


def results_to_draw(
    kind: Callable[..., Any],
    analysis: Callable[..., _Result],
    expected: type[_Result],
    inputs: Sequence[Input | Result],
    options: Options,
    own: dict[str, Any],
) -> tuple[Chart, dict[str, _Result]]:
    """As :func:`result_to_draw`, but each panel is analysed by itself, less its failed batches."""
    if given_result(inputs) is not None:
        chart, result = result_to_draw(kind, analysis, expected, inputs, options, own)
        return chart, {WHOLE: result}
    runs = runs_to_draw(inputs, options, own)
    chart = _in_panels(Chart(kind.__name__, options, own, runs.batches))
    rest = {name: own[name] for name in own if name != "per"} | _allow(options, analysis)
    panels = {panel: chart.usable(panel) or list(own) for panel, own in chart.panels.items()}
    return chart, {p: analysis(Arranged(panels[p], [], runs.by), **rest) for p in panels}


def entries_in(
    chart: Chart, per: str | None, entries: Mapping[str, Sequence[_Entry]]
) -> dict[str, dict[str, _Entry]]:
    """Each panel's entries by name. A result that is in groups of ``per`` makes the panels."""
    if WHOLE in entries:
        return chart.split_entries(
            per, ((panel_of(per, x.group), x.variant, x) for x in entries[WHOLE])
        )
    return chart.split_entries(None, ((p, x.name, x) for p in entries for x in entries[p]))


def _allow(options: Options, analysis: Callable[..., Result]) -> dict[str, Any]:
    if "allow" in options and "allow" not in inspect.signature(analysis).parameters:
        raise UsageError(f"{option('allow')} does not apply to {analysis.__name__}. Leave it out.")
    return {"allow": options["allow"]} if "allow" in options else {}


def batches_to_draw(
    kind: str, inputs: Sequence[Input | Result], options: Options, own: dict[str, Any]
) -> Chart:
    """For a figure that only describes. Of any result, it draws the runs as they were analysed."""
    result, runs = given_result(inputs), runs_to_draw(inputs, options, own)
    chart = Chart(kind, options, own, runs.batches, doubt_of(result))
    if isinstance(result, CompareResult) and not own["per"]:
        return with_groups_of(result, chart)
    _in_panels(chart)
    if not isinstance(result, CompareResult):
        # Curves side by side invite a verdict, so the figure says if their runs did other work.
        panels = (chart.usable(panel) for panel in chart.panels)
        every = [Sides(batches[0], other) for batches in panels for other in batches[1:]]
        found = (each for sides in every for each in doubts_about(sides, runs.by))
        doubts = standing_doubts(found, as_list(options.get("allow"), "allow"))
        chart.doubt = next((doubt_in_words(x) for x in doubts if x.effect == "blocks-verdict"), "")
    return chart


def runs_to_draw(inputs: Sequence[Any], options: Options, own: Mapping[str, Any]) -> Arranged:
    check_options(options)
    if (result := given_result(inputs)) is not None:
        refuse_with_a_result(for_the_analysis(options))
        return Arranged(list(result.inputs), [], [])
    later = {name: own.get(name) for name in ("per", "metric", "baseline")}
    return arrange(inputs, selection_in(options), **later)


def doubt_of(result: Result | None) -> str:
    """A figure is shared without its report, so it carries a comparison's doubt itself."""
    doubts = result.standing if isinstance(result, CompareResult) else ()
    return doubt_in_words(doubts[0]) if doubts else ""


def _in_panels(chart: Chart) -> Chart:
    """With a panel for each value of ``per``."""
    if not kept_runs(chart.batches) and chart.kind != "runs":  # That one shows the rejected too.
        require_runs(chart.batches)
    if per := chart.own["per"] or implied_per(chart.batches):
        label = find_label(all_runs(chart.batches), per)
        found: dict[str, list[Batch]] = {}
        for batch in chart.batches:
            for (value,), runs in group_runs(batch.members, [label]).items():
                found.setdefault(value or NO_VALUE, []).append(batch.with_runs(runs))
        chart.split(label, {panel_of(label, x): found[x] for x in sorted(found, key=natural_key)})
    return chart


def with_groups_of(result: CompareResult, chart: Chart) -> Chart:
    """With a panel for each group that the result compares."""
    found: dict[str, dict[str, Batch]] = {}
    for each in result.comparisons:
        own = found.setdefault(panel_of(result.per, each.group), {})
        own.update({batch.name: batch for batch in each.sides.both})
    if result.per is not None:
        panels = {panel: [own[n] for n in chart.names if n in own] for panel, own in found.items()}
        chart.split(result.per, panels)
    return chart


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
