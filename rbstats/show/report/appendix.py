"""The end of a report: its method, where its runs came from, and how to make it again."""

from __future__ import annotations

import hashlib
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rbstats import __version__
from rbstats.analysis.compare.result import CompareResult
from rbstats.analysis.gate import limits_in
from rbstats.analysis.history.result import HistoryResult
from rbstats.analysis.result import Result
from rbstats.model.batch import Batch, joined
from rbstats.model.labels import as_label
from rbstats.model.numbers import percent
from rbstats.model.secrets import command_without_secrets, without_secrets
from rbstats.phrases import counted, listing, option, speaking_to_the_shell
from rbstats.show.document import Block, Code, Heading, Table
from rbstats.show.figures.options import shareable

_ORIGINS = {"machine": "Machine", "ruby": "Ruby", "commit": "Commit", "command": "Command"}
_MOST_LISTED = 6
_NOT_A_LOCAL_PATH = re.compile(r"-\Z|\w+://")
_PATTERN = re.compile(r"[*?[{].*", re.DOTALL)


def method(result: Result) -> str:
    text = (
        "A run is one lifetime of a fresh process. Its requests are not independent, so each "
        "run counts as one number, and pooled percentiles only describe. Runs with failed "
        "requests are rejected; slow runs never are."
    )
    if not isinstance(result, CompareResult):
        return text
    tests = dict.fromkeys(each.primary.method for each in result.comparisons if each.primary)
    return (
        f"{text} The verdict comes from a two-sided test of the runs ({'; '.join(tests) or 'none'}"
        f"). Where nothing changed, it raises a false alarm at most {percent(result.alpha)} of the "
        "time, and several comparisons share that risk. Equivalent means that the interval "
        f"lies within {percent(result.margin)}, and inconclusive that the runs cannot tell."
    )


def provenance(batches: Sequence[Batch]) -> list[Block]:
    """The machine, Ruby, commit and command of each side. What all share is said once."""
    rows = []
    for field, title in _ORIGINS.items():
        found = {batch.name: _origins(batch, field) for batch in batches}
        if len(found) > 1 and len(set(found.values())) == 1:
            found = {"both" if len(found) == 2 else "all": found[batches[0].name]}
        if any(found.values()):
            rows += [[title, name, value or "not recorded"] for name, value in found.items()]
    return [Table(["", "side", "recorded"], rows, words=(0, 1, 2))] if rows else []


def _origins(batch: Batch, field: str) -> str:
    values = list({getattr(run.origin, field): None for run in batch.kept or batch.members})
    if field == "command":
        values = [command_without_secrets(value) for value in values]
    return listing((value or "not recorded" for value in values), 4) if any(values) else ""


@dataclass(frozen=True)
class Command:
    """A command line, and whether it is for the folder of its inputs rather than the user's."""

    line: str
    among_inputs: bool


def reproduction(result: Result, command: Command | None) -> Iterator[Block]:
    yield Heading("Reproduce")
    if command:
        where = ", in the folder that holds the inputs" if command.among_inputs else ""
        yield from (f"With rbstats {__version__}{where}:", Code([command.line]))
    else:
        yield f"Made in Python by rbstats.report, version {__version__}."
    inputs, rows = result.inputs, []
    if isinstance(result, HistoryResult) and len(inputs) > _MOST_LISTED:  # A folder for each night.
        inputs = [joined(f"{len(inputs):,} inputs", inputs)]
    for batch in inputs:
        sums = batch.file_sums
        listed = "".join(f"{each}\n" for each in sums).encode()
        digest = sums[0] if len(sums) == 1 else hashlib.sha256(listed).hexdigest()
        rows.append([without_secrets(batch.name), counted(len(sums), "file"), digest[:16]])
    footer = "The first 16 digits. Of several files: the SHA-256 of their sorted sums, one a line."
    yield Table(["input", "", "SHA-256"], rows, footer=footer, words=(0, 1, 2))


def command_for(inputs: Sequence[object], options: Mapping[str, Any]) -> Command | None:
    """None unless every input is a path. Paths become relative, to keep the machine out."""
    named: list[tuple[object, str]] = []
    for each in inputs:
        for name, path in each.items() if isinstance(each, Mapping) else [(None, each)]:
            if not isinstance(path, str | os.PathLike):
                return None
            named.append((name, os.path.expanduser(os.fsdecode(path))))
    local = [path for _, path in named if not _NOT_A_LOCAL_PATH.match(path)]
    outside = any(os.path.relpath(path).split(os.sep)[0] == os.pardir for path in local)
    start = _folder_of(local) if outside else os.curdir
    words = ["rbstats", "report"]
    for name, path in named:
        path = shareable(os.path.relpath(path, start) if path in local else path)
        words.append(path if name is None else f"{shareable(name)}={path}")
    for name, value in shareable(options).items():
        with speaking_to_the_shell():
            flag = option(name)
        for text in _values(name, value):
            words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return Command(shlex.join([*words, "-o", "report"]), outside)


def _folder_of(paths: Sequence[str]) -> str:
    """The nearest folder that holds them all, above any part that is a pattern."""
    whole = map(os.path.abspath, paths)
    return os.path.commonpath([os.path.dirname(_PATTERN.sub("", path)) for path in whole])


def _values(name: str, value: Any) -> Iterator[str]:
    if name == "fail_if_worse":
        for limit in limits_in(value):
            yield f"{limit.metric or ''}={100 * limit.share:.10g}%".removeprefix("=")
    elif isinstance(value, Mapping):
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
