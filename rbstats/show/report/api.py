"""``rbstats.report``."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Unpack, cast

from rbstats.analysis.capacity import CapacityResult
from rbstats.analysis.compare.api import compare
from rbstats.analysis.compare.result import CompareResult
from rbstats.analysis.gate import Limits
from rbstats.analysis.history.result import HistoryResult
from rbstats.analysis.inputs import Arranged, Input, Selection, check_keywords
from rbstats.analysis.objective import Objectives
from rbstats.analysis.result import Result
from rbstats.analysis.summary import summary
from rbstats.errors import UsageError
from rbstats.model.findings import Finding, in_words
from rbstats.phrases import option
from rbstats.read.screening import require_runs
from rbstats.show.document import Document
from rbstats.show.figures.inputs import given_result, refuse_with_a_result, runs_to_draw
from rbstats.show.figures.options import Options
from rbstats.show.markdown import to_markdown
from rbstats.show.report.appendix import command_for, reproduction
from rbstats.show.report.capacity_page import capacity_contents, capacity_to_report
from rbstats.show.report.contents import contents
from rbstats.show.report.folder import Folder
from rbstats.show.report.history_page import history_contents, history_to_report
from rbstats.show.report.web_page import web_page


def report(
    *inputs: Input | CompareResult | HistoryResult | CapacityResult,
    output: str | os.PathLike[str],
    force: bool = False,
    title: str | None = None,
    theme: Literal["light", "dark"] = "light",
    metric: str | Sequence[str] | None = None,
    baseline: str | None = None,
    paired_by: str | Sequence[str] | None = None,
    per: str | None = None,
    alpha: float | None = None,
    margin: float | None = None,
    effect: float | None = None,
    percentiles: Sequence[float] | None = None,
    fail_if_worse: Limits | None = None,
    since: str | int | None = None,
    allow: str | Sequence[str] | None = None,
    over: str | None = None,
    repo: str | os.PathLike[str] | None = None,
    slo: Objectives | None = None,
    max_memory: float | str | None = None,
    **selection: Unpack[Selection],
) -> Result:
    """Write ``report.md`` and its figures, a self-contained ``report.html``, and CSV tables.

    A second report into one folder replaces the first. Other files there are left alone.

    Args:
        inputs: A result of :func:`rbstats.compare`, or what that takes. One batch is described.
        output: The folder to write to.
        force: Also replace files that rbstats did not write, or that were edited since.
        title: In place of the verdict, which then comes first below it.
        theme: Of the figures and the page. A light page turns dark for a reader who prefers that.
        metric, baseline, paired_by, per, alpha, margin, effect, percentiles, selection:
            Without a result, as for :func:`rbstats.compare`.
        fail_if_worse, since, allow: Without a result, the gate of a comparison or a history. The
            page gives its answer, and so does the returned result's ``gate``.
        over: Report on the history over this label instead, as :func:`rbstats.history` finds it.
            A result of that may also be the input.
        repo: The Git repository that orders commits, for ``over`` or ``baseline="previous"``.
        slo, max_memory: Report on the capacity instead, as :func:`rbstats.capacity` finds it. A
            result of that may also be the input.

    Returns:
        The result of :func:`rbstats.compare`; with one batch, that of :func:`rbstats.summary`.

    Example:
        >>> from pathlib import Path
        >>> runs = {"main": [10, 11, 12, 13, 14], "pr": [20, 22, 24, 26, 28]}
        >>> result = rbstats.compare(runs, unit="ms")
        >>> rbstats.report(result, output="report").verdict
        'worse'
        >>> Path("report/figures/runs.png").exists()
        True
    """
    check_keywords(selection, Selection.__annotations__)
    options: dict[str, Any] = {
        "metric": metric, "per": per, "percentiles": percentiles, "baseline": baseline,
        "paired_by": paired_by, "alpha": alpha, "margin": margin, "effect": effect,
        "over": over, "repo": repo, "fail_if_worse": fail_if_worse, "since": since, "allow": allow,
        "slo": slo, "max_memory": max_memory,
    }  # fmt: skip
    given = {name: value for name, value in options.items() if value is not None}
    result, drawing = given_result(inputs), cast(Options, {**selection, "theme": theme})
    if over or isinstance(result, HistoryResult):
        result = history_to_report(inputs, drawing, given)
        folder = Folder(output, result.inputs, force, theme)
        blocks, findings = list(history_contents(result, folder)), list[Finding]()
    elif slo or isinstance(result, CapacityResult):
        result = capacity_to_report(inputs, drawing, given)
        folder = Folder(output, result.inputs, force, theme)
        blocks, findings = list(capacity_contents(result, folder)), []
    elif since is not None:
        raise UsageError(f"{option('since')} is for a history. Add {option('over')}.")
    elif max_memory is not None:
        raise UsageError(f"{option('max_memory')} is for a capacity. Add {option('slo')}.")
    else:
        if isinstance(result, CompareResult):
            refuse_with_a_result(given)
        elif result is not None:
            raise UsageError(
                "a report is of a result of compare, history or capacity, and this is a "
                f"{type(result).__name__}. Pass it one of those, or the runs themselves."
            )
        runs = runs_to_draw(inputs, drawing, given)
        folder = Folder(output, runs.batches, force, theme)
        result = _analysed(runs, given) if result is None else result
        blocks, findings = contents(result, runs, given, folder)
    look = {"title": title, "theme": None if theme == "light" else theme}
    blocks += reproduction(result, command_for(inputs, {**given, **selection, **look}))
    blocks = [result.headline, *blocks] if title else blocks
    document = Document(title or result.headline, blocks, in_words([*result.findings, *findings]))
    markdown = to_markdown(document, level=2)
    page = web_page(document, markdown, theme)
    folder.write({"report.md": markdown.encode(), "report.html": page.encode()})
    return result


def _analysed(runs: Arranged, given: Mapping[str, Any]) -> Result:
    if len(runs.batches) > 1 or "fail_if_worse" in given:  # A gate must refuse a lone batch.
        return compare(runs, **given)
    require_runs(runs.batches)
    return summary(runs, **{k: given[k] for k in ("metric", "per", "percentiles") if k in given})
