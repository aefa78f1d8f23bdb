"""Rails logs, plain or from lograge. One file is one run, in the order that requests ended."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from rbstats.errors import InputError
from rbstats.formats.content import Content, Format
from rbstats.formats.fields import AGAIN, shaped
from rbstats.formats.tools.request_table import endpoint_tag
from rbstats.model.notes import Note
from rbstats.model.requests import Requests
from rbstats.model.run import Measured, Run
from rbstats.phrases import excerpt

_MS = r"(\d{1,12}(?:\.\d{1,20})?)"
_COMPLETED = re.compile(rf"Completed ([1-5]\d\d) [A-Za-z '-]{{0,40}}?in {_MS} ?ms")
_BEGUN = re.compile(r'Started [A-Z]{3,7} "/')
_PROCESSING = re.compile(r"Processing by (\S+)")
_STATUS = re.compile(r"(?<!\S)status=(\d{1,3})(?!\S)")
_DURATION = re.compile(rf"(?<!\S)duration={_MS}(?!\S)")
_ACTION = re.compile(r"(?<!\S)controller=(\S+) action=(\S+)")
_REQUEST_ID = re.compile(r"\[[0-9a-f-]{16,40}\]")
_PID = re.compile(r" #\d+\]")
_SERVER_SIDE = Note(
    "server-side",
    "A Rails log holds the time spent inside Rails: no queueing, no throughput, and no request "
    "that failed before it reached a controller.",
)


class _Line(NamedTuple):
    status: int
    milliseconds: float
    action: str  # Empty where it cannot be told.


class _Event(msgspec.Struct, gc=False):
    status: Annotated[int, msgspec.Meta(ge=0, le=599)]
    duration: Annotated[float, msgspec.Meta(ge=0, le=1e15)]
    controller: str = ""
    action: str = ""


def _recognise(content: Content) -> bool:
    if content.json is not None:  # lograge's JSON formatter writes one object a line.
        return {"controller", "action", "status", "duration"} <= content.first_object.keys()
    head = content.head
    is_lograge = _STATUS.search(head) and _DURATION.search(head)
    return bool(_COMPLETED.search(head) or _BEGUN.search(head) or is_lograge)


def _read(content: Content) -> Iterator[Run]:
    if content.json is None:
        lines = list(_text_lines(content.text))
    else:
        events = (shaped(e, _Event, f"line {n}") for n, e in enumerate(content.json_items, 1))
        lines = [_Line(e.status, e.duration, f"{e.controller}#{e.action}") for e in events]
    times = np.array([line.milliseconds for line in lines], dtype=np.float64)
    actions = [line.action for line in lines]
    requests = Requests(
        times / 1000,
        status=np.array([line.status for line in lines], dtype=np.int16),
        tags=endpoint_tag(actions) if actions and all(actions) else {},
    )
    rounding = 1e-3 if (times == times.round()).all() else 1e-5
    yield Run(notes=(_SERVER_SIDE,), measured=Measured(requests=requests, rounding=rounding))


def _text_lines(text: str) -> list[_Line]:
    completed, lograge = [], []
    waiting: dict[str, list[str]] = {}  # The actions in progress, by request id or process.
    for number, line in enumerate(text.split("\n"), 1):
        if "Parameters: " in line:  # These are the visitor's words.
            continue
        if "Processing by " in line and (begun := _PROCESSING.search(line)):
            waiting.setdefault(_owner(line), []).append(begun[1])
        elif "Completed " in line and (ended := _COMPLETED.search(line)):
            actions = waiting.pop(_owner(line), [])
            action = actions[0] if len(actions) == 1 else ""
            completed.append(_Line(int(ended[1]), float(ended[2]), action))
        elif "Completed 5" in line and re.search(r"(^|[\]:] )Completed 5\d\d\b", line):
            raise InputError(f"line {number}: {excerpt(line[-40:])} is cut short. {AGAIN}")
        elif "status=" in line and (event := _lograge_line(line)):
            lograge.append(event)
    # With keep_original_rails_log, each request is there both ways.
    return max(completed, lograge, key=len)


def _lograge_line(line: str) -> _Line | None:
    status, duration, named = (each.search(line) for each in (_STATUS, _DURATION, _ACTION))
    if status is None or duration is None:
        return None
    return _Line(int(status[1]), float(duration[1]), f"{named[1]}#{named[2]}" if named else "")


def _owner(line: str) -> str:
    found = _REQUEST_ID.search(line) or _PID.search(line)
    return found[0] if found else ""


FORMAT = Format("rails-log", "Rails logs", _recognise, _read)
