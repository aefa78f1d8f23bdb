"""Open load and `capacity` on a real server whose queue is M/D/1, beside the theory and vegeta.

Run `python benchmarks/capacity_theory.py`, with vegeta on the PATH. It takes about ten minutes. The
server sleeps through its service time, so several tries can share the machine.
"""

from __future__ import annotations

import math
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from decimal import Decimal
from functools import partial
from itertools import accumulate
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w
from scipy.optimize import brentq
from targets import report_targets

import rbstats

SERVICE, OBJECTIVE, TRIES, AT_ONCE = 0.02, 0.1, 20, 10
SERVER = f"{sys.executable} {Path(__file__).resolve().parent}/apps/one_queue.py {{port}}"
VEGETA = "echo GET {url}/ | vegeta attack -rate 50 -duration 60s -keepalive=false | vegeta encode"


def share_within(latency: float, rate: float, service: float = SERVICE) -> float:
    """Erlang's formula for M/D/1. Its terms alternate, and so need more digits than a float has."""
    wait, load = Decimal(latency / service - 1), Decimal(rate * service)
    terms = ((load * (k - wait), k) for k in range(math.floor(wait) + 1))
    return float(
        (1 - load)
        * sum((x**k if k else Decimal(1)) / math.factorial(k) * (-x).exp() for x, k in terms)
    )


def percentile(level: float, rate: float) -> float:
    if level <= 1 - rate * SERVICE:
        return SERVICE
    return brentq(lambda x: share_within(x, rate) - level, SERVICE, 20 * SERVICE)


def recorded(variant: dict[str, object], seed: int) -> pd.Series:
    """The latencies, by when they were due."""
    with tempfile.TemporaryDirectory() as folder:
        document = {
            "version": 2,
            "blocks": 1,
            "seeds": [seed],
            "variants": [{"name": "q"} | variant],
        }
        (experiment := Path(folder, "experiment.toml")).write_text(tomli_w.dumps(document))
        requests = rbstats.record(experiment, Path(folder, "runs"), progress=False).requests
        return requests.set_index("start_s").latency_s


def replayed(latencies: pd.Series) -> pd.Series:
    """Those of a perfect queue with the same arrivals, whose luck thus cancels out."""
    ends = accumulate(latencies.index, lambda free, due: max(free, due) + SERVICE, initial=0.0)
    return pd.Series(np.array([*ends][1:]) - latencies.index)


def capacity(_: int) -> tuple[float, float, float]:
    result = rbstats.capacity(server=f"{SERVER} {SERVICE}", slo={"p90": OBJECTIVE}, progress=False)
    return result.batches[0].capacity, result.batches[0].low, result.batches[0].high


def mean_and_error(values) -> tuple[float, float]:
    return float(np.mean(values)), float(np.std(values, ddof=1) / len(values) ** 0.5)


def in_ms(values) -> str:
    return "{:.1f} ms (error {:.1f})".format(*(1000 * x for x in mean_and_error(values)))


def latencies(pool: ProcessPoolExecutor) -> dict[str, bool]:
    """The loopback and the two Pythons add to every request, as an idle server shows."""
    idle = {"server": f"{SERVER} {SERVICE}", "mix": ["/"], "rate": 5, "requests": 50}
    overhead = recorded(idle, 0).median() - SERVICE
    print(f"an idle server's requests take {1000 * overhead:.1f} ms more than its service time")
    targets, asked = {}, {}
    for rate in (0.5 / SERVICE, 0.8 / SERVICE):
        load = {"server": f"{SERVER} {SERVICE}", "mix": ["/"], "rate": rate}
        load |= {"warmup": round(5 * rate), "requests": round(60 * rate)}
        asked[rate] = pool.map(recorded, [load] * 5, range(round(rate), round(rate) + 5))
    for rate, runs in ((rate, list(runs)) for rate, runs in asked.items()):
        load = rate * SERVICE
        theory = {"mean": SERVICE * (1 + load / 2 / (1 - load)), "p90": percentile(0.9, rate)}
        for name, wanted in theory.items():
            of = pd.Series.mean if name == "mean" else partial(pd.Series.quantile, q=0.9)
            values, ideal = np.array([[of(x), of(replayed(x))] for x in runs]).T
            print(
                f"at {load:.0%}, {name}: {in_ms(values)}; the theory has {1000 * wanted:.1f}, "
                f"and {in_ms(ideal)} for these arrivals"
            )
            gap = np.mean(values - overhead - ideal)
            targets[f"{name} at {load:.0%} is within 3%"] = abs(gap) < 0.03 * wanted
    return targets


def stalls(pool: ProcessPoolExecutor) -> dict[str, bool]:
    server, targets = {"server": f"{SERVER} 0.004 stalls"}, {}
    loads = [server | {"mix": ["/"], "rate": 50, "requests": 3000}, server | {"load": VEGETA}]
    ours, vegetas = (list(pool.map(recorded, [load] * 5, range(5))) for load in loads)
    for level in (0.9, 0.99):
        a, b = ([each.quantile(level) for each in runs] for runs in (ours, vegetas))
        print(f"stalling, p{level * 100:g}: {in_ms(a)}; vegeta has {in_ms(b)}")
        (a, a_error), (b, b_error) = mean_and_error(a), mean_and_error(b)
        targets[f"p{level * 100:g} is vegeta's"] = abs(a - b) < 3 * math.hypot(a_error, b_error)
    return targets


def capacities(pool: ProcessPoolExecutor) -> dict[str, bool]:
    truth = brentq(lambda rate: share_within(OBJECTIVE, rate) - 0.9, 1, 0.99 / SERVICE)
    rate, low, high = np.array(list(pool.map(capacity, range(TRIES)))).T
    covered = int(np.sum((low <= truth) & (truth <= high)))
    print(
        f"capacity: {rate.mean():.1f} ({rate.min():.1f} to {rate.max():.1f}); the theory has "
        f"{truth:.1f}, which {covered} of {TRIES} intervals cover, "
        f"of +-{np.mean(high - low) / 2:.1f}"
    )
    return {
        "each capacity is within 10%": bool(np.all(np.abs(rate / truth - 1) < 0.1)),
        "17 of 20 intervals cover it": covered >= 17,
    }


if __name__ == "__main__":
    if not shutil.which("vegeta"):
        sys.exit("Put vegeta on the PATH: go install github.com/tsenart/vegeta/v12@latest")
    with ProcessPoolExecutor(AT_ONCE) as workers:
        sys.exit(report_targets(latencies(workers) | stalls(workers) | capacities(workers)))
