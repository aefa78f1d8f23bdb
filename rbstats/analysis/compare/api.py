"""``rbstats.compare``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Unpack

from rbstats.analysis import quality
from rbstats.analysis.compare.comparison import compare_all
from rbstats.analysis.compare.experiment_notes import experiment_notes
from rbstats.analysis.compare.gate import apply_gate
from rbstats.analysis.compare.result import CompareResult
from rbstats.analysis.compare.sides import Sides, matchups, sides_of
from rbstats.analysis.compare.verdict_notes import verdict_notes
from rbstats.analysis.inputs import Arranged, Input, Selection, arrange
from rbstats.analysis.metrics import find_metric, known_metrics
from rbstats.analysis.options import (
    ALPHA,
    EFFECT,
    MARGIN,
    PERCENTILES,
    Standard,
    as_list,
    check_percentiles,
    check_share,
)
from rbstats.errors import UsageError
from rbstats.model.batch import all_runs, implied_per
from rbstats.model.labels import find_label, find_labels
from rbstats.model.metrics import Metric
from rbstats.model.notes import Note, merge_notes
from rbstats.phrases import listing
from rbstats.screening import require_runs


def compare(
    *inputs: Input,
    metric: str | Sequence[str] | None = None,
    baseline: str | None = None,
    paired_by: str | Sequence[str] | None = None,
    per: str | None = None,
    alpha: float = ALPHA,
    margin: float = MARGIN,
    effect: float = EFFECT,
    fail_if_worse: float | None = None,
    percentiles: Sequence[float] = PERCENTILES,
    **selection: Unpack[Selection],
) -> CompareResult:
    """Test each candidate against the baseline, on one number per run.

    Args:
        inputs: Batches, or anything that :func:`rbstats.load` takes. The first is the baseline.
        metric: The metric that decides, then any others to show. ``NAME:higher`` or
            ``NAME:lower`` says which way is better.
        baseline: Another batch's name, or ``"previous"`` to set each against the one before.
        paired_by: The label or labels that match runs made together, such as ``"block"``.
        per: A label for each of whose values to make a comparison.
        alpha: The chance of a false alarm, over all the comparisons.
        margin: The change, as a share, within which the sides are ``equivalent``.
        effect: The change, as a share, for which ``runs_needed`` is worked out.
        fail_if_worse: A share; adds a gate that has passed, failed or is undecided.
        percentiles: The percentiles in the descriptive table.
        selection: ``by``, ``where``, ``rename``, ``warmup`` and the options of ``load``.
    """
    standard = Standard(alpha, margin, effect)
    levels = check_percentiles(percentiles)
    if fail_if_worse:
        check_share("fail_if_worse", fail_if_worse, 0.03, below=100)
    wanted = as_list(metric)
    arranged = arrange(inputs, selection, per=per, metric=metric, baseline=baseline)
    batches, notes = arranged.batches, list(arranged.notes)
    everything = all_runs(batches)
    per = find_label(everything, per) if per else _implied_per(arranged, notes)
    pairing = find_labels(everything, paired_by)
    every = [
        sides
        for old, new in matchups(batches, baseline)
        for sides in sides_of(old, new, per, pairing, notes)
    ]
    metrics = _metrics(wanted, every)
    if fail_if_worse is not None and metrics[0].direction is None:
        name = metrics[0].name
        raise UsageError(f"a gate needs a direction. Pass --metric {name}:higher or {name}:lower.")
    comparisons = compare_all(every, metrics, standard)
    gate = None if fail_if_worse is None else apply_gate(comparisons, fail_if_worse, standard)
    if not any(sides.usable for sides in every) and not (gate and gate.status == "failed"):
        require_runs([batch for sides in every for batch in sides.both])
    for comparison in comparisons:
        notes += experiment_notes(comparison, arranged.by, pairing)
        notes += verdict_notes(comparison, standard)
    tails = dict.fromkeys([*(each.name for each in metrics), "p90", "p99"])
    notes += quality.short_run_notes([b for sides in every for b in sides.both], list(tails))
    notes += quality.loading_notes(batches)
    return CompareResult(batches, merge_notes(notes), comparisons, standard, levels, per, gate)


def _metrics(wanted: Sequence[str], every: Sequence[Sides]) -> list[Metric]:
    runs = [run for sides in every for run in sides.runs]
    if not runs:
        require_runs(every[0].both)
    found = [find_metric(text, runs) for text in wanted] or [find_metric(None, runs)]
    name = found[0].name
    for batch in (batch for sides in every if sides.group is None for batch in sides.both):
        if batch.kept and not any(
            run.reading(name) or run.too_short_for(name) for run in batch.kept
        ):
            raise UsageError(
                f"{batch.origin} has no {name}, only "
                f"{listing(known_metrics(batch.kept), 12)}. Choose a --metric that both "
                "sides have; for bare numbers, check --rows and --unit."
            )
    return found


def _implied_per(arranged: Arranged, notes: list[Note]) -> str | None:
    """Different benchmarks are not repeated runs of one, so they are never ranked together."""
    if implied_per(arranged.batches) is None:
        return None
    if any("" in batch.label_values("benchmark") for batch in arranged.batches):
        return None
    finding = (
        "The runs are of several benchmarks, so each was compared by itself (--per benchmark)."
    )
    notes.append(Note("per-benchmark", finding))
    return "benchmark"
