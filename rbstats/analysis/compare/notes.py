"""Notes on comparisons: flaws in the experiment, and the limits of its verdicts."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from statistics import median

import numpy as np

from rbstats.analysis import quality
from rbstats.analysis.compare.change import DECIDED
from rbstats.analysis.compare.comparison import Comparison
from rbstats.analysis.compare.same_work import baseline_rejection_notes
from rbstats.analysis.compare.seed_check import SEED, differing_seed_notes
from rbstats.analysis.compare.sides import Sides
from rbstats.analysis.compare.workloads import latency_if_paced, workload_notes
from rbstats.analysis.metrics import ask_direction
from rbstats.analysis.options import Criteria
from rbstats.model import numbers
from rbstats.model.batch import Batch
from rbstats.model.findings import Finding, Note
from rbstats.phrases import counted, listing, option
from rbstats.read.identity import copies
from rbstats.read.screening import no_usable_run
from rbstats.stats import mann_whitney
from rbstats.stats.significance import significant


def notes_on(
    comparisons: Sequence[Comparison],
    criteria: Criteria,
    by: Collection[str],
    paired_by: Sequence[str],
) -> Iterator[Finding]:
    """``by`` holds the labels in which the sides are meant to differ."""
    for comparison in comparisons:
        yield from baseline_rejection_notes(comparison.sides)
        yield from workload_notes(comparison.sides, by)
        yield from _experiment(comparison, by, paired_by)
        yield from _missing_metrics(comparison)
        yield from _verdict(comparison, criteria)
    yield from _noisier_throughout(comparisons)


def _experiment(
    comparison: Comparison, by: Collection[str], paired_by: Sequence[str]
) -> Iterator[Finding]:
    sides, metric = comparison.sides, comparison.metric
    if not sides.usable:
        yield from (Note("no-usable-runs", no_usable_run(b)) for b in sides.both if not b.kept)
        return
    for batch in sides.both:
        mixed = list(quality.mixed_notes(batch, ignoring=paired_by))
        yield from mixed or quality.outlier_notes(batch, metric, sides.group)
        yield from _slices(batch)
    yield from _shared_runs(sides)
    yield from _tools(sides)
    yield from _provenance(sides)
    if SEED not in by:
        yield from differing_seed_notes(sides)
    if comparison.seed_dependent:
        finding = f"{sides.title}: the change in {metric.name} depends on the seed."
        yield Note("seed-dependent", finding, "`rbstats seeds` shows it under each.")
    yield from _order(sides)
    if not sides.paired:
        yield from quality.drift_notes(sides.both, metric)
        yield from _blocks(sides)
        yield from _unequal_noise(sides, metric.name)


def _slices(batch: Batch) -> Iterator[Finding]:
    """Runs that follow one another with no pause for a restart were cut from one log."""
    clocks = [run.requests.clock for run in batch.kept if run.requests]
    known = sorted(
        (np.sort(c) for c in clocks if c is not None and len(c) > 10), key=lambda c: c[0]
    )
    if len(known) < 2 or any(run.origin.design or run.measured.partial for run in batch.kept):
        return
    longest_pause = median(float(np.diff(clock).max()) for clock in known)
    if all(-1 <= later[0] - earlier[-1] <= longest_pause for earlier, later in pairwise(known)):
        yield Note(
            "log-slices",
            f"The runs of {batch.name} follow one another without a pause, like slices of one log.",
            "Slices share a process, so they count as one run, and a verdict from them is often a "
            "false alarm. Restart the server for each run.",
        )


def _provenance(sides: Sides) -> Iterator[Finding]:
    """The sides should differ in one thing, and never in the machine."""
    facts = {
        name: [{getattr(run.origin, name) for run in batch.kept} - {""} for batch in sides.both]
        for name in ("machine", "ruby", "commit", "command")
    }
    differing = {name for name, (old, new) in facts.items() if old and new and old != new}
    designs = {run.origin.design for run in sides.runs}
    planned = [design for design in designs if design]
    if None not in designs and len({design.recording for design in planned}) == 1:
        differing -= {name for design in planned for name in design.varied}
        if len(sizes := sorted({design.blocks for design in planned})) > 1:
            yield Note(
                "size-changed",
                f"The number of blocks was changed during the recording ({listing(sizes)}).",
                "If that was done after a look at the result, a false alarm is likelier than it "
                'seems. `until = "decided"` stops early without that cost.',
            )
    else:
        # Recorded apart, any one of these may be the very thing that is being compared.
        is_recorded = None not in designs and {"ruby", "commit"} <= differing
        differing -= {"command"} if is_recorded else {"ruby", "commit", "command"}
    for name in (name for name in facts if name in differing):
        old, new = (listing(sorted(values), 2) for values in facts[name])
        yield Note(
            "provenance-differs",
            f"The {name} differs: {sides.baseline.name} has {old}, and {sides.candidate.name} "
            f"has {new}.",
            "Unless that is what you are comparing, record both sides alike.",
        )


def _shared_runs(sides: Sides) -> Iterator[Finding]:
    if shared := copies(sides.candidate.kept, sides.baseline.kept):
        finding = f"{sides.title}: the same {counted(len(shared), 'run')} on both sides."
        yield Note("duplicate-runs", finding, "Check that the inputs are the files you meant.")


def _tools(sides: Sides) -> Iterator[Finding]:
    old, new = ({run.origin.format for run in batch.kept} for batch in sides.both)
    if old != new and not old | new <= {"table", "numbers"}:
        remedy = "Tools time and count requests differently: measure both sides with one."
        if old | new == {"wrk", "wrk2"}:
            remedy = "Only wrk2 corrects its latencies for stalls: measure both sides with one."
        yield Note(
            "different-tools",
            f"{sides.candidate.name} comes from {listing(sorted(new))}, and "
            f"{sides.baseline.name} from {listing(sorted(old))}.",
            remedy,
        )


def _order(sides: Sides) -> Iterator[Finding]:
    times = quality.run_times(sides.both)
    if times is None or min(map(len, times)) < 3 or sides.runs[0].measured.window:
        return
    apart = times[0].max() < times[1].min() or times[1].max() < times[0].min()
    if apart or mann_whitney.rank_test(*times).p <= quality.QUIET_LEVEL:
        first, second = sides.both if median(times[0]) < median(times[1]) else sides.both[::-1]
        yield Note(
            "not-interleaved",
            f"The sides were not interleaved: {first.name} ran {'' if apart else 'mostly '}before "
            f"{second.name}, so a change in the machine would look like a change in the code.",
            "Alternate them, as `rbstats record` does.",
        )


def _blocks(sides: Sides) -> Iterator[Finding]:
    old, new = (set(batch.label_values("block")) - {""} for batch in sides.both)
    if len(old & new) > 1:
        finding = "Both sides have block labels, which this comparison does not use."
        remedy = f"{option('paired_by', 'block')} removes the machine's drift."
        yield Note("pairing-available", finding, remedy)


def _unequal_noise(sides: Sides, metric: str) -> Iterator[Finding]:
    few, many = sorted(sides.both, key=lambda batch: len(batch.kept))
    small, large = few.values(metric), many.values(metric)
    if 2 < len(small) <= len(large) / 1.5 and small.std(ddof=1) > 2 * large.std(ddof=1):
        yield Note(
            "unequal-noise",
            f"{few.name} has fewer runs than {many.name} and is much the noisier, which makes the "
            "test too quick to find a difference.",
            "Give both sides the same number of runs.",
        )


def _noisier_throughout(comparisons: Sequence[Comparison]) -> Iterator[Finding]:
    """Relabelling runs assumes that the sides are equally noisy, which matters in a family."""
    tested = [
        c for c in comparisons if c.primary and c.primary.change.can_decide and not c.sides.paired
    ]
    samples = [c.primary.change.sample.on_log_scale() for c in tested if c.primary]
    spreads = [
        (s.old.std(ddof=1), s.new.std(ddof=1)) for s in samples if min(len(s.old), len(s.new)) > 2
    ]
    ratios = [math.log(new / old) for old, new in spreads if old and new]
    if len(ratios) < 3:
        return
    independent = 1 if tested[0].sides.runs[0].measured.partial else len(ratios)
    error = math.sqrt(1 / max(min(len(samples[0].old), len(samples[0].new)) - 1, 1) / independent)
    if abs(typical := median(ratios)) > max(math.log(2), 3 * error):
        yield Note(
            "unequal-noise",
            f"{tested[0].sides.both[typical > 0].name} is about {math.exp(abs(typical)):.1f} times "
            "as noisy throughout, which makes a false alarm among several comparisons likelier.",
            "Record both sides on the same machine, taking turns.",
        )


def _missing_metrics(comparison: Comparison) -> Iterator[Finding]:
    name = comparison.metric.name
    if undirected := [f.change.metric.name for f in comparison.judgements if f.verdict is None]:
        finding = (
            f"No verdict on {listing(undirected)}: rbstats does not guess which way is better."
        )
        yield Note("direction-unknown", finding, ask_direction(undirected[0]))
    for batch in comparison.sides.both:
        lacking = [r.id for r in batch.kept if not (r.reading(name) or r.too_short_for(name))]
        if lacking:
            which = f"{counted(len(lacking), 'run')} ({listing(lacking)})"
            finding = f"{batch.name} has no {name} for {which}."
            yield Note("metric-missing", finding, "They are left out of its test.")


def _verdict(comparison: Comparison, criteria: Criteria) -> Iterator[Finding]:
    if comparison.primary is None:
        return
    sides, name, change = comparison.sides, comparison.metric.name, comparison.primary.change
    if significant(change.test.p, change.level) and comparison.verdict not in (*DECIDED, None):
        yield Note(
            "adjusted-away",
            f"{sides.title} would be significant alone ({numbers.p_is(change.test.p)}).",
            "Among several comparisons some look so by luck, so the adjusted p decides; the "
            "intervals are not adjusted. To follow one up, record it again by itself.",
        )
    if name == "throughput" and (latency := latency_if_paced(sides)):
        yield Note(
            "paced-load",
            f"{sides.title}: the latency moved and the throughput did not, so the load tool set "
            "the pace.",
            f"Judge the latency, with {option('metric', latency.name)}. A gate holds it to its "
            "limit too.",
        )
    if change.rounding >= criteria.margin:
        step = numbers.percent(change.rounding if sides.group is None else criteria.margin)
        steps = f"{step} of its value" if sides.group is None else f"{step} or more in some groups"
        yield Note(
            "coarse-rounding",
            f"The format rounds {name} in steps of {steps}, which can hide or inflate a change, "
            "and rules out `equivalent`.",
            "Use a tool that records finer timings.",
        )
    moved = [
        f"{each.change.metric.name} is {each.verdict}"
        for each in comparison.others
        if each.moved(criteria) and each.verdict != comparison.verdict
    ]
    if moved:
        yield Note(
            "metrics-disagree" if comparison.verdict in DECIDED else "other-metric-moved",
            f"{sides.title}: {name} is {comparison.verdict or 'not judged'}, but {listing(moved)}.",
            f"The primary metric decides; choose it with {option('metric')} before you look.",
        )
