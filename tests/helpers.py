"""Real files, and builders of simulated runs."""

import math
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from rbstats.model.batch import Batch
from rbstats.model.requests import Column, Requests
from rbstats.model.run import Measured, Measurement, Origin, Outcome, Run

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT / "tests" / "data"
TOOLS = DATA / "tools"
BASELINE, JEMALLOC = (DATA / "redmine" / f"{name}.csv.gz" for name in ("baseline", "jemalloc"))


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def table(name, header, rows):
    return write(name, "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")


def times_ms(name, values):
    """A file with one timing for each run."""
    return table(name, "run,time_ms", enumerate(values, 1))


def batch_of(name, values, metric="time", unit="s", **labels):
    """One simulated run for each value. Each label is a list, in step with the values."""
    runs = (
        Run(
            id=str(i),
            labels={label: str(each[i]) for label, each in labels.items()},
            measured=Measured(recorded={metric: Measurement(float(value), unit)}),
            outcome=Outcome(succeeded=True),
        )
        for i, value in enumerate(values)
    )
    return Batch(name, tuple(runs))


def batch_of_requests(name, rows):
    """One simulated run for each row of timings."""
    runs = (
        Run(
            id=str(i),
            measured=Measured(requests=Requests(np.asarray(row, float))),
            outcome=Outcome(succeeded=True),
            origin=Origin(sha256=name),
        )
        for i, row in enumerate(rows)
    )
    return Batch(name, tuple(runs))


def served(name, seed, mix, *, slower=None, n_plus_one=None):
    """Eight simulated runs of a Rails app, whose requests follow the weights in ``mix``."""
    rng = np.random.default_rng(seed)
    endpoints = np.array(
        [e for e, w in mix.items() for _ in range(400 * w // sum(mix.values()))], object
    )

    def run(block):
        tags = rng.permutation(endpoints)
        pace = rng.lognormal(0, 0.005) * np.array([(slower or {}).get(each, 1) for each in tags])
        db, view, other = pace * rng.lognormal(
            np.log([[0.002], [0.003], [0.005]]), 0.1, (3, len(tags))
        )
        extra = tags == n_plus_one
        db = db + 0.010 * extra
        columns = {
            "db": Column(db),
            "view": Column(view),
            "gc": Column(other * rng.random(len(tags))),
            "allocations": Column(1000.0 + 2000 * extra, ""),
            "queries": Column(2.0 + 20 * extra, ""),
        }
        requests = Requests(db + view + other, tags={"endpoint": tags}, columns=columns)
        measured, outcome = Measured(requests=requests), Outcome(succeeded=True)
        return Run(id=block, labels={"block": block}, measured=measured, outcome=outcome)

    return Batch(name, tuple(run(str(block)) for block in range(8)))


def codes(result):
    return {
        note["code"] for note in (result if isinstance(result, dict) else result.to_dict())["notes"]
    }


def primary(result, index=0):
    return (result if isinstance(result, dict) else result.to_dict())["comparisons"][index][
        "metrics"
    ][0]


def simulation_error(rate, trials):
    """Three standard errors."""
    return 3 * math.sqrt(rate * (1 - rate) / trials)


def near(expected, **tolerance):
    return None if expected is None else pytest.approx(expected, **tolerance)


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()}


def needs_ruby(*gems):
    has = shutil.which("ruby") and not subprocess.call(
        ["ruby", *(f"-r{gem}" for gem in gems), "-e", ""], stderr=subprocess.DEVNULL
    )
    if not has:
        pytest.skip(f"needs Ruby with {gems}")
