import json

import numpy as np
import pytest
from helpers import BASELINE, DATA, codes, near, table, write

from rbstats.stats.growth import Curve, growth_of

MIB = 2**20
TIME = np.arange(600.0)
WARMING = 200 - 80 * np.exp(-TIME / 40)
SHAPES = {
    "constant": (np.full(600, 200.0), "levelling-off", 200),
    "plateau": (WARMING, "levelling-off", 200),
    "nearly there": (200 - 80 * np.exp(-TIME / 150), "too-short", None),
    "one late jump": (np.where(TIME < 480, 150.0, 200.0), "too-short", None),
    "ramp": (np.minimum(100 + TIME / 3, 200), "levelling-off", 200),
    "one jump": (np.where(TIME < 300, 150.0, 200.0), "levelling-off", 200),
    "leak": (100 + 0.1 * TIME, "growing", 0.1),
    "leak after warming": (WARMING + 0.02 * TIME, "growing", 0.02),
    "leak in steps": (100 + 4 * (TIME // 40), "growing", 0.1),
    "creeping, ever slower": (100 + 15 * np.log1p(TIME / 5), "too-short", None),
    "still bending": (300 - 200 * np.exp(-TIME / 400), "too-short", None),
}


@pytest.mark.parametrize("name", SHAPES)
def test_planted_shapes_are_recovered(name):
    (shape, kind, value), rng = SHAPES[name], np.random.default_rng(0)
    for _ in range(10):
        curve = Curve.of(TIME, (shape + rng.normal(0, 1, 600)) * MIB)
        found = growth_of([curve])
        size = {"levelling-off": curve.level, "growing": found.rate and found.rate.estimate}.get(
            kind
        )
        assert found.kind == kind
        assert (size and size / MIB) == near(value, rel=0.1 if kind == "growing" else 0.02)


def test_a_table_of_samples(cli):
    rows = [(run, t, 100_000 + 50 * t + run) for run in range(3) for t in range(90)]
    (found,) = cli.json("memory", table("rss.csv", "run,time_s,rss_kb", rows))["batches"]
    assert (found["class"], found["rate"]) == ("growing", pytest.approx(50 * 1024))
    few = cli.json("memory", table("few.csv", "run,time_s,rss_kb", rows[:5]))
    assert few["batches"][0]["class"] == "too-short" and "too-short" in codes(few)


@pytest.mark.parametrize(
    ("name", "live"), [("gc_stat.json", 785596), ("gc_stat_inspect.txt", 785713)]
)
def test_redmines_gc_stat(cli, name, live):
    heap = cli.json("memory", DATA / "redmine" / name)["batches"][0]["heap"]
    assert heap["fragmentation"] == pytest.approx(1 - live / 786147)
    assert heap["settings"] == {
        "RUBY_GC_HEAP_INIT_SLOTS": 786147,
        "RUBY_GC_MALLOC_LIMIT": 18676944,
        "RUBY_GC_OLDMALLOC_LIMIT": 28422576,
    }


def test_a_newer_ruby_has_another_spelling_and_another_setting(cli):
    stat = {"marking_time": 3, "heap_available_slots": 1000, "heap_live_slots": 600}
    path = write("stat.txt", json.dumps(stat).replace('"', ""))
    heap = cli.json("memory", path)["batches"][0]["heap"]
    assert (heap["fragmentation"], heap["settings"]) == (0.4, {"RUBY_GC_HEAP_0_INIT_SLOTS": 1000})


def test_timings_alone_cannot_answer(cli):
    cli("memory", BASELINE).refused("neither RSS over time nor a GC.stat")
