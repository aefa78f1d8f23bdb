"""What ``derailed exec perf:mem_over_time`` prints: the process's RSS in MiB, every 5 seconds."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from rbstats.errors import InputError
from rbstats.model.run import Origin, Outcome, Run
from rbstats.read.formats.content import Content, Format
from rbstats.read.formats.memory_samples import with_memory

_SECONDS_APART = 5.0
_READ_AS = "a line is the RSS in MiB, 5 seconds after the one before"
_START = re.compile(r"^PID: \d+ *$", re.MULTILINE)
_BANNER = re.compile(r"^(?:Booting|Endpoint): ", re.MULTILINE)
_SIZE = re.compile(r"^ *(\d{1,9}\.\d+) *$", re.MULTILINE)
# The copy that it saves in tmp/ holds only the numbers, so its name is all there is to go by.
_SAVED = re.compile(r".*-memory-\d+-times")


def _recognise(content: Content) -> bool:
    if content.is_json:
        return False
    if _SAVED.fullmatch(content.stem) and _SIZE.match(content.first_line):
        return True
    start = _START.search(content.head) if "PID: " in content.head else None
    return start is not None and bool(
        _BANNER.search(content.head) or (start.start() == 0 and _SIZE.search(content.head))
    )


def _read(content: Content) -> Iterator[Run]:
    """Outputs may be appended to one file, and the app's own lines may come in between."""
    before, *outputs = _START.split(content.text)
    for number, output in enumerate(outputs or [before], 1):
        rss = np.array(_SIZE.findall(output), np.float64) * 2**20
        if not len(rss):
            raise InputError(f"run {number} has no sizes after its PID line. Record it again.")
        run = Run(outcome=Outcome(succeeded=True), origin=Origin(read_as=_READ_AS))
        yield with_memory(run, np.arange(len(rss), dtype=np.float64) * _SECONDS_APART, rss, None)


FORMAT = Format(
    "mem-over-time",
    "derailed's perf:mem_over_time",
    _recognise,
    _read,
    "perf:mem_over_time holds no timings: use `rbstats memory`.",
)
