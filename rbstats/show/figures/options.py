"""The options that every figure takes."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, cast

from rbstats.analysis.inputs import Selection, check_keywords
from rbstats.errors import UsageError
from rbstats.model.secrets import without_secrets
from rbstats.phrases import in_the_shell, option
from rbstats.show.figures.style import theme_named


class Options(Selection, total=False):
    """Those that choose the runs, the findings to overlook, and those of the look."""

    allow: str | Sequence[str] | None
    title: str | None
    size: tuple[float, float | None] | None
    xlim: tuple[float | None, float | None] | None
    ylim: tuple[float | None, float | None] | None
    log: bool | None
    theme: Literal["light", "dark"]
    colors: Mapping[str, str] | None


def selection_in(options: Options) -> Selection:
    return cast(Selection, {k: v for k, v in options.items() if k in Selection.__annotations__})


def for_the_analysis(options: Options) -> dict[str, Any]:
    return {k: v for k, v in options.items() if k in Selection.__annotations__ or k == "allow"}


def shareable(value: Any) -> Any:
    """Options as they may be published. Names and labels lost their secrets as they were read."""
    if isinstance(value, Mapping):
        return {shareable(key): shareable(each) for key, each in value.items()}
    if isinstance(value, list | tuple | set):
        return type(value)(map(shareable, value))
    return without_secrets(value) if isinstance(value, str) else value


def check_options(options: Options) -> None:
    check_keywords(options, Options.__annotations__)
    theme_named(options.get("theme", "light"))
    size = options.get("size")
    if size and not (len(size) == 2 and size[0] and all(x is None or 2 <= x <= 50 for x in size)):
        example = option("size", "7x4.5" if in_the_shell() else (7, 4.5))
        raise UsageError(f"a size is a width and a height, from 2 to 50 inches, as in {example}.")
    for name, limits in (("xlim", options.get("xlim")), ("ylim", options.get("ylim"))):
        ends = [end for end in limits or () if end is not None]
        if not all(map(math.isfinite, ends)) or (len(ends) == 2 and ends[0] >= ends[1]):
            raise UsageError(f"give a low end, then a higher one, as in {option(name, (0, 250))}.")
