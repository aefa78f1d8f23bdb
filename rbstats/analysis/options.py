"""Options that several analyses take, and the checks on them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real

from rbstats.errors import UsageError
from rbstats.phrases import excerpt, in_the_shell, option

ALPHA, MARGIN, EFFECT = 0.05, 0.02, 0.05
PERCENTILES = (0.0, 10.0, 50.0, 90.0, 99.0, 100.0)


@dataclass(frozen=True)
class Criteria:
    """What counts as significant, as equivalent, and as worth detecting."""

    alpha: float = ALPHA
    margin: float = MARGIN
    effect: float = EFFECT

    def __post_init__(self) -> None:
        check_alpha(self.alpha)
        check_share("margin", self.margin, MARGIN)
        check_share("effect", self.effect, EFFECT)


def check_alpha(alpha: float) -> None:
    check_share("alpha", alpha, ALPHA, below=0.5)


def check_share(keyword: str, value: object, example: float, *, below: float = 1.0) -> None:
    if not isinstance(value, Real) or not 1e-9 <= float(value) < below:
        written = f"{example:.0%} or {example}" if in_the_shell() else example
        raise UsageError(
            f"{option(keyword, value)} must be a share above 0 and below {below:g}, "
            f"such as {written}."
        )


def check_percentiles(levels: Sequence[float] | float) -> tuple[float, ...]:
    listed = list(levels) if isinstance(levels, Iterable) else [levels]
    if not listed or not all(isinstance(x, Real) and 0 <= float(x) <= 100 for x in listed):
        example = option("percentiles", [50, 90, 99.9])
        raise UsageError(f"{option('percentiles')} must lie from 0 to 100, as in {example}.")
    return tuple(dict.fromkeys(map(float, listed)))


def check_keywords(given: Iterable[str], known: Iterable[str]) -> None:
    """Shared options arrive as ``**keywords``, where Python would let a misspelt one pass."""
    if unknown := set(given) - set(known):
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")


def as_list(names: str | Sequence[str] | None, keyword: str = "metric") -> list[str]:
    """One name or several, as a list."""
    if names is None:
        return []
    listed = [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)
    if not all(isinstance(name, str) for name in listed):
        raise UsageError(
            f"{option(keyword)} takes a name or a list of names, not {excerpt(names)}."
        )
    return listed
