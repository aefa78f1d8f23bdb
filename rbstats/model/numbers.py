"""Numbers as people read them."""

from __future__ import annotations

import math
from collections.abc import Iterable

from rbstats.model.metrics import Metric
from rbstats.model.units import BYTE_RATE, BYTES, SECONDS

MISSING = "-"

_SCALES = {
    SECONDS: ((1.0, "s"), (1e-3, "ms"), (1e-6, "us"), (1e-9, "ns")),
    BYTES: ((2.0**30, "GiB"), (2.0**20, "MiB"), (2.0**10, "KiB"), (1.0, "B")),
    BYTE_RATE: ((1e9, "GB/s"), (1e6, "MB/s"), (1e3, "kB/s"), (1.0, "B/s")),
}


def scale_for(value: float, unit: str) -> tuple[float, str]:
    """The size and name of the unit that suits a value: 0.001 and ``ms`` for 0.025 s."""
    if unit not in _SCALES:
        return 1.0, unit
    if not value:
        return (1e-3, "ms") if unit == SECONDS else (1.0, unit)
    scales = _SCALES[unit]
    return next((scale for scale in scales if abs(value) >= scale[0] * 0.9995), scales[-1])


def figures(value: float, digits: int = 3) -> str:
    """At least ``digits`` significant digits, with thousands separated."""
    if not value:
        return "0"
    if not 1e-5 <= abs(value) < 1e15:
        return f"{value:.{digits - 1}e}"
    magnitude = math.floor(math.log10(abs(float(f"{value:.{digits - 1}e}"))))
    return f"{value:,.{max(0, digits - 1 - magnitude)}f}"


def plain(value: float) -> str:
    """A count as one would say it: ``20``, ``3.5``."""
    text = figures(value)
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text


def typical(values: Iterable[float], unit: str) -> float:
    """A value whose unit suits them all: 10.3 ms rather than 10,300 us, but 1,200 ms beside 80."""
    sizes = sorted(map(abs, values))
    return (
        max(sizes[len(sizes) // 2 - 1], sizes[-1] / 10)
        if unit == SECONDS and sizes[-1] >= 1
        else sizes[-1]
    )


def quantity(value: float | None, unit: str, *, like: float | None = None) -> str:
    """``25.0 ms``. With ``like``, in the unit that suits that value, so that a row agrees."""
    if value is None:
        return MISSING
    size, name = scale_for(like or value, unit)
    return f"{plain(value) if name == BYTES else figures(value / size)} {name}".strip()


def signed_quantity(value: float, unit: str, *, like: float | None = None) -> str:
    return ("+" if value > 0 else "") + quantity(value, unit, like=like)


def percent(share: float) -> str:
    """``11.3%``, ``40%``, ``0.56%``."""
    size = abs(share) * 100
    text = f"{share * 100:,.{2 if size < 0.995 else 1 if size < 100 else 0}f}"
    return (text.rstrip("0").rstrip(".") if "." in text else text) + "%"


def change(ratio: float | None) -> str:
    """A ratio as a signed percentage: ``+7.3%``."""
    if ratio is None:
        return MISSING
    size = abs(ratio - 1) * 100
    if size < 0.005:
        return "0.0%"
    return f"{(ratio - 1) * 100:+,.{2 if size < 0.095 else 1 if size < 999.95 else 0}f}%"


def change_range(low: float | None, high: float | None) -> str:
    return MISSING if low is None or high is None else f"{change(low)} to {change(high)}"


def p_value(p: float | None) -> str:
    if p is None:
        return MISSING
    if p < 1e-99:
        return "<1e-99"
    if p < 0.001:
        return f"{p:.1e}".replace("e-0", "e-")
    return f"{p:.2f}" if p >= 0.1 else f"{p:.3f}"


def p_is(p: float) -> str:
    """``p = 0.48``, for a sentence."""
    text = p_value(p)
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"


def change_in_words(ratio: float, metric: Metric) -> str:
    """A change that cannot be misread: ``75% less time (4.00x the speed)``."""
    noun = metric.name
    is_time = metric.unit == SECONDS and metric.name != "sd"
    if is_time:
        noun = "time"
    if abs(ratio - 1) < 0.00005:
        return f"the same {noun}"
    words = f"{percent(abs(ratio - 1))} {'more' if ratio > 1 else 'less'} {noun}"
    if not is_time:
        return words
    return f"{words} ({1 / ratio:,.{3 if abs(ratio - 1) < 0.01 or ratio > 10 else 2}f}x the speed)"
