"""``rbstats.load``: one input to one screened batch."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from rbstats.errors import RbstatsError, UsageError, naming
from rbstats.model.batch import Batch, all_runs
from rbstats.model.labels import (
    NO_VALUE,
    as_label,
    filter_runs,
    find_label,
    group_runs,
    natural_key,
)
from rbstats.model.metrics import describes_requests
from rbstats.model.requests import Requests
from rbstats.model.run import Run
from rbstats.model.secrets import as_shown, run_without_secrets, without_secrets
from rbstats.model.units import BYTES, SECONDS, Unit, parse_unit
from rbstats.phrases import excerpt, listing, option
from rbstats.read import paths, reading
from rbstats.read.formats.content import Hints, Rows
from rbstats.read.formats.registry import how_to_record_requests
from rbstats.read.identity import with_companions_joined, with_distinct_ids, without_copies
from rbstats.read.parallel import read_many
from rbstats.read.screening import screen
from rbstats.read.storage.files import STDIN
from rbstats.read.unread import accounted_for

if TYPE_CHECKING:
    from concurrent.futures import Executor

    import pandas as pd
    from numpy.typing import ArrayLike

Path: TypeAlias = "str | os.PathLike[str]"
Source: TypeAlias = "Path | Sequence[Path] | pd.DataFrame | ArrayLike"
Where: TypeAlias = Mapping[str, object]


def load(
    source: Source,
    *,
    name: str | None = None,
    unit: str | None = None,
    rows: Rows | None = None,
    decimal: Literal[".", ","] | None = None,
    columns: Mapping[str, str] | None = None,
    where: Where | None = None,
    warmup: int = 0,
    max_error_rate: float = 0.0,
    executor: Executor | None = None,
) -> Batch:
    """Read and screen one input.

    Args:
        source: A file, folder, archive, glob (``{label}`` captures a label), ``s3://`` address,
            or list of those; a DataFrame; or a list, array or Series of numbers. Up to 100
            numbers are runs, more are one run's requests, and a list of lists is runs of requests.
        name: The batch's name; by default that of the file or folder.
        unit: The unit of timings that state none: s, ms, us, ns, or a rate such as req/s.
        rows: Whether a table's rows, or bare numbers, are ``"runs"`` or ``"requests"``.
        decimal: The decimal mark, for a table in which it is ambiguous.
        columns: Which column has which role, as in ``{"latency": "request_time"}``.
        where: The label values to keep, as in ``{"seed": [1, 2], "run": "1..12"}``.
        warmup: How many requests to discard from the start of each run.
        max_error_rate: The share of failed requests (0.01 is 1%) that a run may have.
        executor: Where to read the files, such as Dask's ``client.get_executor()``.

    Returns:
        The runs, with those that had errors set aside as ``rejected``.

    Raises:
        RbstatsError: Naming the file, the place and the remedy.

    Example:
        >>> batch = rbstats.load([[12, 15, 11], [13, 14, 12]], unit="ms", name="home")
        >>> batch
        <Batch 'home': 2 runs kept, 0 rejected>
        >>> batch.runs.p50.tolist()
        [0.012, 0.013]
    """
    if not isinstance(max_error_rate, Real) or not 0 <= max_error_rate < 1:
        raise UsageError(f"{option('max_error_rate')} is a share from 0 to below 1, such as 0.01.")
    batch = read(
        source, name=name, hints=hints_from(unit, rows, decimal, columns), executor=executor
    )
    batch = batch.with_runs(screen(batch.members, max_error_rate=max_error_rate))
    return trim(select([batch], where or {})[0], checked_count(warmup))


def checked_count(warmup: object) -> int:
    if isinstance(warmup, bool) or not hasattr(warmup, "__index__") or warmup.__index__() < 0:
        raise UsageError(
            f"{option('warmup')} is {excerpt(warmup)}. Give a number of requests, 0 or more; "
            "the analyses also take 'auto'."
        )
    return int(warmup.__index__())


def hints_from(
    unit: str | None,
    rows: Rows | None,
    decimal: Literal[".", ","] | None,
    columns: Mapping[str, str] | None,
) -> Hints:
    known = None if unit is None else parse_unit(str(unit))
    if unit is not None and (known is None or known.base == BYTES):
        raise UsageError(
            f"{option('unit', unit)} is unknown. Use s, ms, us, ns, req/s, ops/s, ips or fps."
        )
    if rows not in (None, "runs", "requests"):
        raise UsageError(f"{option('rows', rows)} is unknown. Use runs or requests.")
    if decimal not in (None, ".", ","):
        raise UsageError(f"{option('decimal', decimal)} is unknown. Use a point or a comma.")
    if not isinstance(columns or {}, Mapping):
        raise UsageError(
            f"columns= takes a mapping, as in {option('columns', {'status': 'code'})}."
        )
    return Hints(known, rows, decimal, dict(columns or {}))


def read(
    source: Source, *, name: str | None, hints: Hints, executor: Executor | None = None
) -> Batch:
    """An input's runs as the files state them: not screened, but with their secrets hidden."""
    try:
        batch = _read(source, hints, executor)
    except RbstatsError as error:
        raise type(error)(without_secrets(str(error))) from None
    return Batch(
        without_secrets(name or batch.name),
        tuple(map(run_without_secrets, batch.members)),
        batch.findings,
        without_secrets(batch.path) if "://" in batch.path else batch.path,
    )


def _read(source: Source, hints: Hints, executor: Executor | None) -> Batch:
    if hasattr(source, "columns"):
        return Batch("data", tuple(_frame_runs(source, hints)))
    if (numbers := _as_numbers(source)) is not None:
        name = str(getattr(source, "name", None) or "data")
        return Batch(name, tuple(_number_runs(*numbers, hints)))
    texts = _as_paths(source)
    found = [file for text in texts for file in paths.find_files(text)]
    with paths.archives_unpacked(found) as files:
        if (len(files) > 1 or executor) and STDIN not in texts:
            results = read_many(files, hints, executor)
        else:
            results = [reading.read_one(file, hints) for file in files]
        if any(result.error for result in results):
            runs, skipped = accounted_for(results, listing(texts))
        else:
            runs, skipped = [run for result in results for run in result.runs], []
    runs, joined = with_companions_joined(runs)
    runs, repeated = without_copies(runs)
    shown = texts[0] if len(texts) == 1 else paths.shared_folder(texts)
    stored = results[0].name if len(results) == 1 and not found[0].in_bulk else ""
    name = stored or paths.name_of(shown or texts[0])
    return Batch(name, tuple(with_distinct_ids(runs)), (*skipped, *joined, *repeated), shown)


def _as_paths(source: Any) -> list[str]:
    items = [source] if isinstance(source, str | os.PathLike) else source
    try:
        texts = [os.path.expanduser(os.fsdecode(item)) for item in items]
    except TypeError:
        texts = []
    if not texts:
        raise UsageError(
            f"cannot load {excerpt(source)}. Give a path, a glob, a DataFrame, or a list of "
            "paths or of numbers."
        )
    return texts


def _as_numbers(source: Any) -> tuple[list[Any], Unit | None] | None:
    """Plain numbers, and their unit if they are durations; None if the source holds paths."""
    if not isinstance(source, list | tuple | range) and not hasattr(source, "__array__"):
        return None
    items = list(np.atleast_1d(source) if hasattr(source, "__array__") else source)
    if not items or isinstance(items[0], str | bytes | os.PathLike):
        return None
    if isinstance(items[0], timedelta | np.timedelta64):
        return (np.array(items, "timedelta64[ns]") / np.timedelta64(1, "s")).tolist(), Unit(SECONDS)
    return [_plain(item) for item in items], None


def _plain(item: Any) -> Any:
    """Without NumPy's types."""
    if isinstance(item, list | tuple | range):
        return [each.item() if isinstance(each, np.generic) else each for each in item]
    return item.tolist() if hasattr(item, "tolist") else item


def _number_runs(numbers: list[Any], unit: Unit | None, hints: Hints) -> list[Run]:
    from rbstats.read.formats import bare

    with naming("the numbers"):
        runs = bare.runs_of(numbers, replace(hints, unit=unit or hints.unit))
    digest = hashlib.sha256(repr(numbers).encode()).hexdigest()
    return reading.stamp(runs, bare.FORMAT.name, "numbers", digest, digest)


def _frame_runs(frame: Any, hints: Hints) -> list[Run]:
    import pandas as pd

    from rbstats.read.formats.table.sources import TABLE, frame_runs

    with naming("the DataFrame"):
        runs = frame_runs(frame, hints)
    # A cell may hold a list, which cannot be hashed as it is.
    hashable = frame.apply(lambda column: column.astype(str) if column.dtype == object else column)
    rows = pd.util.hash_pandas_object(hashable).to_numpy().tobytes()
    digest = hashlib.sha256(ascii(list(frame.columns)).encode() + rows).hexdigest()
    return reading.stamp(runs, TABLE, "DataFrame", digest, digest)


def select(batches: Sequence[Batch], where: Where) -> list[Batch]:
    """Keep the runs that have the wanted value of every label."""
    if not isinstance(where, Mapping):
        raise UsageError(f"where= takes a mapping, as in {option('where', {'run': 1})}.")
    for wanted_label, wanted in where.items():
        label = find_label(all_runs(batches), wanted_label)
        choices = wanted if isinstance(wanted, list | tuple | set | range) else [wanted]
        shown = {value for batch in batches for value in batch.values_of(label)}
        values = [as_shown(as_label(value), shown) for value in choices]
        chosen = [b.with_runs(list(filter_runs(b.members, label, values))) for b in batches]
        for before, after in zip(batches, chosen, strict=True):
            if not after.members:
                present = {key[0] or NO_VALUE for key in group_runs(before.members, [label])}
                raise UsageError(
                    f"{before.origin}: no run has {label}={','.join(values)}. "
                    f"Choose from {listing(sorted(present, key=natural_key), 12)}."
                )
        batches = chosen
    return list(batches)


def is_in_time_order(run: Run) -> bool:
    return run.requests is not None and run.requests.order != "none"


def why_not_in_time_order(run: Run) -> str:
    """A sentence and its remedy, for a run that fails :func:`is_in_time_order`."""
    holds = "only a summary of each run"
    if run.requests is not None:
        holds = "requests sorted by their timing"
    elif run.measured.histogram is not None:
        holds = "only a histogram"
    return (
        f"{os.path.basename(run.origin.source)} holds {holds}, and so no time order. "
        f"{how_to_record_requests(run.origin.format)}"
    )


def trim(batch: Batch, count: int) -> Batch:
    """Move the first ``count`` measured requests of each kept run to its warmup."""
    if not count:
        return batch
    return batch.with_runs([trim_run(run, count) if run.kept else run for run in batch.members])


def trim_run(run: Run, count: int) -> Run:
    if run.requests is None or not is_in_time_order(run):
        raise UsageError(
            f"{option('warmup')} cannot find the first requests: {why_not_in_time_order(run)}"
        )
    if count >= len(run.requests):
        raise UsageError(
            f"{run.origin.source}: run {run.id} has "
            f"{len(run.requests):,} requests, so {option('warmup', count)} "
            "would leave none. Discard fewer, or record longer runs."
        )
    requests = run.requests.by_start()
    discarded = requests.take(slice(count))
    # A tool's own figures for the whole run no longer describe what is left.
    return run.with_measured(
        requests=requests.take(slice(count, None)),
        warmup=Requests.joined(run.measured.warmup, discarded)
        if run.measured.warmup
        else discarded,
        recorded={k: v for k, v in run.measured.recorded.items() if not describes_requests(k)},
    )
