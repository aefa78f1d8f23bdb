"""Telling runs apart: copies are counted once, and ids are made distinct."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from pathlib import PurePath

from rbstats.model.batch import Batch
from rbstats.model.findings import Finding, Note
from rbstats.model.run import Run
from rbstats.phrases import counted, listing
from rbstats.read.paths import name_of, shared_folder, stem_of


def _fingerprints(run: Run) -> Iterator[Hashable]:
    if run.origin.identity:
        yield run.origin.identity
    if run.requests is not None and run.requests.fingerprint:
        yield run.requests.fingerprint


def copies(runs: Sequence[Run], earlier: Sequence[Run] = ()) -> list[Run]:
    """The runs that repeat an earlier one: the same file, or its timings in another file."""
    seen: dict[Hashable, Run] = {}
    found = []
    for position, run in enumerate((*earlier, *runs)):
        originals = [seen.setdefault(mark, run) for mark in _fingerprints(run)]
        if position >= len(earlier) and any(_is_copy(run, other) for other in originals):
            found.append(run)
    return found


def _is_copy(run: Run, other: Run) -> bool:
    return other is not run and (
        run.origin.identity == other.origin.identity or run.origin.sha256 != other.origin.sha256
    )


def without_copies(runs: Sequence[Run], *, final: bool = False) -> tuple[list[Run], list[Finding]]:
    """Count each run once. Until the batch is ``final``, labels may yet part a run and its copy."""
    marks = [mark for run in runs for mark in _fingerprints(run)]
    if len(set(marks)) == len(marks):
        return list(runs), []
    groups: dict[Hashable, list[Run]] = {}
    for run in runs:
        groups.setdefault(None if final else frozenset(run.labels.items()), []).append(run)
    extra = {id(run): run for group in groups.values() for run in copies(group)}
    if not extra:
        return list(runs), []
    files = listing(dict.fromkeys(os.path.basename(run.origin.source) for run in extra.values()))
    finding = f"Found {counted(len(extra), 'run')} twice, and counted each once (in {files})."
    note = Note("duplicate-runs", finding, "A copy adds no evidence: remove it.")
    return [run for run in runs if id(run) not in extra], [note]


def with_distinct_ids(runs: Sequence[Run]) -> list[Run]:
    """Ids are unique only within a file, so where files share one, put the file in front."""
    paths = {run.origin.source for run in runs}
    sources: dict[tuple[str, str], str] = {}
    if len(paths) == 1 or all(
        sources.setdefault((run.labels.get("variant", ""), run.id), run.origin.source)
        == run.origin.source
        for run in runs
    ):
        return list(runs)
    short = {path: stem_of(path) for path in paths}
    if len(set(short.values())) < len(paths):
        shared = shared_folder(paths)
        short = {path: os.path.relpath(path, shared) for path in paths}

    def distinct(run: Run) -> str:
        return short[run.origin.source] + (
            "" if run.id == stem_of(run.origin.source) else f":{run.id}"
        )

    return [run.with_fields(id=distinct(run)) for run in runs]


def with_distinct_names(batches: Sequence[Batch]) -> list[Batch]:
    """Where names collide, use as much of each path as it takes, or else a number."""
    names = [batch.name for batch in batches]
    for name in [name for name, count in Counter(names).items() if count > 1]:
        clashing = [index for index, batch in enumerate(batches) if batch.name == name]
        for depth in range(3):
            tried = [_with_folders(batches[index].path, depth) for index in clashing]
            if all(tried) and len(set(tried)) == len(tried) and not set(tried) & set(names):
                break
        else:
            tried = [f"{name} ({number})" for number in range(1, len(clashing) + 1)]
        for index, better in zip(clashing, tried, strict=True):
            names[index] = better
    return [batch.named(name) for batch, name in zip(batches, names, strict=True)]


def _with_folders(path: str, depth: int) -> str:
    folders = PurePath(path).parts[-1 - depth : -1]
    return "/".join([*folders, name_of(path)]) if path else ""
