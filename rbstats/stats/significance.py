"""P-values: judging them, adjusting them, and the normal law. SciPy is too slow to import."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import NormalDist


def significant(p: float, alpha: float) -> bool:
    """``p <= alpha``, unmoved by the last bit of an exact p such as 2/40."""
    return p <= alpha * (1 + 1e-12)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, in the order given."""
    adjusted, largest = [1.0] * len(p_values), 0.0
    for done, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        largest = max(largest, min(1.0, (len(p_values) - done) * p_values[index]))
        adjusted[index] = largest
    return adjusted


def normal_tail(z: float) -> float:
    return 0.5 * math.erfc(z / math.sqrt(2))


def normal_quantile(share: float) -> float:
    return NormalDist().inv_cdf(share)
