"""``rbstats.sweep``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Unpack

from rbstats.analysis import quality
from rbstats.analysis.inputs import Input, Selection, arrange, split_per
from rbstats.analysis.metrics import find_directed_metric
from rbstats.analysis.options import ALPHA, check_alpha
from rbstats.analysis.sweep.result import SweepResult
from rbstats.analysis.sweep.series import series_of
from rbstats.errors import UsageError
from rbstats.model.batch import Batch, joined, kept_runs
from rbstats.model.labels import find_labels
from rbstats.model.notes import merge_notes
from rbstats.screening import require_runs


def sweep(
    *inputs: Input,
    over: str | Sequence[str],
    metric: str | None = None,
    per: str | None = None,
    alpha: float = ALPHA,
    **selection: Unpack[Selection],
) -> SweepResult:
    """Set a metric against one or more labels, and find each batch's best setting.

    Args:
        inputs: Batches, or anything that :func:`rbstats.load` takes.
        over: The label that was varied, such as ``"concurrency"``; several give a ranked table.
        metric: The metric to rank by.
        per: A label by which to split each batch further.
        alpha: The chance that the truly best setting is ruled out.
        selection: ``by``, ``where``, ``rename``, ``warmup`` and the options of ``load``.
    """
    check_alpha(alpha)
    if not over:
        raise UsageError("--over names no label. Give the one that was varied, as in concurrency.")
    arranged = arrange(inputs, selection, per=per, metric=metric)
    require_runs(arranged.batches)
    runs = kept_runs(arranged.batches)
    labels = find_labels(runs, over)
    ranked = find_directed_metric(metric, runs)
    batches = split_per(_joined_if_one_setting_each(arranged.batches, labels), per)
    every = [series_of(batch, labels, ranked, alpha) for batch in batches]
    notes = [*arranged.notes, *(note for series in every for note in series.notes)]
    for batch in batches:
        for part in batch.split(labels):
            notes += quality.mixed_notes(part.named(batch.name), ignoring=labels)
    notes += quality.loading_notes(batches)
    return SweepResult(batches, merge_notes(notes), labels, ranked, every)


def _joined_if_one_setting_each(batches: Sequence[Batch], labels: Sequence[str]) -> Sequence[Batch]:
    """A hyperfine scan, or a file for each setting, is one sweep rather than many."""
    keys = [{tuple(run.labels.get(label) for label in labels) for run in b.kept} for b in batches]
    if len(batches) == 1 or any(len(k) > 1 for k in keys) or len(set().union(*keys)) < len(keys):
        return batches
    return [joined("all runs", batches)]
