"""A line's named fields, from behind any prefix: JSON, key=value, LTSV, and two text layouts."""

from __future__ import annotations

import re
from typing import Any, Literal, NamedTuple

import msgspec

_REQUEST_ID = re.compile(r"\[([0-9a-f]{8}[0-9a-f-]{8,32})\]")
UNNAMED_TIME = "the largest time at the line's end"

_STRING = r'"(?:[^"\\]|\\.)*+"'
# nginx lists the time of each upstream that it tried: "0.100, 0.200 : 0.300".
_LISTED = r"(?:(?:\d{1,6}\.\d{3}|-)(?:, | : )(?=[\d-]))*+"
_PAIR = re.compile(rf"(?<![^\s\"])([\w.#@-]++)=({_STRING}|'[^']*+'(?!\S)|{_LISTED}\S*)")
_LABELLED = re.compile(r"([\w.-]+):(.*)")
_COMBINED = re.compile(
    r'\[(\d\d/\w{3}/\d{4}:[^]]{8,20}|\d{4}-\d\d-\d\dT[^]]{8,25})\] (?:[^\s"]+ )?'
    rf"({_STRING}) (\d{{3}}) (\d+|-)"
)
_WORD = re.compile(rf"([\w.-]++)[=:]({_STRING}|{_LISTED}\S*)|({_STRING}|{_LISTED}\S+)")
_SECONDS = re.compile(rf'"?{_LISTED}\d{{1,6}}\.\d{{3,4}}[",]?')  # Rack prints four places.
_SEMANTIC = re.compile(r"\((\d[\d.dhms ]{1,20})\) (\S+) -- Completed #(\S+)")
_RUBY_PAIR = re.compile(rf'(?<![\w"]):?(\w++)(?:: | ?=> ?)({_STRING}|[\w.-]+)|{_STRING}')
_decode = msgspec.json.Decoder(dict[str, Any]).decode

Syntax = Literal["json", "pairs", "combined"]


class Record(NamedTuple):
    fields: dict[str, Any]
    syntax: Syntax
    prefix: str = ""


def request_id_in(prefix: str) -> str:
    """What ``config.log_tags = [:request_id]`` puts before each line; or else nothing."""
    return found[1] if (found := _REQUEST_ID.search(prefix)) else ""


def json_record(line: str) -> Record | None:
    """The object with which the line ends."""
    start = line.find('{"')
    if start < 0 or not line.rstrip().endswith("}"):
        return None
    # Unless told escape=json, nginx writes \x22, which JSON lacks.
    text = re.sub(r"(?<!\\)\\x", r"\\u00", line[start:]) if "\\x" in line else line[start:]
    try:
        return Record(flattened(_decode(text)), "json", line[:start])
    except (msgspec.DecodeError, RecursionError):
        return None


def flattened(fields: dict[str, Any]) -> dict[str, Any]:
    """With the members of inner objects, as ``payload.status``; but not a visitor's parameters."""
    for name in [name for name, value in fields.items() if type(value) is dict]:
        inner = fields.pop(name)
        if name not in ("params", "headers") and name.count(".") < 2:
            fields |= flattened({f"{name}.{key}": value for key, value in inner.items()})
    return fields


def text_record(line: str) -> Record | None:
    if " -- Completed #" in line and (found := _SEMANTIC.search(line)):
        return _semantic(line, found)
    if "] " in line and '" ' in line and (found := _COMBINED.search(line)):
        return _combined(line, found)
    if "\t" in line and (record := _labelled(line)):
        return record
    return _pairs(line) if "=" in line else None


def _pairs(line: str) -> Record | None:
    """The first of a name counts, since a visitor's parameters come later."""
    if (first := _PAIR.search(line)) is None:
        return None
    pairs = _PAIR.findall(line, first.start())
    fields = dict(pairs)
    if len(fields) < len(pairs) or '"' in line:
        fields = {name: value.strip('"') for name, value in reversed(pairs)}
    if len(fields.get("time", "")) == len("2026-01-01"):  # Ruby's Time#to_s holds spaces.
        fields["time"] = (
            line.partition(" time=")[2][:25] if "-" in fields["time"] else fields["time"]
        )
    return Record(fields, "pairs", line[: first.start()])


def _labelled(line: str) -> Record | None:
    """LTSV: ``name:value``, parted by tabs."""
    cells = line.rstrip("\n").split("\t")
    prefix = ""
    if not _LABELLED.match(cells[0]) or cells[0][0].isdigit():
        prefix, _, cells[0] = cells[0].rpartition(" ")
    found = [pair for cell in cells if (pair := _LABELLED.match(cell)) and not cell[0].isdigit()]
    return Record({pair[1]: pair[2] for pair in found}, "pairs", prefix) if found[1:] else None


def _combined(line: str, found: re.Match[str]) -> Record:
    values = found[1], found[2][1:-1], found[3], found[4]
    fields: dict[str, Any] = dict(zip(("time", "request", "status", "bytes"), values, strict=True))
    times = []
    for name, value, word in _WORD.findall(line, found.end()):
        if name:
            fields.setdefault(name, value.strip('"'))
        elif _SECONDS.fullmatch(word):
            times.append(_total([float(each) for each in re.findall(r"[\d.]+", word)]))
    # Whatever their order, $request_time holds all the others, such as the time to connect.
    fields[UNNAMED_TIME] = max(times, default="-")
    return Record(fields, "combined")


def _total(times: list[float]) -> float:
    """Of several upstreams. Two that agree are rather the request's time, then its upstream's."""
    agree = len(times) == 2 and abs(times[0] - times[1]) < 0.0025
    return times[0] if agree else round(sum(times), 4)


def _semantic(line: str, found: re.Match[str]) -> Record:
    prefix = line[: found.start()]
    pairs = _RUBY_PAIR.findall(line, found.end()) + _RUBY_PAIR.findall(prefix)
    fields = {f"payload.{name}": value.strip('"') for name, value in reversed(pairs) if name}
    fields |= {"duration": found[1], "payload.controller": found[2], "payload.action": found[3]}
    return Record(fields, "pairs", prefix)
