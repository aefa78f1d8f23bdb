"""The list of formats, and finding the one that a file has."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from rbstats.errors import InputError, UnknownFormatError
from rbstats.model.findings import Finding
from rbstats.model.run import Run
from rbstats.phrases import excerpt, option
from rbstats.read.formats import bare, batch_json, dyno_memory, gc_stat, logs, mem_over_time
from rbstats.read.formats.content import Content, Format
from rbstats.read.formats.heap_dump import is_heap_dump
from rbstats.read.formats.table import sources as table
from rbstats.read.formats.table import workbook
from rbstats.read.formats.tools import (
    ab,
    action_benchmark,
    autocannon,
    benchmark_driver,
    benchmark_ips,
    benchmark_lines,
    collector,
    hey,
    hyperfine,
    jmeter,
    k6,
    locust,
    oha,
    optcarrot,
    pyperf,
    rrb,
    rsb,
    ruby_bench,
    siege,
    vegeta,
    wrk,
    yjit_metrics,
)
from rbstats.read.formats.tools.printed import PrintedFormat, plain
from rbstats.read.formats.unusable import refuse_unusable

# These may quote any other format: in a cell, or in a commit's message.
_CONTAINERS = (workbook.FORMAT, action_benchmark.FORMAT)
# These may stand amid any other text, a log's included.
_PRINTED = (
    ab.TEXT,
    wrk.FORMAT,
    oha.TEXT,
    benchmark_ips.TEXT,
    benchmark_driver.FORMAT,
    optcarrot.FORMAT,
    benchmark_lines.FORMAT,
)
# The particular before the general: many tools' files are also tables, or look like logs.
_PARTICULAR = (
    gc_stat.FORMAT,
    mem_over_time.FORMAT,
    dyno_memory.FORMAT,
    k6.JSON,
    vegeta.FORMAT,
    *logs.FORMATS,
    batch_json.FORMAT,
    rrb.FORMAT,
    rsb.FORMAT,
    collector.FORMAT,
    hyperfine.FORMAT,
    pyperf.FORMAT,
    ruby_bench.FORMAT,
    yjit_metrics.FORMAT,
    benchmark_ips.JSON,
    k6.SUMMARY,
    oha.JSON,
    autocannon.FORMAT,
    ab.REQUESTS,
    ab.PERCENTILES,
    k6.CSV,
    oha.CSV,
    siege.FORMAT,
    hey.FORMAT,
    jmeter.FORMAT,
    locust.FORMAT,
)
_GENERAL = (table.FORMAT, bare.FORMAT)
_TOP = 2**12  # Searching all of every table's opening for other tools would slow reading down.

FORMATS: tuple[Format, ...] = (*_CONTAINERS, *_PRINTED, wrk.WRK2, *_PARTICULAR, *_GENERAL)


def recognise(content: Content) -> Format:
    """The format of a file. Only the last resort reads more than its opening."""
    if not content.head or content.head.isspace():
        raise InputError("line 1: the file is empty. Record the run again, or leave it out.")
    # A dump may hold secrets, so no message may quote it. Only a damaged one starts otherwise.
    if is_heap_dump(content.head[:_TOP] if content.is_json else content.head):
        raise UnknownFormatError(
            "this is a Ruby heap dump, which holds no timings. Give two or more of them, and "
            "nothing else, to `rbstats memory`."
        )
    if found := _first_of(_CONTAINERS, content):
        return found
    opening = content.head if content.is_json else plain(content.head)
    if found := _printed_in(opening, content) or _first_of(_PARTICULAR, content):
        return found
    refuse_unusable(opening[:_TOP])
    # A CI log prints a great deal before its benchmark.
    if found := _first_of((*_GENERAL, logs.LATE), content) or _printed_in(
        plain(content.text), content
    ):
        return found
    refuse_unusable(opening)
    raise _unknown(content)


def _first_of(formats: Iterable[Format], content: Content) -> Format | None:
    return next((each for each in formats if each.recognise(content)), None)


def _printed_in(text: str, content: Content) -> Format | None:
    found = [] if content.is_json else [each for each in _PRINTED if each.appears(text)]
    return _naming_others(found[0], found[1:]) if len(found) > 1 else next(iter(found), None)


def _naming_others(first: Format, others: Sequence[PrintedFormat]) -> Format:
    """What a second tool printed is not read, and might be where the regression is."""
    titles = [each.title for each in (first, *others)]
    doubt = Finding("reading-ambiguous/several-tools", tools=titles, read=first.title)

    def read(content: Content) -> Iterator[Run]:
        return (run.with_findings(doubt) for run in first.read(content))

    return replace(first, read=read)


def _unknown(content: Content) -> UnknownFormatError:
    if (at := content.head.find("\0", 0, 512)) > 0 and "\n" in content.head[:at]:
        line = content.head.count("\n", 0, at) + 1
        return UnknownFormatError(
            f"line {line}: it holds a NUL byte. If it is a table, remove that."
        )
    if columns := logs.columns_that_would_work(content):
        return UnknownFormatError(
            f"none of its fields is known as a timing. If its lines are requests, pass "
            f"{option('columns', columns)}."
        )
    return UnknownFormatError(
        f"line 1: {excerpt(content.first_line)} starts no format that rbstats reads (`rbstats "
        "--help` lists them). A table needs a header that names its timing, as in run,latency_ms."
    )
