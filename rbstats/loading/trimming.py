"""Setting aside the first requests of each run as warmup."""

from __future__ import annotations

import os

from rbstats.errors import UsageError
from rbstats.formats.registry import how_to_record_requests
from rbstats.model.batch import Batch
from rbstats.model.metrics import describes_requests
from rbstats.model.requests import Requests
from rbstats.model.run import Run
from rbstats.phrases import option


def is_in_time_order(run: Run) -> bool:
    return run.requests is not None and run.requests.order != "none"


def why_not_in_time_order(run: Run) -> str:
    """A sentence and its remedy, for a run that fails :func:`is_in_time_order`."""
    holds = "only a summary of each run"
    if run.requests is not None:
        holds = "requests sorted by their timing"
    elif run.measured.histogram is not None:
        holds = "only a histogram"
    return (
        f"{os.path.basename(run.origin.source)} holds {holds}, and so no time order. "
        f"{how_to_record_requests(run.origin.format)}"
    )


def trim(batch: Batch, count: int) -> Batch:
    """Move the first ``count`` measured requests of each kept run to its warmup."""
    if not count:
        return batch
    return batch.with_runs([trim_run(run, count) if run.kept else run for run in batch.members])


def trim_run(run: Run, count: int) -> Run:
    if run.requests is None or not is_in_time_order(run):
        raise UsageError(
            f"{option('warmup')} cannot find the first requests: {why_not_in_time_order(run)}"
        )
    if count >= len(run.requests):
        raise UsageError(
            f"{run.origin.source}: run {run.id} has "
            f"{len(run.requests):,} requests, so {option('warmup', count)} "
            "would leave none. Discard fewer, or record longer runs."
        )
    requests = run.requests.by_start()
    discarded = requests.take(slice(count))
    # A tool's own figures for the whole run no longer describe what is left.
    return run.with_measured(
        requests=requests.take(slice(count, None)),
        warmup=Requests.joined(run.measured.warmup, discarded)
        if run.measured.warmup
        else discarded,
        recorded={k: v for k, v in run.measured.recorded.items() if not describes_requests(k)},
    )
