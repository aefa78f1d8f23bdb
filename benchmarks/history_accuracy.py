"""How often `history` finds a planted step, and how often it finds one that is not there.

    python benchmarks/history_accuracy.py FOLDER

FOLDER holds real histories as CSV, with the columns benchmark, order, date and value. Their noise
is kept, and their changes are removed. asv's detector is run on the same series if it is
installed. docs/validation.md has the figures.
"""

from __future__ import annotations

import argparse
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu
from targets import report_targets

from rbstats.model.units import Floats
from rbstats.stats.history import SeriesFit, analyse_suite
from rbstats.stats.steps import noise_of

POINTS, SUITE, NEAR = 100, 24, 2
SIZES = (1, 2, 3, 5)
COLUMNS = ("quiet", *map(str, SIZES), "shared")
Detector = Callable[[Floats], list[list[int]]]
Rates = dict[str, list[bool]]


def findings(suite: Floats) -> list[SeriesFit]:
    return [found for found in analyse_suite(suite) if found]


def ours(suite: Floats) -> list[list[int]]:
    """A drift is an alarm too, but is never near enough to be a hit."""
    return [[s.at for s in f.steps] + [-POINTS] * len(f.drifts) for f in findings(suite)]


def detectors() -> dict[str, Detector]:
    try:
        from asv.step_detect import detect_steps
    except ImportError:
        print("asv is not installed, so it is left out: pip install asv\n")
        return {"rbstats": ours}

    def theirs(suite: Floats) -> list[list[int]]:
        return [[step[0] for step in detect_steps(np.exp(row).tolist())[1:]] for row in suite]

    return {"rbstats": ours, "asv": theirs}


def logarithms(path: Path, by: str = "order") -> pd.DataFrame:
    """A row for each point, and a column for each benchmark."""
    return np.log(pd.read_csv(path).pivot_table("value", by, "benchmark"))


def quiet_suites(
    logs: pd.DataFrame, count: int, rng: np.random.Generator, span: int
) -> Iterator[Floats]:
    """Less a running median, and with blocks of 3 to 8 rows shuffled alike for all benchmarks."""
    noise = logs - logs.rolling(span, center=True, min_periods=1).median()
    for _ in range(count):
        first = rng.integers(len(noise) - POINTS + 1)
        window = noise.iloc[first : first + POINTS]
        window = window.loc[:, window.count() >= 0.9 * POINTS].to_numpy()
        edges = rng.integers(3, 9, POINTS).cumsum()
        blocks = np.split(window, edges[edges < POINTS])
        rows = np.concatenate([blocks[index] for index in rng.permutation(len(blocks))])
        # A gap takes the value of a random row, so that every series has all its points.
        for column in rows.T:
            gaps = np.isnan(column)
            column[gaps] = rng.choice(column[~gaps], gaps.sum())
        if rows.shape[1]:
            yield rng.permutation(rows.T)[:SUITE]


def planted(quiet: Floats, sizes: Floats, places: Floats) -> Floats:
    sigmas = np.array([noise_of(row) for row in quiet])
    return quiet + (sizes * sigmas)[:, None] * (np.arange(POINTS) >= places[:, None])


def trials(quiet: Floats, rng: np.random.Generator) -> Iterator[tuple[Floats, list[str], Floats]]:
    """A suite, the column of the table that each of its series counts in, and each one's step."""
    rows = np.arange(len(quiet))
    yield quiet, ["quiet"] * len(quiet), np.zeros(len(quiet))
    for turn in range(2):  # Half of the series step, each at a place of its own.
        sizes = np.where(rows % 2 == turn, rng.permutation(np.resize(SIZES, len(quiet))), 0)
        places = rng.integers(15, 86, len(quiet))
        yield planted(quiet, sizes, places), [str(size) for size in sizes], places
    sizes, places = 2 * (rows % 3 == 0), np.full(len(quiet), rng.integers(15, 86))
    yield planted(quiet, sizes, places), ["shared" if size else "0" for size in sizes], places


def step_rates(suites: list[Floats], detect: Detector) -> dict[str, float]:
    rng, hits = np.random.default_rng(2), defaultdict(list)
    for quiet in suites:
        for suite, columns, places in trials(quiet, rng):
            for column, place, found in zip(columns, places, detect(suite), strict=True):
                near = [at for at in found if column == "quiet" or abs(at - place) <= NEAR]
                hits[column].append(bool(near))
    return {column: 100 * float(np.mean(hits[column])) for column in COLUMNS}


def hard_cases(suites: list[Floats]) -> dict[str, float]:
    """What a plain search for steps gets wrong, planted in every third series."""
    rng, index = np.random.default_rng(3), np.arange(POINTS)
    rates: Rates = defaultdict(list)
    for quiet in suites:
        sigmas = np.array([noise_of(row) for row in quiet])[:, None]
        chosen = sigmas * (np.arange(len(quiet)) % 3 == 0)[:, None]
        for each in findings(quiet):
            rates["Quiet series with a blip"].append(bool(each.blips))
            rates["Quiet series whose newest point is called worse"].append(is_worse(each))
        first = rng.integers(15, 80, (len(quiet), 1))
        brief = (index >= first) & (index < first + rng.integers(4, 9, first.shape))
        for each, start in zip(findings(quiet + 8 * chosen * brief)[::3], first[::3], strict=True):
            hit = any(abs(blip.first - start[0]) <= NEAR for blip in each.blips)
            rates["8 sigma for 4 to 8 points, called a blip"].append(hit)
        for each in findings(quiet + 5 * chosen * index / POINTS)[::3]:
            rates["A drift of 5 sigma, called a drift"].append(bool(each.drifts))
            rates["A drift of 5 sigma, blamed on a point"].append(bool(each.steps))
        for each in findings(quiet + 6 * sigmas * (index == POINTS - 1)):
            rates["The whole suite 6 sigma worse at the newest point, seen"].append(is_worse(each))
        places = rng.integers(15, 86, len(quiet))
        found = findings(quiet + 2 * chosen * (index >= places[:, None]))
        for each, place, sigma in zip(found[::3], places[::3], sigmas[::3, 0], strict=True):
            for step in each.steps if len(each.steps) == 1 else ():
                rates["A step of 2 sigma lies in its interval"].append(
                    step.low <= 2 * sigma <= step.high
                )
                rates["and between its earliest and latest points"].append(
                    step.earliest <= place <= step.latest
                )
    return {case: 100 * float(np.mean(hits)) for case, hits in rates.items()}


def is_worse(found: SeriesFit) -> bool:
    return found.newest.size > found.newest.limit


def wandering(rho: float, count: int, rng: np.random.Generator) -> Floats:
    """Simulated AR(1) noise of about 1%."""
    values = rng.normal(0, 0.01, (count, 2 * POINTS))
    for index in range(1, 2 * POINTS):
        values[:, index] += rho * values[:, index - 1]
    return values[:, POINTS:]


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for cells in (header, [":--", *["--:"] * (len(header) - 1)], *rows):
        print(f"| {' | '.join(cells)} |")
    print()


def print_wandering(every: dict[str, Detector], count: int) -> None:
    rows = []
    for rho in (0, 0.5, 0.7, 0.9):
        rng = np.random.default_rng(4)
        suites = [wandering(rho, SUITE, rng) for _ in range(count)]
        alarms = ([bool(f) for suite in suites for f in detect(suite)] for detect in every.values())
        rows.append([str(rho), *(f"{np.mean(each):.1%}" for each in alarms)])
    print_table(["Alarms on simulated noise with autocorrelation", *every], rows)


def print_two_machines(paths: list[Path], every: dict[str, Detector]) -> None:
    """Both measured the same builds, so a change in their ratio is not the code's."""
    first, second = (logarithms(path, "date") for path in paths)
    ratio = (first - second).dropna(how="all").dropna(axis=1, how="all")
    suites = {
        paths[0].name.partition(".")[0]: first.loc[ratio.index, ratio.columns],
        paths[1].name.partition(".")[0]: second.loc[ratio.index, ratio.columns],
        "their ratio": ratio,
        "their ratio, with the nights shuffled": ratio.sample(frac=1, random_state=5),
    }
    rows = [
        [name, *(str(sum(map(len, detect(logs.to_numpy().T)))) for detect in every.values())]
        for name, logs in suites.items()
    ]
    print_table([f"Changes in {ratio.shape[1]} series of {len(ratio)} nights", *every], rows)
    odd, even = ratio.to_numpy().T[:, ::2], ratio.to_numpy().T[:, 1::2]
    seen = [*confirmations(odd, even), *confirmations(even, odd)]
    print(
        f"Of {len(seen)} steps found in every other night of the ratio, the nights between "
        f"confirm {np.mean(seen):.0%}. Chance would confirm 5%.\n"
    )


def confirmations(searched: Floats, held_out: Floats) -> Iterator[bool]:
    """For each step found, whether other points step the same way there, by a rank test."""
    for own, other, found in zip(searched, held_out, analyse_suite(searched), strict=True):
        steps = found.steps if found else []
        parts = np.split(other, np.flatnonzero(~np.isnan(own))[[step.at for step in steps]])
        for step, (old, new) in zip(steps, pairwise(parts), strict=True):
            way = "greater" if step.size > 0 else "less"
            yield mannwhitneyu(new, old, alternative=way, nan_policy="omit").pvalue < 0.05


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--suites", type=int, default=100, help="for each history (100)")
    parser.add_argument("--window", type=int, default=31, help="of the running median (31)")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    paths = sorted(arguments.folder.glob("*.csv*"))
    if not paths:
        parser.error(f"{arguments.folder} holds no CSV file.")
    every, rows, hard, targets = detectors(), [], {}, {}
    for path in paths:
        name, rng = path.name.partition(".")[0], np.random.default_rng(arguments.seed)
        suites = list(quiet_suites(logarithms(path), arguments.suites, rng, arguments.window))
        hard[name] = hard_cases(suites)
        rates = {detector: step_rates(suites, detect) for detector, detect in every.items()}
        for detector, each in rates.items():
            rows.append([f"{name}, {detector}", *(f"{rate:.1f}%" for rate in each.values())])
        own = rates["rbstats"]
        targets[f"{name}: {own['quiet']:.1f}% of quiet series have an alarm (5%)"] = (
            own["quiet"] <= 5
        )
        for size in ("2", "3") if "asv" in rates else ():
            targets[f"{name}: finds {size} sigma more often than asv"] = (
                own[size] > rates["asv"][size]
            )
    sizes = [f"{size} sigma" for size in SIZES]
    print_table(["", "Quiet series with an alarm", *sizes, "2 sigma in a third of the suite"], rows)
    cases = next(iter(hard.values()))
    print_table(["", *hard], [[c, *(f"{each[c]:.1f}%" for each in hard.values())] for c in cases])
    print_wandering(every, arguments.suites // 4 + 1)
    if len(machines := [path for path in paths if "rubybench" in path.name]) == 2:
        print_two_machines(machines, every)
    return report_targets(targets)


if __name__ == "__main__":
    sys.exit(main())
