"""Is B really faster than A? Statistics for Ruby and web-server benchmarks.

Only the names in ``__all__``, and their documented members, are public.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rbstats.analysis.compare.api import compare
    from rbstats.analysis.result import Result
    from rbstats.analysis.summary import summary
    from rbstats.errors import RbstatsError
    from rbstats.loading.load import load
    from rbstats.model.batch import Batch

__version__ = "0.1.0"
__all__ = ["Batch", "RbstatsError", "Result", "compare", "load", "summary"]

# Imported on first use, so that `rbstats --help` does not wait for NumPy.
_HOMES = {
    "Batch": "model.batch",
    "RbstatsError": "errors",
    "Result": "analysis.result",
    "compare": "analysis.compare.api",
    "load": "loading.load",
    "summary": "analysis.summary",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rbstats' has no attribute {name!r}")
    return getattr(import_module(f"rbstats.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
