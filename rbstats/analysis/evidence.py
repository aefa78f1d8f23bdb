"""The evidence for the gate's claims. Each function gives what, in two sides, speaks against one.

A server that answers with errors, redirects or empty pages is often quick.
"""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import numpy as np

from rbstats.analysis.compare.sides import SEED, Sample, Sides
from rbstats.analysis.metrics import known_metrics, metric_named
from rbstats.analysis.quality import findings_of
from rbstats.model.batch import Batch
from rbstats.model.findings import Finding
from rbstats.model.labels import CONTENT_TYPE, ENDPOINT, as_number, natural_key
from rbstats.model.metrics import Metric, column_and_statistic, describes_requests
from rbstats.model.run import Run
from rbstats.model.units import SECONDS, Floats
from rbstats.read.screening import answers_by_status, copies, errors_checked
from rbstats.stats import mann_whitney
from rbstats.stats.diagnostics import far_above, fisher_exact
from rbstats.stats.significance import significant

Findings = Iterator[Finding]
_Counts = Sequence[Mapping[str, int]]

_STANDARD_ERRORS = 4  # How far apart two shares or means must be before that is surely not chance.
_A_FEW_BYTES = 64  # A longer name, token or time stamp in an answer.
_TOO_GOOD = 50  # Units are 60 or 1,000 times apart, and real gains seldom are.
_RUNS_SAMPLED = 50  # Counting a run's threads takes a pass over its requests.


class Asked(NamedTuple):
    """The labels in which the sides are meant to differ, and the metrics that will decide."""

    meant: Collection[str]
    metrics: Sequence[Metric]
    alpha: float


def _about(sides: Sides, key: str, /, **facts: object) -> Finding:
    finding = Finding(key, old=sides.baseline.name, new=sides.candidate.name, **facts)
    return finding.at(sides.group) if sides.group else finding


# Every input was read in the only way that it can be.


def guessed_units(sides: Sides, asked: Asked) -> Findings:
    """A unit that both sides lack cancels out. Where only one does, the guess makes the change."""

    def guesses(batch: Batch) -> set[tuple[str, str]]:
        found = (each for each in findings_of([batch]) if each.code == "column-unit-assumed")
        return {(each.facts["metric"], each.facts["unit"]) for each in found if each.facts}

    deciding = {column_and_statistic(each.name)[0] for each in asked.metrics}
    for name in sorted({name for name, _ in guesses(sides.baseline) ^ guesses(sides.candidate)}):
        could_decide = name in deciding or describes_requests(name)
        if could_decide and all(batch.measurements(name) for batch in sides.both):
            yield _about(sides, "reading-ambiguous/unit", metric=name)


# Every run is accounted for.


def rejections(sides: Sides, asked: Asked) -> Findings:
    (before, old_runs), (after, new_runs) = ((b.rejected_count, len(b.members)) for b in sides.both)
    gap, p = after / new_runs - before / old_runs, fisher_exact(before, old_runs, after, new_runs)
    facts = {"before": before, "old_runs": old_runs, "after": after, "new_runs": new_runs}
    if gap > 0:
        reasons = sorted({why.code for _, why in sides.candidate.rejections})
        all_broken = gap == 1 and not {"unreadable", "empty"} & set(reasons)
        case = "surely" if all_broken or significant(p, asked.alpha) else "perhaps"
        yield _about(sides, f"unequal-rejections/{case}", reasons=reasons, **facts)
    elif gap <= -0.05 or (gap < 0 and p <= asked.alpha):
        yield _about(sides, "baseline-rejections", **facts)


def lost_many_runs(finding: Finding) -> bool:
    """Whether it says that the candidate lost over a fifth more of its runs than the baseline."""
    if finding.code != "unequal-rejections" or finding.stored:  # A stored one has only its words.
        return False
    facts = finding.facts
    gap = Fraction(facts["after"], facts["new_runs"]) - Fraction(facts["before"], facts["old_runs"])
    return gap > Fraction(1, 5)


def missing_runs(sides: Sides, _: Asked) -> Findings:
    """A run that crashed may leave no file or row. hyperfine chooses its own number of runs."""
    before, after = (len(batch.members) for batch in sides.both)
    is_planned = any(run.origin.format != "hyperfine" for run in sides.runs)
    if after <= 0.95 * before and is_planned and not sides.only_describes:
        yield _about(sides, "runs-missing", before=before, after=after)
    kept = len(sides.candidate.kept)
    if sides.pairs is not None and (alone := kept - len(sides.pairs)) > kept / 3:
        yield _about(sides, "unpaired-runs", alone=alone, runs=kept)


def missing_metrics(sides: Sides, asked: Asked) -> Findings:
    """Runs of the candidate that were kept, yet give the test nothing to go by."""

    def lacks(run: Run, name: str) -> bool:
        if (measurement := run.measurement(name)) is None:
            return not run.too_short_for(name)
        return name in ("throughput", "time") and measurement.value == 0

    old_runs, runs = (len(batch.kept) for batch in sides.both)
    for name in dict.fromkeys(metric.name for metric in asked.metrics):
        before, after = (sum(lacks(run, name) for run in batch.kept) for batch in sides.both)
        if after / runs > before / old_runs:
            yield _about(sides, "metric-missing/runs", lacking=after, runs=runs, metric=name)


# The sides are different runs.


def shared_runs(sides: Sides, asked: Asked) -> Findings:
    if shared := copies(sides.candidate.kept, sides.baseline.kept):
        yield _about(sides, "same-runs/files", runs=len(shared))
        return
    if all(run.origin.design for run in sides.runs):
        return  # We measured them ourselves.
    for metric in (each for each in asked.metrics[:1] if each.unit):
        old, new = (sorted(batch.values(metric.name).tolist()) for batch in sides.both)
        if old == new and len(set(old)) > 3:
            yield _about(sides, "same-runs/values", runs=len(old), metric=metric.name)


def slices(sides: Sides, _: Asked) -> Findings:
    """Runs that follow one another with no pause for a restart were cut from one log."""
    if any(run.origin.design or run.measured.partial for run in sides.runs):
        return
    old, new = sides.both
    for names, runs in (([old.name], old.kept), ([new.name], new.kept), ([], sides.runs)):
        clocks = (run.requests.clock for run in runs if run.requests)
        known = sorted((np.sort(c) for c in clocks if c is not None and len(c) > 10), key=min)
        if len(known) > 2 or (names and len(known) == 2):
            longest_pause = median(float(np.diff(clock).max()) for clock in known)
            if all(-1 <= b[0] - a[-1] <= longest_pause for a, b in pairwise(known)):
                yield Finding("log-slices", names=names or [old.name, new.name])


# They did the same work.


def load(sides: Sides, asked: Asked) -> Findings:
    """The number of users, the size of the task, keep-alive, and a fixed rate."""
    found = list(_unequal_load_labels(sides, asked.meant))
    if not found and not {"concurrency", "threads", "workers"} & set(asked.meant):
        old, new = (_median_of(batch.kept[:_RUNS_SAMPLED], _thread_count) for batch in sides.both)
        if old and new and not _within(0.1, old, new):
            found.append(_about(sides, "workloads-differ/threads", before=old, after=new))
    yield from found or (() if asked.meant else _more_in_flight(sides))
    reused = [set(b.label_values("keep_alive")) - {"", "false", "no", "0"} for b in sides.both]
    if "keep_alive" not in asked.meant and bool(reused[0]) != bool(reused[1]):
        yield _about(sides, "workloads-differ/keep-alive", only=sides.both[bool(reused[1])].name)
    paced = [run.measured.fixed_rate for run in sides.runs]
    before, after = sides.values("throughput") if all(paced) else (np.empty(0), np.empty(0))
    if len(before) and len(after) and "rate" not in asked.meant:
        rates = float(np.median(before)), float(np.median(after))
        is_apart = after.max() < before.min() or before.max() < after.min()
        if is_apart and min(rates) < 0.95 * max(rates):
            yield _about(sides, "rates-differ", before=rates[0], after=rates[1])


def _more_in_flight(sides: Sides) -> Findings:
    """Most tools do not state their users. Under one load, rate and latency never rise together."""
    rates, means = sides.sample("throughput"), sides.sample("mean")
    if not all(map(len, (rates.old, rates.new, means.old, means.new))):
        return
    rose = all(each.new.min() > 1.1 * each.old.max() for each in (rates, means))
    if rose or all(each.old.min() > 1.1 * each.new.max() for each in (rates, means)):
        before = float(np.median(rates.old) * np.median(means.old))  # Little's law.
        after = float(np.median(rates.new) * np.median(means.new))
        yield _about(sides, "workloads-differ/in-flight", before=before, after=after)


def latency_if_paced(sides: Sides) -> Metric | None:
    """The latency to go by, if the load tool and not the server set the throughput.

    With a fixed number of users, throughput falls as latency rises (Little's law). A summary
    cannot show that its load was paced, but two sides on which only the latency moves do.
    """
    name = next((n for n in ("mean", "p50") if sides.baseline.measurements(n)), "mean")
    rates, means = sides.sample("throughput"), sides.sample(name)
    if not (len(rates.old) == len(means.old) > 0 and len(rates.new) == len(means.new) > 0):
        return None
    if not (rates.is_positive and means.is_positive) or any(_unequal_load_labels(sides)):
        return None
    rate, mean = (abs(math.log(median(x.new) / median(x.old))) for x in (rates, means))
    if mean <= 0.03 or rate >= mean / 4:
        return None
    waiting = mann_whitney.rank_test(rates.old * means.old, rates.new * means.new)
    return Metric(name, SECONDS, "lower") if waiting.p <= 0.05 or mean > 0.2 else None


def _unequal_load_labels(sides: Sides, meant: Collection[str] = ()) -> Findings:
    def has_no_match(value: str, others: Sequence[str]) -> bool:
        # siege measures its concurrency, so no two runs agree.
        near = (_within(0.1, as_number(value), as_number(other)) for other in others)
        return value not in others and not any(near)

    for label in (label for label in ("concurrency", "messages") if label not in meant):
        old, new = ([x for x in batch.label_values(label) if x] for batch in sides.both)
        odd = [*(has_no_match(x, new) for x in old), *(has_no_match(x, old) for x in new)]
        if old and new and any(odd):
            yield _about(sides, "workloads-differ/label", label=label, before=old, after=new)


def lengths(sides: Sides, asked: Asked) -> Findings:
    """Tools stop by a count or by the clock. When neither agrees, one side was cut short."""
    old, new = (_median_of(batch.kept, lambda run: run.request_count) for batch in sides.both)
    if old and new and not _within(0.2, old, new) and not asked.meant:
        durations = (_median_of(batch.kept, _duration) for batch in sides.both)
        if not _within(0.2, *durations) and not any(run.measured.partial for run in sides.runs):
            yield _about(sides, "lengths-differ", before=old, after=new)


def conditions(sides: Sides, asked: Asked) -> Findings:
    """The tool and the seeds, and whether the candidate's errors could have shown."""
    old, new = ({run.origin.format for run in batch.kept} for batch in sides.both)
    if old != new and not old | new <= {"table", "numbers"}:
        yield _about(sides, "different-tools", before=sorted(old), after=sorted(new))
    elif all(map(errors_checked, sides.baseline.kept)) and not all(map(errors_checked, sides.runs)):
        yield _about(sides, "errors-hidden")
    if SEED not in asked.meant:
        yield from differing_seeds(sides)


def differing_seeds(sides: Sides) -> Findings:
    old, new = ({run.labels.get(SEED, "") for run in b.members} - {""} for b in sides.both)
    fresh_each_run = len(old) + len(new) == sum(len(batch.members) for batch in sides.both) > 6
    if old and new and old != new and not fresh_each_run:
        before, after = (sorted(seeds, key=natural_key) for seeds in (old, new))
        yield _about(sides, "seeds-differ", before=before, after=after)


def provenance(sides: Sides, asked: Asked) -> Findings:
    """The sides should differ in one thing, and never in the machine."""
    facts = {
        name: [{getattr(run.origin, name) for run in batch.kept} - {""} for batch in sides.both]
        for name in ("machine", "ruby", "commit", "command")
    }
    differing = {name for name, (old, new) in facts.items() if old and new and not new <= old}
    designs = [design for run in sides.runs if (design := run.origin.design)]
    if len(designs) < len(sides.runs):
        # A tool's own variants may well be Rubies, while a table's column is a mere record.
        is_table = all(run.origin.format == "table" for run in sides.runs)
        differing &= {"machine", "ruby"} if is_table else {"machine"}
    elif len({design.recording for design in designs}) == 1:
        differing -= {name for design in designs for name in design.varied}
    else:  # Recorded apart, any one of these may be the very thing that is being compared.
        differing -= {"command"} if {"ruby", "commit"} <= differing else facts.keys() - {"machine"}
    chosen = [{batch.name, *(v for x in asked.meant for v in batch.label_values(x))}
              for batch in sides.both]  # fmt: skip
    for name in (name for name in facts if name in differing):
        old, new = facts[name]
        if not (old <= chosen[0] and new <= chosen[1]):
            yield _about(
                sides, "provenance-differs", what=name, before=sorted(old), after=sorted(new)
            )


def endpoints(sides: Sides, asked: Asked) -> Findings:
    old, new = ([_requests_by_endpoint(run) for run in batch.kept] for batch in sides.both)
    if not (all(old) and all(new)) or {ENDPOINT, "url"} & set(asked.meant):
        return
    moved = _unequal_shares(old, new)
    gaps = [after - before for before, after in moved.values()]
    went_elsewhere = max(sum(gap for gap in gaps if gap > 0), -sum(gap for gap in gaps if gap < 0))
    # However rare, an endpoint that every run of the baseline reached is part of the load.
    regular = set(old[0]).intersection(*old) if len(old) > 3 else set()
    vanished = sorted(regular.difference(*new)) or [
        name for name, (before, after) in moved.items() if not after and before >= 0.02
    ]
    if vanished:
        yield _about(sides, "endpoints-differ/gone", names=vanished)
    elif went_elsewhere > 0.1 or (moved and _change_from_the_mix(sides) > 0.02):
        name = max(moved, key=lambda name: abs(moved[name][1] - moved[name][0]))
        before, after = moved[name]
        yield _about(sides, "endpoints-differ/mix", name=name, before=before, after=after)


def statuses(sides: Sides, _: Asked) -> Findings:
    """Of each endpoint too, as one page may be too small a share of the whole to show there."""
    old, new = ([answers_by_status(run) for run in batch.kept] for batch in sides.both)
    codes = {code for counts in (*old, *new) for code in counts}
    if not (all(old) and all(new)) or len(codes) < 2:
        return
    if not all(map(str.isdigit, codes)):
        old, new = ([_by_class(counts) for counts in side] for side in (old, new))
    listed = _by_endpoint(sides, lambda run: run.requests and run.requests.status)
    moved = {}
    for name, both in listed.items():
        before, after = (Counter(map(str, each.tolist())) for each in both)
        if name and min(map(len, both)) > 3 and (facts := _moved_status([before], [after])):
            moved[name] = facts
    if len(moved) in (0, len(listed)) and (facts := _moved_status(old, new)):
        yield _about(sides, "statuses-differ/whole", **facts)
        return
    for name, facts in moved.items():
        yield _about(sides, "statuses-differ/endpoint", endpoint=name, **facts)


def only_redirects(sides: Sides, _: Asked) -> Findings:
    """Sides that both send every request to a login page agree, whatever their code does."""
    if any(run.outcome.unexpected is not None for run in sides.runs):
        return  # The experiment says what it expects.
    answers = sum((Counter(answers_by_status(run)) for run in sides.runs), Counter[str]())
    moved = sum(count for code, count in answers.items() if code[0] == "3" and code != "304")
    if moved > 0.9 * answers.total():
        yield Finding("only-redirects", share=moved / answers.total())


def sizes(sides: Sides, _: Asked) -> Findings:
    """Of each endpoint's answers where requests have sizes, and else of each run's mean answer."""
    if len({run.origin.format for run in sides.runs}) > 1:
        return  # Some tools count the headers too.
    listed = _by_endpoint(sides, lambda run: run.requests and run.requests.size)
    for name, (old, new) in listed.items():
        if min(len(old), len(new)) > 3 and (facts := _moved_size(old, new, fewest=10)):
            case = "endpoint" if name else "whole"
            yield _about(sides, f"sizes-differ/{case}", endpoint=name or None, **facts)
    means = [[run.outcome.answer_size for run in batch.kept] for batch in sides.both]
    if not listed and None not in (*means[0], *means[1]):
        old, new = (np.array(each, np.float64) for each in means)
        if facts := _moved_size(old, new, fewest=1):
            yield _about(sides, "sizes-differ/whole", **facts)


def content_types(sides: Sides, _: Asked) -> Findings:
    found: dict[str, tuple[set[str], set[str]]] = defaultdict(lambda: (set(), set()))
    for side, batch in enumerate(sides.both):
        for tags in (run.requests.tags for run in batch.kept if run.requests):
            if CONTENT_TYPE in tags and ENDPOINT in tags:
                for name, kind in set(zip(tags[ENDPOINT], tags[CONTENT_TYPE], strict=True)):
                    found[name][side].add(kind or "no type")
    for name, (old, new) in sorted(found.items()):
        if old and new and old != new:
            yield _about(
                sides, "types-differ", endpoint=name, before=sorted(old), after=sorted(new)
            )


def twins(sides: Sides, _: Asked) -> Findings:
    """With one user, both sides got the very same requests, so each answer has a twin.

    That shows what is too rare to move a share, or is lost among answers of many sizes.
    """
    if not sides.pairs or not all(_are_twins(*pair) for pair in sides.pairs):
        return
    old_runs, new_runs = zip(*sides.pairs, strict=True)
    paired = Sides(sides.baseline.with_runs(old_runs), sides.candidate.with_runs(new_runs))
    statuses = _by_endpoint(paired, lambda run: run.requests and run.requests.status)
    for name, (old, new) in statuses.items():
        if len(at := np.flatnonzero(old != new)):
            facts = {"before": int(old[at[0]]), "after": int(new[at[0]]), "answers": len(old)}
            yield _about(sides, "statuses-differ/twins", endpoint=name, count=len(at), **facts)
    sizes = _by_endpoint(paired, lambda run: run.requests and run.requests.size)
    for name, (old, new) in (each for each in sizes.items() if len({*map(len, each[1])}) == 1):
        rarer, commoner = sorted((_is_below(old, new), _is_below(new, old)), key=np.sum)
        if commoner.sum() - rarer.sum() > _STANDARD_ERRORS * math.sqrt(
            commoner.sum() + rarer.sum()
        ):
            before, after = (float(np.median(each[commoner])) for each in (old, new))
            yield _about(sides, "sizes-differ/endpoint", endpoint=name, before=before, after=after)


def _are_twins(old: Run, new: Run) -> bool:
    if not (old.origin.design and old.requests and new.requests and ENDPOINT in old.requests.tags):
        return False
    is_alone = old.labels.get("concurrency") == new.labels.get("concurrency") == "1"
    asked = old.requests.tags[ENDPOINT], new.requests.tags.get(ENDPOINT, ())
    return is_alone and old.outcome.workload == new.outcome.workload and np.array_equal(*asked)


def competing_boots(sides: Sides, asked: Asked) -> Findings:
    """The slower of two boots has the machine to itself at the end, and so catches up."""
    competed = any(run.origin.design and run.origin.design.booted_together for run in sides.runs)
    if competed and any(metric.name == "startup" for metric in asked.metrics):
        yield Finding("boots-competed")


def checksums(sides: Sides, _: Asked) -> Findings:
    """Which side is right, only the user knows."""
    old, new = ({run.outcome.checksum or None for run in batch.kept} for batch in sides.both)
    if (None in old) != (None in new):
        yield _about(sides, "checksums-differ/one-sided", lacking=sides.both[None in new].name)
        return
    old_results, new_results = (
        {(run.outcome.workload, run.outcome.checksum) for run in batch.kept} for batch in sides.both
    )
    workloads = {workload for workload, _ in old_results}
    if not old & new or any(x[0] in workloads for x in new_results - old_results):
        yield _about(sides, "checksums-differ/values")


def unknown_counts(sides: Sides, _: Asked) -> Findings:
    """Under any name, failures are 0 while all is well, and a share of successes is 1 or 100."""
    tables = [run for run in sides.runs if run.origin.format == "table"]
    for name in known_metrics(tables):
        old, new = sides.values(name)
        if not len(old) or np.ptp(old) or metric_named(name, tables).direction:
            continue
        if old[0] in (0, 1, 100) and (new < old[0] if old[0] else new > 0).any():
            case = "success" if old[0] else "errors"
            yield _about(sides, f"counts-differ/{case}", name=name, value=float(old[0]))


def plausible_gain(sides: Sides, asked: Asked) -> Findings:
    """A side that did no work, or wrote seconds under `ms`, leaves no other trace."""
    for metric in (each for each in asked.metrics if each.direction and each.unit):
        sample = sides.sample(metric.name)
        if len(sample.old) and len(sample.new) and sample.is_positive:
            times = float(np.median(sample.old) / np.median(sample.new)) ** metric.sign
            if times >= _TOO_GOOD:
                yield _about(sides, "too-good", metric=metric.name, times=times)


# No interval hides a minority of slow runs.


def slow_runs(sample: Sample, metric: Metric, limit: float, subject: str) -> Findings:
    """An interval is about the typical run, and says nothing of a few that are far slower.

    One such run is forgiven, as something else may have had the machine.
    """
    if not sample.is_positive or metric.direction is None:
        return
    old, new = (metric.sign * np.log(values) for values in (sample.old, sample.new))
    old, new = (
        (old - new, new - old) if sample.paired else (old - np.median(old), new - np.median(old))
    )
    before, after = (far_above(side, np.abs(old), math.log1p(limit)) for side in (old, new))
    usual = 1.0 if sample.paired else np.exp(old).mean()
    is_minority = before.sum() + 2 <= after.sum() < len(new)
    if is_minority and np.exp(np.sort(new)[:-1]).mean() > (1 + limit) * usual:
        counts = {"slow": int(after.sum()), "runs": len(new), "others": int(before.sum())}
        yield Finding("slow-runs", subject=subject, times=math.exp(np.median(new[after])), **counts)


def _moved_status(old: _Counts, new: _Counts) -> dict[str, object] | None:
    """Successes and redirects may trade a few places, as a cache warms up. Nothing else may."""
    moved = {
        code: (before, after)
        for code, (before, after) in _unequal_shares(old, new).items()
        if abs(after - before) > (0.05 if code[0] in "123" and before and after else 0.01)
    }
    if not moved:
        return None
    code = max(moved, key=lambda code: (code[0] != "2", abs(moved[code][1] - moved[code][0])))
    return {"status": code, "before": moved[code][0], "after": moved[code][1]}


def _moved_size(old: Floats, new: Floats, *, fewest: int) -> dict[str, object] | None:
    """A mean that moved by a fifth, or some answers of a size that the other side never gave.

    By chance, the ``fewest`` most extreme are seldom all on one side.
    """
    before, after = float(old.mean()), float(new.mean())
    error = math.sqrt(old.var() / len(old) + new.var() / len(new))
    if _is_below(*sorted((before, after))) and abs(after - before) > _STANDARD_ERRORS * error:
        return {"before": before, "after": after}
    strange = _is_below(new, old.min()) | _is_below(old.max(), new)
    enough = fewest * max(1.0, len(new) / len(old)) if np.ptp(old) > _A_FEW_BYTES else 1
    if strange.sum() >= max(enough, 0.01 * len(new)) and len(old) > 3:
        return {"before": before, "after": float(np.median(new[strange]))}
    return None


def _is_below(small: Floats | float, large: Floats | float) -> np.ndarray:
    return np.asarray((small < 0.8 * large) & (large - small > _A_FEW_BYTES))


def _by_endpoint(
    sides: Sides, column_of: Callable[[Run], object]
) -> dict[str, tuple[Floats, Floats]]:
    """Both sides' known values of a column, by endpoint. Empty unless every run has the column."""
    found: dict[str, tuple[list[Floats], list[Floats]]] = defaultdict(lambda: ([], []))
    for side, batch in enumerate(sides.both):
        for run in batch.kept:
            if run.requests is None or not isinstance(column := column_of(run), np.ndarray):
                return {}
            is_tagged = ENDPOINT in run.requests.tags
            places = run.requests.positions_by(ENDPOINT) if is_tagged else {"": slice(None)}
            for name, at in places.items():
                found[name][side].append(column[at])
    both = ((n, np.concatenate(a), np.concatenate(b)) for n, (a, b) in found.items() if a and b)
    return {name: (old[~np.isnan(old)], new[~np.isnan(new)]) for name, old, new in both}


def _by_class(counts: Mapping[str, int]) -> Mapping[str, int]:
    classes: Counter[str] = Counter()
    for code, count in counts.items():
        classes[f"{code[0]}xx" if code.isdigit() else code] += count
    return classes


def _change_from_the_mix(sides: Sides) -> float:
    """By what share the mean would move if no endpoint's own timing had changed."""
    seconds: dict[str, float] = defaultdict(float)
    counts: tuple[Counter[str], Counter[str]] = Counter(), Counter()
    for own, batch in zip(counts, sides.both, strict=True):
        for requests in (run.requests for run in batch.kept):
            if requests is None or ENDPOINT not in requests.tags:
                return 0.0
            for name, at in requests.positions_by(ENDPOINT).items():
                seconds[name] += float(requests.latency[at].sum())
                own[name] += len(at)
    means = {name: total / (counts[0][name] + counts[1][name]) for name, total in seconds.items()}
    before, after = (
        sum(means[name] * n for name, n in own.items()) / own.total() for own in counts
    )
    return abs(after / before - 1) if before else 0.0


def _requests_by_endpoint(run: Run) -> dict[str, int]:
    if run.requests is not None and ENDPOINT in run.requests.tags:
        return {name: len(at) for name, at in run.requests.positions_by(ENDPOINT).items()}
    name = run.labels.get(ENDPOINT)
    if name is None and (url := run.labels.get("url")):
        name = re.sub(r"^\w+://[^/]*", "", url) or "/"  # The sides may well have their own ports.
    return {} if name is None else {name: run.request_count or 1}


def _unequal_shares(old: _Counts, new: _Counts) -> dict[str, tuple[float, float]]:
    """Each kind's share of the requests on the two sides, where they differ beyond chance."""
    sizes = [np.array([sum(counts.values()) for counts in side]) for side in (old, new)]
    totals: Counter[str] = Counter()
    for counts in (*old, *new):
        totals.update(counts)
    found = {}
    for name, _ in totals.most_common(200) if all(each.all() for each in sizes) else ():
        counted = [np.array([counts.get(name, 0) for counts in side]) for side in (old, new)]
        before, after = (
            float(n.sum() / size.sum()) for n, size in zip(counted, sizes, strict=True)
        )
        pooled = totals[name] / totals.total()
        variance = pooled * (1 - pooled) * sum(1 / size.sum() for size in sizes)
        if abs(after - before) > _STANDARD_ERRORS * math.sqrt(variance) or abs(after - before) == 1:
            found[name] = before, after
    return found


def _within(share: float, old: float | None, new: float | None) -> bool:
    return bool(old and new and abs(new / old - 1) <= share)


def _median_of(runs: Sequence[Run], value_of: Callable[[Run], float | None]) -> float | None:
    """None if any run lacks the value."""
    values = [value for run in runs if (value := value_of(run)) is not None]
    return float(median(values)) if values and len(values) == len(runs) else None


def _duration(run: Run) -> float | None:
    rate, requests = run.metrics.get("throughput"), run.requests
    if rate and rate.value and run.request_count:
        return run.request_count / rate.value
    if requests is None:
        return None
    return float(requests.latency.sum() if requests.clock is None else np.ptp(requests.clock))


def _thread_count(run: Run) -> int | None:
    totals = run.requests.thread_totals() if run.requests and not run.measured.partial else None
    return None if totals is None else len(totals)
