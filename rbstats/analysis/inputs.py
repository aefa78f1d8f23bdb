"""From an analysis's inputs to the batches that it works on."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias, TypedDict

from rbstats.analysis.options import as_list, check_keywords
from rbstats.analysis.warmup.shared_cut import COST, trimmed_to_onset, with_warmup_cost
from rbstats.errors import UsageError
from rbstats.formats.content import Rows
from rbstats.loading.identity import with_distinct_ids, without_copies
from rbstats.loading.load import Source, Where, checked_count, load, select
from rbstats.loading.naming import with_distinct_names
from rbstats.loading.trimming import trim
from rbstats.model.batch import Batch, all_runs, joined
from rbstats.model.labels import find_labels
from rbstats.model.notes import Note
from rbstats.phrases import listing

Input: TypeAlias = "Batch | Sequence[Batch] | Source | Mapping[str, Batch | Source] | Arranged"


class Selection(TypedDict, total=False):
    """The options that every analysis and figure shares."""

    by: str | Sequence[str] | None
    where: Where | None
    rename: Mapping[str, str] | None
    warmup: int | Literal["auto"]
    unit: str | None
    rows: Rows | None
    decimal: Literal[".", ","] | None
    columns: Mapping[str, str] | None
    max_error_rate: float


_LOADING = ("unit", "rows", "decimal", "columns", "max_error_rate")


@dataclass(frozen=True)
class Arranged:
    """Batches ready for an analysis. As the only input of another, they pass through as is."""

    batches: list[Batch]
    notes: list[Note]
    by: list[str]


def arrange(
    inputs: Sequence[Input],
    selection: Selection,
    *,
    per: str | None = None,
    metric: str | Sequence[str] | None = None,
) -> Arranged:
    """Load, filter, regroup, name and trim.

    ``per`` is a label that the caller will split by, and ``metric`` what it will ask for.
    """
    check_keywords(selection, Selection.__annotations__)
    if len(inputs) == 1 and isinstance(inputs[0], Arranged):
        return inputs[0]
    loaded = [batch for each in inputs for batch in _loaded(each, selection)]
    if not loaded:
        raise UsageError("there is no input. Name a file, a folder or a glob.")
    loaded = with_distinct_names(loaded)
    chosen = select(loaded, selection.get("where") or {})
    by: list[str] = []
    notes: list[Note] = []
    if selection.get("by"):
        everything = _joined(chosen)
        by = find_labels(everything.members, selection["by"])
        batches = list(everything.split(by))
    else:
        batches = _by_variant(loaded, chosen, per)
        notes += _expanded_glob(batches)
    batches = _renamed([_counted_once(b) for b in batches], selection.get("rename") or {})
    _check_read_alike(batches)
    if COST in (text.partition(":")[0] for text in as_list(metric)):
        batches, said = with_warmup_cost(batches, per)
        notes += said
    if selection.get("warmup") == "auto":
        batches, said = trimmed_to_onset(batches, per)
        return Arranged(batches, notes + said, by)
    count = checked_count(selection.get("warmup", 0))
    return Arranged([trim(batch, count) for batch in batches], notes, by)


def split_per(batches: Sequence[Batch], per: str | None) -> list[Batch]:
    """Each batch's part under each value of the label, as a batch of its own."""
    if per is None:
        return list(batches)
    return [part.named(f"{b.name}: {part.name}") for b in batches for part in b.split(per)]


def _loaded(source: Any, selection: Selection) -> Iterator[Batch]:
    options: dict[str, Any] = {k: v for k, v in selection.items() if k in _LOADING and v}
    if isinstance(source, Batch):
        if options:
            raise UsageError(f"{min(options)} applies on loading. Pass it to rbstats.load.")
        yield source
    elif isinstance(source, Mapping):
        for name, inner in source.items():
            yield from (batch.named(str(name)) for batch in _loaded(inner, selection))
    elif isinstance(source, list | tuple) and any(isinstance(each, Batch) for each in source):
        for inner in source:
            yield from _loaded(inner, selection)
    else:
        yield load(source, **options)


def _joined(batches: Sequence[Batch]) -> Batch:
    """All the runs as one batch. Where an input names no variant, its own name is one."""
    if len(batches) > 1:
        batches = [_as_variant(batch) for batch in batches]
    return joined("", batches)


def _as_variant(batch: Batch) -> Batch:
    return batch.with_variant(lambda run: run.labels.get("variant", batch.name))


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


def _counted_once(batch: Batch) -> Batch:
    runs, notes = without_copies(batch.members, final=True)
    runs = runs if batch.path else with_distinct_ids(runs)
    return replace(batch, members=tuple(runs), notes=(*batch.notes, *notes))


def _renamed(batches: Sequence[Batch], rename: Mapping[str, str]) -> list[Batch]:
    names = [batch.name for batch in batches]
    rename = dict(_parted(old, new, names) for old, new in rename.items())
    for old in rename:
        if old not in names:
            raise UsageError(f"--rename: no batch is named {old!r}. Choose from {listing(names)}.")
    renamed = [batch.named(rename.get(batch.name, batch.name)) for batch in batches]
    if len({batch.name for batch in renamed}) < len(set(names)):
        raise UsageError("--rename gives two batches one name. Give each its own.")
    return with_distinct_names(renamed)


def _parted(old: str, new: str, names: Sequence[str]) -> tuple[str, str]:
    """In OLD=NEW either name may hold a `=`, so only the batches can say where it parts."""
    whole = f"{old}={new}"
    start = old if old in names else next((n for n in names if whole.startswith(f"{n}=")), old)
    return start, whole[len(start) + 1 :]


def _check_read_alike(batches: Sequence[Batch]) -> None:
    guesses = {run.origin.rows_guessed: run.origin.source for run in all_runs(batches)}
    if "runs" in guesses and "requests" in guesses:
        raise UsageError(
            f"{guesses['runs']} would be read as one run a number, but {guesses['requests']} as "
            "the requests of one run. Say what the numbers are: --rows runs or --rows requests."
        )


def _expanded_glob(batches: Sequence[Batch]) -> list[Note]:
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


def baseline_first(batches: Sequence[Batch], baseline: str | None) -> list[Batch]:
    """The batches, with the one that ``--baseline`` names at the front."""
    names = [batch.name for batch in batches]
    if baseline is not None and baseline not in names:
        raise UsageError(
            f"--baseline: no batch is named {baseline!r}. Choose from {listing(names)}."
        )
    return sorted(batches, key=lambda batch: batch.name != baseline)
