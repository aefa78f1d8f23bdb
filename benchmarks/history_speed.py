"""How long `history` takes on a simulated suite, beside asv's detector on the same series."""

from __future__ import annotations

import importlib.util
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from run import RBSTATS, seconds
from targets import report_targets

from rbstats.model.units import Floats
from rbstats.stats.history import analyse_suite

SIZES, POINTS = (20, 200), 1000


def simulated_suite(benchmarks: int) -> Floats:
    """Milliseconds with heavy-tailed noise of about 1%, and three steps in an average series."""
    rng = np.random.default_rng(1)
    shape = benchmarks, POINTS
    steps = (rng.random(shape) < 3 / POINTS) * rng.normal(0, 0.05, shape)
    return 100 * np.exp(steps.cumsum(axis=1) + 0.01 * rng.standard_t(4, shape))


def command_seconds(suite: Floats, scratch: str) -> float:
    """The whole process, which also reads a table with a row for each value."""
    table = Path(scratch) / "history.csv"
    frame = pd.DataFrame(suite).rename_axis(index="benchmark", columns="build")
    frame.stack().round(3).rename("time_ms").to_csv(table)
    return seconds([*RBSTATS, "history", str(table), "--over", "build"])


def search_seconds(suite: Floats) -> float:
    start = time.perf_counter()
    analyse_suite(np.log(suite))
    return time.perf_counter() - start


def asv_seconds(suite: Floats) -> float:
    from asv.step_detect import detect_steps

    rows, start = suite.tolist(), time.perf_counter()
    for row in rows:
        detect_steps(row)
    return time.perf_counter() - start


def main() -> int:
    suites = [simulated_suite(size) for size in SIZES]
    with tempfile.TemporaryDirectory(prefix="rbstats-bench-") as scratch:
        times = {
            "`rbstats history`, reading included": [command_seconds(s, scratch) for s in suites],
            "its search alone": [search_seconds(suite) for suite in suites],
        }
    growth = max(large / small for small, large in times.values())
    targets = {f"ten times the benchmarks take at most {growth:.1f}x the time (12x)": growth <= 12}
    if importlib.util.find_spec("asv"):
        theirs = [asv_seconds(suite) for suite in suites]
        for name, (_, ours) in times.items():
            share = ours / theirs[1]
            targets[f"{name}: {share:.2f}x the time of asv's detector (1x)"] = share <= 1
        times["asv's detector alone"] = theirs
    else:
        print("asv is not installed, so it is left out: pip install asv")
    print(f"Simulated series of {POINTS:,} points.\n")
    print(f"| | {SIZES[0]} benchmarks | {SIZES[1]} benchmarks |\n|:--|--:|--:|")
    for name, (small, large) in times.items():
        print(f"| {name} | {small:.1f} s | {large:.1f} s |")
    print()
    return report_targets(targets)


if __name__ == "__main__":
    sys.exit(main())
