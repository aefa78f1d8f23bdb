"""How many runs an experiment needs."""

from __future__ import annotations

import math
from itertools import count

from rbstats.stats import mann_whitney, signed_rank
from rbstats.stats.significance import normal_quantile, significant

POWER = 0.8

# Whatever the shape of the noise, both rank tests are at least this efficient against the
# t-test (Hodges and Lehmann, 1956). Sizing for the worst case keeps the promise for any shape.
_EFFICIENCY = 0.864
_DISCRETE_UP_TO = 30  # Below this many runs an exact test cannot spend all of alpha.


def fewest_runs(alpha: float, *, paired: bool) -> int:
    """The fewest runs a side, or pairs, at which some outcome is significant."""
    return next(
        n
        for n in count(1)
        if significant(
            signed_rank.smallest_p(n) if paired else mann_whitney.smallest_p(n, n), alpha
        )
    )


def runs_needed(noise: float, effect: float, alpha: float, *, paired: bool) -> int:
    """Runs a side, or pairs, for an 80% chance of detecting a shift of ``effect``.

    ``noise`` is the standard deviation of one run, or of one pair's difference, in the
    units of ``effect``.
    """
    sides = 1 if paired else 2

    def required(level: float) -> float:
        z = -normal_quantile(level / 2)
        known_noise = sides * ((z + normal_quantile(POWER)) * noise / effect) ** 2
        return known_noise / _EFFICIENCY + z * z / (2 * sides)  # Guenther's correction.

    n = max(fewest_runs(alpha, paired=paired), math.ceil(required(alpha)))
    while n <= _DISCRETE_UP_TO:
        cut = (
            signed_rank.critical_cut(n, alpha) if paired else mann_whitney.critical_cut(n, n, alpha)
        )
        if n >= required(cut[1]):
            break
        n += 1
    return n
