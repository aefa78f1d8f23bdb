"""The list of formats, and reading a file with the first that recognises it."""

from __future__ import annotations

from rbstats.errors import InputError, UnknownFormatError
from rbstats.formats import bare, batch_json, gc_stat, logs
from rbstats.formats.content import Content, Format
from rbstats.formats.table import sources as table
from rbstats.formats.table import workbook
from rbstats.formats.tools import (
    ab,
    benchmark_lines,
    collector,
    hey,
    hyperfine,
    jmeter,
    locust,
    pyperf,
    rrb,
    rsb,
    ruby_bench,
    siege,
    vegeta,
    wrk,
)
from rbstats.formats.unusable import refuse_unusable
from rbstats.phrases import excerpt, listing

# The particular before the general: many tools' files are also tables.
FORMATS: tuple[Format, ...] = (
    workbook.FORMAT,
    gc_stat.FORMAT,
    batch_json.FORMAT,
    rrb.FORMAT,
    rsb.FORMAT,
    collector.FORMAT,
    hyperfine.FORMAT,
    pyperf.FORMAT,
    ruby_bench.FORMAT,
    vegeta.FORMAT,
    ab.TEXT,
    ab.REQUESTS,
    ab.PERCENTILES,
    wrk.FORMAT,
    siege.FORMAT,
    hey.FORMAT,
    jmeter.FORMAT,
    locust.FORMAT,
    *logs.FORMATS,
    benchmark_lines.FORMAT,
    table.FORMAT,
    bare.FORMAT,
)


def recognise(content: Content) -> Format:
    if not content.head or content.head.isspace():
        raise InputError("line 1: the file is empty. Record the run again, or leave it out.")
    refuse_unusable(content)
    for candidate in FORMATS:
        if candidate.recognise(content):
            return candidate
    if (at := content.head.find("\0", 0, 512)) > 0 and "\n" in content.head[:at]:
        line = content.head.count("\n", 0, at) + 1
        raise UnknownFormatError(
            f"line {line}: it holds a NUL byte. If it is a table, remove that."
        )
    titles = sorted({each.title for each in FORMATS}, key=str.casefold)
    raise UnknownFormatError(
        f"line 1: {excerpt(content.first_line)} does not start a format that rbstats reads. "
        f"Those are: {listing(titles, len(titles))}. A table needs a header that names its "
        "timing, as in run,latency_ms."
    )


def how_to_record_requests(format_name: str) -> str:
    """The remedy for a run that holds too little for an analysis."""
    advice = next((each.for_requests for each in FORMATS if each.name == format_name), "")
    return advice or "Record each request, as a table with start_s and latency_s columns."
