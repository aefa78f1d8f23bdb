"""The command line that makes a report again."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rbstats.model.labels import as_label


def command_for(inputs: Sequence[object], options: Mapping[str, Any]) -> str | None:
    """None unless every input is a path. Paths become relative, to keep the machine out."""
    words = ["rbstats", "report"]
    for each in inputs:
        for name, path in each.items() if isinstance(each, dict) else [(None, each)]:
            if not isinstance(path, str | os.PathLike):
                return None
            text = os.path.relpath(path) if os.path.isabs(path) else os.fsdecode(path)
            words.append(text if name is None else f"{name}={text}")
    for name, value in options.items():
        for text in _values(name, value):
            flag = f"--{name.replace('_', '-')}"
            words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return shlex.join([*words, "-o", "report"])


def _values(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        yield from (f"{key}={_joined(item)}" for key, item in value.items())
    elif name == "metric" and not isinstance(value, str):
        yield from value
    elif value is not None:
        yield _joined(value)


def _joined(value: Any) -> str:
    if isinstance(value, str) or not hasattr(value, "__iter__"):
        return f"{value:.10g}" if isinstance(value, float) else as_label(value)
    # The command line adds the whole text of a --where to its parts, in case it is one value.
    items = [_joined(item) for item in value]
    return items[-1] if len(items) > 1 and items[-1] == ",".join(items[:-1]) else ",".join(items)
