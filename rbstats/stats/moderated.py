"""Many means of a few values each, where each borrows its noise from those of its size.

Four blocks say little of one method's noise, but hundreds of methods say much of that of any one.
This is Smyth's moderated t, with a prior that follows the size.
"""

from __future__ import annotations

import math

import numpy as np

from rbstats.model.units import Floats
from rbstats.stats.mirrored import critical_t

_NEIGHBOURS = 10  # On either side, in order of size.
_PRIOR_FREEDOM = 4
_LEAST_NOISE = 0.02  # Of a size.


def reaches(gaps: Floats, sizes: Floats, alpha: float) -> Floats:
    """Half the width of each column's interval. ``gaps`` has a row for each block."""
    from scipy.special import chdtri

    freedom, own = len(gaps) - 1, gaps.var(axis=0, ddof=1)
    order = np.argsort(sizes)
    relative, prior = (own / sizes**2)[order], np.empty(len(sizes))
    for at, column in enumerate(order):
        near = relative[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS + 1]
        typical = np.median(near) * freedom / chdtri(freedom, 0.5)
        prior[column] = max(typical, _LEAST_NOISE**2) * sizes[column] ** 2
    both = freedom + _PRIOR_FREEDOM
    variance = (freedom * own + _PRIOR_FREEDOM * prior) / both
    return np.asarray(critical_t(both, alpha) * np.sqrt(variance) / math.sqrt(len(gaps)))
