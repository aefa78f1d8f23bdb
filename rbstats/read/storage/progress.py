"""Progress on a terminal's stderr, for work that turns out to be long."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

_Item = TypeVar("_Item")
_PATIENCE_SECONDS = 0.7


@contextmanager
def bar(total: int, doing: str) -> Iterator[Callable[[int], None]]:
    """A function to call, from any thread, with how much more is done."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress

    progress = Progress(console=Console(stderr=True), transient=True)
    task, began = progress.add_task(doing, total=total), time.monotonic()

    def advance(more: int) -> None:
        progress.advance(task, more)
        if time.monotonic() - began > _PATIENCE_SECONDS:
            progress.start()

    try:
        yield advance
    finally:
        progress.live.stop()


def tracked(items: Iterable[_Item], total: int, doing: str) -> Iterator[_Item]:
    with bar(total, doing) as advance:
        for item in items:
            advance(1)
            yield item
