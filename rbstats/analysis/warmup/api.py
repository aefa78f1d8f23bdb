"""``rbstats.warmup``."""

from __future__ import annotations

from typing import Unpack

from rbstats.analysis import quality
from rbstats.analysis.inputs import Input, Selection, arrange, split_per
from rbstats.analysis.metrics import find_directed_metric
from rbstats.analysis.warmup.assess import from_counts, from_requests
from rbstats.analysis.warmup.result import WarmupResult
from rbstats.errors import UsageError
from rbstats.model.batch import implied_per, kept_runs
from rbstats.model.labels import find_label
from rbstats.model.notes import merge_notes
from rbstats.screening import require_runs


def warmup(
    *inputs: Input,
    over: str | None = None,
    metric: str | None = None,
    per: str | None = None,
    **selection: Unpack[Selection],
) -> WarmupResult:
    """Fit each batch's warmup curve, and say how many requests to discard.

    Args:
        inputs: Batches, or anything that :func:`rbstats.load` takes.
        over: A label that holds each run's warmup count, to fit whole runs against it.
        metric: With ``over``, the metric to fit.
        per: A label by which to split each batch; by default ``benchmark``, where it varies.
        selection: ``by``, ``where``, ``rename`` and the options of ``load``.
    """
    if metric is not None and over is None:
        raise UsageError("--metric belongs to a fit of whole runs. Add --over LABEL, or drop it.")
    arranged = arrange(inputs, selection)
    batches = arranged.batches
    per = implied_per(batches) if per is None else per
    batches = split_per(batches, per)
    require_runs(batches)
    runs, fitted = kept_runs(batches), None
    if over is None:
        assessments = [from_requests(batch) for batch in batches]
    else:
        over, fitted = find_label(runs, over), find_directed_metric(metric, runs)
        assessments = [from_counts(batch, over, fitted) for batch in batches]
    notes = [*arranged.notes, *(note for assessment in assessments for note in assessment.notes)]
    notes += [n for batch in batches for n in quality.mixed_notes(batch, ignoring=[over or ""])]
    notes += quality.loading_notes(batches)
    return WarmupResult(batches, merge_notes(notes), assessments, over, fitted)
