"""Telling how a recording goes, on stderr or in a notebook."""

from __future__ import annotations

import html
import sys
from typing import Any

from rbstats.model.secrets import without_secrets
from rbstats.phrases import counted, printable


class Progress:
    """A notebook shows only the latest step, under a bar, so that 40 blocks do not fill a page."""

    def __init__(self, *, shown: bool) -> None:
        self._shown = shown
        self._lines: list[str] = []
        self._step = ""
        self._panel: Any = None

    def say(self, message: str) -> None:
        message = printable(without_secrets(message))
        self._lines.append(message)
        self._show(message)

    def step(self, share_done: float, message: str) -> None:
        message = printable(without_secrets(message))
        self._step = f'<progress value="{share_done:.3f}"></progress> {html.escape(message)}'
        self._show(message)

    def _show(self, message: str) -> None:
        if not self._shown:
            return
        ipython = sys.modules.get("IPython")
        if ipython is None or not hasattr(ipython.get_ipython(), "kernel"):
            print(message, file=sys.stderr, flush=True)
            return
        rows = [self._step, *map(html.escape, self._lines)]
        content = {"text/html": "<br>".join(filter(None, rows)), "text/plain": message}
        if self._panel is None:
            self._panel = ipython.display.display(content, raw=True, display_id=True)
        else:
            self._panel.update(content, raw=True)


def duration(seconds: float) -> str:
    if seconds < 90:
        return counted(max(round(seconds), 1), "second")
    return f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:.1f} hours"
