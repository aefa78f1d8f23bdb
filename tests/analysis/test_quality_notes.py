"""Notes on an experiment: present when it is flawed, absent when it is sound."""

import numpy as np
import pytest
from helpers import batch_of, codes, table

import rbstats

NOISE = [100, 103, 98, 101, 99, 102, 97, 100.5]


def test_drift_and_sides_that_did_not_take_turns(cli):
    rows = [("ab"[i // 6], i, f"2026-01-01T10:{i:02}:00Z", 100 + i) for i in range(12)]
    result = cli.json("compare", table("runs.csv", "variant,run,started,time_ms", rows))
    assert {"drift", "not-interleaved"} <= codes(result)


@pytest.mark.parametrize(
    ("code", "a", "b"),
    [
        ("outlier", {}, {"values": [*NOISE[:7], 190]}),
        ("mixed-batch", {}, {"threads": [4, 8] * 4}),
        ("pairing-available", {"block": range(8)}, {"block": range(8)}),
        ("seeds-differ", {"seed": [1] * 8}, {"seed": [2] * 8}),
        ("workloads-differ", {"concurrency": [4] * 8}, {"concurrency": [8] * 8}),
        ("unequal-noise", {"values": NOISE * 4}, {"values": [80, 120, 90, 115, 100]}),
    ],
)
def test_a_flaw_gets_its_note(code, a, b):
    sides = (batch_of(name, **{"values": NOISE, **own}) for name, own in (("a", a), ("b", b)))
    assert code in codes(rbstats.compare(*sides))


def test_unequal_rejections(cli):
    rows = [
        (side, run, 10 + run, 500 if side == "b" and run < 4 else 200)
        for side in "ab"
        for run in range(9)
        for _ in range(2)
    ]
    assert "unequal-rejections" in codes(
        cli.json("compare", table("r.csv", "variant,run,latency_ms,status", rows))
    )


def test_a_good_experiment_seldom_gets_a_note():
    rng, noted = np.random.default_rng(0), 0
    for _ in range(100):
        order = (np.arange(10)[:, None] * 2 + [rng.permutation(2) for _ in range(10)]).T
        sides = [
            batch_of(n, rng.lognormal(0, 0.05, 10), order=order[i]) for i, n in enumerate("ab")
        ]
        noted += bool(codes(rbstats.compare(*sides)))
    assert noted <= 5
