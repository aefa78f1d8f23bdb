"""Notes on flaws in the experiment behind a comparison."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from rbstats.analysis import quality
from rbstats.analysis.compare.comparison import Comparison
from rbstats.analysis.compare.gate import rejection_gap
from rbstats.analysis.compare.seed_check import SEED, differing_seed_notes
from rbstats.analysis.compare.sides import Sides
from rbstats.analysis.compare.workloads import workload_notes
from rbstats.loading.identity import copies
from rbstats.model.notes import Note
from rbstats.phrases import counted, listing
from rbstats.render import numbers
from rbstats.screening import no_usable_run
from rbstats.stats import mann_whitney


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
    yield from workload_notes(sides, by)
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


def _tools(sides: Sides) -> Iterator[Note]:
    old, new = ({run.origin.format for run in batch.kept} for batch in sides.both)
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
