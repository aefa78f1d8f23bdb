"""What a bisection says."""

from __future__ import annotations

from collections.abc import Iterator

from rbstats.analysis.bisect import BisectResult, Followed
from rbstats.analysis.compare.result import Comparison
from rbstats.analysis.order import short
from rbstats.model import numbers
from rbstats.phrases import counted, option
from rbstats.show.document import Block, Code, Details, Table
from rbstats.show.words import causes, verdicts
from rbstats.show.words.compare import counts_in_words

_MOST_ROWS = 12


def subject_of(followed: Followed) -> str:
    """``the queries of /posts``."""
    owner = followed.endpoint or followed.benchmark
    return f"the {followed.metric}" + (f" of {owner}" if owner else "")


def command(good: str, bad: str) -> str:
    return f"rbstats bisect {short(good)} {short(bad)}"


def headline(result: BisectResult) -> str:
    ends, followed, count = result.ends, result.followed, len(result.candidates)
    if result.verdict == "no-change":
        return f"No change was found from {ends.baseline} to {ends.candidate}"
    if followed is None:
        way = "cannot be compared" if ends.unlike else "could not be told apart"
        return f"Inconclusive: {ends.baseline} and {ends.candidate} {way}"
    if result.culprit:
        commit = f"{short(result.culprit)} ({result.subject})"
        return f"Commit {commit} made it {followed.verdict}: {_change(followed, result.comparison)}"
    if result.candidates == [result.fork]:
        return f"Inconclusive: the change is on the branch of {ends.baseline}"
    if count == 1:
        return f"Inconclusive: {short(result.candidates[0])} is the likeliest, but is not confirmed"
    return f"Inconclusive: any of {counted(count, 'commit')} may have made it {followed.verdict}"


def _change(followed: Followed, comparison: Comparison) -> str:
    if (change := followed.change_in(comparison)) is None:
        key = followed.endpoint, followed.metric
        return counts_in_words([x for x in comparison.counts if (x.endpoint, x.name) == key])
    size, owner = verdicts.in_figures(change), followed.endpoint or followed.benchmark
    if change.ratio:
        way = "more" if change.share > 0 else "less"
        noun = "time" if change.metric == "mean" else change.metric
        size = f"{numbers.percent(abs(change.share))} {way} {noun}"
    return f"{size}{f' on {owner}' if owner else ''} ({verdicts.interval_in_figures(change)})"


def blocks(result: BisectResult) -> list[Block]:
    if (followed := result.followed) is None:
        more = f" Allow more {option('blocks')}, or quieten the machine."
        is_noisy = result.verdict == "inconclusive" and not result.ends.unlike
        return [verdicts.outcome(result.ends) + more * is_noisy]
    comparison, ends = result.comparison, result.ends
    sentences = [
        *causes.sentences(comparison),
        f"From {ends.baseline} to {ends.candidate}, the whole change is "
        f"{'that ' * followed.is_count}{_change(followed, ends)}.",
        *_how_sure(result, followed),
    ]
    details = Details("Each step", [_steps(result), *causes.details(comparison)])
    return [
        " ".join(sentences),
        *causes.queries(comparison),
        *_commits(result),
        *_next(result),
        details,
    ]


def _how_sure(result: BisectResult, followed: Followed) -> Iterator[str]:
    comparison = result.comparison
    if followed.is_count:
        yield f"The timings of the two ends show no sure change, so {subject_of(followed)} decided."
    if result.explained is None:
        yield f"No commit was confirmed. Allow more {option('blocks')}, or quieten the machine."
    elif (
        comparison.baseline != result.ends.baseline or comparison.candidate != result.ends.candidate
    ):
        pairs = counted(len(comparison.sides.pairs or ()), "fresh block")
        if result.culprit:
            yield f"It was confirmed against its parent, {comparison.baseline}, in {pairs}."
        else:
            yield (f"In {pairs}, {comparison.sides.title} shows {_change(followed, comparison)}.")
    if result.explained and len(result.candidates) > 1:
        yield "The commits in between could not be measured, so none is blamed."


def _commits(result: BisectResult) -> Iterator[Block]:
    def table(title: str, commits: list[str]) -> Table:
        rows = [[short(x), result.subjects[x], result.skipped.get(x, "")] for x in commits]
        width = 2 + any(row[2] for row in rows)
        more = len(rows) - _MOST_ROWS
        footer = f"The JSON has {more:,} more, up to {rows[-1][0]}." * (more > 0)
        header = ["commit", "subject", "passed over, as"][:width]
        return Table(header, [row[:width] for row in rows[:_MOST_ROWS]], title, footer, range(3))

    if not result.culprit and result.candidates != [result.fork]:
        yield table("The candidates", result.candidates)
    if others := [commit for commit in result.skipped if commit not in result.candidates]:
        yield table("Commits that could not be measured", others)


def _next(result: BisectResult) -> Iterator[Block]:
    if result.fork in result.candidates and result.fork:
        good, bad = result.ends.baseline, result.ends.candidate
        yield f"{good} is not on the main line of {bad}. To search its own commits:"
        yield Code([command(result.fork, result.steps[0].good)])
    if result.merged:
        yield "It is a merge. To search the branch that it brought in, with the same options:"
        yield Code([command(*result.merged[:2])])
    if result.remaining and result.explained:
        count = counted(sum(each.commits for each in result.remaining), "commit")
        yield (
            f"That is only about {round(min(result.explained, 0.9), 1):.0%} of the change. The "
            f"rest remains, most likely within {count}. Search there next, with the same options:"
        )
        yield Code([command(each.good, each.bad) for each in result.remaining])


def _steps(result: BisectResult) -> Table:
    rows = []
    for step in result.steps:
        share = numbers.MISSING if step.share is None else f"{round(step.share * 100)}%"
        counts = f"{step.commits:,}", str(step.blocks)
        rows.append([step.stage, short(step.good), short(step.bad), *counts, share])
    return Table(
        ["stage", "from", "to", "commits", "blocks", "of the change"], rows, words=range(3)
    )
