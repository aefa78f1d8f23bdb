"""Figures for a post. Each function returns its ``Axes``, the first if there are several.

Every kind takes batches or anything that :func:`rbstats.load` takes, and these options:

- ``ax``: an ``Axes`` to draw on, in place of a new figure;
- ``per``: a label for each of whose values to draw a panel;
- ``title``, ``size`` (inches), ``xlim`` and ``ylim`` (in the units on the axes), ``log``,
  ``theme`` (``"light"`` or ``"dark"``) and ``colors`` (a colour for each name);
- ``by``, ``where``, ``rename``, ``warmup`` and the options of ``load``.
"""

from rbstats.plot.bars import percentiles
from rbstats.plot.changes import forest, shift
from rbstats.plot.distributions import cdf, tail
from rbstats.plot.dots import drift, runs
from rbstats.plot.files import save
from rbstats.plot.memory_growth import memory
from rbstats.plot.seed_cells import seeds
from rbstats.plot.sweep_curves import sweep
from rbstats.plot.warmup_curves import warmup

__all__ = [
    "cdf",
    "drift",
    "forest",
    "memory",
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
