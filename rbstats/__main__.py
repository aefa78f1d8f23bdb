"""``python -m rbstats``, and the ``rbstats`` script."""

import gc
import os
import sys
from typing import NoReturn

from rbstats.cli.main import main


def run() -> NoReturn:
    """As a process of its own, it makes many lasting objects and few cycles: collect seldom."""
    gc.set_threshold(2_000_000)
    if sys.argv[1:2] in (["compare"], ["history"]):  # Other commands may pass it to a benchmark.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads spin, and slow ours.
    bytes(2**24)  # Having freed a large block, glibc keeps each file's buffers for the next.
    status = main()
    gc.freeze()  # Or leaving would search them all for cycles.
    sys.exit(status)


if __name__ == "__main__":
    run()
