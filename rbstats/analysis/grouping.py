"""Which runs form which batch: by input, by variant, by a label or tag, or by the clock."""

from __future__ import annotations

import os
import re
import unicodedata
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from numbers import Real

from rbstats.errors import UsageError
from rbstats.model.batch import Batch, all_runs, joined, kept_runs
from rbstats.model.findings import Finding, Note
from rbstats.model.labels import NO_VALUE, find_labels, group_runs, piece_of
from rbstats.model.run import Run
from rbstats.phrases import excerpt, listing, option
from rbstats.read.identity import with_distinct_ids, with_distinct_names, without_copies
from rbstats.read.screening import no_usable_run, screen_window

_BASELINE_NAME = re.compile(r"(origin/)?(main|master|trunk|base|baseline|before|old)", re.I)


@dataclass(frozen=True)
class Arranged:
    """Batches ready for an analysis.

    ``by`` holds the labels that part them. ``likelier_baseline`` names a batch that looks more
    like the baseline than the one that sorting put first.
    """

    batches: list[Batch]
    findings: list[Finding]
    by: list[str]
    likelier_baseline: str | None = None
    as_read: Sequence[Run] = ()  # The runs in the order of their files and rows.


def group(
    loaded: Sequence[Batch],
    chosen: Sequence[Batch],
    *,
    by: str | Sequence[str] | None,
    split_at: object,
    rename: Mapping[str, str],
    per: str | None,
    baseline: str | None,
) -> Arranged:
    """``chosen`` is what is left of each ``loaded`` input after the selection."""
    if split_at is not None:
        if by:
            raise UsageError(
                f"{option('split_at')} and {option('by')} both make the batches. Use one."
            )
        found = Arranged(_around(split_at, _joined(chosen)), [], [])
    elif by:
        found = _by_labels(_joined(chosen), by)
        if _are_a_tools_commands(chosen) and _name_the_same_benchmarks(found.batches, per, []):
            matched = _matched_by_name(found.batches)
            found = replace(found, batches=matched.batches, findings=matched.findings)
    elif _name_the_same_benchmarks(loaded, per, [baseline or "", *rename]):
        found = _matched_by_name(chosen)
    else:
        batches = _by_variant(loaded, chosen, per)
        likelier = _named_like_a_baseline(batches) if len(loaded) == 1 else None
        found = Arranged(batches, _expanded_glob(batches), [], likelier)
    batches = _renamed([_settled(batch) for batch in found.batches], rename)
    names = {old.name: new.name for old, new in zip(found.batches, batches, strict=True)}
    likelier = found.likelier_baseline and names[found.likelier_baseline]
    notes = [*found.findings, *_spelled_alike(batches)]
    return replace(found, batches=batches, findings=notes, likelier_baseline=likelier)


def _spelled_alike(batches: Sequence[Batch]) -> Iterator[Finding]:
    """They stay apart, since `-o` and `-O` may be meant."""
    spellings: dict[str, list[str]] = {}
    for batch in batches:
        plain = unicodedata.normalize("NFKC", batch.name).casefold().rstrip(".,;:")
        spellings.setdefault(" ".join(plain.split()), []).append(batch.name)
    for names in spellings.values():
        if len(names) > 1:
            finding = f"{listing(map(excerpt, names))} are spelled almost alike, but kept apart."
            yield Note("names-alike", finding, "If they are one variant, spell them the same.")


def _joined(batches: Sequence[Batch]) -> Batch:
    """All the runs as one batch. Where an input names no variant, its own name is one."""
    if len(batches) > 1:
        batches = [_as_variant(batch) for batch in batches]
    return joined("", batches)


def _as_variant(batch: Batch) -> Batch:
    return batch.with_variant(lambda run: run.labels.get("variant", batch.name))


def _by_labels(everything: Batch, by: str | Sequence[str]) -> Arranged:
    labels = find_labels(everything.members, by)
    batches = list(everything.split(labels))
    if all(run.measured.window for run in all_runs(batches)):  # The earlier stretch comes first.
        places = [
            ", ".join(value or NO_VALUE for value in key)
            for key in group_runs(everything.members, labels)
        ]
        return Arranged(
            sorted(batches, key=lambda b: places.index(b.name)),
            [],
            labels,
            None,
            everything.members,
        )
    likelier = _named_like_a_baseline(batches) or _oldest_commit(batches)
    if likelier is None and batches and not _BASELINE_NAME.fullmatch(batches[0].name):
        likelier = _first_in_the_rows(everything, batches)
    return Arranged(batches, [], labels, likelier, everything.members)


def _named_like_a_baseline(batches: Sequence[Batch]) -> str | None:
    names = [batch.name for batch in batches if _BASELINE_NAME.fullmatch(batch.name)]
    return names[0] if names and names[0] != batches[0].name else None


def _oldest_commit(batches: Sequence[Batch]) -> str | None:
    """Hashes sort by chance, and so do files that are named for them. The runs' dates can tell."""
    if not all(re.fullmatch(r"(?!\d+$)[0-9a-f]{7,64}", batch.name) for batch in batches):
        return None
    dates = {
        b.name: [run.origin.started for run in b.members if run.origin.started] for b in batches
    }
    if not all(dates.values()) or len(dates) < 2:
        return None
    oldest = min(dates, key=lambda name: min(dates[name]))
    return oldest if max(dates[oldest]) < min(dates[batches[0].name]) else None


def _first_in_the_rows(everything: Batch, batches: Sequence[Batch]) -> str | None:
    """The batch of the first run, if it is not the first. A shuffled order says nothing."""
    first = everything.members[0]
    if "order" in first.labels or "rep_num" in first.labels:
        return None
    return next((batch.name for batch in batches[1:] if first in batch.members), None)


def _name_the_same_benchmarks(
    loaded: Sequence[Batch], per: str | None, named: Sequence[str]
) -> bool:
    """Whether the inputs' "variants" are really a suite, such as hyperfine's commands twice."""
    variants = [set(batch.variants) for batch in loaded]
    shared = set.intersection(*variants)
    if len(loaded) < 2 or not shared or max(map(len, variants)) < 2:
        return False
    if per is not None and all(_fixes_variant(batch, per) for batch in loaded):
        return False
    parts = {f"{batch.name}: {variant}" for batch in loaded for variant in batch.variants}
    are_sides = any(map(_BASELINE_NAME.fullmatch, shared)) or parts & set(named)
    return not are_sides and not any(
        "benchmark" in run.labels or run.origin.format == "rbstats-record"
        for run in all_runs(loaded)
    )


def _are_a_tools_commands(batches: Sequence[Batch]) -> bool:
    """In a table, the variants are what its author called variants, and may well be pooled."""
    return all(
        "variant" in run.labels and run.origin.format != "table" for run in kept_runs(batches)
    )


def _matched_by_name(batches: Sequence[Batch]) -> Arranged:
    def as_benchmark(run: Run) -> Run:
        name = {"benchmark": run.labels["variant"]} if "variant" in run.labels else {}
        return run.with_labels(name)

    names = listing(dict.fromkeys(name for batch in batches for name in batch.variants), 4)
    note = Note(
        "matched-by-name",
        f"The inputs hold the same benchmarks ({names}), which were matched by name.",
        f"To set those against one another instead, pass {option('by', 'variant')}.",
    )
    return Arranged([b.with_runs(list(map(as_benchmark, b.members))) for b in batches], [note], [])


def is_matched(batch: Batch) -> bool:
    """Whether it holds several variants that stand for benchmarks."""
    labels = [run.labels for run in batch.kept]
    return len(batch.variants) > 1 and all(x.get("benchmark") == x.get("variant") for x in labels)


def _by_variant(loaded: Sequence[Batch], chosen: Sequence[Batch], per: str | None) -> list[Batch]:
    """Each input is one batch, unless it names several variants itself."""
    parts: list[tuple[Batch, Batch]] = []
    for whole, batch in zip(loaded, chosen, strict=True):
        is_grouped = len(loaded) > 1 and per is not None and _fixes_variant(batch, per)
        several = len(whole.variants) > 1 and not is_grouped
        parts += [(batch, part) for part in (batch.split("variant") if several else [batch])]
    names = [part.name for _, part in parts]
    return [
        part.named(f"{batch.name}: {part.name}")
        if part is not batch and names.count(part.name) > 1
        else part
        for batch, part in parts
    ]


def _fixes_variant(batch: Batch, label: str) -> bool:
    pairs = {(run.labels.get(label), run.labels.get("variant")) for run in batch.kept}
    return len(pairs) == len({value for value, _ in pairs})


def _around(when: object, everything: Batch) -> list[Batch]:
    """The requests that began before a moment, and the rest."""
    clocks = {}
    for run in everything.members:
        if (clock := run.request_clock()) is not None and len(clock):
            clocks[run] = clock
        elif run.requests is not None or run.kept:
            raise UsageError(
                f"{run.origin.source} does not say when each request was made, which "
                f"{option('split_at')} needs. Use a log or a table that has timestamps."
            )
    if not clocks:
        raise UsageError(no_usable_run(everything.named("the input")))
    first, last = min(c.min() for c in clocks.values()), max(c.max() for c in clocks.values())
    moment = _moment(when, first)
    if not first < moment <= last:
        begins, ends, asked = (f"{_utc(t):%Y-%m-%d %H:%M:%S}" for t in (first, last, moment))
        raise UsageError(
            f"{option('split_at')} is {asked} UTC, but the requests run from {begins} to {ends} "
            "UTC. Give a time between those, with its zone if it is not UTC."
        )
    sides = []
    for name, is_before in (("before", True), ("after", False)):
        masks = ((run, (clock < moment) == is_before) for run, clock in clocks.items())
        pieces = [piece_of(run, mask, name, window=True) for run, mask in masks if mask.any()]
        sides.append(Batch(name, tuple(pieces), everything.findings))
    return sides


def _utc(seconds: float) -> datetime:
    return datetime.fromtimestamp(min(max(seconds, 0), 2**35), UTC)


def _moment(when: object, first: float) -> float:
    """Unix time. A time without a zone is UTC, and one without a date is the log's first such."""
    from dateutil import parser

    if isinstance(when, Real) or re.fullmatch(r"\d{9,10}(\.\d+)?", str(when)):
        return float(str(when))
    text = when.isoformat() if isinstance(when, date) else str(when)
    if re.match(r"\s*(0?[1-9]|1[0-2])[/.-](?!0?\1\b)(0?[1-9]|1[0-2])[/.-]\d", text):
        raise UsageError(f"{option('split_at', text)} is ambiguous. Write the date as 2026-01-31.")
    midnight = _utc(first).replace(hour=0, minute=0, second=0, microsecond=0)
    try:
        with warnings.catch_warnings(action="error"):  # Or an unknown zone would be ignored.
            moment = parser.parse(text, default=midnight).timestamp()
    except (ValueError, OverflowError, Warning):
        raise UsageError(
            f"{option('split_at')} is {excerpt(when)}, which is not a time. Write it as "
            "2026-01-31T21:09:56Z, with an offset such as +01:00, or as 21:09:56."
        ) from None
    return moment + 86_400 if moment < first and re.match(r"\s*\d\d?:", text) else moment


def _settled(batch: Batch) -> Batch:
    """With each run counted once, and each stretch of a log screened by itself."""
    screened = [screen_window(run) if run.measured.window else run for run in batch.members]
    runs, notes = without_copies(screened, final=True)
    runs = runs if batch.path else with_distinct_ids(runs)
    return replace(batch, members=tuple(runs), findings=(*batch.findings, *notes))


def _renamed(batches: Sequence[Batch], rename: Mapping[str, str]) -> list[Batch]:
    names = [batch.name for batch in batches]
    if not isinstance(rename, Mapping):
        raise UsageError(f"rename= takes a mapping, as in {option('rename', {'old': 'new'})}.")
    rename = dict(_parted(old, new, names) for old, new in rename.items())
    for old in rename:
        if old not in names:
            raise UsageError(
                f"{option('rename')}: no batch is named {old!r}. Choose from {listing(names)}."
            )
    renamed = [batch.named(rename.get(batch.name, batch.name)) for batch in batches]
    if len({batch.name for batch in renamed}) < len(set(names)):
        raise UsageError(f"{option('rename')} gives two batches one name. Give each its own.")
    return with_distinct_names(renamed)


def _parted(old: str, new: str, names: Sequence[str]) -> tuple[str, str]:
    """In OLD=NEW either name may hold a `=`, so only the batches can say where it parts."""
    whole = f"{old}={new}"
    start = old if old in names else next((n for n in names if whole.startswith(f"{n}=")), old)
    return start, whole[len(start) + 1 :]


def _expanded_glob(batches: Sequence[Batch]) -> list[Finding]:
    if len(batches) < 3 or not all(len(b.members) == 1 and os.path.isfile(b.path) for b in batches):
        return []
    folders = list(dict.fromkeys(os.path.dirname(batch.path) or "." for batch in batches))
    if len(folders) == len(batches):
        return []
    finding = f"Each of the {len(batches)} files became a batch of one run."
    instead = "quote each glob"
    if len(folders) > 1 or folders != ["."]:
        instead = f"name the folders ({' '.join(folders)}), or {instead}"
    return [Note("shell-expanded", finding, f"If the shell expanded a glob, {instead}.")]
