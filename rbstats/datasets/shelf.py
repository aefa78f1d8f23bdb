"""Moved to ``fetch``."""

from rbstats.datasets.fetch import dataset

__all__ = ["dataset"]
