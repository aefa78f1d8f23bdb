"""The values of options, from their text."""

from __future__ import annotations

import os
import re
from argparse import ArgumentTypeError

from rbstats.phrases import share_in


def share(text: str) -> float:
    try:
        return share_in(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def limit(text: str) -> str:
    """``5%`` or ``p99=20%``, checked here so that a slip shows before any file is read."""
    share(text.rpartition("=")[2])
    return text


def levels(text: str) -> list[float]:
    try:
        return [float(part.strip().removeprefix("p")) for part in text.split(",")]
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a list such as 50,90,99.9") from None


def warmup(text: str) -> int | str:
    if text != "auto" and not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is neither a number of requests nor auto")
    return text if text == "auto" else int(text)


def assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise ArgumentTypeError(f"{text!r} needs the form NAME=VALUE")
    return name, value


def renaming(text: str) -> tuple[str, str]:
    """The old name may hold ``=``, as a hyperfine command often does."""
    old, _, new = text.rpartition("=")
    if not (old and new):
        raise ArgumentTypeError(f"{text!r} needs the form OLD=NEW")
    return old, new


def named_input(text: str) -> tuple[str | None, str]:
    """``NAME=INPUT`` or ``INPUT``. Both the name and the path may hold ``=``."""
    if os.path.exists(text):
        return None, text
    splits = [(text[: m.start()], text[m.end() :]) for m in re.finditer("=", text) if m.start()]
    for name, path in splits:
        if path == "-" or os.path.exists(path):
            return name, path
    if splits and not re.search(r"[/*?{]", splits[0][0]) and not _matches_files(text):
        return splits[0]
    return None, text


def _matches_files(pattern: str) -> bool:
    import glob

    return any(glob.iglob(re.sub(r"\{[^}]*\}", "*", pattern)))


def size(text: str) -> tuple[float, float]:
    try:
        width, height = map(float, re.split("[x,]", text))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a size in inches, such as 7x4.5") from None
    return width, height


def limits(text: str) -> tuple[float | None, float | None]:
    try:
        low, high = (float(end) if end.strip() else None for end in text.split(","))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a range such as 0,250") from None
    return low, high
