"""Finding, ordering, filtering and grouping by labels."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbstats.errors import UsageError
from rbstats.model.requests import Requests
from rbstats.model.run import Run
from rbstats.phrases import listing

ENDPOINT, CONTENT_TYPE = "endpoint", "content_type"

NO_VALUE = "(none)"
"""The name of the group whose runs lack the label, or have it empty."""

_RANGE = re.compile(r"(-?\d+(?:\.\d+)?)\.\.(-?\d+(?:\.\d+)?)")


def as_label(value: object) -> str:
    """A label's text. Whole numbers keep every digit, so that 20-digit seeds survive."""
    if isinstance(value, str):
        return value.strip()
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(value)


def as_number(label: str) -> float | None:
    return float(label) if re.fullmatch(r"-?\d{1,300}(\.\d+)?", label) else None


def is_a_hash(label: str) -> bool:
    """Whether it can only be a commit's, whole or abbreviated."""
    return bool(re.fullmatch(r"(?!\d+$)[0-9a-f]{7,64}", label, re.IGNORECASE))


def natural_key(text: str) -> list[tuple[int, int, str]]:
    """Sort with no value first, and numbers by size: 2.9 before 2.10."""
    return [
        (0, len(part.lstrip("0")), part.lstrip("0")) if part.isdigit() else (1, 0, part.casefold())
        for part in re.findall(r"\d+|\D+", text)
    ]


def find_label(runs: Iterable[Run], wanted: str) -> str:
    """The runs' own spelling of a label, which may also be a tag of their requests."""
    known: dict[str, None] = {}
    for run in runs:
        if wanted in run.labels:
            return wanted
        known.update(dict.fromkeys(run.labels))
        known.update(dict.fromkeys(run.requests.tags if run.requests else ()))
    for name in (wanted, *known):
        if name in known and name.casefold() == wanted.casefold():
            return name
    close = get_close_matches(wanted, known, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"Their labels: {listing(known, 12)}."
    raise UsageError(
        f"no run has the label {wanted!r}. {hint} A quoted glob can capture labels from "
        f"paths, as in 'results/{{{wanted}}}-*.txt'."
    )


def find_labels(runs: Sequence[Run], wanted: str | Sequence[str] | None) -> list[str]:
    """:func:`find_label` for each of ``"a,b"`` or ``["a", "b"]``."""
    names = wanted if isinstance(wanted, list | tuple) else str(wanted).split(",") if wanted else ()
    return [find_label(runs, str(name).strip()) for name in names]


def lost_its_labels(run: Run, label: str) -> bool:
    """A damaged file might have had any value, so it must not form a group of its own."""
    return label not in run.labels and not run.kept and not run.origin.format


def piece_of(run: Run, which: NDArray[Any], name: str, *, window: bool = False) -> Run:
    """Some of a run's requests. What was recorded of the whole run does not describe them."""
    assert run.requests is not None
    piece = run.with_measured(
        requests=run.requests.take(which),
        warmup=None,
        recorded={},
        partial=True,
        window=window or run.measured.window,
    )
    return piece.with_origin(identity=f"{run.origin.identity}/{name}").with_outcome(statuses={})


def pieces_by(run: Run, label: str, only: Iterable[str] | None = None) -> Iterator[tuple[str, Run]]:
    """The run under its value of the label; for a tag, the part of it under each value."""
    if run.requests is None or label not in run.requests.tags:
        yield run.labels.get(label, ""), run
        return
    window = label != ENDPOINT and _comes_in_stretches(run.requests, label)
    tags = {name: tag for name, tag in run.requests.tags.items() if name != label}
    untagged = run.with_measured(requests=replace(run.requests, tags=tags))
    warmup = run.measured.warmup
    early = warmup.positions_by(label) if warmup is not None and label in warmup.tags else None
    where = run.requests.positions_by(label)
    for value in where if only is None else [each for each in only if each in where]:
        piece = piece_of(untagged, where[value], value, window=window)
        if warmup is not None and early is not None:
            piece = piece.with_measured(warmup=warmup.take(early.get(value, where[value][:0])))
        yield value, piece.with_fields(labels={**run.labels, label: value})


def _comes_in_stretches(requests: Requests, tag: str) -> bool:
    """Whether a tag's values follow one another, as revisions do, rather than take turns."""
    column = requests.tags[tag]
    shares = np.array([len(each) for each in requests.positions_by(tag).values()]) / len(column)
    changes_if_shuffled = len(column) * (1 - float(shares @ shares))
    return int((column[1:] != column[:-1]).sum()) < changes_if_shuffled / 3


def group_runs(runs: Sequence[Run], labels: Sequence[str]) -> dict[tuple[str, ...], list[Run]]:
    """Runs by their values of the labels, in order of first appearance."""
    groups: dict[tuple[str, ...], list[Run]] = {(): list(runs)}
    for label in labels:
        finer: dict[tuple[str, ...], list[Run]] = {}
        for key, members in groups.items():
            for run in members:
                if not lost_its_labels(run, label):
                    for value, piece in pieces_by(run, label):
                        finer.setdefault((*key, value), []).append(piece)
        groups = finer
    return groups


def _matches(value: str, wanted: Sequence[str]) -> bool:
    """Whether a label's value is one of those wanted. ``1..12`` is a range of numbers."""
    number = as_number(value)
    for choice in wanted:
        if value == choice or (not value and choice == NO_VALUE):
            return True
        span = _RANGE.fullmatch(choice)
        if span and number is not None and float(span[1]) <= number <= float(span[2]):
            return True
    return False


def filter_runs(runs: Sequence[Run], label: str, wanted: Sequence[str]) -> Iterator[Run]:
    """The runs with a wanted value of the label; for a tag, their requests that have one."""
    for run in runs:
        if run.requests is not None and label in run.requests.tags:
            own = _only(run.requests, label, wanted)
            if len(own) == len(run.requests):
                yield run
            elif len(own):
                warmup = (
                    None
                    if run.measured.warmup is None
                    else _only(run.measured.warmup, label, wanted)
                )
                yield run.with_measured(requests=own, warmup=warmup, recorded={}, partial=True)
        elif lost_its_labels(run, label) or _matches(run.labels.get(label, ""), wanted):
            yield run


def _only(requests: Requests, label: str, wanted: Sequence[str]) -> Requests:
    column = requests.tags[label].tolist() if label in requests.tags else [""] * len(requests)
    chosen = {value for value in set(column) if _matches(value, wanted)}
    return requests.take(np.array([value in chosen for value in column], dtype=bool))
