"""What an analysis is given: its options, checked, and its inputs, arranged into batches."""

from __future__ import annotations

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from numbers import Real
from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict

from rbstats.analysis.onset import COST, trimmed_to_onset, with_warmup_cost
from rbstats.errors import UsageError
from rbstats.model.batch import Batch, all_runs, joined, kept_runs
from rbstats.model.findings import Finding
from rbstats.model.labels import NO_VALUE, find_labels, group_runs, is_a_hash
from rbstats.model.run import Run
from rbstats.model.secrets import as_shown
from rbstats.phrases import excerpt, in_the_shell, listing, option
from rbstats.read.formats.content import Rows
from rbstats.read.formats.timed import as_requests
from rbstats.read.load import Source, Where, load
from rbstats.read.paths import with_distinct_ids, with_distinct_names
from rbstats.read.screening import screen_window, select, trim, without_copies

Input: TypeAlias = "Batch | Sequence[Batch] | Source | Mapping[str, Batch | Source] | Arranged"

ALPHA, MARGIN, EFFECT = 0.05, 0.02, 0.05
PERCENTILES = (0.0, 10.0, 50.0, 90.0, 99.0, 100.0)


@dataclass(frozen=True)
class Criteria:
    """What counts as significant, as equivalent, and as worth detecting."""

    alpha: float = ALPHA
    margin: float = MARGIN
    effect: float = EFFECT

    def __post_init__(self) -> None:
        check_alpha(self.alpha)
        check_share("margin", self.margin, MARGIN)
        check_share("effect", self.effect, EFFECT)


def check_alpha(alpha: float) -> None:
    check_share("alpha", alpha, ALPHA, below=0.5)


def check_share(keyword: str, value: object, example: float, *, below: float = 1.0) -> None:
    if not isinstance(value, Real) or not 1e-9 <= float(value) < below:
        written = f"{example:.0%} or {example}" if in_the_shell() else example
        raise UsageError(
            f"{option(keyword, value)} must be a share above 0 and below {below:g}, "
            f"such as {written}."
        )


def check_percentiles(levels: Sequence[float] | float) -> tuple[float, ...]:
    listed = list(levels) if isinstance(levels, Iterable) else [levels]
    if not listed or not all(isinstance(x, Real) and 0 <= float(x) <= 100 for x in listed):
        example = option("percentiles", [50, 90, 99.9])
        raise UsageError(f"{option('percentiles')} must lie from 0 to 100, as in {example}.")
    return tuple(dict.fromkeys(map(float, listed)))


def check_keywords(given: Iterable[str], known: Iterable[str]) -> None:
    """Shared options arrive as ``**keywords``, where Python would let a misspelt one pass."""
    if unknown := set(given) - set(known):
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")


def as_list(names: str | Sequence[str] | None, keyword: str = "metric") -> list[str]:
    """One name or several, as a list."""
    if names is None:
        return []
    listed = [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)
    if not all(isinstance(name, str) for name in listed):
        raise UsageError(
            f"{option(keyword)} takes a name or a list of names, not {excerpt(names)}."
        )
    return listed


class Selection(TypedDict, total=False):
    """The options that every analysis and figure shares."""

    by: str | Sequence[str] | None
    split_at: str | float | datetime | None
    where: Where | None
    rename: Mapping[str, str] | None
    warmup: int | Literal["auto"]
    unit: str | None
    rows: Rows | None
    decimal: Literal[".", ","] | None
    columns: Mapping[str, str] | None
    max_error_rate: float


@dataclass(frozen=True)
class Arranged:
    """Batches ready for an analysis.

    ``by`` holds the labels that split them. ``likelier_baseline`` names a batch that may well be
    the baseline, where only sorting put another first.
    """

    batches: list[Batch]
    findings: list[Finding]
    by: list[str]
    likelier_baseline: str | None = None
    as_read: Sequence[Run] = ()  # The runs in the order of their files and rows.


_LOADING = ("unit", "rows", "decimal", "columns", "max_error_rate")
_BASELINE_NAME = re.compile(r"(origin/)?(main|master|trunk|base|baseline|before|old)", re.I)


def arrange(
    inputs: Sequence[Input],
    selection: Selection,
    *,
    per: str | None = None,
    metric: str | Sequence[str] | None = None,
    baseline: str | None = None,
) -> Arranged:
    """Each step happens here, once. What is already arranged passes through as it is.

    ``per``, ``metric`` and ``baseline`` are what the caller will go on to ask for.
    """
    check_keywords(selection, Selection.__annotations__)
    if len(inputs) == 1 and isinstance(inputs[0], Arranged):
        return inputs[0]
    loaded, findings = _load(inputs, selection, [per])
    grouped = group(loaded, selection, per, baseline)
    grouped = replace(grouped, findings=[*grouped.findings, *findings])
    return _trim(grouped, selection.get("warmup", 0), per, as_list(metric))


def gather(
    inputs: Sequence[Input], selection: Selection, labels: Sequence[str], metric: str | None
) -> Arranged:
    """As :func:`arrange`, but each input stays one batch. The caller will group by ``labels``."""
    check_keywords(selection, Selection.__annotations__)
    if len(inputs) == 1 and isinstance(inputs[0], Arranged):
        return inputs[0]
    loaded, findings = _load(inputs, selection, labels)
    chosen = Arranged(select(loaded, selection.get("where") or {}), findings, [])
    return _trim(chosen, selection.get("warmup", 0), None, as_list(metric))


def _load(
    inputs: Sequence[Input], selection: Selection, labels: Sequence[str | None]
) -> tuple[list[Batch], list[Finding]]:
    options: dict[str, Any] = {k: v for k, v in selection.items() if k in _LOADING and v}
    if selection.get("split_at") is not None:
        options.pop("max_error_rate", None)  # Each stretch must count its own failures.
    loaded = [batch for each in inputs for batch in _batches_in(each, options)]
    if not loaded:
        raise UsageError("there is no input. Name a file, a folder or a glob.")
    asked = filter(None, [*labels, *as_list(selection.get("by"), "by")])
    grouping = {"variant", "benchmark", *(x.strip() for text in asked for x in text.split(","))}
    if any(run.has_finding("rows-assumed/requests") for run in all_runs(loaded)):
        loaded = [as_requests(batch) for batch in loaded]
    return with_one_spelling(with_distinct_names(loaded), grouping)


def _batches_in(source: Any, options: Mapping[str, Any]) -> Iterator[Batch]:
    if isinstance(source, Batch):
        if options:
            raise UsageError(f"{option(min(options))} applies on loading. Pass it to rbstats.load.")
        yield source
    elif isinstance(source, Mapping):
        for name, inner in source.items():
            yield from (batch.named(str(name)) for batch in _batches_in(inner, options))
    elif isinstance(source, list | tuple) and any(isinstance(each, Batch) for each in source):
        for inner in source:
            yield from _batches_in(inner, options)
    else:
        yield load(source, **options)


def _trim(arranged: Arranged, warmup: object, per: str | None, metrics: Sequence[str]) -> Arranged:
    batches, findings = arranged.batches, list(arranged.findings)
    if COST in (text.partition(":")[0] for text in metrics):
        batches, said = with_warmup_cost(batches, per)
        findings += said
    if warmup == "auto":
        batches, said = trimmed_to_onset(batches, per)
        findings += said
    else:
        batches = [trim(batch, warmup) for batch in batches]
    return replace(arranged, batches=batches, findings=findings)


def split_per(batches: Sequence[Batch], per: str | None) -> list[Batch]:
    """Each batch's runs under each value of the label, as a batch of its own."""
    if per is None and any(map(is_matched, batches)):
        per = "variant"
    return [subset.batch for subset in subsets_of(batches, per)]


def baseline_first(batches: Sequence[Batch], baseline: str | None) -> list[Batch]:
    """The batches, with the one that ``baseline`` names at the front."""
    names = [batch.name for batch in batches]
    if baseline is not None and (baseline := as_shown(baseline, names)) not in names:
        raise UsageError(
            f"{option('baseline', baseline)}: no batch has that name. Choose from {listing(names)}."
        )
    return sorted(batches, key=lambda batch: batch.name != baseline)


class Subset(NamedTuple):
    """The runs of the batch named ``variant`` in one ``group``, which is None without a split."""

    batch: Batch
    variant: str
    group: str | None


def subsets_of(batches: Sequence[Batch], per: str | None) -> list[Subset]:
    if per is None:
        return [Subset(batch, batch.name, None) for batch in batches]
    return [
        Subset(runs.named(f"{batch.name}: {runs.name}"), batch.name, runs.name)
        for batch in batches
        for runs in batch.split(per)
    ]


def group(
    loaded: Sequence[Batch], selection: Selection, per: str | None, baseline: str | None
) -> Arranged:
    """Select the runs, and put them in batches: around a time, by labels, or by variant."""
    by, split_at, rename = selection.get("by"), selection.get("split_at"), selection.get("rename")
    chosen, rename = select(loaded, selection.get("where") or {}), rename or {}
    labels, findings, as_read = list[str](), list[Finding](), list[Run]()
    if split_at is not None and by:
        raise UsageError(f"{option('split_at')} and {option('by')} both make the batches. Use one.")
    if split_at is not None:
        from rbstats.analysis.split_at import before_and_after

        batches, likelier = before_and_after(split_at, _joined(chosen)), None
    elif by:
        everything = _joined(chosen)
        labels, as_read = find_labels(everything.members, by), list(everything.members)
        batches, likelier = _by_labels(everything, labels)
        if _are_a_tools_commands(chosen) and _name_the_same_benchmarks(batches, per, []):
            batches, findings = _matched_by_name(batches)
    elif _name_the_same_benchmarks(loaded, per, [baseline or "", *rename]):
        (batches, findings), likelier = _matched_by_name(chosen), None
    else:
        batches = _by_variant(loaded, chosen, per)
        likelier = _named_like_a_baseline(batches) if len(loaded) == 1 else None
        findings = _expanded_glob(batches)
    renamed = _renamed([_settled(batch) for batch in batches], rename)
    names = {old.name: new.name for old, new in zip(batches[1:], renamed[1:], strict=True)}
    return Arranged(renamed, findings, labels, names.get(likelier or ""), as_read)


def with_one_spelling(
    batches: Sequence[Batch], labels: Collection[str]
) -> tuple[list[Batch], list[Finding]]:
    """``main``, ``MAIN`` and ``Main`` are one value of a label, and the commonest names it.

    Spellings that one file or recording sets side by side are meant to differ, as are flags.
    """
    runs, wanted = all_runs(batches), {label.casefold() for label in labels}
    usual: dict[tuple[str, str], str] = {}
    findings = []
    for label in sorted({x for x in set().union(*(r.labels for r in runs)) if x.lower() in wanted}):
        counts = Counter(run.labels.get(label, "") for run in runs)
        alike = defaultdict(list)
        for value in sorted(counts, key=lambda value: (counts[value], value), reverse=True):
            alike[_plainly(value)].append(value)
        for names in (names for plain, names in alike.items() if plain and len(names) > 1):
            seen = {(_occasion(r), x) for r in runs if (x := r.labels.get(label)) in names}
            are_meant = len(seen) > len({occasion for occasion, _ in seen})
            key = "names-alike/apart" if are_meant else "names-alike/joined"
            findings.append(Finding(key, label=label, names=names))
            usual |= {(label, name): names[0] for name in names[1:] if not are_meant}

    def respelled(run: Run) -> Run:
        return run.with_labels({each[0]: usual[each] for each in usual.keys() & run.labels.items()})

    return [b.with_runs([*map(respelled, b.members)]) if usual else b for b in batches], findings


def _occasion(run: Run) -> object:
    origin = run.origin
    return origin.design.recording if origin.design else (origin.sha256, origin.commit)


def _plainly(name: str) -> str:
    words = unicodedata.normalize("NFKC", name).rstrip(".,;:").split()
    return " ".join(word if word.startswith("-") else word.casefold() for word in words)


def _joined(batches: Sequence[Batch]) -> Batch:
    """All the runs as one batch. Where an input names no variant, its own name is one."""

    def as_variant(batch: Batch) -> Batch:
        return batch.with_variant(lambda run: run.labels.get("variant", batch.name))

    return joined("", list(map(as_variant, batches)) if len(batches) > 1 else batches)


def _by_labels(everything: Batch, labels: Sequence[str]) -> tuple[list[Batch], str | None]:
    """The batches, and the name of the one that looks most like the baseline."""
    batches = list(everything.split(labels))
    if all(run.measured.window for run in all_runs(batches)):  # The earlier stretch comes first.
        keys = group_runs(everything.members, labels)
        places = [", ".join(value or NO_VALUE for value in key) for key in keys]
        return sorted(batches, key=lambda batch: places.index(batch.name)), None
    if named := _named_like_a_baseline(batches):
        return batches, named
    if len(batches) > 1 and all(is_a_hash(batch.name) for batch in batches):
        return batches, _oldest_commit(batches, labels[0], everything.members)
    first = everything.members[0]
    is_shuffled = "order" in first.labels or "rep_num" in first.labels
    return batches, next((b.name for b in batches if first in b.members and not is_shuffled), None)


def _named_like_a_baseline(batches: Sequence[Batch]) -> str | None:
    return next((batch.name for batch in batches if _BASELINE_NAME.fullmatch(batch.name)), None)


def _oldest_commit(batches: Sequence[Batch], label: str, runs: Sequence[Run]) -> str:
    """Hashes sort by chance. Where their order cannot be known, the second is as likely."""
    from rbstats.analysis.order import order_of

    try:
        return order_of({batch.name: batch.members for batch in batches}, label, runs).names[0]
    except UsageError:
        return batches[1].name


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
    sides = {f"{batch.name}: {variant}" for batch in loaded for variant in batch.variants}
    are_sides = any(map(_BASELINE_NAME.fullmatch, shared)) or sides & set(named)
    return not are_sides and not any(
        "benchmark" in run.labels or run.origin.format == "rbstats-record"
        for run in all_runs(loaded)
    )


def _are_a_tools_commands(batches: Sequence[Batch]) -> bool:
    """In a table, the variants are what its author called variants, and may well be pooled."""
    return all(
        "variant" in run.labels and run.origin.format != "table" for run in kept_runs(batches)
    )


def _matched_by_name(batches: Sequence[Batch]) -> tuple[list[Batch], list[Finding]]:
    def as_benchmark(run: Run) -> Run:
        name = {"benchmark": run.labels["variant"]} if "variant" in run.labels else {}
        return run.with_labels(name)

    names = list(dict.fromkeys(name for batch in batches for name in batch.variants))
    matched = [batch.with_runs(list(map(as_benchmark, batch.members))) for batch in batches]
    return matched, [Finding("matched-by-name", names=names)]


def is_matched(batch: Batch) -> bool:
    """Whether it holds several variants that stand for benchmarks."""
    labels = [run.labels for run in batch.kept]
    return len(batch.variants) > 1 and all(x.get("benchmark") == x.get("variant") for x in labels)


def _by_variant(loaded: Sequence[Batch], chosen: Sequence[Batch], per: str | None) -> list[Batch]:
    """Each input is one batch, unless it names several variants itself."""
    found: list[tuple[Batch, Batch]] = []
    for whole, batch in zip(loaded, chosen, strict=True):
        is_grouped = len(loaded) > 1 and per is not None and _fixes_variant(batch, per)
        several = len(whole.variants) > 1 and not is_grouped
        found += [(batch, side) for side in (batch.split("variant") if several else [batch])]
    names = [side.name for _, side in found]
    return [
        side.named(f"{batch.name}: {side.name}")
        if side is not batch and names.count(side.name) > 1
        else side
        for batch, side in found
    ]


def _fixes_variant(batch: Batch, label: str) -> bool:
    pairs = {(run.labels.get(label), run.labels.get("variant")) for run in batch.kept}
    return len(pairs) == len({value for value, _ in pairs})


def _settled(batch: Batch) -> Batch:
    """With each run counted once, and each stretch of a log screened by itself."""
    screened = [screen_window(run) if run.measured.window else run for run in batch.members]
    runs, repeated = without_copies(screened, final=True)
    runs = runs if batch.path else with_distinct_ids(runs)
    return replace(batch, members=tuple(runs), findings=(*batch.findings, *repeated))


def _renamed(batches: Sequence[Batch], rename: Mapping[str, str]) -> list[Batch]:
    names = [batch.name for batch in batches]
    if not isinstance(rename, Mapping):
        raise UsageError(f"rename= takes a mapping, as in {option('rename', {'old': 'new'})}.")
    rename = dict(_split_at_a_name(old, new, names) for old, new in rename.items())
    rename = {as_shown(old, names): new for old, new in rename.items()}
    for old in rename:
        if old not in names:
            raise UsageError(
                f"{option('rename')}: no batch is named {old!r}. Choose from {listing(names)}."
            )
    renamed = [batch.named(rename.get(batch.name, batch.name)) for batch in batches]
    if len({batch.name for batch in renamed}) < len(set(names)):
        raise UsageError(f"{option('rename')} gives two batches one name. Give each its own.")
    return with_distinct_names(renamed)


def _split_at_a_name(old: str, new: str, names: Sequence[str]) -> tuple[str, str]:
    """In OLD=NEW either name may hold a `=`, so only the batches can say where it splits."""
    whole = f"{old}={new}"
    start = old if old in names else next((n for n in names if whole.startswith(f"{n}=")), old)
    return start, whole[len(start) + 1 :]


def _expanded_glob(batches: Sequence[Batch]) -> list[Finding]:
    if len(batches) < 3 or not all(len(b.members) == 1 and os.path.isfile(b.path) for b in batches):
        return []
    folders = list(dict.fromkeys(os.path.dirname(batch.path) or "." for batch in batches))
    if len(folders) == len(batches):
        return []
    key = "shell-expanded/here" if folders == ["."] else "shell-expanded/folders"
    return [Finding(key, count=len(batches), folders=folders)]
