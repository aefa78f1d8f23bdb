"""``rbstats.sweep``: each batch's medians across its settings, its best, and its curve."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any, Unpack

import numpy as np

from rbstats.analysis import quality
from rbstats.analysis.inputs import Input, Selection, arrange
from rbstats.analysis.metrics import find_directed_metric
from rbstats.analysis.options import ALPHA, check_alpha
from rbstats.analysis.per_group import Part, parts_of
from rbstats.analysis.result import Entries
from rbstats.analysis.sweep.result import ScalabilityFit, Setting, SweepBatch, SweepResult
from rbstats.errors import UsageError
from rbstats.model import numbers
from rbstats.model.batch import Batch, implied_per, joined, kept_runs
from rbstats.model.findings import Finding, Note
from rbstats.model.labels import NO_VALUE, as_number, find_labels, group_runs, natural_key
from rbstats.model.metrics import Metric
from rbstats.model.units import Floats
from rbstats.phrases import counted, listing, option
from rbstats.read.screening import require_runs
from rbstats.stats import winner
from rbstats.stats.intervals import median_interval
from rbstats.stats.scalability import FEWEST_SETTINGS, fit_scalability

_POOR_FIT = 0.1  # The runs' typical distance from the curve.
_OVERSHOOT = 0.02  # How far the curve may rise above every run.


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
        per: A label by which to split each batch; by default ``benchmark``, where it varies.
        alpha: The chance that the truly best setting is ruled out.
        selection: ``by``, ``where``, ``rename``, ``warmup`` and the options of ``load``.

    Returns:
        A :class:`SweepResult`, whose ``batches`` each have their ``best`` and their ``settings``.

    Example:
        >>> import pandas as pd
        >>> rates = [50, 91, 90, 51, 93, 92, 49, 90, 94, 52, 95, 91, 50, 92, 89]
        >>> runs = pd.DataFrame({"run": range(15), "threads": [1, 4, 8] * 5, "throughput": rates})
        >>> (batch,) = rbstats.sweep(runs, over="threads").batches
        >>> batch.best
        {'threads': '4'}
        >>> [each.labels["threads"] for each in batch.settings if each.may_be_best]
        ['4', '8']
    """
    check_alpha(alpha)
    if not over:
        raise UsageError(
            f"{option('over')} names no label. Give the one that was varied, as in "
            f"{option('over', 'concurrency')}."
        )
    arranged = arrange(inputs, selection, per=per, metric=metric)
    require_runs(arranged.batches)
    runs = kept_runs(arranged.batches)
    labels = find_labels(runs, over)
    ranked_by = find_directed_metric(metric, runs)
    swept = _joined_if_one_setting_each(arranged.batches, labels)
    per = _implied_per(swept, labels) if per is None else per
    parts = parts_of(swept, per)
    batches, notes = [part.batch for part in parts], list(arranged.findings)
    entries = [_across_settings(part, labels, ranked_by, alpha, notes) for part in parts]
    for batch in batches:
        for setting in batch.split(labels):
            notes += quality.mixed_notes(setting.named(batch.name), ignoring=labels)
    notes += quality.loading_notes(batches)
    return SweepResult(batches, tuple(notes), list(labels), entries, ranked_by, per)


def _joined_if_one_setting_each(batches: Sequence[Batch], labels: Sequence[str]) -> Sequence[Batch]:
    """A hyperfine scan, or a file for each setting, is one sweep rather than many."""
    keys = [{tuple(run.labels.get(label) for label in labels) for run in b.kept} for b in batches]
    if len(batches) == 1 or any(len(k) > 1 for k in keys) or len(set().union(*keys)) < len(keys):
        return batches
    return [joined("all runs", batches)]


def _implied_per(batches: Sequence[Batch], labels: Sequence[str]) -> str | None:
    """Different benchmarks are different sweeps, unless each is just a name for one setting."""
    if (per := implied_per(batches)) is None:
        return None
    parts = parts_of(batches, per)
    return per if any(len(group_runs(part.batch.kept, labels)) > 1 for part in parts) else None


def _across_settings(
    part: Part, labels: Sequence[str], metric: Metric, alpha: float, notes: list[Finding]
) -> SweepBatch:
    batch = part.batch
    values = _values_by_setting(batch, labels, metric, notes)
    order = sorted(values, key=lambda setting: metric.sign * float(np.median(values[setting])))
    ranked = [values[setting] for setting in order]
    contenders = winner.count_contenders(ranked, metric.sign, alpha)
    settings = []
    for setting, own in values.items():
        rank = order.index(setting) + 1
        if rank == 1:
            median = winner.winners_interval(own, len(values), metric.sign, alpha)
        else:
            median = median_interval(own, alpha)
        named = dict(zip(labels, setting, strict=True))
        ends = median.low, median.high, median.confidence
        may_be_best = rank <= contenders
        settings.append(Setting(named, len(own), median.estimate, *ends, rank, may_be_best, own))
    can_tell = winner.can_rule_out(ranked, alpha)
    if len(settings) == 1:
        finding = f"{batch.name} has one value of {listing(labels)}, so there is nothing to rank."
        notes.append(Note("too-few-points", finding, "Record it at several."))
    elif not can_tell:
        finding = f"{batch.name} has too few runs at each setting to tell any from the best."
        notes.append(Note("too-few-runs", finding, "Record five or more runs at each."))
    fits = len(labels) == 1 and len(settings) > 1 and metric.name == "throughput"
    fit = _fit(batch.name, settings, metric, notes) if fits else None
    return SweepBatch(*part, Entries(settings), fit, metric, can_tell)


def _values_by_setting(
    batch: Batch, labels: Sequence[str], metric: Metric, notes: list[Finding]
) -> dict[tuple[str, ...], Floats]:
    groups = group_runs(batch.members, labels)
    values = {}
    for setting in sorted(groups, key=_by_size):
        if all(setting) and len(own := batch.with_runs(groups[setting]).values(metric.name)):
            values[setting] = own
        else:
            where = ", ".join(f"{k} {v or NO_VALUE}" for k, v in zip(labels, setting, strict=True))
            finding = f"{batch.name} has no usable {metric.name} at {where}."
            notes.append(Note("setting-missing", finding, "It is left out of the ranking."))
    if not values:
        raise UsageError(
            f"{batch.origin}: no usable run has both {listing(labels)} and {metric.name}. Leave "
            f"this batch out, or change {option('over')} or {option('metric')}."
        )
    return values


def _by_size(setting: tuple[str, ...]) -> list[tuple[float, Any]]:
    """A concurrency of 2.98 comes before 3.1, and numbers before words."""
    return [(np.inf if (n := as_number(v)) is None else n, natural_key(v)) for v in setting]


def _fit(
    name: str, settings: Sequence[Setting], metric: Metric, notes: list[Finding]
) -> ScalabilityFit | None:
    usable = [each for each in settings if (each._number or 0) > 0 and each._values.min() > 0]
    if (distinct := len({each._number for each in usable})) < FEWEST_SETTINGS:
        if usable:
            finding = (
                f"{name} has too few points for a scalability fit: "
                f"{counted(distinct, 'setting')}, and it needs {FEWEST_SETTINGS}."
            )
            notes.append(Note("too-few-points", finding, "Record more settings."))
        return None
    load = np.concatenate([np.full(each.runs, each._number) for each in usable])
    throughput = np.concatenate([each._values for each in usable])
    law = fit_scalability(load, throughput)
    misfits = list(_misfits(name, law.scatter, law.top, float(throughput.max()), metric.unit))
    notes += [Note("poor-fit", each, "Trust the medians rather than the fit.") for each in misfits]
    return ScalabilityFit(**asdict(law), _is_poor=bool(misfits))


def _misfits(name: str, scatter: float, top: float, best_run: float, unit: str) -> Iterator[str]:
    if scatter > _POOR_FIT:
        yield f"The runs of {name} lie {numbers.percent(round(scatter, 2))} from its curve."
    if top > best_run * (1 + _OVERSHOOT):
        yield (
            f"The curve of {name} rises to {numbers.quantity(top, unit)}, but no run passed "
            f"{numbers.quantity(best_run, unit)}."
        )
