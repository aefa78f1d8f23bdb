"""Finding what a tool printed, amid the prose of a README or the noise of a CI log."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import pairwise

from rbstats.errors import InputError
from rbstats.model.findings import Finding
from rbstats.model.metrics import percentile_name
from rbstats.model.run import Measurement, Run
from rbstats.model.units import SECONDS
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
    """A format that may stand anywhere in a file, and is found by :func:`printed_in` alone."""

    appears: Callable[[str], object]


def printed_format(
    name: str,
    title: str,
    appears: Callable[[str], object],
    read: Callable[[str], Iterable[Run]],
    for_requests: str = "",
) -> PrintedFormat:
    def read_plain(content: Content) -> Iterable[Run]:
        # Results are read from comments only where all are: else someone has struck them out.
        text = content.text
        if _COMMENT.search(text) and appears(plain(_COMMENT.sub("", text))):
            text = _COMMENT.sub(lambda found: "" if _FIGURE.search(found[0]) else found[0], text)
        return sections.kept_apart(list(read(plain(text))))

    return PrintedFormat(name, title, lambda _: False, read_plain, for_requests, appears=appears)


def printed_in(text: str, formats: Iterable[Format]) -> Format | None:
    """The first tool whose printout is in a plain text."""
    found = [each for each in formats if isinstance(each, PrintedFormat) and each.appears(text)]
    if len(found) < 2:
        return found[0] if found else None
    # What a second tool printed is not read, and might be where the regression is.
    first, titles = found[0], [each.title for each in found]
    doubt = Finding("reading-ambiguous/several-tools", tools=titles, read=first.title)
    return replace(first, read=lambda file: (run.with_findings(doubt) for run in first.read(file)))


def as_printed(digits: str, scale: float = 1, unit: str = SECONDS) -> Measurement:
    """A figure times ``scale``. Its last digit shows the step in which it was printed."""
    factor, decimals = Decimal(str(scale)), len(digits.partition(".")[2])
    return Measurement(float(Decimal(digits) * factor), unit, float(factor.scaleb(-decimals)))


@dataclass(frozen=True)
class Printout:
    """What a tool printed once, from ``line`` of its file."""

    text: str
    line: int

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line, stripped, with its number in the file."""
        return enumerate(map(str.strip, self.text.split("\n")), self.line)

    def above(self, mark: str) -> Printout:
        return Printout(self.text.partition(mark)[0], self.line)

    def find(self, pattern: str) -> re.Match[str] | None:
        """At the start of a line. A space in the pattern matches any run of them, or none."""
        return next(self.find_all(pattern), None)

    def find_all(self, pattern: str) -> Iterator[re.Match[str]]:
        return re.finditer(r"(?m)^[^\S\n]*+" + pattern.replace(" ", r"[^\S\n]*+"), self.text)

    def need(self, label: str, value: str) -> re.Match[str]:
        """The line that reads ``label: value``."""
        if (found := self.find(f"{label}:? {value}")) is None:
            raise self.damaged(f"has no readable line of {label}")
        return found

    def errors(self, label: str, value: str = COUNT) -> int:
        """The sum of the counts in a line that may be absent, but not garbled."""
        return sum(map(int, self.need(label, value).groups())) if label in self.text else 0

    def damaged(self, problem: str) -> InputError:
        return InputError(f"line {self.line}: the run that starts here {problem}. {AGAIN}")

    def percentiles(self, measurements: Mapping[float, Measurement]) -> dict[str, Measurement]:
        ascending = [measurements[level] for level in sorted(measurements)]
        if any(b.value < a.value - max(a.rounding, b.rounding) for a, b in pairwise(ascending)):
            raise self.damaged("has percentiles that fall as they go up")
        return {percentile_name(level): measurements[level] for level in sorted(measurements)}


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


def starts_of(text: str, *parts: str) -> Iterator[int]:
    """Where each printout starts, given its parts in order: an excerpt may begin at any of them."""
    reached = float("inf")
    for found in re.finditer("|".join(f"({part})" for part in parts), text, re.MULTILINE):
        assert found.lastindex is not None
        if found.lastindex <= reached:
            yield found.start()
        reached = found.lastindex
