"""Figures for a post. Each function returns its ``Axes``, the first if there are several.

A figure draws the result of an analysis, so its numbers are the result's::

    result = rbstats.compare("main.json", "pr.json", paired_by="block")
    rbstats.plot.save(rbstats.plot.runs(result), "runs.png")

In place of a result, each takes what its analysis takes, and then calls it. That includes ``by``,
``where``, ``rename``, ``warmup`` and the options of :func:`rbstats.load`. They all take these:

- ``ax``: an ``Axes`` to draw on, in place of a new figure;
- ``allow``: the codes of findings to overlook, as for :func:`rbstats.compare`;
- ``title``: in place of the finding;
- ``size``: the width and the height in inches, or None for a height that suits the figure;
- ``xlim`` and ``ylim``, in the units on the axes;
- ``log``: True or False, to choose the scale of the values;
- ``theme`` (``"light"`` or ``"dark"``) and ``colors`` (a colour for each name).
"""

from rbstats.show.figures.capacity_curves import capacity
from rbstats.show.figures.cause_bars import causes
from rbstats.show.figures.changes import forest, shift
from rbstats.show.figures.distributions import cdf, percentiles, tail
from rbstats.show.figures.dots import drift, runs
from rbstats.show.figures.files import save
from rbstats.show.figures.history_lines import history
from rbstats.show.figures.memory_growth import memory
from rbstats.show.figures.seed_cells import seeds
from rbstats.show.figures.sweep_curves import sweep
from rbstats.show.figures.time_added import parts
from rbstats.show.figures.warmup_curves import warmup

__all__ = [
    "capacity",
    "causes",
    "cdf",
    "drift",
    "forest",
    "history",
    "memory",
    "parts",
    "percentiles",
    "runs",
    "save",
    "seeds",
    "shift",
    "sweep",
    "tail",
    "warmup",
]


def __dir__() -> list[str]:
    return __all__
