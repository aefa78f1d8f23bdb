"""JSON and JSON Lines, with errors that name the line."""

from __future__ import annotations

import re
from typing import Any

import msgspec

from rbstats.errors import InputError, UsageError
from rbstats.phrases import excerpt

TOO_DEEP = (
    "the JSON is nested too deeply: hundreds of levels, where a result has a few. Flatten it."
)


def decode_json(data: bytes) -> Any:
    """Decode UTF-8. Several documents, one a line, give a list of them."""
    try:
        try:
            return msgspec.json.decode(data)
        except msgspec.DecodeError as error:
            if "trailing characters" not in str(error):
                raise
            return msgspec.json.Decoder().decode_lines(data)
    except RecursionError:
        raise UsageError(TOO_DEEP) from None
    except UnicodeDecodeError:
        raise InputError("the JSON is not UTF-8 text. Save it as UTF-8.") from None
    except msgspec.DecodeError as error:
        raise _explained(data, str(error)) from None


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
