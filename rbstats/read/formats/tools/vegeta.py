"""The requests that ``vegeta encode`` writes: JSON Lines, or CSV with no header."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Annotated

import msgspec
import numpy as np

from rbstats.errors import InputError
from rbstats.model.requests import Requests
from rbstats.model.run import Measured, Outcome, Run
from rbstats.phrases import excerpt
from rbstats.read.dates import moment
from rbstats.read.formats.content import AGAIN, Content, Format, shaped
from rbstats.read.formats.pacing import is_flat_out
from rbstats.read.formats.table.delimited import numbered_rows
from rbstats.read.formats.tools.tool_csv import endpoint_tag, from_clock

_Whole = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
_CSV_START = re.compile(r"\d{19}([,;\t])\d{1,3}\1\d+\1\d+\1\d+\1")
_CSV_COLUMNS = {"timestamp": 0, "code": 1, "latency": 2, "bytes_in": 4, "attack": 7, "url": 10}
_ORIGIN = re.compile(r"^\w+://[^/]*")


class _Result(msgspec.Struct, gc=False):
    code: Annotated[int, msgspec.Meta(ge=0, le=999)]
    latency: _Whole
    timestamp: str
    bytes_in: _Whole | None = None
    attack: str = ""
    url: str = ""


def _recognise(content: Content) -> bool:
    if keys := content.first_object.keys():
        return {"code", "latency"} <= keys and bool({"seq", "bytes_in"} & keys)
    return bool(_CSV_START.match(content.first_line))


def _read(content: Content) -> Iterator[Run]:
    rows = _csv_rows(content) if not content.is_json else enumerate(content.json_items, 1)
    attacks: dict[str, list[tuple[float, _Result]]] = {}
    for line, row in rows:
        result = shaped(row, _Result, f"line {line}")
        attacks.setdefault(result.attack, []).append((_start(result.timestamp, line), result))
    for name, results in attacks.items():
        yield _attack(results, {"variant": name} if len(attacks) > 1 else {})


def _csv_rows(content: Content) -> Iterator[tuple[int, object]]:
    opening, width = _CSV_START.match(content.first_line), 0
    for line, row in numbered_rows(content.lines(), opening[1] if opening else ","):
        if any(row):
            if len(row) != (width := width or len(row)):
                raise InputError(f"line {line}: it has {len(row)} cells, not {width}. {AGAIN}")
            yield line, {name: row[at] for name, at in _CSV_COLUMNS.items() if at < width}


def _start(text: str, line: int) -> float:
    """To the microsecond, so that the two encodings of one attack agree."""
    if (time := moment(text[:16] if text.isdecimal() else text)) is None:
        raise InputError(f"line {line}: {excerpt(text)} is not a time. {AGAIN}")
    return time


def _attack(timed: Sequence[tuple[float, _Result]], labels: dict[str, str]) -> Run:
    results = [result for _, result in timed]
    sizes = np.array([result.bytes_in for result in results], np.float64)
    requests = Requests(
        np.array([result.latency for result in results], dtype=np.float64) / 10**9,
        start=np.array([start for start, _ in timed]),
        status=np.array([result.code for result in results], dtype=np.int16),  # 0: no answer.
        tags=endpoint_tag([_ORIGIN.sub("", result.url) or "/" for result in results]),
        size=None if np.isnan(sizes).all() else sizes,
    )
    outcome = Outcome(answer_size=None if requests.size is None else float(np.nanmean(sizes)))
    run = from_clock(Run(labels=labels, measured=Measured(requests=requests), outcome=outcome))
    # With -rate 0, or too few workers to keep to the rate, each start waits for an answer.
    return run.with_measured(fixed_rate=not (run.requests and is_flat_out(run.requests)))


FORMAT = Format("vegeta", "vegeta", _recognise, _read)
