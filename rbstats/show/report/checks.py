"""A report's checks on its runs: whether their seeds or their warmup mattered."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from rbstats import plot
from rbstats.analysis.compare.sides import SEED
from rbstats.analysis.inputs import Arranged
from rbstats.analysis.result import Result
from rbstats.analysis.seeds import SeedsResult, seeds
from rbstats.analysis.warmup import warmup
from rbstats.errors import RbstatsError
from rbstats.model.batch import kept_runs
from rbstats.model.findings import Finding
from rbstats.phrases import option
from rbstats.read.parallel import forked_pool
from rbstats.show.document import Block, Heading, blocks_of, csv_of
from rbstats.show.report.folder import Folder

Checks = tuple[list[Block], list[Finding], dict[str, bytes]]  # With the files that they added.

_DECIDING = ("metric", "baseline", "paired_by", "alpha", "effect", "allow")
_WORTH_A_WORKER = 100_000  # Requests.
_inherited: list[Callable[[], Checks]] = []  # A worker's job, so that its runs are not copied.


def begin_checks(
    runs: Arranged, options: Mapping[str, Any], folder: Folder
) -> Callable[[], Checks]:
    """A function that gives the checks. Large ones, a third of a report's work, start at once.

    Ctrl-C waits for the worker, so the checks of a whole suite, which take long, get none.
    """
    make: Callable[[], Checks] = partial(_checks, runs, options, folder)
    requests = sum(len(run.requests) for run in kept_runs(runs.batches) if run.requests)
    if requests >= _WORTH_A_WORKER and "per" not in options and (pool := forked_pool(1)):
        _inherited.append(make)
        with suppress(OSError):  # Some sandboxes allow no fork.
            make = pool.submit(_make_inherited).result
        _inherited.clear()
        pool.shutdown(wait=False)
    return make


def _make_inherited() -> Checks:
    return _inherited[0]()


def _checks(runs: Arranged, options: Mapping[str, Any], folder: Folder) -> Checks:
    findings: list[Finding] = []

    def check(analysis: Callable[..., Result], kind: Callable[..., Any], **own: Any) -> list[Block]:
        try:
            found = analysis(runs, **own)
        except RbstatsError as error:
            return [f"Not checked: {error}"]
        if isinstance(found, SeedsResult) and found.verdict == "too-few-runs":
            # Its verdict would be taken for a second one on the comparison.
            return ["Not checked: that takes two runs of each side under each seed."]
        folder.table(kind.__name__, csv_of(found))
        findings.extend(found.findings)
        return [f"{found.headline}.", *folder.figure(kind, found), *blocks_of(found)]

    kept, per = kept_runs(runs.batches), options.get("per")
    blocks: list[Block] = [Heading("Seeds")]
    if len({run.labels.get(SEED) for run in kept}) < 2:
        blocks.append("Not checked: the runs were not made under several seeds.")
    elif per:
        blocks.append(f"Not checked: run seeds on each {per}, choosing it with {option('where')}.")
    else:
        blocks += check(seeds, plot.seeds, **{k: options[k] for k in _DECIDING if k in options})
    # It is the process that warms up, so a run is not taken apart by its requests' tags.
    is_tag = any(run.requests and per in run.requests.tags for run in kept)
    blocks += [Heading("Warmup"), *check(warmup, plot.warmup, per=None if is_tag else per)]
    return blocks, findings, folder.files
