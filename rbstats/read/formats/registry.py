"""The list of formats, and finding the one that a file has.

A module is imported only when the search reaches it, so that a batch file needs just its own.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module

from rbstats.errors import InputError, UnknownFormatError
from rbstats.phrases import excerpt, option
from rbstats.read.formats.content import Content, Format

# Each of these modules has a FORMAT, or several FORMATS.
# These may quote any other format: in a cell, or in a commit's message.
_CONTAINERS = ("table.workbook", "tools.action_benchmark")
# These are known by their keys, their headings, or what they print.
_TOOLS = (
    "batch_json",
    "tools.rails_bench",
    "tools.collector",
    "tools.hyperfine",
    "tools.pyperf",
    "tools.ruby_bench",
    "tools.ab",
    "tools.wrk",
    "tools.oha",
    "tools.benchmark_ips",
    "tools.benchmark_driver",
    "tools.optcarrot",
    "tools.benchmark_lines",
    "tools.k6",
    "tools.autocannon",
    "tools.siege",
    "tools.hey",
    "tools.locust",
    "tools.vegeta",
    "tools.jmeter",
)
# These are known by a search of their lines.
_LOGS = ("gc_stat", "mem_over_time", "dyno_memory", "logs")
# These come last, as many tools' files are also tables.
_GENERAL = ("table.sources", "bare")

_TOP = 2**12  # Searching all of every table's opening for other tools would slow reading down.


def recognise(content: Content) -> Format:
    """The format of a file."""
    if not content.head or content.head.isspace():
        raise InputError("line 1: the file is empty. Record the run again, or leave it out.")
    with suppress(InputError):  # What is not quite JSON may be a log, or a dump with secrets in it.
        if content.is_json and (found := _first_of(_TOOLS, content)):
            return found
    return _by_its_text(content)


def is_a_tools(known: Format) -> bool:
    """Whether a benchmark's harness or a load tool writes it, and not just any program."""
    return known in _formats(_TOOLS[1:])


def title_of(format_name: str) -> str:
    """What people call the format that a run was read from."""
    if format_name == "rbstats-record":
        return "rbstats recording"
    return known.title if (known := _named(format_name)) else format_name


def how_to_record_requests(format_name: str) -> str:
    """The remedy for a run that holds too little for an analysis."""
    advice = known.for_requests if (known := _named(format_name)) else ""
    return advice or (
        "For each request or iteration, use `rbstats record`, hey -o csv, or a table with start_s "
        "and latency_s columns."
    )


def _formats(modules: tuple[str, ...]) -> Iterator[Format]:
    for name in modules:
        module = import_module(f"rbstats.read.formats.{name}")
        yield from getattr(module, "FORMATS", None) or [module.FORMAT]


def _named(format_name: str) -> Format | None:
    every = _formats(_TOOLS + _CONTAINERS + _LOGS + _GENERAL)
    return next((each for each in every if each.name == format_name), None)


def _first_of(modules: tuple[str, ...], content: Content) -> Format | None:
    return next((each for each in _formats(modules) if each.recognise(content)), None)


def _by_its_text(content: Content) -> Format:
    """Only the last resorts read more than the file's opening."""
    from rbstats.read.formats import heap_dump, logs
    from rbstats.read.formats.tools.printed import plain, printed_in
    from rbstats.read.formats.unusable import refuse_unusable

    # A dump may hold secrets, so no message may quote it. Only a damaged one starts otherwise.
    if heap_dump.is_heap_dump(content.head[:_TOP] if content.is_json else content.head):
        raise UnknownFormatError(
            "this is a Ruby heap dump, which holds no timings. Give two or more of them, and "
            "nothing else, to `rbstats memory`."
        )
    if found := _first_of(_CONTAINERS, content):
        return found
    opening = content.head if content.is_json else plain(content.head)
    if not content.is_json and (found := printed_in(opening, _formats(_TOOLS))):
        return found
    if found := _first_of(_LOGS + _TOOLS, content):
        return found
    refuse_unusable(opening[:_TOP])
    if found := _first_of(_GENERAL, content):
        return found
    # A log may say a great deal before its first request, and a CI log before its benchmark.
    if logs.LATE.recognise(content):
        return logs.LATE
    if not content.is_json and (found := printed_in(plain(content.text), _formats(_TOOLS))):
        return found
    refuse_unusable(opening)
    raise _unknown(content)


def _unknown(content: Content) -> UnknownFormatError:
    from rbstats.read.formats.logs import columns_that_would_work

    if (at := content.head.find("\0", 0, 512)) > 0 and "\n" in content.head[:at]:
        line = content.head.count("\n", 0, at) + 1
        return UnknownFormatError(
            f"line {line}: it holds a NUL byte. If it is a table, remove that."
        )
    if columns := columns_that_would_work(content):
        return UnknownFormatError(
            f"none of its fields is known as a timing. If its lines are requests, pass "
            f"{option('columns', columns)}."
        )
    return UnknownFormatError(
        f"line 1: {excerpt(content.first_line)} starts no format that rbstats reads (`rbstats "
        "--help` lists them). A table needs a header that names its timing, as in run,latency_ms."
    )
