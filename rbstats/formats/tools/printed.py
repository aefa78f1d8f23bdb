"""Reading the figures that a tool prints as text."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

from rbstats.errors import InputError
from rbstats.formats.fields import AGAIN
from rbstats.model.metrics import percentile_name
from rbstats.model.run import Reading

NUMBER = r"(\d{1,15}(?:\.\d{1,15})?)"
COUNT = r"(\d{1,15})"


@dataclass(frozen=True)
class Printout:
    """The text of one run, which begins at ``line`` of its file."""

    text: str
    line: int

    def find(self, pattern: str) -> re.Match[str] | None:
        """At the start of a line. A space in the pattern matches any run of them, or none."""
        return next(self.find_all(pattern), None)

    def find_all(self, pattern: str) -> Iterator[re.Match[str]]:
        return re.finditer(r"(?m)^[^\S\n]*+" + pattern.replace(" ", r"[^\S\n]*+"), self.text)

    def need(self, label: str, pattern: str) -> re.Match[str]:
        if (found := self.find(pattern)) is None:
            raise self.damaged(f"has no readable line of {label}")
        return found

    def optional(self, label: str, pattern: str) -> re.Match[str] | None:
        """A line that may be absent, but not garbled: it may be the count of errors."""
        return self.need(label, pattern) if label in self.text else None

    def damaged(self, problem: str) -> InputError:
        return InputError(f"line {self.line}: the run that starts here {problem}. {AGAIN}")

    def percentiles(self, readings: Mapping[float, Reading]) -> dict[str, Reading]:
        ascending = [readings[level] for level in sorted(readings)]
        if any(b.value < a.value - max(a.rounding, b.rounding) for a, b in pairwise(ascending)):
            raise self.damaged("has percentiles that fall as they go up")
        return {percentile_name(level): readings[level] for level in sorted(readings)}


def printouts(text: str, opening: str) -> Iterator[Printout]:
    """People append one run after another, so each ``opening`` begins a new one."""
    starts = [found.start() for found in re.finditer(opening, text)] or [0]
    line, counted_to = 1, 0
    for start, end in pairwise([*starts, len(text)]):
        line, counted_to = line + text.count("\n", counted_to, start), start
        yield Printout(text[start:end], line)
