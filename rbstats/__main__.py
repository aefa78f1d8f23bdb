"""``python -m rbstats``, and the ``rbstats`` script."""

import gc
import sys

from rbstats.cli.main import main


def run() -> int:
    """As a process of its own, it makes many lasting objects and few cycles: collect seldom."""
    gc.set_threshold(2_000_000)
    status = main()
    gc.freeze()  # Or leaving would search them all once more.
    return status


if __name__ == "__main__":
    sys.exit(run())
