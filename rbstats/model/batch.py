"""A batch: the runs of one variant."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import numpy as np

from rbstats.model.distribution import Distribution
from rbstats.model.findings import Finding
from rbstats.model.labels import (
    NO_VALUE,
    find_labels,
    group_runs,
    lost_its_labels,
    natural_key,
)
from rbstats.model.run import Measurement, Run
from rbstats.model.units import SECONDS, Floats
from rbstats.phrases import counted, listing

if TYPE_CHECKING:
    import pandas as pd

_POOLED: WeakValueDictionary[Batch, Distribution] = WeakValueDictionary()


@dataclass(frozen=True, eq=False, repr=False)
class Batch:
    """Screened runs, from :func:`rbstats.load`.

    Public members: ``name``, ``runs``, ``requests``, ``rejected`` and ``split``.
    """

    name: str
    members: tuple[Run, ...]
    findings: tuple[Finding, ...] = ()
    path: str = ""  # The input as the user wrote it; empty for a group.

    @property
    def runs(self) -> pd.DataFrame:
        """One row for each kept run: its labels and metrics. Times are seconds."""
        return _runs_frame(self.kept)

    @property
    def requests(self) -> pd.DataFrame:
        """One row for each measured request of the kept runs. Times are seconds."""
        return _requests_frame(self.kept)

    @property
    def rejected(self) -> pd.DataFrame:
        """One row for each rejected run, with its reason."""
        return _rejected_frame(self.rejections)

    def split(self, *labels: str | Sequence[str]) -> Batches:
        """One batch for each value of the labels, in natural order.

        Args:
            labels: Labels or tags. Variants keep the order of their input.

        Returns:
            The batches, which can be indexed by position or by name.

        Example:
            >>> import pandas as pd
            >>> runs = pd.DataFrame({"run": [1, 2], "ruby": ["3.10", "3.9"], "time_s": [5, 6]})
            >>> [batch.name for batch in rbstats.load(runs).split("ruby")]
            ['3.9', '3.10']
        """
        names = [name for text in labels for name in find_labels(self.members, text)]
        groups = group_runs(self.members, names)
        variants = list(dict.fromkeys(run.labels.get("variant", "") for run in self.members))

        def order(key: tuple[str, ...]) -> list[Any]:
            return [
                variants.index(value) if name == "variant" else natural_key(value)
                for name, value in zip(names, key, strict=True)
            ]

        notes = (*self.findings, *self._unplaced(names))
        return Batches(
            Batch(", ".join(value or NO_VALUE for value in key), tuple(groups[key]), notes)
            for key in sorted(groups, key=order)
        )

    def _unplaced(self, labels: Sequence[str]) -> list[Finding]:
        return [
            Finding("runs-in-no-group", error=why.clause)
            for run, why in self.rejections
            if any(lost_its_labels(run, label) for label in labels)
        ]

    @cached_property
    def kept(self) -> tuple[Run, ...]:
        return tuple(run for run in self.members if run.kept)

    @property
    def rejections(self) -> list[tuple[Run, Finding]]:
        return [(run, run.outcome.rejection) for run in self.members if run.outcome.rejection]

    @property
    def rejected_count(self) -> int:
        return len(self.members) - len(self.kept)

    @property
    def origin(self) -> str:
        """What an error calls it: the input as the user wrote it, where there is one."""
        return self.path or self.name

    @property
    def file_sums(self) -> list[str]:
        """The SHA-256 of each file that it was read from, sorted."""
        return sorted({run.origin.sha256 for run in self.members} - {""})

    def with_runs(self, runs: Sequence[Run]) -> Batch:
        """This batch with other runs."""
        return replace(self, members=tuple(runs))

    def named(self, name: str) -> Batch:
        return replace(self, name=name)

    def measurements(self, metric: str) -> tuple[Measurement, ...]:
        """The metric of each kept run that has it."""
        if metric not in self._readings:
            self._readings[metric] = tuple(filter(None, [r.measurement(metric) for r in self.kept]))
        return self._readings[metric]

    def values(self, metric: str) -> Floats:
        return np.array(
            [measurement.value for measurement in self.measurements(metric)], dtype=np.float64
        )

    @cached_property
    def _readings(self) -> dict[str, tuple[Measurement, ...]]:
        return {}

    def with_variant(self, name: Callable[[Run], str]) -> Batch:
        """Each run with this as its ``variant`` label."""
        runs = [run.with_labels({"variant": name(run)}) for run in self.members]
        return self.with_runs(runs)

    @property
    def variants(self) -> list[str]:
        """The names in its runs' ``variant`` labels, in order of first appearance."""
        labels = (run.labels for run in self.members)
        return list(dict.fromkeys(each["variant"] for each in labels if "variant" in each))

    def label_values(self, label: str) -> list[str]:
        """The distinct values of a label among the kept runs, in natural order."""
        return sorted({run.labels.get(label, "") for run in self.kept}, key=natural_key)

    def values_of(self, label: str) -> set[str]:
        """Every value of a label or tag, rejected runs' included."""
        found: set[str] = set()
        for run in self.members:
            if run.requests is not None and label in run.requests.tags:
                found.update(run.requests.positions_by(label))
            elif not lost_its_labels(run, label):
                found.add(run.labels.get(label, ""))
        return found

    @property
    def single_timings(self) -> bool:
        """Whether each kept run is one timing rather than many requests."""
        return all("time" in run.metrics and (run.request_count or 1) == 1 for run in self.kept)

    def pooled(self) -> Distribution | None:
        """Every timing of the kept runs, to describe them; None if any is only a summary.

        They are as large as the runs, so they are remembered only while some caller holds them.
        """
        if (found := _POOLED.get(self)) is None and (found := self._pool()) is not None:
            _POOLED[self] = found
        return found

    def _pool(self) -> Distribution | None:
        if not self.kept:
            return None
        if self.single_timings:
            return Distribution.of(self.values("time"))
        samples = [run.requests.latency for run in self.kept if run.requests is not None]
        if len(samples) == len(self.kept):
            timings = np.concatenate(samples)
            timings.sort()
            return Distribution(timings)
        parts = [part for run in self.kept if (part := run.distribution()) is not None]
        if len(parts) < len(self.kept):
            return None
        return Distribution.of(
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.weights for part in parts]),
        )

    def thread_totals(self) -> Distribution | None:
        """The total time of every load thread of the kept runs."""
        each = [run.requests.thread_totals() if run.requests else None for run in self.kept]
        known = [totals for totals in each if totals is not None]
        return Distribution.of(np.concatenate(known)) if known and len(known) == len(each) else None

    def __dir__(self) -> list[str]:
        """Completion offers only the public members."""
        return ["name", "rejected", "requests", "runs", "split"]

    def __repr__(self) -> str:
        return (
            f"<Batch {self.name!r}: {counted(len(self.kept), 'run')} kept, "
            f"{self.rejected_count} rejected>"
        )


class Batches(tuple[Batch, ...]):
    """A tuple of batches that can also be indexed by name."""

    __slots__ = ()

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        for batch in self:
            if batch.name == key:
                return batch
        raise KeyError(f"no batch is named {key!r}; there are {listing(b.name for b in self)}")


def all_runs(batches: Iterable[Batch]) -> list[Run]:
    return [run for batch in batches for run in batch.members]


def kept_runs(batches: Iterable[Batch]) -> list[Run]:
    return [run for batch in batches for run in batch.kept]


def joined(name: str, batches: Sequence[Batch]) -> Batch:
    """All their runs and notes, as one batch."""
    return Batch(name, tuple(all_runs(batches)), tuple(n for b in batches for n in b.findings))


def implied_per(batches: Sequence[Batch]) -> str | None:
    """The label to split by unasked: different benchmarks are not repeated runs of one."""
    labels = ("benchmark", "report")  # A printed report is one, once its section is the side.
    return next((x for x in labels if any(len(b.label_values(x)) > 1 for b in batches)), None)


def is_pooled(batch: Batch) -> bool:
    """Whether some caller holds its sorted timings, so that they cost nothing."""
    return batch in _POOLED


def _runs_frame(runs: Sequence[Run]) -> pd.DataFrame:
    import pandas as pd

    rows = [
        {
            "run": run.id,
            **{name: value for name, value in run.labels.items() if name != "run"},
            **{name: measurement.value for name, measurement in run.metrics.items()},
            **({} if "requests" in run.metrics else {"requests": run.request_count}),
            "source": run.origin.source,
        }
        for run in runs
    ]
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=["run", "requests", "source"])


def _requests_frame(runs: Sequence[Run]) -> pd.DataFrame:
    import pandas as pd

    # Run ids repeat between variants and benchmarks, so the frame needs those to load back.
    parting = [n for n in ("variant", "benchmark") if len({run.labels.get(n) for run in runs}) > 1]
    parts = []
    for run in runs:
        if (requests := run.requests) is not None:
            columns: dict[str, Any] = {
                "run": run.id,
                **{name: run.labels.get(name, "") for name in parting},
                "latency_s": requests.latency,
                "start_s": requests.start,
                "status": requests.status,
                "thread": requests.thread,
                "clock": requests.clock,
                **requests.tags,
                **{
                    f"{name}_s" if column.unit == SECONDS else name: column.values
                    for name, column in requests.columns.items()
                },
            }
            parts.append(pd.DataFrame({k: v for k, v in columns.items() if v is not None}))
    if not parts:
        return pd.DataFrame(columns=["run", "latency_s"])
    return pd.concat(parts, ignore_index=True)


def _rejected_frame(rejections: Sequence[tuple[Run, Finding]]) -> pd.DataFrame:
    import pandas as pd

    rows = [(run.id, why.code, why.clause, run.origin.source) for run, why in rejections]
    return pd.DataFrame(rows, columns=["run", "reason", "detail", "source"])
