"""What the notebooks share: results as words and as tables, and the style of rbstats' figures."""

from __future__ import annotations

import matplotlib
import pandas as pd
from IPython.display import Markdown

from rbstats.show.figures.style import THEMES, TITLE, pens_for

THEME = THEMES["light"]


def use_style() -> None:
    """From now on, matplotlib and seaborn draw as `rbstats.plot` does."""
    with THEME.applied():
        style = {
            name: matplotlib.rcParams[name] for name in matplotlib.rcParams.keys() - {"backend"}
        }
    matplotlib.rcParams.update(style)


def colors(names) -> dict[str, str]:
    """The colour that each variant has in `rbstats.plot`, for seaborn's `palette`."""
    return {name: pen.color for name, pen in pens_for(list(names), THEME, {}).items()}


def titled(drawn, title: str, *, height: float = 4):
    """The figure of an `Axes` or a seaborn grid, as wide as ours and with its title as ours."""
    figure = drawn.figure
    figure.set(size_inches=(7, height), layout_engine="constrained")
    figure.suptitle(title, x=0.015, ha="left", size=TITLE, weight="bold")
    return figure


def say(*paragraphs: str) -> Markdown:
    return Markdown("\n\n".join(paragraphs))


def listed(words) -> str:
    """Such as "a, b and c"."""
    *others, last = [str(word) for word in words] or ["none"]
    return f"{', '.join(others)} and {last}" if others else last


def amount(value: float, unit: str | None) -> str:
    """Three figures, in a unit that suits the size."""
    if unit == "B":
        value, unit = value / 2**20, "MiB"
    elif unit == "s" and abs(value) < 1:
        value, unit = value * 1000, "ms"
    is_whole = abs(value) >= 99.95 or (not unit and value == round(value))
    figures = f"{value:,.0f}" if is_whole else f"{value:#.3g}"
    return f"{figures} {unit or ''}".strip()


def percent(ratio: float) -> str:
    """A ratio as a change: 1.05 is "+5.0%"."""
    return f"{ratio - 1:+z.1%}"


def interval(found) -> str:
    return f"{percent(found.low)} to {percent(found.high)}"


def change(found) -> str:
    """Such as "+5.0% (+4.1% to +6.2%)", for anything with a ratio and its interval."""
    return f"{percent(found.ratio)} ({interval(found)})"


def by_candidate(result) -> dict:
    return {each.candidate: each for each in result.comparisons}


def table(rows: dict) -> pd.DataFrame:
    """A row for each key, from the dict of its columns."""
    return pd.DataFrame.from_dict(rows, orient="index")


def verdicts(comparisons: dict) -> pd.DataFrame:
    """A row for each comparison, on the metric that decides it."""
    rows = {}
    for name, comparison in comparisons.items():
        metric = next(iter(comparison.metrics.values()))
        rows[name] = {
            f"baseline {metric.metric}": amount(metric.baseline_median, metric.unit),
            metric.metric: amount(metric.candidate_median, metric.unit),
            "change": percent(metric.ratio),
            "95% interval": interval(metric),
            "verdict": metric.verdict,
        }
    return table(rows)
