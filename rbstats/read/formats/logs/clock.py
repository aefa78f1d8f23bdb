"""When a request began, from the time stamps that logs use."""

from __future__ import annotations

import math
import re
from datetime import UTC, datetime
from functools import lru_cache

_ISO = re.compile(r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?) ?(Z|[+-]\d\d:?\d\d)?")
_COMMON_LOG = re.compile(r"\d\d/[A-Z][a-z]{2}/\d{4}:\d\d:\d\d:\d\d [+-]\d{4}")
_EPOCH = re.compile(r"([12]\d{9})(?:\.(\d+)|(\d{3}|\d{6}|\d{9}))?")


@lru_cache(maxsize=64)
def unix_time(text: str) -> float:
    """The first time stamp in the text, or NaN. One that names no zone is taken to be in UTC."""
    try:
        if found := _ISO.search(text):
            moment = datetime.fromisoformat(found[1] + (found[2] or ""))
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        if found := _COMMON_LOG.search(text):
            return datetime.strptime(found[0], "%d/%b/%Y:%H:%M:%S %z").timestamp()
    except ValueError:
        return math.nan
    found = _EPOCH.fullmatch(text)
    return float(f"{found[1]}.{found[2] or found[3] or 0}") if found else math.nan


def began(ended: float, latency: float) -> float:
    """A line is stamped as its request ends. A stamp in whole seconds gives a whole second."""
    return ended - (latency if ended % 1 else round(latency))
