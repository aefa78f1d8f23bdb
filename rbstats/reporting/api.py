"""``rbstats.report``."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Unpack

from rbstats.analysis.compare.api import compare
from rbstats.analysis.inputs import Input, Selection, arrange
from rbstats.analysis.options import as_list
from rbstats.analysis.result import Result
from rbstats.analysis.summary import summary
from rbstats.errors import UsageError
from rbstats.model.batch import Batch, all_runs
from rbstats.plot.style import theme_named
from rbstats.render.html import to_page
from rbstats.render.markdown import to_markdown
from rbstats.reporting.attachments import Attachments
from rbstats.reporting.command import command_for
from rbstats.reporting.contents import Contents
from rbstats.screening import require_runs
from rbstats.storage.files import refuse_to_overwrite, write_file


def report(
    *inputs: Input,
    output: str | os.PathLike[str],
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
    colors, folder = theme_named(theme), Path(output).expanduser()
    options: dict[str, Any] = {
        "metric": metric, "per": per, "percentiles": percentiles, "baseline": baseline,
        "paired_by": paired_by, "alpha": alpha, "margin": margin, "effect": effect,
    }  # fmt: skip
    given = {name: value for name, value in options.items() if value is not None}
    arranged = arrange(inputs, selection, per=per, metric=metric)
    _check_folder(folder, arranged.batches)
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
    files = {
        **attachments.files,
        "report.md": to_markdown(document, level=2).encode(),
        "report.html": to_page(document, colors.paper, colors.ink, colors.grid).encode(),
    }
    sources = {run.origin.source for run in all_runs(arranged.batches)}
    refuse_to_overwrite((folder / name for name in files), sources)
    for name, data in files.items():
        write_file(folder / name, data)
    return result


def _check_folder(folder: Path, batches: Sequence[Batch]) -> None:
    for batch in batches:
        source = Path(batch.path).resolve()
        if os.path.isdir(batch.path) and folder.resolve().is_relative_to(source):
            raise UsageError(
                f"{folder}: this is inside the input {batch.path}, where its tables would be read "
                "as runs. Choose a folder outside it."
            )
