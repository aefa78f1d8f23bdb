"""Runs as tidy DataFrames. pandas is slow to import, so it is imported on use."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from rbstats.model.run import Rejection, Run
from rbstats.model.units import SECONDS

if TYPE_CHECKING:
    import pandas as pd


def runs_frame(runs: Sequence[Run]) -> pd.DataFrame:
    import pandas as pd

    rows = [
        {
            "run": run.id,
            **{name: value for name, value in run.labels.items() if name != "run"},
            **{name: reading.value for name, reading in run.metrics.items()},
            **({} if "requests" in run.metrics else {"requests": run.request_count}),
            "source": run.origin.source,
        }
        for run in runs
    ]
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=["run", "requests", "source"])


def requests_frame(runs: Sequence[Run]) -> pd.DataFrame:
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


def rejected_frame(rejections: Sequence[tuple[Run, Rejection]]) -> pd.DataFrame:
    import pandas as pd

    rows = [(run.id, why.reason, why.detail, run.origin.source) for run, why in rejections]
    return pd.DataFrame(rows, columns=["run", "reason", "detail", "source"])
