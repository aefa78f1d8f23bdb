"""``rbstats.compare``: from its arguments to its result."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Unpack

from rbstats.analysis import quality
from rbstats.analysis.compare.change import DECIDED, Change, judge, measure, without_a_gain
from rbstats.analysis.compare.checks import checks_of, gated_metrics
from rbstats.analysis.compare.result import CompareResult, Comparison
from rbstats.analysis.compare.sides import (
    PREVIOUS,
    Sides,
    dependence_p,
    matchups,
    sides_of,
    stopping_rule,
)
from rbstats.analysis.evidence import latency_if_paced, lost_many_runs, slow_runs
from rbstats.analysis.gate import (
    Check,
    Limits,
    apply_gate,
    doubts_about,
    limits_in,
    standing_doubts,
)
from rbstats.analysis.inputs import (
    ALPHA,
    EFFECT,
    MARGIN,
    PERCENTILES,
    Arranged,
    Criteria,
    Input,
    Selection,
    arrange,
    as_list,
    check_percentiles,
)
from rbstats.analysis.metrics import find_metric, known_metrics, usual_metrics
from rbstats.analysis.objective import is_of_a_search
from rbstats.analysis.result import Entries
from rbstats.errors import UsageError
from rbstats.model.batch import Batch, all_runs, implied_per, kept_runs
from rbstats.model.findings import Finding
from rbstats.model.labels import ENDPOINT, NO_VALUE, find_label, find_labels, natural_key
from rbstats.model.metrics import Metric
from rbstats.phrases import listing, option
from rbstats.read.screening import require_runs
from rbstats.stats import power
from rbstats.stats.significance import significant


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
            another, and ``"any=5%"`` the main timings and each endpoint's mean.
            Give several in a list.
        allow: The codes of findings, such as ``"sizes-differ"``, that need not block anything.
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
    levels = check_percentiles(percentiles)
    arranged = arrange(inputs, selection, per=per, metric=metric, baseline=baseline)
    batches, findings = arranged.batches, list(arranged.findings)
    if any(map(is_of_a_search, all_runs(batches))):
        raise UsageError(
            "these runs are of a search for capacity, which gave each side other rates. Give them "
            f"to `capacity`, `plot capacity` or `report`, with {option('slo', 'p90=300ms')}."
        )
    if rule := stopping_rule(kept_runs(batches)):
        # Only an argument that was left out is the default's very object.
        alpha = rule.alpha if alpha is ALPHA else alpha
        margin = rule.margin if margin is MARGIN else margin
        metric = metric or rule.metric
        fail_if_worse = rule.fail_if_worse if fail_if_worse is None else fail_if_worse
    criteria, limits = Criteria(alpha, margin, effect), limits_in(fail_if_worse)
    allowed = as_list(allow, "allow")
    if baseline is None and (likelier := arranged.likelier_baseline):
        findings.append(Finding("baseline-assumed", first=batches[0].name, likelier=likelier))

    per = find_label(all_runs(batches), per) if per else _implied_per(batches, findings)
    pairing = find_labels(all_runs(batches), paired_by)
    pairs = matchups(_in_order(arranged, baseline, repo, findings), baseline)
    groups = {pair: list(sides_of(*pair, per, pairing, findings)) for pair in pairs}
    every = [sides for own in groups.values() for sides in own]
    metrics = _metrics(as_list(metric), every)
    gated = [*gated_metrics(limits, metrics[0], kept_runs(batches)).values()] if limits else []

    # A tag's groups are pieces of the same runs, so what is true of a run is said of them once.
    is_tag = any(run.requests and per in run.requests.tags for run in all_runs(batches))
    meant = [*arranged.by, ENDPOINT] if per == ENDPOINT else arranged.by
    wholes: list[Sides] = []
    unlike: dict[Sides, list[Finding]] = {}
    losses: dict[Sides, list[Finding]] = {}
    for pair, own in groups.items():
        findings += _unmatched(*pair, per, arranged.by)
        for whole in sides_of(*pair, None, pairing, []) if is_tag else own:
            wholes.append(whole)
            findings += (found := list(doubts_about(whole, meant, [metrics[0], *gated], alpha)))
            causes = [f for f in standing_doubts(found, allowed) if f.effect == "blocks-verdict"]
            if whole.only_describes:  # Traffic always changes, and there is no verdict to withhold.
                causes = []
            lost = [f for f in standing_doubts(found, allowed) if lost_many_runs(f)]
            for sides in own if is_tag else [whole]:
                losses[sides] = lost
                others = {each.group for each in own if per == ENDPOINT} - {sides.group}
                unlike[sides] = [f for f in causes if f.facts.get(ENDPOINT, "") not in others]

    comparisons = _compare_all(unlike, losses, [*metrics, *gated], criteria)
    findings += quality.loading_notes(batches)
    checks: list[Check] = []
    if limits:
        # A whole's checks already cover its endpoints.
        wholes += every if is_tag and per != ENDPOINT else []
        checks, hidden = checks_of(every, wholes, limits, metrics[0], criteria)
    else:
        hidden = [f for each in comparisons for f in _slow_runs(each.primary, each.sides, effect)]
    doubts = standing_doubts(findings := [*findings, *hidden], allowed)
    gate = apply_gate(checks, doubts, limits[0].share) if limits else None
    if not any(sides.usable for sides in every) and not (gate and gate.status == "failed"):
        require_runs([batch for sides in every for batch in sides.both])

    for each in comparisons:
        findings += quality.experiment_notes(each.sides, each.metric, pairing)
        findings += _verdict_notes(each)
    findings += quality.noisier_throughout([c.sides for c in comparisons], metrics[0])
    tails = dict.fromkeys([*(each.name for each in metrics), "p90", "p99"])
    findings += quality.short_run_notes([b for sides in every for b in sides.both], list(tails))
    return CompareResult(
        batches, findings, alpha, margin, effect, gate, Entries(comparisons),
        doubts, levels, per, baseline, pairing,
    )  # fmt: skip


def _implied_per(batches: Sequence[Batch], findings: list[Finding]) -> str | None:
    """Different benchmarks are not repeated runs of one, so they are never ranked together."""
    if (per := implied_per(batches)) is None or any(b.label_values(per) == [""] for b in batches):
        return None
    if not any(each.code == "matched-by-name" for each in findings):
        findings.append(Finding("per-benchmark"))
    return per


def _in_order(
    arranged: Arranged,
    baseline: str | None,
    repo: str | os.PathLike[str] | None,
    findings: list[Finding],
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
    findings += said
    return batches


def _metrics(wanted: Sequence[str], every: Sequence[Sides]) -> list[Metric]:
    runs = [run for sides in every for run in sides.runs]
    if not runs:
        require_runs(every[0].both)
    found = [find_metric(text, runs) for text in wanted] or [find_metric(None, runs)]
    name = found[0].name
    for batch in (batch for sides in every if sides.group is None for batch in sides.both):
        if batch.kept and not any(
            run.measurement(name) or run.too_short_for(name) for run in batch.kept
        ):
            raise UsageError(
                f"{batch.origin} has no {name}, only {listing(known_metrics(batch.kept), 12)}. "
                f"Choose with {option('metric')} one that both sides have; for bare numbers, "
                f"check {option('rows')} and {option('unit')}."
            )
    return found


def _unmatched(old: Batch, new: Batch, per: str | None, by: Sequence[str]) -> Iterator[Finding]:
    """What one side measured and the other did not, perhaps because it crashed."""
    names = new.label_values("benchmark")
    if per is None and (not any(names) or "benchmark" in by or names == new.variants):
        return  # There are no benchmarks, or they are the sides.
    label = per or "benchmark"
    before, after = ({value or NO_VALUE for value in b.values_of(label)} for b in (old, new))
    if per is None:
        before, after = before - {NO_VALUE}, after & before
    for key, alone in (("unmatched-groups/sides", before - after), ("new-groups", after - before)):
        if alone:
            values = sorted(alone, key=natural_key)
            yield Finding(key, old=old.name, new=new.name, label=label, values=values)


def _compare_all(
    unlike: Mapping[Sides, Sequence[Finding]],
    losses: Mapping[Sides, Sequence[Finding]],
    metrics: Sequence[Metric],
    criteria: Criteria,
) -> list[Comparison]:
    """The comparisons' primary metric is one family, and all their other metrics are another."""
    metric, alpha = metrics[0], criteria.alpha
    measured = {s: c for s in unlike if (c := measure(s, metric, s.level(alpha, len(unlike))))}
    if all(sides.budget for sides in unlike):  # Their levels have shared alpha out already.
        judged = [judge([change], criteria)[0] for change in measured.values()]
    else:
        judged = judge([*measured.values()], criteria)
    primaries = dict(zip(measured, judged, strict=True))
    others = {sides: _others(sides, metrics, alpha) for sides in unlike}
    others_judged = iter(judge([change for own in others.values() for change in own], criteria))

    comparisons = []
    for sides, causes in unlike.items():
        primary, rest = primaries.get(sides), [next(others_judged) for _ in others[sides]]
        seed_p = dependence_p(sides, metric.name) if primary else None
        seed_dependent = seed_p is not None and significant(seed_p, alpha / len(primaries))
        # The typical run can be as it was while opposite effects cancel, or a few runs are slow.
        is_uneven = seed_dependent or any(_slow_runs(primary, sides, criteria.margin))
        if primary and primary.verdict == "equivalent" and is_uneven:
            primary = replace(primary, verdict="inconclusive")
        if causes:
            primary = primary and replace(primary, verdict="not-comparable")
            rest = [replace(each, verdict="not-comparable") for each in rest]
        elif losses[sides]:
            causes = losses[sides] if primary and primary.verdict == "better" else []
            primary, rest = primary and without_a_gain(primary), [*map(without_a_gain, rest)]
        comparisons.append(
            Comparison(
                sides, criteria, metric, primary, rest, causes, seed_dependent, bool(losses[sides]),
                baseline=sides.baseline.name,
                candidate=sides.candidate.name,
                group=sides.group,
                verdict=primary.verdict if primary else "not-comparable" if causes else None,
                ratio=primary.ratio if primary else None,
                low=primary.low if primary else None,
                high=primary.high if primary else None,
                p=primary.p if primary else None,
                runs_needed=_runs_needed(primary, sides, criteria, len(primaries)),
            )
        )  # fmt: skip
    return comparisons


def _slow_runs(change: Change | None, sides: Sides, limit: float) -> Iterator[Finding]:
    if change and change.can_decide and change.worse_by <= limit:
        subject = " of ".join(filter(None, (change.metric, sides.group)))
        yield from slow_runs(change.sample, change.definition, limit, subject)


def _others(sides: Sides, asked: Sequence[Metric], alpha: float) -> list[Change]:
    """Those asked for after the first, then the usual ones that both sides have."""
    found = {metric.name: metric for metric in asked}
    for metric in usual_metrics(sides.both):
        found.setdefault(metric.name, metric)
    level = sides.level(alpha)
    return [change for each in list(found.values())[1:] if (change := measure(sides, each, level))]


def _runs_needed(
    change: Change | None, sides: Sides, criteria: Criteria, family: int
) -> int | None:
    if change is None or change.verdict not in ("too-few-runs", "inconclusive"):
        return None
    alpha = criteria.alpha / family
    if change.verdict == "too-few-runs":
        return sides.first_look(alpha) or power.fewest_runs(criteria.alpha, paired=sides.paired)
    if (noise := change.sample.noise) is None:
        return None
    return power.runs_needed(noise, math.log1p(criteria.effect), alpha, paired=sides.paired)


def _verdict_notes(comparison: Comparison) -> Iterator[Finding]:
    """The limits of a verdict."""
    sides, change, margin = comparison.sides, comparison.primary, comparison.criteria.margin
    if undirected := [each.metric for each in comparison.changes if each.direction is None]:
        ways = {way: f"{undirected[0]}:{way}" for way in ("higher", "lower")}
        yield Finding("direction-unknown", metrics=undirected, **ways)
    if change is None or comparison.unlike:
        return
    name, verdict = change.metric, change.verdict
    if comparison.seed_dependent:
        yield Finding("seed-dependent", metric=name).at(sides.title)
    if significant(change.p, change.level) and verdict not in (*DECIDED, None):
        yield Finding("adjusted-away", p=change.p).at(sides.title)
    if name == "throughput" and (latency := latency_if_paced(sides)):
        yield Finding("paced-load", latency=latency.name).at(sides.title)
    if (step := change.sample.rounding) >= margin:
        yield Finding("coarse-rounding", metric=name, step=margin if sides.group else step)
    key = "metrics-disagree" if verdict in DECIDED else "other-metric-moved"
    for way in (way for way in DECIDED if way != verdict):
        if moved := [c.metric for c in comparison.others if c.moved(margin) and c.verdict == way]:
            facts = {"metric": name, "verdict": verdict or "not judged", "way": way}
            yield Finding(key, others=moved, **facts).at(sides.title)
