"""``rbstats.compare``: from its arguments to its result."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import Unpack

from rbstats.analysis import quality
from rbstats.analysis.compare.comparison import compare_all
from rbstats.analysis.compare.gate import Limits, apply_gate, gated_metrics, limits_in
from rbstats.analysis.compare.notes import notes_on
from rbstats.analysis.compare.result import CompareResult
from rbstats.analysis.compare.same_work import (
    Doubt,
    check_allowed,
    doubts_about,
    left_out,
    missing_groups,
)
from rbstats.analysis.compare.sides import PREVIOUS, Sides, matchups, sides_of, stopping_rule
from rbstats.analysis.inputs import Arranged, Input, Selection, arrange
from rbstats.analysis.metrics import find_metric, known_metrics
from rbstats.analysis.options import (
    ALPHA,
    EFFECT,
    MARGIN,
    PERCENTILES,
    Criteria,
    as_list,
    check_percentiles,
)
from rbstats.errors import UsageError
from rbstats.model.batch import Batch, all_runs, implied_per, kept_runs
from rbstats.model.findings import Finding, Note
from rbstats.model.labels import ENDPOINT, NO_VALUE, find_label, find_labels
from rbstats.model.metrics import Metric
from rbstats.phrases import listing, option
from rbstats.read.formats.timed import lacks_a_unit
from rbstats.read.screening import require_runs


def compare(
    *inputs: Input,
    metric: str | Sequence[str] | None = None,
    baseline: str | None = None,
    paired_by: str | Sequence[str] | None = None,
    per: str | None = None,
    alpha: float = ALPHA,
    margin: float = MARGIN,
    effect: float = EFFECT,
    fail_if_worse: Limits | None = None,
    allow: str | Sequence[str] | None = None,
    repo: str | os.PathLike[str] | None = None,
    percentiles: Sequence[float] = PERCENTILES,
    **selection: Unpack[Selection],
) -> CompareResult:
    """Test each candidate against the baseline, on one number per run.

    Runs that were recorded until decided bring their own ``metric``, ``alpha``, ``margin`` and
    ``fail_if_worse`` as defaults, and get intervals that allow for the early stop.

    Args:
        inputs: Batches, or anything that :func:`rbstats.load` takes. The first is the baseline.
        metric: The metric that decides, then any others to show, such as ``"p99"`` or
            ``"db.p90"``. ``NAME:higher`` or ``NAME:lower`` says which way is better.
        baseline: Another batch's name, or ``"previous"`` to set each against the one before.
        paired_by: The label or labels that match runs made together, such as ``"block"``. Runs
            that were recorded in turns are paired without it.
        per: A label or tag for each of whose values to make a comparison.
        alpha: The chance of a false alarm, over all the comparisons.
        margin: The change, as a share, within which the sides are ``equivalent``.
        effect: The change, as a share, for which ``runs_needed`` is worked out.
        fail_if_worse: Adds a gate. A share limits the deciding metric; ``"p99=20%"`` limits
            another, and ``"any=5%"`` every timing of every endpoint. Give several in a list.
        allow: The note codes of doubts, such as ``"sizes-differ"``, that need not stop a pass.
        repo: The git repository that orders commits for ``baseline="previous"``.
        percentiles: The percentiles in the descriptive table.
        selection: ``by`` (labels to regroup the runs by), ``split_at`` (a time at which to part a
            log), ``rename``, and the options of ``load``, with ``warmup="auto"`` too.

    Returns:
        The ``comparisons`` and the ``gate``. A result of one comparison also has its ``verdict``,
        ``message``, ``ratio``, ``low``, ``high``, ``p``, ``metrics``, ``endpoints`` and ``parts``.

    Example:
        >>> old, new = [2.01, 2.05, 1.98, 2.02, 2.04], [1.61, 1.59, 1.64, 1.60, 1.62]
        >>> result = rbstats.compare({"old": old, "new": new}, unit="s", fail_if_worse=0.05)
        >>> result.verdict, round(result.ratio, 2), result.gate.status
        ('better', 0.8, 'passed')
        >>> result.metrics["time"].candidate_median
        1.61
    """
    levels, allowed = check_percentiles(percentiles), check_allowed(as_list(allow, "allow"))
    arranged = arrange(inputs, selection, per=per, metric=metric, baseline=baseline)
    batches, notes = arranged.batches, list(arranged.findings)
    if rule := stopping_rule(kept_runs(batches)):
        # Only an argument that was left out is the default's very object.
        alpha, margin = (
            rule.alpha if alpha is ALPHA else alpha,
            rule.margin if margin is MARGIN else margin,
        )
        metric = metric or rule.metric
        fail_if_worse = rule.fail_if_worse if fail_if_worse is None else fail_if_worse
    criteria, limits = Criteria(alpha, margin, effect), limits_in(fail_if_worse)
    notes += _unsure_of_the_inputs(arranged, baseline, gated=bool(limits))

    per = find_label(all_runs(batches), per) if per else _implied_per(batches, notes)
    pairing = find_labels(all_runs(batches), paired_by)
    groups = {
        Sides(old, new): list(sides_of(old, new, per, pairing, notes))
        for old, new in matchups(_in_order(arranged, baseline, repo, notes), baseline)
    }
    every = [sides for own in groups.values() for sides in own]
    metrics = _metrics(as_list(metric), every)
    gated = gated_metrics(limits, metrics[0], kept_runs(batches))
    comparisons = compare_all(every, [*metrics, *gated.values()], criteria)

    found = [
        d for whole, own in groups.items() for d in _doubts(whole, own, per, arranged.by, alpha)
    ]
    found += [
        d for sides in every for d in left_out(sides, dict.fromkeys([metrics[0], *gated.values()]))
    ]
    doubts = [doubt for doubt in found if doubt.note.code not in allowed]
    gate = apply_gate(comparisons, limits, gated, doubts, criteria) if limits else None
    if not any(sides.usable for sides in every) and not (gate and gate.status == "failed"):
        require_runs([batch for sides in every for batch in sides.both])

    notes = [*(doubt.note for doubt in found), *notes]
    notes += notes_on(comparisons, criteria, arranged.by, pairing)
    tails = dict.fromkeys([*(each.name for each in metrics), "p90", "p99"])
    notes += quality.short_run_notes([b for sides in every for b in sides.both], list(tails))
    notes += quality.loading_notes(batches)
    return CompareResult(
        batches, tuple(notes), alpha, margin, effect, gate,
        comparisons, doubts, levels, per, baseline, pairing,
    )  # fmt: skip


def _unsure_of_the_inputs(
    arranged: Arranged, baseline: str | None, *, gated: bool
) -> list[Finding]:
    """A guess may describe, but a gate asks rather than rest on one."""
    for run in all_runs(arranged.batches) if gated else ():
        for each in run.findings:
            if each.kind.claim == "read" and each.code != "unit-assumed":
                guess = f"{each.sentence} {each.remedy}"
                raise UsageError(f"{run.origin.source}: the gate will not guess. {guess}")
    unitless = [b for b in arranged.batches if any(map(lacks_a_unit, b.kept))] if gated else []
    if unitless and any(batch.kept and batch not in unitless for batch in arranged.batches):
        raise UsageError(
            f"the gate will not guess. The timings of {unitless[0].name} have no unit, though "
            f"others do. Pass {option('unit', 's')}, {option('unit', 'ms')} or whichever it is."
        )
    if baseline is not None or (likelier := arranged.likelier_baseline) is None:
        return []
    first = arranged.batches[0].name
    finding = (
        f"{first} comes first and so would be the baseline, but {likelier} looks more like it."
    )
    remedy = f"Say which it is: {option('baseline', likelier)} or {option('baseline', first)}."
    if gated:
        raise UsageError(f"{finding} {remedy}")
    return [Note("baseline-assumed", finding.replace("would be", "is"), remedy)]


def _implied_per(batches: Sequence[Batch], notes: list[Finding]) -> str | None:
    """Different benchmarks are not repeated runs of one, so they are never ranked together."""
    if implied_per(batches) is None or any(b.label_values("benchmark") == [""] for b in batches):
        return None
    if not any(note.code == "matched-by-name" for note in notes):
        finding = "The runs are of several benchmarks, so each was compared by itself."
        notes.append(Note("per-benchmark", finding))
    return "benchmark"


def _in_order(
    arranged: Arranged,
    baseline: str | None,
    repo: str | os.PathLike[str] | None,
    notes: list[Finding],
) -> list[Batch]:
    if baseline != PREVIOUS:
        if repo is not None:
            raise UsageError(
                f"{option('repo')} only orders commits for {option('baseline', PREVIOUS)}."
            )
        return arranged.batches
    from rbstats.analysis.order import in_order

    label = arranged.by[0] if len(arranged.by) == 1 else None
    batches, said = in_order(arranged.batches, label, repo, runs=arranged.as_read)
    notes += said
    return batches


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
                f"{batch.origin} has no {name}, only {listing(known_metrics(batch.kept), 12)}. "
                f"Choose with {option('metric')} one that both sides have; for bare numbers, "
                f"check {option('rows')} and {option('unit')}."
            )
    return found


def _doubts(
    whole: Sides, groups: Sequence[Sides], per: str | None, by: Sequence[str], alpha: float
) -> Iterator[Doubt]:
    """A tag's groups are parts of the same runs, so what is true of a run is said of them once."""
    if per is not None:
        yield from missing_groups(whole, per, [sides.group or "" for sides in groups])
    elif any(names := whole.candidate.label_values("benchmark")) and not (
        "benchmark" in by or names == whole.candidate.variants  # Then they are the sides.
    ):
        yield from missing_groups(whole, "benchmark", [*names, NO_VALUE])
    is_tag = any(run.requests and per in run.requests.tags for run in whole.baseline.members)
    meant = [*by, ENDPOINT] if per == ENDPOINT else by
    for sides in [whole] if is_tag else groups:
        yield from doubts_about(sides, meant, alpha)
