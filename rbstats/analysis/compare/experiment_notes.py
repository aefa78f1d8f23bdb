"""Notes on a comparison: flaws in the experiment, and limits of the verdict."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from rbstats.analysis import quality
from rbstats.analysis.compare.comparison import Comparison
from rbstats.analysis.compare.gate import rejection_gap
from rbstats.analysis.compare.seed_check import SEED, differing_seed_notes
from rbstats.analysis.compare.sides import Sides
from rbstats.analysis.options import Standard
from rbstats.loading.identity import copies
from rbstats.model.batch import Batch
from rbstats.model.labels import as_number
from rbstats.model.notes import Note
from rbstats.model.run import Run
from rbstats.phrases import counted, listing
from rbstats.render import numbers
from rbstats.screening import no_usable_run
from rbstats.stats import mann_whitney
from rbstats.stats.significance import significant

_LOAD_LABELS = ("concurrency", "workers", "messages", "url")


def experiment_notes(
    comparison: Comparison, by: Collection[str], paired_by: Sequence[str]
) -> Iterator[Note]:
    """``by`` holds the labels in which the sides are meant to differ."""
    sides, metric = comparison.sides, comparison.metric
    yield from _rejections(sides)
    if not sides.usable:
        yield from (Note("no-usable-runs", no_usable_run(b)) for b in sides.both if not b.kept)
        return
    for batch in sides.both:
        mixed = list(quality.mixed_notes(batch, ignoring=paired_by))
        yield from mixed or quality.outlier_notes(batch, metric)
    yield from _shared_runs(sides)
    yield from _workloads(sides, by)
    yield from _tools(sides)
    if SEED not in by:
        yield from differing_seed_notes(sides)
    if comparison.seed_dependent:
        finding = f"{sides.title}: the change in {metric.name} depends on the seed."
        yield Note("seed-dependent", finding, "`rbstats seeds` shows it under each.")
    yield from _order(sides)
    if not paired_by:
        yield from quality.drift_notes(sides.both, metric)
        yield from _blocks(sides)
        yield from _unequal_noise(sides, metric.name)


def _rejections(sides: Sides) -> Iterator[Note]:
    gap, p = rejection_gap(sides)
    if abs(gap) >= 0.05 or p <= 0.05:
        counts = [f"{b.rejected_count} of {len(b.members)} in {b.name}" for b in sides.both]
        yield Note(
            "unequal-rejections",
            f"Runs were rejected unequally: {listing(counts)} ({numbers.p_is(p)}).",
            "The runs that survive may be the lucky ones: remove the cause, and record again.",
        )


def _shared_runs(sides: Sides) -> Iterator[Note]:
    if shared := copies(sides.candidate.kept, sides.baseline.kept):
        finding = f"{sides.title}: the same {counted(len(shared), 'run')} on both sides."
        yield Note("duplicate-runs", finding, "Check that the inputs are the files you meant.")


def _workloads(sides: Sides, by: Collection[str]) -> Iterator[Note]:
    differences = []
    counts = [_typical([run.request_count for run in batch.kept]) for batch in sides.both]
    if (
        counts[0]
        and counts[1]
        and abs(counts[1] / counts[0] - 1) > 0.05
        and not _same_length(sides)
    ):
        differences.append(f"{counts[1]:,.0f} requests a run against {counts[0]:,.0f}")
    for label in _LOAD_LABELS:
        old, new = (batch.label_values(label) for batch in sides.both)
        if label not in by and len(old) == len(new) == 1 and old[0] and new[0] and old != new:
            before, after = as_number(old[0]), as_number(new[0])
            if not (before and after and abs(after / before - 1) < 0.1):  # siege measures it.
                differences.append(f"{label} {new[0]} against {old[0]}")
    threads = [_typical([_thread_count(run) for run in batch.kept[:50]]) for batch in sides.both]
    if (
        all(threads)
        and threads[0] != threads[1]
        and not differences
        and not set(by) & set(_LOAD_LABELS)
    ):
        differences.append(f"{threads[1]:.0f} load threads against {threads[0]:.0f}")
    old_paths, new_paths = map(_endpoints, sides.both)
    if (
        old_paths
        and new_paths
        and "endpoint" not in by
        and _share_outside(old_paths, new_paths) > 0.1
    ):
        differences.append("different endpoints")
    sums = [{run.checksum for run in batch.kept} - {None} for batch in sides.both]
    if all(sums) and not sums[0] & sums[1]:
        differences.append("different checksums")
    if differences:
        finding = f"The workloads differ: {sides.title} has {listing(differences)}."
        yield Note("workloads-differ", finding, "Give both sides the same work.")


def _typical(values: Sequence[float | None]) -> float | None:
    return None if None in values else float(np.median(np.array(values, dtype=np.float64)))


def _same_length(sides: Sides) -> bool:
    """Tools that stop by the clock send more requests to the faster side."""
    old, new = (
        _typical(
            [
                run.request_count / rate.value
                if run.request_count and (rate := run.metrics.get("throughput")) and rate.value
                else None
                for run in batch.kept
            ]
        )
        for batch in sides.both
    )
    return bool(old and new and abs(new / old - 1) < 0.05) or any(run.partial for run in sides.runs)


def _thread_count(run: Run) -> int | None:
    totals = run.requests.thread_totals() if run.requests and not run.partial else None
    return None if totals is None else len(totals)


def _endpoints(batch: Batch) -> Counter[str]:
    counts: Counter[str] = Counter()
    for run in batch.kept:
        if run.requests is not None and "endpoint" in run.requests.tags:
            counts.update(run.requests.tags["endpoint"].tolist())
        elif "endpoint" in run.labels:
            counts[run.labels["endpoint"]] += run.request_count or 1
    return counts


def _share_outside(old: Counter[str], new: Counter[str]) -> float:
    """The share of requests that went to common endpoints which the other side never saw."""
    return max(
        sum(n for path, n in own.items() if path not in other and n >= 10) / own.total()
        for own, other in ((old, new), (new, old))
    )


def _tools(sides: Sides) -> Iterator[Note]:
    old, new = ({run.format for run in batch.kept} for batch in sides.both)
    if old != new and not old | new <= {"table", "numbers"}:
        yield Note(
            "different-tools",
            f"{sides.candidate.name} comes from {listing(sorted(new))}, and "
            f"{sides.baseline.name} from {listing(sorted(old))}.",
            "Tools time and count requests differently: measure both sides with one.",
        )


def _order(sides: Sides) -> Iterator[Note]:
    times = quality.run_times(sides.both)
    if times is None or min(map(len, times)) < 3:
        return
    apart = times[0].max() < times[1].min() or times[1].max() < times[0].min()
    if apart or mann_whitney.rank_test(*times).p <= quality.QUIET_LEVEL:
        first, second = (
            sides.both if np.median(times[0]) < np.median(times[1]) else sides.both[::-1]
        )
        yield Note(
            "not-interleaved",
            f"The sides were not interleaved: {first.name} ran {'' if apart else 'mostly '}before "
            f"{second.name}, so a change in the machine would look like a change in the code.",
            "Alternate them, as `rbstats record` does.",
        )


def _blocks(sides: Sides) -> Iterator[Note]:
    old, new = (set(batch.label_values("block")) - {""} for batch in sides.both)
    if len(old & new) > 1:
        finding = "Both sides have block labels, which this comparison does not use."
        yield Note("pairing-available", finding, "--paired-by block removes the machine's drift.")


def _unequal_noise(sides: Sides, metric: str) -> Iterator[Note]:
    few, many = sorted(sides.both, key=lambda batch: len(batch.kept))
    small, large = few.values(metric), many.values(metric)
    if 2 < len(small) <= len(large) / 1.5 and small.std(ddof=1) > 2 * large.std(ddof=1):
        yield Note(
            "unequal-noise",
            f"{few.name} has fewer runs than {many.name} and is much the noisier, which makes the "
            "test too quick to find a difference.",
            "Give both sides the same number of runs.",
        )


def verdict_notes(comparison: Comparison, standard: Standard) -> Iterator[Note]:
    sides, name = comparison.sides, comparison.metric.name
    if undirected := [f.change.metric.name for f in comparison.findings if f.verdict is None]:
        yield Note(
            "direction-unknown",
            f"No verdict on {listing(undirected)}: rbstats does not guess which way is better.",
            f"Say so with --metric {undirected[0]}:higher or --metric {undirected[0]}:lower.",
        )
    for batch in sides.both:
        lacking = [r.id for r in batch.kept if not (r.reading(name) or r.too_short_for(name))]
        if lacking:
            which = f"{counted(len(lacking), 'run')} ({listing(lacking)})"
            finding = f"{batch.name} has no {name} for {which}."
            yield Note("metric-missing", finding, "They are left out of its test.")
    if comparison.primary is None:
        return
    change, alpha = comparison.primary.change, standard.alpha
    if significant(change.test.p, alpha) and not significant(comparison.primary.p_adjusted, alpha):
        yield Note(
            "adjusted-away",
            f"{sides.title} would be significant alone ({numbers.p_is(change.test.p)}).",
            "Among several comparisons some look so by luck, so Holm's adjusted p decides; the "
            "intervals are not adjusted. To follow one up, record it again by itself.",
        )
    if change.rounding >= standard.margin:
        yield Note(
            "coarse-rounding",
            f"The format rounds {name} in steps of {numbers.percent(change.rounding)} of its "
            "value, which can hide or inflate a change, and rules out `equivalent`.",
            "Use a tool that records finer timings.",
        )
    opposite = {"better": ("worse",), "worse": ("better",)}.get(
        comparison.verdict or "", ("better", "worse")
    )
    if moved := [
        f"{f.change.metric.name} is {f.verdict}" for f in comparison.others if f.verdict in opposite
    ]:
        decided = comparison.verdict in ("better", "worse")
        yield Note(
            "metrics-disagree" if decided else "other-metric-moved",
            f"{sides.title}: {name} is {comparison.verdict or 'not judged'}, but {listing(moved)}.",
            "The primary metric decides; choose it with --metric before you look.",
        )
