"""Reading the files of one input into runs, not yet screened."""

from __future__ import annotations

import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from rbstats.errors import InputError, RbstatsError, UnknownFormatError, UsageError
from rbstats.model.findings import Finding, Note
from rbstats.model.run import Origin, Outcome, Run
from rbstats.phrases import counted, excerpt, listing
from rbstats.read.formats import batch_json, registry
from rbstats.read.formats.content import TOO_DEEP, Content, Hints
from rbstats.read.paths import InputPath, stem_of
from rbstats.read.storage.files import STDIN, opened

_UNDECODED = "\N{REPLACEMENT CHARACTER}"
_OTHER_ENCODING = "is not in UTF-8, but in another encoding, such as Latin-1 or Windows-1252."
_SAVE_AS_UTF_8 = 'Save the file as UTF-8 (in Excel, "CSV UTF-8").'


@dataclass(frozen=True)
class FileResult:
    """What came of one file: its runs, or why there are none."""

    file: InputPath
    runs: tuple[Run, ...] = ()
    name: str = ""
    error: RbstatsError | None = None

    @property
    def is_skipped(self) -> bool:
        """Whether it is no result at all, and came in only with a folder or a glob."""
        return self.file.in_bulk and isinstance(self.error, UnknownFormatError)


def read_one(file: InputPath, hints: Hints) -> FileResult:
    """The unit of parallel work. It returns errors, so that every path reports them alike."""
    shown = "stdin" if file.path == STDIN else file.path
    try:
        if file.in_bulk:
            _refuse_other_files(file)
        return _read(file, shown, hints)
    except RecursionError:  # JSON that the decoder just managed can be too deep for a reader.
        return FileResult(file, error=UsageError(f"{shown}: {TOO_DEEP}"))
    except RbstatsError as error:
        return FileResult(file, error=type(error)(f"{shown}: {error}"))


def _refuse_other_files(file: InputPath) -> None:
    if file.is_never_a_result:
        raise UnknownFormatError("by its name, this is not a result. Name the results.")
    if not os.path.isfile(file.stored_at) and os.path.exists(file.stored_at):
        raise UnknownFormatError("this is not a regular file. Name the results.")


def _refuse_an_archive(content: Content) -> None:
    """One that was not unpacked. Its files would otherwise run together, as one text."""
    opening = content.opening
    is_zip = opening.startswith(b"PK\x03\x04") and b"xl/" not in content.data  # A workbook is one.
    if is_zip or opening[257:263] in (b"ustar\0", b"ustar "):
        raise UnknownFormatError(
            "this is an archive. To read it as a folder, give it alone, under a name that ends "
            f"in {'.zip' if is_zip else '.tar or .tar.gz'}."
        )


def _read(file: InputPath, shown: str, hints: Hints) -> FileResult:
    with opened(file.stored_at) as source, source.hashing() as hashed:
        # First, so that gzip data that is damaged or too large is refused before a slow reading.
        unpacked = source.sha256(unpacked=True) if source.is_gzipped else ""
        content = Content(source, stem_of(shown), hints)
        _refuse_an_archive(content)
        reader = registry.recognise(content)
        runs = [_with_names_checked(run) for run in reader.read(content)]
        if not runs:
            raise InputError(f"it holds no runs, as {reader.title}. Record it again.")
        name = batch_json.stored_name(content) if reader is batch_json.FORMAT else ""
        sha256 = hashed()
    digest = unpacked or sha256
    if len(content.opening) < 24 and len(runs) == 1:
        # Two runs can well give the same lone number; only the same file is surely a copy.
        place = os.fsencode(os.path.realpath(file.path if file.in_archive else file.stored_at))
        digest = hashlib.sha256(place + content.opening).hexdigest()
    stamped = stamp(runs, reader.name, shown, digest, sha256)
    if file.labels:
        stamped = [run.with_labels(file.labels) for run in stamped]
    return FileResult(file, tuple(stamped), name)


def _with_names_checked(run: Run) -> Run:
    """Letters of another encoding all decode alike, which could make two variants one."""
    if _UNDECODED not in "".join([run.id, *run.labels, *run.labels.values()]):
        return run
    for name in (run.id, run.labels.get("variant", ""), run.labels.get("benchmark", "")):
        if _UNDECODED in name:
            raise UsageError(f"{excerpt(name)} {_OTHER_ENCODING} {_SAVE_AS_UTF_8}")
    note = Note("not-utf-8", f"A label that shows {_UNDECODED} {_OTHER_ENCODING}", _SAVE_AS_UTF_8)
    return run.with_findings(note)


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
        origin = replace(
            run.origin,
            format=run.origin.format or (format_name if run.kept else ""),
            identity=run.origin.identity or f"{digest[:20]}:{index}",
            source=source,
            sha256=sha256,
        )
        stamped.append(replace(run, id=own, origin=origin))
    return stamped


def collect(results: Sequence[FileResult], shown: str) -> tuple[list[Run], list[Finding]]:
    """Join the files' runs. Among good files a damaged one is a rejected run, not an error."""
    skipped = [result for result in results if result.is_skipped]
    results = [result for result in results if not result.is_skipped]
    for result in results:
        if result.error and not (isinstance(result.error, InputError) and _has_good(results)):
            raise result.error
    if not results:
        raise UnknownFormatError(f"{shown}: none of its files is a result. {skipped[0].error}")
    runs = [run for result in results for run in result.runs or [_unreadable(result)]]
    notes = []
    if skipped:
        names = listing(os.path.basename(result.file.path) for result in skipped)
        finding = f"Skipped {counted(len(skipped), 'file')} that rbstats cannot use: {names}."
        notes.append(Note("files-skipped", finding, "Name one alone to see why."))
    return runs, notes


def _has_good(results: Sequence[FileResult]) -> bool:
    return any(result.runs for result in results)


def _unreadable(result: FileResult) -> Run:
    path = result.file.path
    detail = f"{os.path.basename(path)}{str(result.error).removeprefix(path)}"
    rejection = Finding("unreadable", error=detail)
    return Run(
        id=stem_of(path),
        labels=result.file.labels,
        outcome=Outcome(rejection=rejection),
        origin=Origin(source=path),
    )
