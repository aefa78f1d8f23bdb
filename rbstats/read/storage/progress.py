"""Progress on a terminal's stderr, for work that turns out to be long."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from threading import Lock
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

_Item = TypeVar("_Item")
_PATIENCE_SECONDS = 0.7


@contextmanager
def bar(total: int, doing: str) -> Iterator[Callable[[int], None]]:
    """A function to call, from any thread, with how much is done."""
    began, lock = time.monotonic(), Lock()
    shown: list[Progress] = []

    def update(done: int) -> None:
        if time.monotonic() - began < _PATIENCE_SECONDS or not sys.stderr.isatty():
            return
        with lock:
            if not shown:
                from rich.console import Console
                from rich.progress import Progress

                shown.append(Progress(console=Console(stderr=True), transient=True))
                shown[0].add_task(doing, total=total)
                shown[0].start()
            shown[0].update(shown[0].task_ids[0], completed=done)

    try:
        yield update
    finally:
        for each in shown:
            each.stop()


def tracked(items: Iterable[_Item], total: int, doing: str) -> Iterator[_Item]:
    with bar(total, doing) as update:
        for done, item in enumerate(items, 1):
            update(done)
            yield item
