"""How often `memory` gives each class to simulated RSS that wanders. See docs/validation.md."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable

import numpy as np
from scipy.signal import lfilter
from targets import report_targets

from rbstats.model.units import Floats
from rbstats.stats.growth import Curve, growth_of

SAMPLES, RUNS, CORRELATION, SECONDS = 300, 4, 0.95, 600
T = np.linspace(0, 1, SAMPLES)
WARMING = 0.3 * (1 - np.exp(-15 * T))
# The growth, the wander's SD, a class, and what its share of batches must be.
TARGETS: dict[str, tuple[Floats, float, str, Callable[[float], bool]]] = {
    "30% * t": (0.3 * T, 0.02, "growing", lambda share: share >= 0.9),
    "5% * t": (0.05 * T, 0.02, "levelling-off", lambda share: share <= 0.1),
    "30% * sqrt(t)": (0.3 * np.sqrt(T), 0.005, "growing", lambda share: share <= 0.15),
    "30% * (1 - exp(-15 t))": (WARMING, 0.005, "levelling-off", lambda share: share >= 0.9),
}
OTHERS = {
    "The same, plus 10% * t": (WARMING + 0.1 * T, 0.005),
    "None": (0 * T, 0.02),
    "5% * ln(1 + 100 t)": (0.05 * np.log1p(100 * T), 0.005),
}


def classes(growth: Floats, wander: float, batches: int, seed: int) -> dict[str, float]:
    shocks = np.random.default_rng(seed).normal(0, wander, (batches, RUNS, SAMPLES))
    shocks[..., 1:] *= np.sqrt(1 - CORRELATION**2)
    sizes = 2e8 * (1 + growth + lfilter([1], [1, -CORRELATION], shocks))
    found = Counter(
        growth_of([curve for run in runs if (curve := Curve.of(T * SECONDS, run))]).kind
        for runs in sizes
    )
    return {kind: found[kind] / batches for kind in ("growing", "levelling-off", "too-short")}


def main() -> int:
    shares = {}
    print("| Growth | Wander | `growing` | `levelling-off` | `too-short` |\n|---|--:|--:|--:|--:|")
    for seed, (name, row) in enumerate({**TARGETS, **OTHERS}.items(), 1000):
        shares[name] = classes(row[0], row[1], 1000, seed)
        cells = " | ".join(f"{share:.1%}" for share in shares[name].values())
        print(f"| {name} | {row[1]:.1%} | {cells} |")
    return report_targets(
        {
            f"{name} is {kind} in {shares[name][kind]:.1%}": holds(shares[name][kind])
            for name, (*_, kind, holds) in TARGETS.items()
        }
    )


if __name__ == "__main__":
    sys.exit(main())
