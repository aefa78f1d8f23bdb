"""``rbstats.report``."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, Literal, Unpack

from rbstats.analysis.compare.api import compare
from rbstats.analysis.inputs import Input, Selection, arrange
from rbstats.analysis.options import as_list
from rbstats.analysis.result import Result
from rbstats.analysis.summary import summary
from rbstats.plot.style import theme_named
from rbstats.render.markdown import to_markdown
from rbstats.reporting.appendix import command_for
from rbstats.reporting.attachments import Attachments
from rbstats.reporting.contents import Contents
from rbstats.reporting.folder import Folder
from rbstats.reporting.web_page import web_page
from rbstats.screening import require_runs


def report(
    *inputs: Input,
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
    **selection: Unpack[Selection],
) -> Result:
    """Write ``report.md`` and its figures, a self-contained ``report.html``, and CSV tables.

    Args:
        inputs: Batches, or anything that :func:`rbstats.load` takes.
        output: The folder to write to.
        title: In place of the verdict, which then comes first below it.
        theme: Of the figures and the page.

    The other options are those of :func:`rbstats.compare`, whose result is returned; with one
    batch, that of :func:`rbstats.summary`.
    """
    theme_named(theme)
    options: dict[str, Any] = {
        "metric": metric, "per": per, "percentiles": percentiles, "baseline": baseline,
        "paired_by": paired_by, "alpha": alpha, "margin": margin, "effect": effect,
    }  # fmt: skip
    given = {name: value for name, value in options.items() if value is not None}
    arranged = arrange(inputs, selection, per=per, metric=metric)
    folder = Folder(output, arranged.batches, force)
    if len(arranged.batches) > 1:
        result: Result = compare(arranged, **given)
    else:
        require_runs(arranged.batches)
        usable = {k: v for k, v in given.items() if k in ("metric", "per", "percentiles")}
        result = summary(arranged, **usable)
    look = {"title": title, "theme": None if theme == "light" else theme}
    command = command_for(inputs, {**given, **selection, **look})
    attachments = Attachments(arranged, {**selection, "theme": theme})
    deciding = given | {"metric": next(iter(as_list(metric)), None)}
    document = Contents(arranged, result, deciding, attachments).document(title, command)
    markdown = to_markdown(document, level=2)
    page = web_page(document, markdown, attachments.files, theme)
    folder.write(
        {**attachments.files, "report.md": markdown.encode(), "report.html": page.encode()}
    )
    return result
