"""How often seeds, sweep and warmup are right, where the truth is known.

    python benchmarks/analyses_accuracy.py [seeds] [sweep] [warmup] [--jvm jvm-forks.npz]

Its figures are in docs/validation.md. The noise of seeds and sweep is
simulated. For warmup, simulated curves are planted on measured timings.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import rbstats
from rbstats.analysis.onset import Timelines
from rbstats.model.requests import Requests
from rbstats.model.run import Measured, Run
from rbstats.model.units import Floats
from rbstats.stats import groups, winner
from rbstats.stats.ranks import median_interval
from rbstats.stats.warmup import BAND, Warmup

SEED = 90_481_277  # No test uses it, and no method was tuned on it.
TRIALS, NOISE, ALPHA = 4000, 0.05, 0.05
REDMINE = Path(__file__).resolve().parents[1] / "tests/data/redmine/baseline.csv.gz"
TAIL, PROCESSES, CALM = 1000, 5, 0.03


def row(*cells: object) -> None:
    print("|", " | ".join(f"{c:.1%}" if isinstance(c, float) else str(c) for c in cells), "|")


def seeds(rng: np.random.Generator) -> None:
    def called_dependent(count: int, runs: int, paired: bool, gap: float, odd: float) -> float:
        logs = rng.normal(0, NOISE, (TRIALS, count, 2, runs))
        logs[:, -1] *= odd
        logs[:, :2, 1] += np.log1p(gap) * np.array([[-0.5], [0.5]])
        cells = np.diff(logs, axis=2) if paired else logs
        return float(np.mean([groups.anova(each) <= ALPHA for each in cells]))

    row("Seeds", "Runs a side", "Identical sides", "One seed 3x as noisy", "A gap of 30% is found")
    for count, runs in ((3, 2), (8, 2), (8, 3), (20, 2), (4, 6)):
        for paired in (True, False):
            cases = ((0, 1), (0, 3), (0.3, 1))
            shares = (called_dependent(count, runs, paired, *case) for case in cases)
            row(count, f"{runs}, {'paired' if paired else 'unpaired'}", *shares)


def sweep(rng: np.random.Generator) -> None:
    """All the settings are equally good, which is when picking one misleads most."""
    noises: dict[str, Callable[[tuple[int, ...]], Floats]] = {
        "even": lambda shape: rng.normal(0, NOISE, shape),
        "skewed": lambda shape: NOISE * (np.log(2) - rng.exponential(1, shape)),  # Median 0.
    }
    row("Settings", "Runs", "Noise", "A plain interval covers", "The winner's covers", "Best lost")
    for count, runs in ((5, 3), (5, 5), (9, 5), (5, 10)):
        for name, noise in noises.items():
            outcomes = []
            for drawn in np.exp(noise((TRIALS, count, runs))):
                order = np.argsort(-np.median(drawn, axis=1)).tolist()
                best = drawn[order[0]]
                both = median_interval(best), winner.winners_interval(best, count, -1, ALPHA)
                lost = order.index(0) >= winner.count_contenders(list(drawn[order]), -1, ALPHA)
                outcomes.append([*((i.low or 0) <= 1 <= (i.high or 0) for i in both), lost])
            row(count, runs, name, *map(float, np.mean(outcomes, axis=0)))


def timelines(timings: Floats) -> Timelines:
    return Timelines([Run(measured=Measured(requests=Requests(each))) for each in timings])


def fitted(timings: Floats) -> Warmup:
    fit = timelines(timings).fit
    assert fit is not None
    return fit


def cold_start(length: int, excess: float, tau: float) -> tuple[Floats, float]:
    """An exponential decay, and the request at which it enters the band."""
    return 1 + excess * np.exp(-np.arange(length) / tau), tau * float(np.log(excess / BAND))


def warmup_on_redmine(rng: np.random.Generator) -> None:
    """Shuffling a run's requests keeps its noise, and removes any warmup of its own."""
    timings = np.array([run.requests.latency for run in rbstats.load(REDMINE).kept if run.requests])
    flat = [fitted(rng.permuted(timings, axis=1)).kind == "flat" for _ in range(200)]
    row("Redmine, shuffled: flat", f"{sum(flat)} of {len(flat)}")
    near, covered = [], []
    for excess, tau in ((1.5, 12), (2.5, 25), (4, 40)) * 60:
        curve, onset = cold_start(timings.shape[1], excess, tau)
        pool = timelines(rng.permuted(timings, axis=1) * curve).pool
        assert pool is not None
        fit = pool.fit()
        low, high = pool.interval(fit)
        near.append(fit.kind == "warmup" and onset / 2 <= (fit.onset or 0) <= onset * 2)
        covered.append((low or 0) <= onset <= (high or 0))
    row("With a cold start: onset within a factor of two", f"{sum(near)} of {len(near)}")
    row("The interval covers that onset", f"{sum(covered)} of {len(covered)}")


def planted_curves() -> Iterator[tuple[Floats, str, float | None]]:
    index = np.arange(TAIL)
    yield np.ones(TAIL), "flat", 0
    for excess, tau in ((0.6, 30), (3, 70)):
        curve, onset = cold_start(TAIL, excess, tau)
        yield curve, "warmup", onset
    yield np.where(index < 170, 1.4, 1), "warmup", 170
    yield np.select([index < 90, index < 330], [2.5, 1.3], 1), "warmup", 330
    yield np.where(index < 420, 1, 1.25), "slowdown", 420
    yield np.linspace(1.7, 1, TAIL), "no-steady-state", None
    yield np.linspace(1, 1.4, TAIL), "no-steady-state", None


def calm_tails(path: Path) -> Iterator[Floats]:
    """Of each benchmark, five processes whose last iterations hold one level in every tenth."""
    for tails in np.load(path)["seconds"][:, :, -TAIL:].astype(np.float64):
        tenths = np.median(tails.reshape(len(tails), 10, -1), axis=2)
        strays = np.abs(tenths / np.median(tails, axis=1, keepdims=True) - 1).max(axis=1)
        if len(calm := tails[strays <= CALM]) >= PROCESSES:
            yield calm[:PROCESSES]


def warmup_on_the_jvm(path: Path) -> None:
    right, benchmarks = [], list(calm_tails(path))
    for tails in benchmarks:
        for curve, kind, onset in planted_curves():
            fit = fitted(tails * curve)
            is_near = onset is None or abs((fit.onset or 0) - onset) <= max(0.2 * onset, 20)
            right.append(fit.kind == kind and is_near)
    row(f"Eight curves on {len(benchmarks)} JVM benchmarks", f"{sum(right)} of {len(right)}")


def main() -> None:
    studies = {"seeds": seeds, "sweep": sweep, "warmup": warmup_on_redmine}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="seeds|sweep|warmup", help="default: all")
    parser.add_argument(
        "--jvm", type=Path, help="an .npz of seconds[benchmark, process, iteration]"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(studies):
        parser.error(f"{min(unknown)} is not one of {', '.join(studies)}")
    for name in arguments.names or studies:
        print(f"\n{name}")
        studies[name](np.random.default_rng(SEED))
    if arguments.jvm:
        warmup_on_the_jvm(arguments.jvm)


if __name__ == "__main__":
    main()
