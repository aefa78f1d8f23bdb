"""Ruby's ``GC.stat``, as JSON or as ``inspect`` prints it in Ruby 2.3 to 4.0."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from rbstats.errors import InputError
from rbstats.formats.content import Content, Format
from rbstats.model.run import Measured, Outcome, Run

_NEEDED = ("heap_live_slots", "heap_available_slots")
# "key":1 in JSON, :key=>1 up to Ruby 3.3, and key: 1 since.
_PAIR = re.compile(r'(?<!\w)(\w{1,60})"?\s{0,9}(?:=>|:)\s{0,9}(\d{1,15})(?=\s*(?:[,}]|$))')
_HASH = re.compile(r"\{[^{}]*\}")


def counters(stat: Mapping[str, object]) -> dict[str, int] | None:
    """The whole-number entries, if those that every Ruby has are among them."""
    found = {k: v for k, v in stat.items() if type(v) is int and 0 <= v <= 10**15}
    return found if all(key in found for key in _NEEDED) else None


def parse_gc_stat(text: str) -> dict[str, int] | None:
    return counters({key: int(value) for key, value in _PAIR.findall(text)})


def _recognise(content: Content) -> bool:
    """Before JSON is tried, so a batch file that holds a GC.stat must not match."""
    first = _HASH.match(content.head, max(content.head.find("{"), 0))
    return first is not None and all(key in first[0] for key in _NEEDED)


def _read(content: Content) -> Iterator[Run]:
    for found in _HASH.finditer(content.text):
        if _NEEDED[0] not in found[0]:
            continue
        stat = parse_gc_stat(found[0])
        if stat is None or not 0 < stat["heap_available_slots"] >= stat["heap_live_slots"]:
            line = content.text.count("\n", 0, found.start()) + 1
            raise InputError(
                f"line {line}: this GC.stat has no sound heap_live_slots and "
                "heap_available_slots. Save it again with GC.stat.to_json."
            )
        yield Run(measured=Measured(gc_stat=stat), outcome=Outcome(succeeded=True))


FORMAT = Format(
    "gc-stat",
    "Ruby's GC.stat",
    _recognise,
    _read,
    "GC.stat holds no timings: use `rbstats memory`.",
)
