"""JSON and JSON Lines, with errors that name the line."""

from __future__ import annotations

import re
from typing import Any

import msgspec
import numpy as np

from rbstats.errors import InputError
from rbstats.phrases import excerpt
from rbstats.storage.limits import JSON_DEPTH

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_CHUNK = 2**22


def decode_json(data: bytes) -> Any:
    """Decode UTF-8. Several documents, one a line, give a list of them."""
    _check_depth(data)
    try:
        try:
            return msgspec.json.decode(data)
        except msgspec.DecodeError as error:
            if "trailing characters" not in str(error):
                raise
            return msgspec.json.Decoder().decode_lines(data)
    except RecursionError:
        raise InputError("the JSON is nested too deeply for Python. Flatten it.") from None
    except UnicodeDecodeError:
        raise InputError("the JSON is not UTF-8 text. Save it as UTF-8.") from None
    except msgspec.DecodeError as error:
        raise _explained(data, str(error)) from None


def _check_depth(data: bytes) -> None:
    limit = JSON_DEPTH.value
    if not _opens_more_than(limit, data):
        return
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    structure = data.translate(None, _NOT_STRUCTURE)
    depth = quotes = 0
    for start in range(0, len(structure), _CHUNK):
        marks = np.frombuffer(structure[start : start + _CHUNK], np.uint8)
        is_quote = marks == ord('"')
        seen = quotes + np.cumsum(is_quote)
        steps = np.where((marks == ord("[")) | (marks == ord("{")), 1, -1)
        depths = depth + np.cumsum(np.where(is_quote | (seen % 2 == 1), 0, steps))
        if depths.max() > limit:
            raise JSON_DEPTH.exceeded(f"the JSON is nested more than {limit:,} deep")
        depth, quotes = int(depths[-1]), int(seen[-1])


def _opens_more_than(limit: int, data: bytes) -> bool:
    """Whether there are that many opening brackets at all. ``bytes.count`` is far slower."""
    count = 0
    for bracket in b"[{":
        at = -1
        while count <= limit and (at := data.find(bracket, at + 1)) >= 0:
            count += 1
    return count > limit


def _explained(data: bytes, message: str) -> InputError:
    found = re.search(r"\(byte (\d+)\)", message)
    if found is None:
        problem = "the JSON stops short" if "truncated" in message else f"bad JSON ({message})"
        lines = data.rstrip().count(b"\n") + 1
        return InputError(f"line {lines}: {problem}. Copy or record the file again.")
    offset = int(found[1])
    line = data.count(b"\n", 0, offset) + 1
    column = offset - data.rfind(b"\n", 0, offset)
    near = data[offset : offset + 20].decode(errors="replace")
    place = f"line {line}, column {column}"
    if word := re.match("NaN|Infinity", near):
        return InputError(f"{place}: {word[0]} is not a timing. Remove it, or measure again.")
    return InputError(f"{place}: bad JSON at {excerpt(near)}. Correct it, or copy the file again.")
