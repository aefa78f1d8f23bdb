"""``rbstats.load``: one input to one screened batch."""

from __future__ import annotations

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from msgspec import structs

from rbstats.errors import InputError, RbstatsError, UnknownFormatError, UsageError, naming
from rbstats.model.batch import Batch
from rbstats.model.findings import Finding
from rbstats.model.run import Run
from rbstats.model.secrets import run_without_secrets, without_secrets
from rbstats.model.units import BYTES, SECONDS, Unit, parse_unit
from rbstats.phrases import excerpt, listing, option
from rbstats.read import paths
from rbstats.read.formats import batch_json, registry
from rbstats.read.formats.content import TOO_DEEP, Content, Hints, Rows
from rbstats.read.parallel import read_all
from rbstats.read.paths import InputPath, stem_of
from rbstats.read.screening import screen, select, trim, with_companions_joined, without_copies
from rbstats.read.storage.files import STDIN, opened
from rbstats.read.unread import FileResult, accounted_for

if TYPE_CHECKING:
    from concurrent.futures import Executor

    import pandas as pd
    from numpy.typing import ArrayLike

Path: TypeAlias = "str | os.PathLike[str]"
Source: TypeAlias = "Path | Sequence[Path] | pd.DataFrame | ArrayLike"
Where: TypeAlias = Mapping[str, object]

_UNDECODED = "\N{REPLACEMENT CHARACTER}"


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
    return trim(select([batch], where or {})[0], warmup)


def hints_from(
    unit: str | None = None,
    rows: Rows | None = None,
    decimal: Literal[".", ","] | None = None,
    columns: Mapping[str, str] | None = None,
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


@contextmanager
def hiding_secrets() -> Iterator[None]:
    """An error may name a URL, or quote a file."""
    try:
        yield
    except RbstatsError as error:
        raise type(error)(without_secrets(str(error))) from None


@hiding_secrets()
def read(source: Any, *, name: str | None, hints: Hints, executor: Executor | None = None) -> Batch:
    """An input's runs as the files state them: not screened, but with their secrets hidden."""
    if hasattr(source, "columns"):
        batch = _read_frame(source, hints)
    elif isinstance((items := _items_of(source))[0], str | bytes | os.PathLike):
        batch = _read_paths([os.path.expanduser(os.fsdecode(x)) for x in items], hints, executor)
    else:
        batch = _read_numbers(items, hints).named(str(getattr(source, "name", None) or "data"))
    return Batch(
        without_secrets(name or batch.name),
        tuple(map(run_without_secrets, batch.members)),
        batch.findings,
        without_secrets(batch.path) if "://" in batch.path else batch.path,
    )


def _items_of(source: Any) -> list[Any]:
    """All paths, or else numbers."""
    if hasattr(source, "__array__"):
        source = np.atleast_1d(source)
    items = [source] if isinstance(source, str | os.PathLike) else source
    items = list(items) if isinstance(items, Iterable) else []
    are_paths = [issubclass(kind, str | bytes | os.PathLike) for kind in set(map(type, items))]
    starts_with_a_path = items and isinstance(items[0], str | bytes | os.PathLike)
    may_be_numbers = items and isinstance(source, list | tuple | range | np.ndarray)
    if not (all(are_paths) if starts_with_a_path else may_be_numbers):
        raise UsageError(
            f"cannot load {excerpt(source)}. Give a path, a glob, a DataFrame, or a list of "
            "paths or of numbers."
        )
    return items


def _read_numbers(items: list[Any], hints: Hints) -> Batch:
    from rbstats.read.formats import bare

    def without_numpy(item: Any) -> Any:
        if isinstance(item, list | tuple | range):
            return [each.item() if isinstance(each, np.generic) else each for each in item]
        return item.tolist() if hasattr(item, "tolist") else item

    if isinstance(items[0], timedelta | np.timedelta64):
        items = list(np.array(items, "timedelta64[ns]") / np.timedelta64(1, "s"))
        hints = replace(hints, unit=Unit(SECONDS))
    numbers = list(map(without_numpy, items))
    with naming("the numbers"):
        runs = bare.runs_of(numbers, hints)
    digest = hashlib.sha256(repr(numbers).encode()).hexdigest()
    return Batch("data", _stamped(runs, bare.FORMAT.name, "numbers", digest, digest))


def _read_frame(frame: Any, hints: Hints) -> Batch:
    import pandas as pd

    from rbstats.read.formats.table.sources import TABLE, frame_runs

    with naming("the DataFrame"):
        runs = frame_runs(frame, hints)
    # A cell may hold a list, which cannot be hashed as it is.
    hashable = frame.apply(lambda column: column.astype(str) if column.dtype == object else column)
    rows = pd.util.hash_pandas_object(hashable).to_numpy().tobytes()
    digest = hashlib.sha256(ascii(list(frame.columns)).encode() + rows).hexdigest()
    return Batch("data", _stamped(runs, TABLE, "DataFrame", digest, digest))


def _read_paths(texts: list[str], hints: Hints, executor: Executor | None) -> Batch:
    found = [file for text in texts for file in paths.find_files(text)]
    with paths.archives_unpacked(found) as files:
        if STDIN in texts or (len(files) == 1 and not executor):
            results = [read_one(file, hints) for file in files]
        else:
            # Another machine sees neither our temporary folder, nor our working folder.
            executor = None if any(file.in_archive for file in files) else executor
            files = [file.anchored() for file in files] if executor else files
            size = sum(file.size() for file in files)
            results = read_all(partial(_read_and_measure, hints=hints), files, size, executor)
        if any(result.error for result in results):
            runs, skipped = accounted_for(results, listing(texts))
        else:
            runs, skipped = [run for result in results for run in result.runs], []
    runs, joined = with_companions_joined(runs)
    runs, repeated = without_copies(runs)
    shown = texts[0] if len(texts) == 1 else paths.shared_folder(texts)
    stored = results[0].name if len(results) == 1 and not found[0].in_bulk else ""
    name = stored or paths.name_of(shown or texts[0])
    return Batch(name, tuple(paths.with_distinct_ids(runs)), (*skipped, *joined, *repeated), shown)


def _read_and_measure(file: InputPath, hints: Hints) -> FileResult:
    """Every analysis needs these cached properties, so they too are worked out in parallel."""
    result = read_one(file, hints)
    _ = [(run.metrics, run.requests.fingerprint) for run in result.runs if run.requests]
    return result


def read_one(file: InputPath, hints: Hints) -> FileResult:
    """It returns its error, since among good files a bad one is only a rejected run."""
    shown = "stdin" if file.path == STDIN else file.path
    try:
        if file.is_never_a_result:
            raise UnknownFormatError("by its name, this is not a result. Name the results.")
        if file.in_bulk and not os.path.isfile(file.stored_at) and os.path.exists(file.stored_at):
            raise UnknownFormatError("this is not a regular file. Name the results.")
        return _read_file(file, shown, hints)
    except RecursionError:  # JSON that the decoder just managed can be too deep for a reader.
        return FileResult(file, error=UsageError(f"{shown}: {TOO_DEEP}"))
    except RbstatsError as error:
        return FileResult(file, error=type(error)(f"{shown}: {error}"))


def _read_file(file: InputPath, shown: str, hints: Hints) -> FileResult:
    with opened(file.stored_at) as source:
        content = Content(source, stem_of(shown), hints)
        # First, so that what is damaged or beyond a limit is refused before a slow reading.
        digest = source.sha256(content.open() if source.is_gzipped else None)
        sha256 = source.sha256() if source.is_gzipped else digest
        _refuse_an_archive(content)
        reader = registry.recognise(content)
        runs = [_with_names_checked(run) for run in reader.read(content)]
        if not runs:
            raise InputError(f"it holds no runs, as {reader.title}. Record it again.")
        name = batch_json.stored_name(content) if reader is batch_json.FORMAT else ""
    if len(content.opening) < 24 and len(runs) == 1:
        # Two runs can well give the same lone number; only the same file is surely a copy.
        place = os.fsencode(os.path.realpath(file.path if file.in_archive else file.stored_at))
        digest = hashlib.sha256(place + content.opening).hexdigest()
    stamped = _stamped(runs, reader.name, shown, digest, sha256)
    if file.labels:
        stamped = tuple(run.with_labels(file.labels) for run in stamped)
    return FileResult(file, stamped, name)


def _refuse_an_archive(content: Content) -> None:
    """One that was not unpacked. Its files would otherwise run together, as one text."""
    opening = content.opening
    is_zip = opening.startswith(b"PK\x03\x04") and b"xl/" not in content.data  # A workbook is one.
    if is_zip or opening[257:263] in (b"ustar\0", b"ustar "):
        raise UnknownFormatError(
            "this is an archive. To read it as a folder, give it alone, under a name that ends "
            f"in {'.zip' if is_zip else '.tar or .tar.gz'}."
        )


def _with_names_checked(run: Run) -> Run:
    """Letters of another encoding all decode alike, which could make two variants one."""
    if _UNDECODED not in "".join([run.id, *run.labels, *run.labels.values()]):
        return run
    finding = Finding("not-utf-8")
    for name in (run.id, run.labels.get("variant", ""), run.labels.get("benchmark", "")):
        if _UNDECODED in name:
            raise UsageError(f"{excerpt(name)} is in Latin-1 or the like. {finding.remedy}")
    return run.with_findings(finding)


def _stamped(
    runs: Sequence[Run], format_name: str, source: str, digest: str, sha256: str
) -> tuple[Run, ...]:
    """Give runs their origin, and an id and identity where they have none."""
    numbers: Counter[str] = Counter()
    stamped = []
    for index, run in enumerate(runs):
        variant = run.labels.get("variant", "")
        numbers[variant] += 1
        own = run.id or (stem_of(source) if len(runs) == 1 else str(numbers[variant]))
        # A stored run of a file that could not be read has no format, and must not gain one.
        is_lost = format_name == batch_json.MARK and (
            not run.kept or run.outcome.succeeded is False
        )
        origin = structs.replace(
            run.origin,
            format=run.origin.format or ("" if is_lost else format_name),
            identity=run.origin.identity or f"{digest[:20]}:{index}",
            source=source,
            sha256=sha256,
        )
        stamped.append(structs.replace(run, id=own, origin=origin))
    return tuple(stamped)
