"""Reading one file into runs, not yet screened."""

from __future__ import annotations

import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from rbstats.errors import InputError, RbstatsError, UnknownFormatError, UsageError
from rbstats.model.findings import Finding
from rbstats.model.run import Run
from rbstats.phrases import excerpt
from rbstats.read.formats import batch_json, registry
from rbstats.read.formats.content import TOO_DEEP, Content, Hints
from rbstats.read.paths import InputPath, stem_of
from rbstats.read.storage.files import STDIN, opened

_UNDECODED = "\N{REPLACEMENT CHARACTER}"


@dataclass(frozen=True)
class FileResult:
    """What came of one file: its runs, or why there are none."""

    file: InputPath
    runs: tuple[Run, ...] = ()
    name: str = ""  # What a batch file calls its batch.
    error: RbstatsError | None = None


def read_one(file: InputPath, hints: Hints) -> FileResult:
    """The unit of parallel work. It returns errors, so that every path reports them alike."""
    shown = "stdin" if file.path == STDIN else file.path
    try:
        if file.is_never_a_result:
            raise UnknownFormatError("by its name, this is not a result. Name the results.")
        if file.in_bulk and not os.path.isfile(file.stored_at) and os.path.exists(file.stored_at):
            raise UnknownFormatError("this is not a regular file. Name the results.")
        return _read(file, shown, hints)
    except RecursionError:  # JSON that the decoder just managed can be too deep for a reader.
        return FileResult(file, error=UsageError(f"{shown}: {TOO_DEEP}"))
    except RbstatsError as error:
        return FileResult(file, error=type(error)(f"{shown}: {error}"))


def _read(file: InputPath, shown: str, hints: Hints) -> FileResult:
    with opened(file.stored_at) as source:
        content = Content(source, stem_of(shown), hints)
        # First, so that what is damaged or beyond a limit is refused before a slow reading.
        digest = source.sha256(content.open() if source.is_gzipped else None)
        sha256 = source.sha256() if source.is_gzipped else digest
        _refuse_an_archive(content)
        reader = registry.recognise(content)
        runs = [_with_names_checked(run) for run in reader.read(content)]
        if not runs:
            raise InputError(f"it holds no runs, as {reader.title}. Record it again.")
        name = batch_json.stored_name(content) if reader is batch_json.FORMAT else ""
    if len(content.opening) < 24 and len(runs) == 1:
        # Two runs can well give the same lone number; only the same file is surely a copy.
        place = os.fsencode(os.path.realpath(file.path if file.in_archive else file.stored_at))
        digest = hashlib.sha256(place + content.opening).hexdigest()
    stamped = stamp(runs, reader.name, shown, digest, sha256)
    if file.labels:
        stamped = [run.with_labels(file.labels) for run in stamped]
    return FileResult(file, tuple(stamped), name)


def _refuse_an_archive(content: Content) -> None:
    """One that was not unpacked. Its files would otherwise run together, as one text."""
    opening = content.opening
    is_zip = opening.startswith(b"PK\x03\x04") and b"xl/" not in content.data  # A workbook is one.
    if is_zip or opening[257:263] in (b"ustar\0", b"ustar "):
        raise UnknownFormatError(
            "this is an archive. To read it as a folder, give it alone, under a name that ends "
            f"in {'.zip' if is_zip else '.tar or .tar.gz'}."
        )


def _with_names_checked(run: Run) -> Run:
    """Letters of another encoding all decode alike, which could make two variants one."""
    if _UNDECODED not in "".join([run.id, *run.labels, *run.labels.values()]):
        return run
    finding = Finding("not-utf-8")
    for name in (run.id, run.labels.get("variant", ""), run.labels.get("benchmark", "")):
        if _UNDECODED in name:
            raise UsageError(f"{excerpt(name)} is in Latin-1 or the like. {finding.remedy}")
    return run.with_findings(finding)


def stamp(
    runs: Sequence[Run], format_name: str, source: str, digest: str, sha256: str
) -> list[Run]:
    """Give runs their origin, and an id and identity where they have none."""
    numbers: Counter[str] = Counter()
    stamped = []
    for index, run in enumerate(runs):
        variant = run.labels.get("variant", "")
        numbers[variant] += 1
        own = run.id or (stem_of(source) if len(runs) == 1 else str(numbers[variant]))
        # A stored run of a file that could not be read has no format, and must not gain one.
        is_lost = format_name == batch_json.MARK and (
            not run.kept or run.outcome.succeeded is False
        )
        origin = replace(
            run.origin,
            format=run.origin.format or ("" if is_lost else format_name),
            identity=run.origin.identity or f"{digest[:20]}:{index}",
            source=source,
            sha256=sha256,
        )
        stamped.append(replace(run, id=own, origin=origin))
    return stamped
