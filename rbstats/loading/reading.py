"""Reading the files of one input into runs, not yet screened."""

from __future__ import annotations

import hashlib
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rbstats.errors import InputError, RbstatsError, UnknownFormatError
from rbstats.formats import batch_json, registry
from rbstats.formats.content import Content, Hints
from rbstats.loading.paths import Found, stem_of
from rbstats.model.notes import Note
from rbstats.model.run import Origin, Outcome, Rejection, Run
from rbstats.phrases import counted, listing
from rbstats.storage.files import STDIN, read_file, unpack

_NEVER_A_RESULT = re.compile(
    r"\..*|~\$.*|(readme|licen[cs]e|thumbs\.db|desktop\.ini).*|.*\.(md|toml|ya?ml|rb|ru|py|sh|ipynb"
    r"|png|svg|pdf|html)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class FileResult:
    """What came of one file: its runs, or why there are none."""

    found: Found
    runs: tuple[Run, ...] = ()
    name: str = ""
    error: RbstatsError | None = None

    @property
    def is_stray(self) -> bool:
        return self.found.in_bulk and isinstance(self.error, UnknownFormatError)


def read_one(found: Found, hints: Hints) -> FileResult:
    """The unit of parallel work. It returns errors, so that every path reports them alike."""
    shown = "stdin" if found.path == STDIN else found.path
    try:
        if found.in_bulk and _NEVER_A_RESULT.fullmatch(os.path.basename(found.path)):
            raise UnknownFormatError("by its name, this is not a result. Name the results.")
        if (
            found.in_bulk
            and not os.path.isfile(found.stored_at)
            and os.path.exists(found.stored_at)
        ):
            raise UnknownFormatError("this is not a regular file. Name the results.")
        stored = read_file(found.stored_at)
        content = Content(unpack(stored), stem_of(shown), hints)
        reader = registry.recognise(content)
        runs = list(reader.read(content))
        if not runs:
            raise InputError(f"it holds no runs, as {reader.title}. Record it again.")
    except RbstatsError as error:
        return FileResult(found, error=type(error)(f"{shown}: {error}"))
    sha256 = hashlib.sha256(stored).hexdigest()
    digest = sha256 if content.data is stored else hashlib.sha256(content.data).hexdigest()
    if len(content.data) < 24 and len(runs) == 1:
        # Two runs can well give the same lone number; only the same file is surely a copy.
        digest = hashlib.sha256(os.fsencode(os.path.realpath(found.stored_at)) + stored).hexdigest()
    stamped = stamp(runs, reader.name, shown, digest, sha256)
    if found.labels:
        stamped = [replace(run, labels={**run.labels, **found.labels}) for run in stamped]
    name = batch_json.stored_name(content) if reader is batch_json.FORMAT else ""
    return FileResult(found, tuple(stamped), name)


def stamp(
    runs: Sequence[Run], format_name: str, source: str, digest: str, sha256: str
) -> list[Run]:
    """Give runs their origin, and an id and identity where they have none."""
    numbers: Counter[str] = Counter()
    stamped = []
    for index, run in enumerate(runs):
        variant = run.labels.get("variant", "")
        numbers[variant] += 1
        stamped.append(
            replace(
                run, id=run.id or (stem_of(source) if len(runs) == 1 else str(numbers[variant]))
            ).with_origin(
                format=run.origin.format or (format_name if run.kept else ""),
                identity=run.origin.identity or f"{digest[:20]}:{index}",
                source=source,
                sha256=sha256,
            )
        )
    return stamped


def collect(results: Sequence[FileResult], shown: str) -> tuple[list[Run], list[Note]]:
    """Join the files' runs. Among good files a damaged one is a rejected run, not an error."""
    strays = [result for result in results if result.is_stray]
    results = [result for result in results if not result.is_stray]
    for result in results:
        if result.error and not (isinstance(result.error, InputError) and _has_good(results)):
            raise result.error
    if not results:
        raise UnknownFormatError(f"{shown}: none of its files is a result. {strays[0].error}")
    runs = [run for result in results for run in result.runs or [_unreadable(result)]]
    notes = []
    if strays:
        names = listing(os.path.basename(result.found.path) for result in strays)
        finding = f"Skipped {counted(len(strays), 'file')} that rbstats cannot use: {names}."
        notes.append(Note("files-skipped", finding, "Name one alone to see why."))
    return runs, notes


def _has_good(results: Sequence[FileResult]) -> bool:
    return any(result.runs for result in results)


def _unreadable(result: FileResult) -> Run:
    path = result.found.path
    detail = f"{os.path.basename(path)}{str(result.error).removeprefix(path)}"
    rejection = Rejection("unreadable", detail)
    return Run(
        id=stem_of(path),
        labels=result.found.labels,
        outcome=Outcome(rejection=rejection),
        origin=Origin(source=path),
    )
