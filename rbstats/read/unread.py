"""Files that gave no runs. Each is a lost run, might be one, or is plainly something else."""

from __future__ import annotations

import os
import re
from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from rbstats.errors import InputError, RbstatsError, UnknownFormatError
from rbstats.model.findings import Finding
from rbstats.model.run import Origin, Outcome, Run
from rbstats.model.secrets import without_secrets
from rbstats.read.formats.content import Content, Hints
from rbstats.read.formats.heap_dump import is_heap_dump
from rbstats.read.paths import InputPath, stem_of
from rbstats.read.storage.files import opened

_NUMBER = re.compile(r"(?<![a-z0-9])(?=[a-f]*\d)[0-9a-f]{7,}(?![a-z0-9])|\d+")  # Or a commit.
_ABOUT_THE_RUNS = re.compile(r"notes?|todo|info|about|env(ironment)?|meta(data)?|config|manifest")
_CRASH = re.compile(
    r"^.*(:\d+:in [`']|\(\w+(::\w+)*Error\)|\[BUG\]|Segmentation fault|\bKilled\b|core dumped"
    r"|command not found|Connection refused|Traceback \(most recent).*",
    re.MULTILINE,
)


class FileResult(NamedTuple):
    """What came of one file: its runs, or why there are none."""

    file: InputPath
    runs: tuple[Run, ...] = ()
    name: str = ""  # What a batch file calls its batch.
    error: RbstatsError | None = None


def _traits(file: InputPath) -> dict[str, Hashable]:
    """What a name may share with a result's. Beside each is one that shares it with wrk-07.txt."""
    folder, name = os.path.split(file.path.lower().removesuffix(".gz"))
    stem = stem_of(name)
    suffix = name.removeprefix(stem)
    words, numbers = _NUMBER.subn(" ", stem)
    series = " ".join(re.findall(r"[^\W_]+", words))
    return {
        "suffix": suffix,  # notes.txt
        "style": (suffix, numbers > 0),  # ab-1.txt
        "series": (series, numbers > 0),  # wrk-08.err
        "series and suffix": (series, suffix),  # wrk-08.txt
        "run": (folder, stem),  # wrk-07.err
    }


def accounted_for(results: Sequence[FileResult], shown: str) -> tuple[list[Run], list[Finding]]:
    """The runs of all the files. Among good files, a bad one is a rejected run and no error."""
    good = {trait for each in results if each.runs for trait in _traits(each.file).items()}
    for each in results:
        if each.error and not _is_stray(each) and not (good and isinstance(each.error, InputError)):
            raise each.error
    if not good:
        raise UnknownFormatError(f"{shown}: none of its files is a result. {results[0].error}")

    runs: list[Run] = []
    names: dict[str, list[str]] = {"doubtful": [], "harmless": []}
    for each in results:
        if each.runs:
            runs += each.runs
        elif (kind := _kind_of(each, good)) == "lost":
            runs.append(_lost_run(each))
        else:
            names[kind].append(os.path.basename(each.file.path))
    if names["doubtful"]:  # The runs carry it, so that a converted batch keeps it.
        doubt = Finding("files-unread", names=names["doubtful"])
        runs = [run.with_findings(doubt) for run in runs]
    skipped = names["harmless"]
    return runs, [Finding("files-skipped/unusable", names=skipped)] if skipped else []


def _is_stray(result: FileResult) -> bool:
    """Whether it is in no format, and came in only with a folder or a glob."""
    return result.file.in_bulk and isinstance(result.error, UnknownFormatError)


def _kind_of(
    result: FileResult, good: set[tuple[str, Hashable]]
) -> Literal["lost", "doubtful", "harmless"]:
    """Its name beside the results' names says most, since a crash can print anything."""
    file = result.file
    shared = {kind for kind, trait in _traits(file).items() if (kind, trait) in good}
    if not _is_stray(result):
        is_empty = os.path.isfile(file.stored_at) and not file.size()
        if not (is_empty and file.in_bulk and "suffix" not in shared):  # That is a quiet log.
            return "lost"
    if file.is_never_a_result or file.is_archive:
        return "harmless"
    if "series and suffix" in shared:
        return "lost"
    if _CRASH.search(_opening(file)):
        return "doubtful"
    if "run" in shared or _ABOUT_THE_RUNS.fullmatch(stem_of(file.path).lower()):
        return "harmless"
    return "doubtful" if shared & {"series", "style"} else "harmless"


def _opening(file: InputPath) -> str:
    """Empty for a script, which may speak of errors, and a heap dump, which is never quoted."""
    with suppress(RbstatsError):
        if os.path.isfile(file.stored_at):
            with opened(file.stored_at) as source:
                text = Content(source, "", Hints()).head
                return "" if text.startswith("#!") or is_heap_dump(text) else text
    return ""


def _lost_run(result: FileResult) -> Run:
    path = result.file.path
    if _is_stray(result):
        text = _opening(result.file).strip()
        said = crash[0] if (crash := _CRASH.search(text)) else text.partition("\n")[0]
        outcome = Outcome(succeeded=False, failure=without_secrets(said.strip())[:200])
    else:
        error = f"{os.path.basename(path)}{str(result.error).removeprefix(path)}"
        outcome = Outcome(rejection=Finding("unreadable", error=error))
    labels = result.file.labels
    return Run(id=stem_of(path), labels=labels, outcome=outcome, origin=Origin(source=path))
