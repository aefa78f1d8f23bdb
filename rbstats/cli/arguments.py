"""Parsed arguments, reshaped into what the Python functions take."""

from __future__ import annotations

from typing import Any

from rbstats.cli import values
from rbstats.errors import UsageError

Arguments = dict[str, Any]


def gather_repeats(arguments: Arguments) -> None:
    """Turn each repeatable NAME=VALUE option into one mapping."""
    if "where" in arguments:
        wanted: dict[str, list[str]] = {}
        for label, text in arguments["where"]:
            # A value may itself hold a comma, so the whole text is a choice too.
            wanted.setdefault(label, []).extend(dict.fromkeys([*text.split(","), text]))
        arguments["where"] = wanted
    if "columns" in arguments:
        pairs = arguments["columns"]
        arguments["columns"] = {
            role: ",".join(n for r, n in pairs if r == role) for role, _ in pairs
        }
    for option in arguments.keys() & {"rename", "colors"}:
        arguments[option] = dict(arguments[option])


def pop_named_inputs(arguments: Arguments) -> list[tuple[str | None, str]]:
    named = [values.named_input(text) for text in arguments.pop("inputs")]
    if sum(path == "-" for _, path in named) > 1:
        raise UsageError("standard input (-) can be read only once. Save the other side to a file.")
    return named


def pop_inputs(arguments: Arguments) -> list[Any]:
    return [path if name is None else {name: path} for name, path in pop_named_inputs(arguments)]
