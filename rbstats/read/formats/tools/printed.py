"""Finding what a tool printed, amid the prose of a README or the noise of a CI log."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from rbstats.errors import InputError
from rbstats.model.metrics import percentile_name
from rbstats.model.run import Reading, Run
from rbstats.read.formats.content import AGAIN, Content, Format
from rbstats.read.formats.tools import sections

NUMBER = r"(\d{1,15}(?:\.\d{1,15})?)"
COUNT = r"(\d{1,15})"

_COLOUR = re.compile(r"\x1b\[[\d;?]{0,40}[A-Za-z]")
_TIME = r"(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?"
_PREFIX = re.compile(
    rf"""^(?:
        (?:[^\t\n]{{0,200}}\t[^\t\n]{{0,200}}\t\ufeff?)?  # gh run view --log: the job and the step
        (?:{_TIME}|\[{_TIME}\])(?:\ \d\d[OE][ +]|\ |$)    # A time, and GitLab's stream
      | [\w-]{{1,60}}[._-]\d{{1,3}}\ +\|(?:\ |$)          # docker compose, foreman
      | \w{{1,20}}\[[\w.]{{1,30}}\]:(?:\ |$)              # Heroku, syslog
      | \ {{0,8}}(?:\#\ >>|\#|>)(?:\ |$)                  # A Ruby comment, or a quotation
    ){{1,4}}""",
    re.MULTILINE | re.VERBOSE,
)
_COMMENT = re.compile(r"(?m)^ {0,8}#[ \d].*")
_FIGURE = re.compile(r"\d\.\d\d|\d i/|^# (?:Warming|Calculating|Comparison)")


def plain(text: str) -> str:
    """The text without colours, and without what a log or a quotation puts before each line."""
    return _PREFIX.sub("", _COLOUR.sub("", text))


@dataclass(frozen=True, kw_only=True)
class PrintedFormat(Format):
    """A format that may stand anywhere in a file. ``appears`` looks for it in plain text."""

    appears: Callable[[str], object]


def printed_format(
    name: str,
    title: str,
    appears: Callable[[str], object],
    read: Callable[[str], Iterable[Run]],
    for_requests: str = "",
) -> PrintedFormat:
    def recognise(content: Content) -> bool:
        return not content.is_json and bool(appears(plain(content.head)))

    def read_plain(content: Content) -> Iterable[Run]:
        # Results are read from comments only where all are: else someone has struck them out.
        text = content.text
        if _COMMENT.search(text) and appears(plain(_COMMENT.sub("", text))):
            text = _COMMENT.sub(lambda found: "" if _FIGURE.search(found[0]) else found[0], text)
        return sections.kept_apart(list(read(plain(text))))

    return PrintedFormat(name, title, recognise, read_plain, for_requests, appears=appears)


@dataclass(frozen=True)
class Printout:
    """What a tool printed once, from ``line`` of its file."""

    text: str
    line: int

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line, stripped, with its number in the file."""
        return enumerate(map(str.strip, self.text.split("\n")), self.line)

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


def printed_runs(
    text: str, starts: Iterable[int], read: Callable[[Printout], Iterable[Run]]
) -> list[Run]:
    """The runs of each printout, with what the text above it says about them."""
    aboves, printed = [], []
    line, before, last = 1, 0, 0
    for start, end in pairwise([*(list(starts) or [0]), len(text)]):
        line += text.count("\n", before, start)
        before = start
        if runs := list(read(Printout(text[start:end], line))):
            aboves.append(text[max(last, start - 2000) : start])
            printed.append(runs)
            last = start
    return sections.labelled(printed, aboves, text[last : last + 10_000])


def starts_of(pattern: str, text: str) -> list[int]:
    return [found.start() for found in re.finditer(pattern, text, re.MULTILINE)]


def starts_by_order(text: str, parts: Sequence[str]) -> Iterator[int]:
    """Where each printout starts, given its parts in order: an excerpt may begin at any of them."""
    reached = len(parts)
    for found in re.finditer("|".join(f"({part})" for part in parts), text, re.MULTILINE):
        assert found.lastindex is not None
        if found.lastindex <= reached:
            yield found.start()
        reached = found.lastindex
