"""Options that several analyses take, and the checks on them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rbstats.errors import UsageError

ALPHA, MARGIN, EFFECT = 0.05, 0.02, 0.05
PERCENTILES = (0.0, 10.0, 50.0, 90.0, 99.0, 100.0)


@dataclass(frozen=True)
class Standard:
    """What counts as significant, as equivalent, and as worth detecting."""

    alpha: float = ALPHA
    margin: float = MARGIN
    effect: float = EFFECT

    def __post_init__(self) -> None:
        check_alpha(self.alpha)
        check_share("--margin", self.margin, "2% or 0.02")
        check_share("--effect", self.effect, "5% or 0.05")


def check_alpha(alpha: float) -> None:
    check_share("--alpha", alpha, "0.05", below=0.5)


def check_share(flag: str, value: float, example: str, *, below: float = 1.0) -> None:
    if not 1e-9 <= value < below:
        raise UsageError(
            f"{flag} is {value:g}, but must be a share above 0 and below {below:g}, "
            f"such as {example}."
        )


def check_percentiles(levels: Sequence[float]) -> tuple[float, ...]:
    if not len(levels) or not all(0 <= level <= 100 for level in levels):
        raise UsageError("--percentiles must lie from 0 to 100, as in 50,90,99.9.")
    return tuple(dict.fromkeys(float(level) for level in levels))


def check_keywords(given: Iterable[str], known: Iterable[str]) -> None:
    """Shared options arrive as ``**keywords``, where Python would let a misspelt one pass."""
    if unknown := set(given) - set(known):
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")


def as_list(metric: str | Sequence[str] | None) -> list[str]:
    return [metric] if isinstance(metric, str) else list(metric or ())
