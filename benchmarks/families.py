"""False alarms and power on real noise: `python benchmarks/families.py jvm-forks.npz`.

The file holds `seconds[benchmark, process, iteration]`, ten processes a benchmark. Each trial
deals a benchmark's processes at random into two sides of five, so that the only true change is
the one that is planted. It takes about eight minutes; docs/validation.md has the figures.
"""

from __future__ import annotations

import sys

import numpy as np
from scipy import stats

import rbstats
from rbstats.model.batch import Batch
from rbstats.model.requests import Requests
from rbstats.model.run import Measured, Measurement, Run

SUITES, SUITE_SIZE, SPLITS = 4000, 20, 40
DECIDED = ("better", "worse")


def suite(name: str, medians: np.ndarray) -> Batch:
    runs = (
        Run(
            id=f"{b}.{r}",
            labels={"benchmark": str(b)},
            measured=Measured(recorded={"time": Measurement(x)}),
        )
        for (b, r), x in np.ndenumerate(medians)
    )
    return Batch(name, tuple(runs))


def benchmark(name: str, seconds: np.ndarray) -> Batch:
    return Batch(
        name,
        tuple(
            Run(id=str(r), measured=Measured(requests=Requests(x))) for r, x in enumerate(seconds)
        ),
    )


def suite_trial(rng: np.random.Generator, medians: np.ndarray) -> dict[str, bool]:
    dealt = rng.permuted(rng.permutation(medians)[:SUITE_SIZE], axis=1)
    old, new = suite("old", dealt[:, :5]), dealt[:, 5:]

    def slowed(factor: float, count: int, gate: float | None = None):
        factors = np.where(np.arange(SUITE_SIZE) < count, factor, 1)[:, None]
        return rbstats.compare(old, suite("new", new * factors), fail_if_worse=gate)

    halved = slowed(1.5, 1, 0.05)
    return {
        "suites with a false alarm": any(c.verdict in DECIDED for c in slowed(1, 0).comparisons),
        "one benchmark 10% slower is found": slowed(1.1, 1).comparisons[0].verdict == "worse",
        "one benchmark 50% slower is found": halved.comparisons[0].verdict == "worse",
        "a 5% gate fails a suite exactly 5% slower": slowed(1.05, SUITE_SIZE, 0.05).gate.status
        == "failed",
        "a 5% gate fails one benchmark 50% slower": halved.gate.status == "failed",
    }


def benchmark_trial(rng: np.random.Generator, seconds: np.ndarray) -> dict[str, bool]:
    old, new = np.split(rng.permutation(seconds), 2)
    same = rbstats.compare(benchmark("old", old), benchmark("new", new))
    tail = np.where(rng.random(new.shape) < 0.1, 1.5, 1)
    slowed = rbstats.compare(benchmark("old", old), benchmark("new", new * tail))
    return {
        "a test on pooled iterations raises a false alarm": stats.mannwhitneyu(
            old.ravel(), new.ravel()
        ).pvalue
        < 0.05,
        "one benchmark's verdict is a false alarm": same.verdict in DECIDED,
        "its headline wrongly names another metric": any(
            f"{name} is" in same.headline for name in ("mean", "p90", "p99")
        ),
        "a slower tenth of requests moves p50": slowed.verdict == "worse",
        "a slower tenth of requests is in the headline": "worse" in slowed.headline,
    }


TARGETS = {
    "suites with a false alarm": (0, 0.065),
    "one benchmark 10% slower is found": (0.70, 1),
    "one benchmark 50% slower is found": (0.95, 1),
    "a 5% gate fails a suite exactly 5% slower": (0, 0.05),
    "a 5% gate fails one benchmark 50% slower": (0.95, 1),
    "a slower tenth of requests is in the headline": (0.90, 1),
}


def main(path: str) -> int:
    seconds = np.load(path)["seconds"].astype(np.float64)
    rng, medians = np.random.default_rng(20), np.median(seconds, axis=2)
    missed = False
    for trials in (
        [suite_trial(rng, medians) for _ in range(SUITES)],
        [benchmark_trial(rng, each) for each in seconds for _ in range(SPLITS)],
    ):
        for name in trials[0]:
            share = np.mean([trial[name] for trial in trials])
            low, high = TARGETS.get(name, (0, 1))
            missed |= not low <= share <= high
            mark = "" if name not in TARGETS else "met" if low <= share <= high else "MISSED"
            print(f"{mark:>6} {share:6.1%} of {len(trials):,}: {name}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
