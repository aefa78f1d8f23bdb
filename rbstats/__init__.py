"""Is B really faster than A? Statistics for Ruby and web-server benchmarks.

Only the names in ``__all__``, and their documented members, are public.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rbstats import plot
    from rbstats.analysis.compare.api import compare
    from rbstats.analysis.history.api import history
    from rbstats.analysis.memory.api import memory
    from rbstats.analysis.result import Result
    from rbstats.analysis.seeds import seeds
    from rbstats.analysis.summary import summary
    from rbstats.analysis.sweep import sweep
    from rbstats.analysis.warmup import warmup
    from rbstats.data.fetch import dataset
    from rbstats.errors import RbstatsError
    from rbstats.model.batch import Batch
    from rbstats.read.load import load
    from rbstats.recording.api import record
    from rbstats.recording.bisect import bisect
    from rbstats.recording.capacity import capacity
    from rbstats.recording.leaks import find_leak
    from rbstats.recording.versus import versus
    from rbstats.show.report.api import report

__version__ = "0.2.0"
__all__ = [
    "Batch",
    "RbstatsError",
    "Result",
    "bisect",
    "capacity",
    "compare",
    "dataset",
    "find_leak",
    "history",
    "load",
    "memory",
    "plot",
    "record",
    "report",
    "seeds",
    "summary",
    "sweep",
    "versus",
    "warmup",
]

# Imported on first use, so that `rbstats --help` does not wait for NumPy.
_HOMES = {
    "Batch": "model.batch",
    "RbstatsError": "errors",
    "Result": "analysis.result",
    "bisect": "recording.bisect",
    "capacity": "recording.capacity",
    "compare": "analysis.compare.api",
    "dataset": "data.fetch",
    "find_leak": "recording.leaks",
    "history": "analysis.history.api",
    "load": "read.load",
    "memory": "analysis.memory.api",
    "record": "recording.api",
    "report": "show.report.api",
    "seeds": "analysis.seeds",
    "summary": "analysis.summary",
    "sweep": "analysis.sweep",
    "versus": "recording.versus",
    "warmup": "analysis.warmup",
}


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("rbstats.plot")
    if name not in _HOMES:
        raise AttributeError(f"module 'rbstats' has no attribute {name!r}")
    return getattr(import_module(f"rbstats.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
