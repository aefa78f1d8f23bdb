"""Heroku's log-runtime-metrics: a line for each dyno every 20 seconds, amid any other lines."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from rbstats.errors import InputError, UnknownFormatError, UsageError
from rbstats.model.run import Measured, Origin, Outcome, Run
from rbstats.read.dates import moment_in
from rbstats.read.formats import logs
from rbstats.read.formats.content import Content, Format
from rbstats.read.formats.memory_samples import START_ID, last_size, with_memory

# `source` is the name, such as web.1, and `dyno` is new at each restart. memory_total is not
# used, as it includes the disk cache.
_DYNO = re.compile(r"\bsource=([\w.-]+)(?: dyno=([\w.-]+))?")
_RSS, _SWAP = (
    re.compile(rf"sample#memory_{name}=(\d{{1,9}}(?:\.\d+)?)MB") for name in ("rss", "swap")
)
_READ_AS = "a line of log-runtime-metrics is one moment of a dyno; RSS from memory_rss and swap"


def _samples(content: Content) -> Iterator[tuple[float | None, str, float, float]]:
    """When, whose, and the MiB of RSS and of swap."""
    for line in content.lines():
        if (rss := _RSS.search(line)) and (dyno := _DYNO.search(line)):
            swap = _SWAP.search(line)
            whose = START_ID.join(dyno.groups(""))
            yield moment_in(line), whose, float(rss[1]), float(swap[1]) if swap else 0.0


def _recognise(content: Content) -> bool:
    """A busy app logs a great deal before the first sample."""
    return any(mark in content.head for mark in ("heroku", "app[")) and any(_samples(content))


def _read(content: Content) -> list[Run]:
    """A log that has requests too is read as any other log is, and carries the sizes along."""
    timed = _requests(content)
    # As a set, since the outputs of `heroku logs` overlap when they are appended to one file.
    samples = sorted({sample for sample in _samples(content) if sample[0] is not None})
    if not (samples or timed):
        raise InputError(
            "its lines of log-runtime-metrics have no time stamps such as 2026-01-31T09:00:00Z. "
            "Save them with `heroku logs --tail`."
        )
    if not samples:
        return timed
    when, whose, *sizes = zip(*samples, strict=True)
    rss, swap = np.array(sizes) * 2**20
    dynos = Run(outcome=Outcome(succeeded=True), origin=Origin(started=when[0], read_as=_READ_AS))
    dynos = with_memory(dynos, np.array(when) - when[0], rss, swap, whose)
    trace, findings = dynos.measured.memory, dynos.findings
    return [run.with_measured(memory=trace).with_findings(*findings) for run in timed] or [dynos]


def _requests(content: Content) -> list[Run]:
    for log in (*logs.FORMATS, logs.LATE):
        with suppress(UnknownFormatError):  # Its requests have no timings.
            if log.recognise(content):
                return list(log.read(content))
    return []


def dynos_alone(run: Run) -> Run:
    """A log's run without its requests, whose failures say nothing against the dynos' sizes."""
    if (trace := run.measured.memory) is None or not run.has_finding("server-side"):
        return run
    if run.measured.partial:
        raise UsageError(
            f"{run.origin.source}: its dynos' sizes belong to no request, so they cannot be "
            "parted as requests are. Save the lines of each part in a file of its own."
        )
    return run.with_origin(format=FORMAT.name, read_as=_READ_AS).with_fields(
        measured=Measured(memory=trace, recorded={"rss": last_size(trace)}),
        outcome=Outcome(succeeded=True),
        findings=tuple(each for each in run.findings if each.code == "swapped"),
    )


FORMAT = Format(
    "dyno-memory",
    "Heroku's log-runtime-metrics",
    _recognise,
    _read,
    "log-runtime-metrics holds no timings: use `rbstats memory`.",
)
