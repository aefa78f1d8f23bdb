"""Whether the printouts of one file are repeated runs, or measure different things."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from rbstats.model.findings import Finding
from rbstats.model.run import Run

_RUBY = re.compile(r"\b(?:j|truffle)?ruby \d+\.\d+\.\S+[ ,].{0,200}\[[\w .+-]{1,60}\]")
_TOOLS_OWN = re.compile(
    r" i/(?:s|100ms)\b|\( *\d+\.\d+\)|\S(?:  +|\t)\d|^ *\[\d+\] "
    r"|(?:checksum|fps|/sec): |^Pausing here"
)
_MARKED = re.compile(r" *(?:#{2,}|[=*-]{2,})")
# These differ between repeats too: a fence or a command, a clock, a warning, or a run's number.
_NOISE = re.compile(
    r"""^\W*(?:\d+(?:\W*(?:of\b|/).*)?|comparison:)?\W*$ | ^\ *(?:```|~~~|\$\ )
    | \d\d:\d\d | \d{4}-\d\d-\d\d | \bwarning\b | \b(?:in|took)\ [\d.]+\ ?m?s | \d\.\d+\ ?m?s\b
    | \b(?:run|iteration|trial|round|rep|repeat|attempt|pass|sample|seed|pid|process)\W{0,3}\d""",
    re.IGNORECASE | re.VERBOSE,
)


def as_heading(line: str) -> str:
    """A line of prose as a name; empty if it is a run's number, a date, a command or a version."""
    is_noise = len(line) > 300 or _RUBY.search(line) or _NOISE.search(line)
    return "" if is_noise else line.strip(' \t#=*:-"')


def labelled(printed: Sequence[list[Run]], aboves: Sequence[str], last: str) -> list[Run]:
    """Each printout's runs, with the Ruby and the ``section`` that the text above it names."""
    runs, ruby, titles = [], "", _titles(aboves, last)
    for own, above, title in zip(printed, aboves, titles, strict=True):
        ruby = [ruby, *_RUBY.findall(above)][-1]
        labels = {"ruby_version": _short_version(ruby)} if ruby else {}
        labels |= {"section": title or "(first)"} if len(set(titles)) > 1 else {}
        runs += [r.with_fields(labels={**labels, **r.labels}).with_origin(ruby=ruby) for r in own]
    return runs


def _titles(aboves: Sequence[str], last: str) -> list[str]:
    """A title holds until the next. What stands above or below every printout is none."""
    prose = [_prose(above) for above in aboves]
    common = set.intersection(*map(set, prose)) if prose else set()
    footers = {_without_numbers(line) for line in _prose(last)}
    footers -= {_without_numbers(line) for lines in prose[:1] for line in lines}
    titles = [""]
    for lines in prose:
        own = [x for x in lines if x not in common and _without_numbers(x) not in footers]
        candidates = [line for line in own if _MARKED.match(line)] or own
        titles.append(as_heading(candidates[-1]) if candidates else titles[-1])
    return titles[1:]


def _prose(text: str) -> list[str]:
    """The whole lines that follow the last of a tool's own."""
    lines = text.split("\n")[:-1]
    start = max((n + 1 for n, line in enumerate(lines) if _TOOLS_OWN.search(line)), default=0)
    return [line for line in lines[start:] if as_heading(line)]


def _without_numbers(line: str) -> str:
    return re.sub(r"\d[\d.,]*", "", line)


def _short_version(description: str) -> str:
    """``3.4.2 +YJIT``, or ``jruby 9.4.8.0``."""
    engine, version = description.replace(",", " ").split()[:2]
    words = [version] if engine == "ruby" else [engine, version]
    return " ".join(words + re.findall(r"\+[A-Z]JIT", description))


def kept_apart(runs: list[Run]) -> list[Run]:
    """Runs that only their sections tell apart are of different benchmarks, and no repeats."""
    alike = _grouped(runs, ignoring="section")
    if any(len({run.labels.get("section") for run in group}) > 1 for group in alike):
        runs = [_named_by_its_section(run) for run in runs]
    # A script that times one label at several sizes prints what looks like several runs.
    for group in _grouped(runs):
        values = sorted(x.value for run in group for x in [*run.measured.recorded.values()][:1])
        if _is_a_ladder(values):
            name, factor = group[0].labels.get("variant", "one benchmark"), values[-1] / values[0]
            doubt = Finding("reading-ambiguous/sizes-of-work", name=name, factor=factor)
            return [run.with_findings(doubt) for run in runs]
    return runs


def _grouped(runs: Sequence[Run], ignoring: str = "") -> list[list[Run]]:
    groups: dict[frozenset[tuple[str, str]], list[Run]] = {}
    for run in runs:
        key = frozenset(pair for pair in run.labels.items() if pair[0] != ignoring)
        groups.setdefault(key, []).append(run)
    return list(groups.values())


def _named_by_its_section(run: Run) -> Run:
    """Where the variants are Rubies, the section belongs in the benchmark's name."""
    label, section = "benchmark" if "benchmark" in run.labels else "variant", run.labels["section"]
    if (own := run.labels.get(label)) is None:
        return run.with_labels({label: section})
    return run.with_labels({label: f"{section}: {own}", "report": own})


def _is_a_ladder(ascending: Sequence[float]) -> bool:
    """Replicates cluster, even with a disturbed one among them. Sizes are all far apart."""
    if len(ascending) < 2 or not ascending[0] or ascending[-1] < 4 * ascending[0]:
        return False
    steps = sorted(b / a for a, b in pairwise(ascending))
    return median(steps[:-1] or steps) >= 1.5
