"""The words of ``sweep``."""

from __future__ import annotations

from rbstats.analysis.sweep import Setting, SweepBatch, SweepResult, setting_name
from rbstats.model import numbers
from rbstats.phrases import listing
from rbstats.show.document import Block, Table, run_counts
from rbstats.stats.scalability import NEAR_THE_TOP

_MOST_IN_A_HEADLINE = 6


def headline(result: SweepResult) -> str:
    answers = [f"{each.name} {in_brief(each)}" for each in result.batches]
    if (more := len(answers) - _MOST_IN_A_HEADLINE) > 0:
        answers[_MOST_IN_A_HEADLINE:] = [f"and {more} more"]
    subject = f"{result.metric} over {listing(result.over)}"
    return f"{subject}: {'; '.join(answers)} ({run_counts(result.inputs)})"


def in_brief(batch: SweepBatch) -> str:
    """It quotes what was measured: a curve can rise above every run."""
    best = batch.ranked[0]
    median, setting = _quantity(batch, best.median), setting_name(best.labels)
    answer = f"did best at {setting}, with {median}"
    if batch.left_out and sum(each.comparable for each in batch.settings) == 1:
        answer = f"gave {median} at {setting}"
    elif batch.tops_out:
        answer = f"tops out near {median}"
    elif batch.fit and best is batch.settings[-1] and not batch.left_out:
        answer = f"is still rising at {median}"
    if batch.left_out:
        answer += f", but {listing(batch.left_out, 3)} failed or did other work"
    return answer


def message(batch: SweepBatch) -> str:
    best, *others = batch.ranked
    which = "best comparable" if any(not each.comparable for each in others) else "best"
    text = f"The {which} median is {_quantity(batch, best.median)}, at {setting_name(best.labels)}."
    if not batch.can_tell:
        return text
    if rivals := [" x ".join(each.labels.values()) for each in others if each.may_be_best]:
        label = f"{next(iter(best.labels))} " if len(best.labels) == 1 else ""
        text += f" The runs cannot tell it from {label}{listing(rivals, 12)}."
    else:
        text += " The runs tell it from every other setting."
    if batch.tops_out:
        enough = NEAR_THE_TOP * best.median
        least = next(each for each in batch.settings if each.comparable and each.median >= enough)
        if least is not best:
            share = numbers.percent(round(least.median / best.median, 2))
            text += f" At {setting_name(least.labels)} it already reaches {share} of that."
    return text


def blocks(result: SweepResult) -> list[Block]:
    return [block for each in result.batches for block in (_table(each), each.message)]


def _table(batch: SweepBatch) -> Table:
    settings = batch.settings if len(batch.best) == 1 else batch.ranked
    levels = [each.confidence for each in settings if each.confidence]
    header = [*batch.best, "runs", f"median {batch.metric.name}", *["interval"] * bool(levels)]
    rows = [[*_row(batch, each)[: len(header)], _mark(batch, each)] for each in settings]
    footer = []
    if levels:
        least = int(min(levels) * 100)
        footer.append(f"Intervals hold the true median at least {least}% of the time.")
    if batch.ranked[0].confidence and len(settings) > 1:
        footer.append("That of the best is widened, as luck helps a setting to come first.")
    if batch.fit and not batch.fit.is_poor:
        footer.append(
            f"The Universal Scalability Law fits with contention {batch.fit.contention:.3f} "
            f"and coherency {batch.fit.coherency:.5f}."
        )
    return Table([*header, ""], rows, batch.name, " ".join(footer), (len(header),))


def _row(batch: SweepBatch, setting: Setting) -> list[str]:
    median, low, high = (_quantity(batch, x) for x in (setting.median, setting.low, setting.high))
    ends = numbers.MISSING if setting.low is None else f"{low.partition(' ')[0]} to {high}"
    return [*setting.labels.values(), str(setting.runs), median, ends]


def _mark(batch: SweepBatch, setting: Setting) -> str:
    if not setting.comparable:
        return "not comparable"
    if setting.rank == 1:
        return "best"
    return "may be best" if batch.can_tell and setting.may_be_best else ""


def _quantity(batch: SweepBatch, value: float | None) -> str:
    return numbers.quantity(value, batch.metric.unit, like=batch.ranked[0].median)
