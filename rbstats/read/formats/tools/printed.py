"""Finding what a tool printed, amid the prose of a README or the noise of a CI log."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from statistics import median

from rbstats.errors import InputError
from rbstats.model.findings import Note
from rbstats.model.metrics import percentile_name
from rbstats.model.run import Reading, Run
from rbstats.phrases import excerpt
from rbstats.read.formats.content import Content, Format
from rbstats.read.formats.fields import AGAIN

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
_RUBY = re.compile(r"\b(?:j|truffle)?ruby \d+\.\d+\.\S+[ ,].{0,200}\[[\w .+-]{1,60}\]")
_TITLE = re.compile(
    r"(?:#{2,6}|[=*-]{2,}) ?(?P<marked>\w.*?)[ #=*:-]*|(?P<colon>\w.*):"
    r"|(?P<word>(?:before|after|main|master|old|new)\b.{0,20})",
    re.IGNORECASE,
)
_NOISE = re.compile(r"^(?:```|~~~|\$ )|\d\d:\d\d|\d{4}-\d\d-\d\d|\bwarning: ")
_NO_TITLE = re.compile(
    r"comparison|.* distribution|\W*(?:run|iteration|trial|round|rep)?\W*\d+(?:\W*(?:of|/).*)?",
    re.IGNORECASE,
)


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
        return read(plain(text))

    return PrintedFormat(name, title, recognise, read_plain, for_requests, appears=appears)


@dataclass(frozen=True)
class Printout:
    """What a tool printed once, from ``line`` of its file. ``labels`` come from the text above."""

    text: str
    line: int
    ruby: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)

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

    def own(self, run: Run) -> Run:
        """The run, with what the text above this printout says about it."""
        return run.with_fields(labels={**self.labels, **run.labels}).with_origin(ruby=self.ruby)


def printouts(text: str, starts: Iterable[int]) -> list[Printout]:
    """People append one printout after another, and put headings or a Ruby version above them.

    Printouts under different headings are seldom replicates, so those get a ``section`` label.
    """
    found, titles = [], []
    line, before, ruby, title = 1, 0, "", ""
    for start, end in pairwise([*(list(starts) or [0]), len(text)]):
        line += text.count("\n", before, start)
        above = text[max(before, start - 2000) : start]
        ruby = [ruby, *_RUBY.findall(above)][-1]
        title = _last_title(above) or title
        labels = {"ruby_version": _short_version(ruby)} if ruby else {}
        found.append(Printout(text[start:end], line, ruby, labels))
        titles.append(title)
        before = start
    if len(set(titles) - {""}) < 2:
        return found
    return [
        replace(out, labels={**out.labels, "section": title})
        for out, title in zip(found, titles, strict=True)
    ]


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


def as_heading(line: str) -> str:
    """A line of prose as a name; empty if it is a run's number, a date, a command or a version."""
    is_noise = len(line) > 60 or _RUBY.search(line) or _NOISE.search(line)
    name = line.strip(" \t#=*:-")
    return "" if is_noise or _NO_TITLE.fullmatch(name) else name


def _last_title(above: str) -> str:
    for line in reversed(above.split("\n")[-8:]):
        if as_heading(line) and (found := _TITLE.fullmatch(line.strip())):
            return as_heading(found[found.lastgroup or 0])
    return ""


def _short_version(description: str) -> str:
    """``3.4.2 +YJIT``, or ``jruby 9.4.8.0``."""
    engine, version = description.replace(",", " ").split()[:2]
    words = [version] if engine == "ruby" else [engine, version]
    return " ".join(words + re.findall(r"\+[A-Z]JIT", description))


def checked_for_sizes(runs: Sequence[Run]) -> list[Run]:
    """A script that times one label at several sizes prints what looks like several runs."""
    groups: dict[tuple[str, ...], list[float]] = {}
    for run in runs:
        values = [reading.value for reading in run.measured.recorded.values()]
        key = tuple(run.labels.get(label, "") for label in ("variant", "benchmark", "ruby_version"))
        groups.setdefault(key, []).extend(values[:1])
    for (name, *_), values in groups.items():
        if len(values) > 1 and _is_a_ladder(sorted(values)):
            doubt = (
                f"The results{f' of {excerpt(name)}' if name else ''} differ by a factor of "
                f"{max(values) / min(values):,.0f}, so they look like different sizes of work "
                "rather than repeated runs. Give each size a label of its own."
            )
            return [run.with_findings(Note("reading-ambiguous", doubt)) for run in runs]
    return list(runs)


def _is_a_ladder(ascending: Sequence[float]) -> bool:
    """Replicates cluster, even with a disturbed one among them. Sizes are all far apart."""
    if not ascending[0] or ascending[-1] < 4 * ascending[0]:
        return False
    steps = sorted(b / a for a, b in pairwise(ascending))
    return median(steps[:-1] or steps) >= 1.5
