"""How a history's points and changes are worded."""

from __future__ import annotations

import math
import re

from rbstats.model import numbers
from rbstats.model.metrics import Metric


def short(point: str) -> str:
    """A whole hash, abbreviated as Git does."""
    return point[:8] if re.fullmatch(r"[0-9a-f]{40,64}", point) else point


def span(first: str, last: str) -> str:
    return short(first) if first == last else f"{short(first)} to {short(last)}"


def signed(ratio: float | None) -> str:
    return "from 0" if ratio is None else numbers.change(ratio)


def moved_by(ratio: float | None, metric: Metric) -> str:
    """``12% more time``."""
    if ratio is None:
        return f"{metric.name} up from 0"
    return f"{numbers.percent(abs(ratio - 1))} {'more' if ratio > 1 else 'less'} {metric.name}"


def magnitude(ratio: float | None) -> float:
    """For ranking: halving and doubling are as large as each other."""
    return abs(math.log(ratio)) if ratio else math.inf
