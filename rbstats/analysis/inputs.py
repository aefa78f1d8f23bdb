"""From an analysis's inputs to the batches that it works on: load, select, group, trim."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict

from rbstats.analysis.grouping import Arranged as Arranged
from rbstats.analysis.grouping import group, is_matched, with_one_spelling
from rbstats.analysis.onset import COST, trimmed_to_onset, with_warmup_cost
from rbstats.analysis.options import as_list, check_keywords
from rbstats.errors import UsageError
from rbstats.model.batch import Batch, all_runs
from rbstats.model.findings import Finding
from rbstats.model.secrets import as_shown
from rbstats.phrases import listing, option
from rbstats.read.formats.content import Rows
from rbstats.read.identity import with_distinct_names
from rbstats.read.load import Source, Where, checked_count, load, select, trim

Input: TypeAlias = "Batch | Sequence[Batch] | Source | Mapping[str, Batch | Source] | Arranged"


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


_LOADING = ("unit", "rows", "decimal", "columns", "max_error_rate")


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
    chosen = select(loaded, selection.get("where") or {})
    grouped = group(
        loaded,
        chosen,
        by=selection.get("by"),
        split_at=selection.get("split_at"),
        rename=selection.get("rename") or {},
        per=per,
        baseline=baseline,
    )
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


def _check_read_alike(batches: Sequence[Batch]) -> None:
    guesses = {
        each.case: run.origin.source
        for run in all_runs(batches)
        for each in run.findings
        if each.code == "rows-assumed"
    }
    if "runs" in guesses and "requests" in guesses:
        raise UsageError(
            f"{guesses['runs']} would be read as one run a number, but {guesses['requests']} as "
            f"the requests of one run. Say what the numbers are: {option('rows', 'runs')} or "
            f"{option('rows', 'requests')}."
        )


def _trim(arranged: Arranged, warmup: object, per: str | None, metrics: Sequence[str]) -> Arranged:
    batches, findings = arranged.batches, list(arranged.findings)
    _check_read_alike(batches)
    if COST in (text.partition(":")[0] for text in metrics):
        batches, said = with_warmup_cost(batches, per)
        findings += said
    if warmup == "auto":
        batches, said = trimmed_to_onset(batches, per)
        findings += said
    else:
        batches = [trim(batch, checked_count(warmup)) for batch in batches]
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
