"""The words of ``warmup``."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest

from rbstats.analysis.warmup import CurveFit, WarmupBatch, WarmupResult
from rbstats.model.numbers import MISSING, figures, quantity
from rbstats.model.units import SECONDS
from rbstats.phrases import counted, listing, option
from rbstats.show.document import Block, Table, run_counts


def headline(result: WarmupResult) -> str:
    classes = "; ".join(f"{each.name}: {_in_brief(each)}" for each in result.batches)
    return f"{classes} ({run_counts(result.inputs)})"


def _in_brief(batch: WarmupBatch) -> str:
    if batch.is_noisy:
        return "flat but noisy"
    return batch.kind + (f" until request {batch.onset:,}" if batch.onset else "")


def advice(result: WarmupResult) -> str:
    batches = result.batches
    if unsettled := [each.name for each in batches if each.discard is None]:
        remedy = "record a wider range of warmup counts" if result.over else "record longer runs"
        if any(each.key == "no-steady-state/answers" for each in result.findings):
            remedy = "the runs end in redirects or errors"
        return f"No steady state is in sight for {listing(unsettled)}: {remedy}."
    if lone := [each.name for each in batches if each.kind == "slowdown" and each.kept == 1]:
        return (
            f"One run of {listing(lone)} cannot tell a slowdown from a spell of noise on the "
            "machine. Record more runs before you discard any requests."
        )
    count = max(each.discard or 0 for each in batches)
    requests = counted(count, "request")
    if result.over and count:
        return (
            f"Warm up with at least {requests}. That brings the {result.metric} of a whole run "
            "within 5% of steady, although its first requests may still be slow."
        )
    if count:
        alike = ", on every side alike" if len(batches) > 1 else ""
        return f"Discard the first {requests} of each run{alike}: {option('warmup', count)}."
    if any(each.is_noisy for each in batches):
        return "No warmup shows, but the runs are too noisy to rule one out. Record more runs."
    if result.over:
        return "These runs show no gain from warming up."
    if any(each.onset for each in batches):
        return "Discard nothing: the recorded warmup requests already cover the onset."
    return "Discard nothing."


def blocks(result: WarmupResult) -> list[Block]:
    fits = [_fit_row(each.name, each.fit) for each in result.batches if each.fit]
    if not fits:
        return [result.advice]
    steady = f"steady {result.metric}" if result.metric else "steady"
    footer = "From the onset on, the typical timing stays within 5% of its steady level."
    if result.over:
        footer = f"After that many warmup requests, the fit stays within 5% of {steady}."
    elif len({each.onset for each in result.batches} - {None}) > 1:
        footer += " Time lost is counted up to the latest onset, for every side alike."
    onsets = [["", "class", "onset", "95% interval", steady, "time lost"]]
    return [
        result.advice,
        _filled([*onsets, *map(_onset_row, result.batches)], (0, 1), footer=footer),
        _filled([["", "model", "typical time at request i", "R^2"], *fits], (0, 1, 2), "Best fit"),
    ]


def _filled(
    rows: Sequence[Sequence[str]], words: Sequence[int], title: str = "", footer: str = ""
) -> Table:
    """A table without the columns that have nothing under their heading."""
    columns = (
        each for each in zip(*rows, strict=True) if set(each[1:]) != {MISSING} or not each[0]
    )
    header, *body = zip(*columns, strict=True)
    return Table(header, body, title, footer, words)


def _onset_row(batch: WarmupBatch) -> list[str]:
    return [
        batch.name,
        batch.kind,
        MISSING if batch.onset is None else f"{batch.onset:,}",
        MISSING if batch.onset_low is None else f"{batch.onset_low:,} to {batch.onset_high:,}",
        quantity(batch.steady, batch.unit),
        quantity(batch.warmup_cost, SECONDS),
    ]


def _fit_row(name: str, fit: CurveFit) -> list[str]:
    explains = fit.model != "constant" and fit.r_squared is not None
    return [name, fit.model, _formula(fit), f"{fit.r_squared:.2f}" if explains else MISSING]


def _formula(fit: CurveFit) -> str:
    def time(seconds: float) -> str:
        return quantity(seconds, SECONDS)

    def term(seconds: float) -> str:
        return f"{'-' if seconds < 0 else '+'} {time(abs(seconds))}"

    p = fit.parameters
    if fit.model == "steps":
        stages = zip_longest(p["levels"], p["breaks"])
        return ", ".join(time(level) + (f" until {end:,}" if end else "") for level, end in stages)
    if fit.model == "linear":
        return f"{time(p['level'])} {term(p['slope'])} * i"
    if fit.model == "exponential":
        return f"{time(p['level'])} {term(p['amplitude'])} * exp(-i/{figures(p['tau'])})"
    if fit.model == "power-law":
        return f"{time(p['level'])} {term(p['amplitude'])} / (i+1)^{p['exponent']:.2f}"
    return time(p["level"])
