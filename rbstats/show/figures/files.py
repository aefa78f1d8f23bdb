"""Figures as files: the same bytes every time, carrying what drew them."""

from __future__ import annotations

import hashlib
import io
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rbstats import __version__
from rbstats.errors import UsageError
from rbstats.model.batch import all_runs
from rbstats.phrases import printable
from rbstats.read.storage.outputs import Outputs
from rbstats.show.figures.chart import Chart
from rbstats.show.figures.options import shareable
from rbstats.show.figures.style import THEMES

_DPI = 200  # Sharp on a dense screen at 700 pixels wide.
_SVG_NAME = re.compile(rb'(?<= id=")|(?<=xlink:href="#)|(?<=clip-path="url\(#)|(?<=fill: url\(#)')
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class _Drawing(NamedTuple):
    provenance: dict[str, Any]
    alt: str
    sources: set[str]


_DRAWINGS: WeakKeyDictionary[Figure, list[_Drawing]] = WeakKeyDictionary()


def remember(ax: Axes, chart: Chart, alt: str) -> None:
    inputs = [{"name": batch.name, "sha256": batch.file_sums} for batch in chart.batches]
    given = {k: v for k, v in {**chart.own, **chart.options}.items() if v is not None}
    provenance = {"kind": chart.kind, "options": _plain(shareable(given)), "inputs": inputs}
    sources = {run.origin.source for run in all_runs(chart.batches)}
    _DRAWINGS.setdefault(figure_of(ax), []).append(_Drawing(provenance, printable(alt), sources))


def _plain(value: Any) -> Any:
    """One spelling for each option, so that Python and the command line write the same bytes."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, set):
        return sorted(map(_plain, value), key=str)
    if isinstance(value, str | bool | None):
        return value
    if hasattr(value, "__len__"):
        return [_plain(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def figure_of(drawn: Axes | Figure) -> Figure:
    return drawn.figure.figure  # By way of any subfigure.


def alt_text(drawn: Axes | Figure) -> str:
    return " ".join(each.alt for each in _DRAWINGS.get(figure_of(drawn), ()))


def as_bytes(drawn: Axes | Figure, suffix: str) -> bytes:
    figure = figure_of(drawn)
    drawings = [each.provenance for each in _DRAWINGS.get(figure, ())]
    facts = json.dumps({"rbstats": __version__, "figures": drawings}, sort_keys=True, default=str)
    title = alt_text(figure)
    metadata: dict[str, dict[str, Any]] = {
        "png": {"Title": title, "Description": facts, "Software": "rbstats"},
        "svg": {"Title": title, "Description": facts, "Creator": "rbstats", "Date": None},
        "pdf": {"Title": title, "Subject": facts, "Creator": "rbstats", "CreationDate": None},
    }
    buffer = io.BytesIO()
    with THEMES["light"].applied():  # The colours are the figure's own by now.
        figure.savefig(buffer, format=suffix, dpi=_DPI, metadata=metadata[suffix])
    data = buffer.getvalue()
    if suffix == "svg":  # Matplotlib numbers ids from 1, which collide when a page inlines two.
        data = _NOT_XML.sub("\N{REPLACEMENT CHARACTER}", data.decode()).encode()
        data = _SVG_NAME.sub(b"r%s-" % hashlib.sha256(data).hexdigest()[:6].encode(), data)
    return data


def checked_suffix(path: Path) -> str:
    if (suffix := path.suffix.lower()[1:]) not in ("png", "svg", "pdf"):
        raise UsageError(f"{path}: the suffix chooses the format. Use .png, .svg or .pdf.")
    return suffix


def save(drawn: Axes | Figure, path: str | os.PathLike[str], *, force: bool = False) -> None:
    """Write a figure as PNG, SVG or PDF, by the path's suffix.

    The bytes depend only on the data, the options and the libraries' versions. The file carries
    its alt text as its title, its inputs' SHA-256, and the options that drew it.

    Args:
        drawn: What a function of :mod:`rbstats.plot` returned, or its ``Figure``.
        path: The file to write. Its folder is made if need be.
        force: Also replace a file that rbstats did not write, or that was edited since.

    Returns:
        Nothing. The file is whole, or else as it was before.

    Example:
        >>> from pathlib import Path
        >>> ax = rbstats.plot.cdf({"main": [1.0, 1.2, 1.1, 1.3]}, unit="s")
        >>> rbstats.plot.save(ax, "figures/cdf.svg")
        >>> "Median time: 1.15 s for main" in Path("figures/cdf.svg").read_text("utf-8")
        True
    """
    target = Path(path).expanduser()
    data = as_bytes(drawn, checked_suffix(target))
    inputs = {source for each in _DRAWINGS.get(figure_of(drawn), ()) for source in each.sources}
    Outputs(force=force, inputs=inputs).write({target: data})
