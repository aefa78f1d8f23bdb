"""Telling runs apart: each is counted once, and ids and names are made distinct."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import PurePath

from rbstats.model.batch import Batch
from rbstats.model.findings import Finding
from rbstats.model.run import Run
from rbstats.read.paths import name_of, shared_folder, stem_of

_TELLING = 5  # So many different timings do not come again in the same order by chance.


def copies(runs: Sequence[Run], earlier: Sequence[Run] = ()) -> list[Run]:
    """The runs that repeat an earlier one: the same file, or its timings in another file."""
    first: dict[Hashable, int] = {}
    every, found = (*earlier, *runs), []
    for position, run in enumerate(every):
        originals = {first.setdefault(mark, position) for mark in _fingerprints(run)} - {position}
        if position >= len(earlier) and any(_is_copy(run, every[each]) for each in originals):
            found.append(run)
    return found or _same_series(runs, earlier)


def _fingerprints(run: Run) -> Iterator[Hashable]:
    if run.origin.identity:
        yield run.origin.identity
    if run.requests is not None and run.requests.fingerprint:
        yield run.requests.fingerprint


def _is_copy(run: Run, other: Run) -> bool:
    return run.origin.identity == other.origin.identity or run.origin.sha256 != other.origin.sha256


def _same_series(runs: Sequence[Run], earlier: Sequence[Run]) -> list[Run]:
    """One number cannot show that a run is a copy, but a series can. Counts and sizes do repeat."""
    pairs = list(zip(runs, earlier, strict=False))
    if all(a.origin.source != b.origin.source and a.metrics == b.metrics for a, b in pairs):
        timings = {
            tuple(each for each in run.metrics.values() if each.unit.split("/")[-1] == "s")
            for run, _ in pairs
        }
        if len(timings) >= _TELLING:
            return [run for run, _ in pairs]
    return []


def without_copies(runs: Sequence[Run], *, final: bool = False) -> tuple[list[Run], list[Finding]]:
    """Count each run once. Until the batch is ``final``, labels may yet part a run and its copy."""
    marks = [mark for run in runs for mark in _fingerprints(run)]
    if len(set(marks)) == len(marks):
        return list(runs), []
    groups: dict[Hashable, list[Run]] = {}
    for run in dict.fromkeys(runs):
        groups.setdefault(None if final else frozenset(run.labels.items()), []).append(run)
    if not (extra := {run for group in groups.values() for run in copies(group)}):
        return list(runs), []
    finding = Finding("duplicate-runs", count=len(extra), files=_files_of(extra))
    return [run for run in runs if run not in extra], [finding]


def with_companions_joined(runs: Sequence[Run]) -> tuple[list[Run], list[Finding]]:
    """Files that describe one run between them would count it two or three times.

    k6 and benchmark-ips can write one run in several ways, of which the fullest is kept. ab's
    text, ``-g`` and ``-e`` files share a folder and a name.
    """
    if len({run.origin.format for run in runs}) < 2:
        return list(runs), []
    from rbstats.read.formats.tools import ab, benchmark_ips, k6

    findings = []
    if again := {*k6.written_again(runs), *benchmark_ips.printed_again(runs)}:
        findings.append(Finding("files-joined/repeated", count=len(again), files=_files_of(again)))
    groups: dict[tuple[str, str], list[Run]] = {}
    for run in (run for run in runs if run not in again):
        source = run.origin.source
        groups.setdefault((os.path.dirname(source), stem_of(source)), []).append(run)
    joined = {key: [whole] for key, group in groups.items() if (whole := ab.as_one_run(group))}
    if joined:
        findings.append(Finding("files-joined/ab", count=len(joined)))
    return [run for group in (groups | joined).values() for run in group], findings


def _files_of(runs: Iterable[Run]) -> list[str]:
    return sorted({os.path.basename(run.origin.source) for run in runs})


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
