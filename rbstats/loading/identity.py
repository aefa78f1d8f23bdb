"""Telling runs apart: copies are counted once, and ids are made distinct."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterator, Sequence

from rbstats.loading.paths import shared_folder, stem_of
from rbstats.model.notes import Note
from rbstats.model.run import Run
from rbstats.phrases import counted, listing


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


def without_copies(runs: Sequence[Run], *, final: bool = False) -> tuple[list[Run], list[Note]]:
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
