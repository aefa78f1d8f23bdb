"""A report's checks on its runs: whether their seeds or their warmup mattered."""

from __future__ import annotations

import multiprocessing
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from rbstats import plot
from rbstats.analysis.compare.sides import SEED
from rbstats.analysis.inputs import Arranged
from rbstats.analysis.result import Result
from rbstats.analysis.seeds import seeds
from rbstats.analysis.warmup import warmup
from rbstats.errors import RbstatsError
from rbstats.model.batch import kept_runs
from rbstats.model.findings import Finding
from rbstats.phrases import option
from rbstats.show.document import Block, Heading, blocks_of, csv_of
from rbstats.show.report.attachments import Attachments, Kind

_DECIDING = ("metric", "baseline", "paired_by", "alpha", "effect", "allow")
_WORTH_A_WORKER = 100_000  # Requests.
_inherited: list[Callable[[], Checks]] = []  # A worker's job, so that its runs are not copied.


class Checks:
    """The sections' ``blocks``, with their ``notes`` and ``attachments``."""

    def __init__(self, runs: Arranged, options: Mapping[str, Any], theme: str) -> None:
        self.attachments = Attachments(theme)
        self.notes: list[Finding] = []
        self.blocks: list[Block] = [
            Heading("Seeds"),
            *self._seeds(runs, options),
            Heading("Warmup"),
            *self._warmup(runs, options.get("per")),
        ]

    def _seeds(self, runs: Arranged, options: Mapping[str, Any]) -> list[Block]:
        if len({run.labels.get(SEED) for run in kept_runs(runs.batches)}) < 2:
            return ["Not checked: the runs were not made under several seeds."]
        if per := options.get("per"):
            return [f"Not checked: run seeds on each {per}, choosing it with {option('where')}."]
        deciding = {name: options[name] for name in _DECIDING if name in options}
        return self._check(partial(seeds, runs, **deciding), plot.seeds)

    def _warmup(self, runs: Arranged, per: str | None) -> list[Block]:
        """It is the process that warms up, so a run is not taken apart by its requests' tags."""
        is_tag = any(run.requests and per in run.requests.tags for run in kept_runs(runs.batches))
        return self._check(partial(warmup, runs, per=None if is_tag else per), plot.warmup)

    def _check(self, analysis: Callable[[], Result], kind: Kind) -> list[Block]:
        try:
            found = analysis()
        except RbstatsError as error:
            return [f"Not checked: {error}"]
        self.attachments.table(kind.__name__, csv_of(found))
        self.notes += found.findings
        figure = self.attachments.figure_if_any(kind, found)
        return [f"{found.headline}.", *figure, *blocks_of(found)]


def begin_checks(runs: Arranged, options: Mapping[str, Any], theme: str) -> Callable[[], Checks]:
    """A function that gives the checks. Large ones, a quarter of a report's work, start at once.

    Only a forked worker starts soon enough, and forking is safe only on Linux, unthreaded.
    Ctrl-C waits for the worker, so the checks of a whole suite, which take long, get none.
    """
    make = partial(Checks, runs, options, theme)
    requests = sum(len(run.requests) for run in kept_runs(runs.batches) if run.requests)
    is_alone = threading.active_count() == 1 and not multiprocessing.current_process().daemon
    is_worthwhile = requests >= _WORTH_A_WORKER and "per" not in options
    if is_worthwhile and sys.platform == "linux" and is_alone:
        with suppress(OSError, NotImplementedError):  # Some sandboxes allow no workers.
            fork = multiprocessing.get_context("fork")
            pool = ProcessPoolExecutor(1, fork, initializer=_inherited.append, initargs=(make,))
            future = pool.submit(_make_inherited)
            pool.shutdown(wait=False)
            return future.result
    return make


def _make_inherited() -> Checks:
    return _inherited.pop()()
