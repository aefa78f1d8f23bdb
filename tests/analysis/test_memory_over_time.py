"""RSS and GC.stat over time. All but gc-stat-over-time.jsonl is simulated."""

import json

import numpy as np
import pytest
from helpers import DATA, codes, table, write
from scipy.linalg import toeplitz
from scipy.signal import lfilter

import rbstats
from rbstats.stats import growth
from rbstats.stats.growth import Curve, growth_of

MIB, FILES, T = 2**20, DATA / "memory", np.linspace(0, 1, 300)


@pytest.mark.parametrize(
    ("shape", "wander", "kind", "least", "most"),
    [
        (0.3 * T, 0.02, "growing", 90, 100),
        (0.05 * T, 0.02, "levelling-off", 0, 10),
        (0.3 * np.sqrt(T), 0.005, "growing", 0, 15),
        (0.3 * (1 - np.exp(-15 * T)), 0.005, "levelling-off", 90, 100),
    ],
)
def test_classes_hold_under_wander(shape, wander, kind, least, most):
    shocks = np.random.default_rng(7).normal(0, wander * np.sqrt(1 - 0.95**2), (100, 4, 500))
    batches = 1 + shape + lfilter([1], [1, -0.95], shocks)[..., 200:]
    kinds = [growth_of([Curve.of(600 * T, run) for run in runs]).kind for runs in batches]
    assert least <= kinds.count(kind) <= most


def test_slopes_are_those_of_the_textbook_formula():
    t, y = np.linspace(0, 1, 20), np.random.default_rng(1).normal(size=20).cumsum()
    design = np.column_stack([np.ones(20), t])
    for rho, slope in zip(growth._CORRELATIONS, growth._lines(t, y)[0], strict=True):
        weighted = design.T @ np.linalg.inv(toeplitz(rho ** np.arange(20)))
        assert slope == pytest.approx(np.linalg.solve(weighted @ design, weighted @ y)[1])


@pytest.mark.parametrize(
    ("name", "each_minute", "restarts", "processes"),
    [
        ("sawtooth.csv", 5, 20, []),
        ("rss-by-worker.csv", 5, 0, ["104"]),
        ("mem-over-time.txt", 24, 0, []),
    ],
)
def test_leaks_behind_restarts_and_workers(cli, name, each_minute, restarts, processes):
    assert cli("convert", FILES / name, "-o", "stored.json").status == 0
    for path in (FILES / name, "stored.json"):
        (found,) = cli.json("memory", path)["batches"]
        assert found["class"] == "growing"
        assert found["rate"] * 60 / MIB == pytest.approx(each_minute, rel=0.02)
        assert (found["restarts"], found["growing_processes"]) == (restarts, processes)


def test_workers_listed_one_after_the_other_are_one_run():
    rows = [(f"web.{n}", 60 * m, 100 * n) for n in (1, 2, 3) for m in range(30)]
    (found,) = rbstats.memory(table("dynos.csv", "dyno,time_s,rss_mib", rows)).batches
    assert (found.kind, found.kept) == ("levelling-off", 1)
    assert (found.plateau, found.rss) == (200 * MIB, 600 * MIB)


@pytest.mark.parametrize(
    ("pid_and_mib", "kind"),
    [
        (lambda m: (10 + m // 30, 300 + 5 * (m % 30)), "growing"),
        (lambda m: (10, 300) if m < 220 else (11, 100 + 5 * (m - 220)), "levelling-off"),
    ],
    ids=["killed every half hour", "warming up after one restart"],
)
def test_a_worker_with_a_new_pid_at_each_restart(pid_and_mib, kind):
    rows = [(60 * m, *each) for m in range(240) for each in ((1, 150), pid_and_mib(m))]
    (found,) = rbstats.memory(table("puma.csv", "time_s,pid,rss_mib", rows)).batches
    assert found.kind == kind
    assert found.rate == (pytest.approx(5 * MIB / 60) if kind == "growing" else None)


def test_one_leaking_run_among_many_is_not_cleared():
    rows = [(run, 60 * m, 200 + (run == 0) * m / 2) for run in range(30) for m in range(24)]
    result = rbstats.memory(table("runs.csv", "run,time_s,rss_mib", rows))
    assert result.batches[0].kind == "too-short" and codes(result) == {"runs-disagree"}
    assert "1 x growing and 29 x levelling-off" in result.notes[0].message


def test_a_real_process_that_leaks_into_its_free_slots(cli):
    (found,) = cli.json("memory", FILES / "gc-stat-over-time.jsonl")["batches"]
    assert (found["kept"], found["class"], found["cause"]) == (1, "growing", "ruby-objects")
    assert (found["rate"], found["plateau"]) == (None, None)
    assert "export" not in cli("memory", FILES / "gc-stat-over-time.jsonl").out


def sample(i, objects=0, slots=0, kib=0, full_every=1):
    live = 100_000 + objects * i + i % 3
    stat = {"count": 10 + i, "time": 7 * i, "major_gc_count": i // full_every}
    stat |= {"heap_marked_slots": live, "heap_live_slots": live + 5000}
    return stat | {
        "heap_available_slots": 200_000 + slots * i,
        "time_s": 30 * i,
        "rss_kb": 90_000 + kib * i,
    }


@pytest.mark.parametrize(
    ("shape", "kind", "cause"),
    [
        ({"objects": 2000, "slots": 2000, "kib": 200}, "growing", "ruby-objects"),
        ({"objects": 500}, "growing", "ruby-objects"),
        ({"slots": 5000, "kib": 200}, "growing", "fragmented-heap"),
        ({"kib": 200}, "growing", "outside-heap"),
        ({"objects": 500, "full_every": 1000}, "too-short", None),
        ({}, "levelling-off", None),
    ],
)
def test_what_the_growth_looks_like(shape, kind, cause):
    stats = [sample(i, **shape) for i in range(60)]
    nested = [
        {"time": 1.7e9 + s["time_s"], "rss": s["rss_kb"], "gc": dict([*s.items()][:-2])}
        for s in stats
    ]
    as_inspected = (repr(s).replace("': ", "=>").replace("'", ":") for s in stats)
    for path in (
        write("flat.jsonl", "\n".join(map(json.dumps, stats))),
        write("nested.jsonl", "\n".join(map(json.dumps, nested))),
        write("inspected.log", "\n".join(f"INFO {line}" for line in as_inspected)),
        table("table.csv", ",".join(stats[0]), (each.values() for each in stats)),
    ):
        (found,) = rbstats.memory(path).batches
        assert (found.kind, found.cause, found.duration) == (kind, cause, 59 * 30), path
        assert (found.rate or 0) == pytest.approx(shape.get("kib", 0) * 1024 / 30)


def test_the_last_gc_stats_of_separate_runs_stay_runs():
    lines = [json.dumps(sample(i)) for i in (3, 1, 2)]
    (found,) = rbstats.memory(write("runs.jsonl", "\n".join(lines))).batches
    assert (found.kept, found.kind) == (3, None)


POOLS = {
    n: {"slot_size": 40 * 2**n, "heap_eden_slots": slots} for n, slots in enumerate([700, 118])
}


@pytest.mark.parametrize(
    ("more", "settings"),
    [
        ({"time": 1, "heap_allocated_pages": 2}, {"RUBY_GC_HEAP_INIT_SLOTS": 818}),
        ({"time": 1, "heap_allocated_pages": 1}, {}),
        ({"time": 1, "heap_allocated_pages": 2, "stat_heap": POOLS}, {}),
        (
            {"marking_time": 1, "stat_heap": POOLS},
            {"RUBY_GC_HEAP_0_INIT_SLOTS": 700, "RUBY_GC_HEAP_1_INIT_SLOTS": 118},
        ),
    ],
)
def test_each_ruby_gets_the_settings_that_suit_it(more, settings):
    stat = {"heap_available_slots": 818, "heap_live_slots": 600, **more}
    result = rbstats.memory(write("stat.json", json.dumps(stat, indent=2)))
    assert result.batches[0].heap.settings == settings
    assert ("slots-on-3.2" in codes(result)) == (not settings)


def test_one_size_a_run_is_shown_but_not_classed():
    result = rbstats.memory(table("runs.csv", "run,rss_mib", [(1, 80), (2, 90), (3, 95)]))
    assert (result.batches[0].kind, result.batches[0].rss) == (None, 90 * MIB)
    assert "final-size-only" in codes(result)


def test_the_figure_draws_the_results_rate_in_a_panel_for_each_value():
    rows = [(n, n, 60 * m, 200 + n * m) for n in (2, 4) for m in range(30)]
    result = rbstats.memory(table("rss.csv", "run,threads,time_s,rss_mib", rows), per="threads")
    for ax, usage in zip(rbstats.plot.memory(result).figure.axes, result.batches, strict=True):
        (minutes, mib) = np.diff(ax.lines[-1].get_xydata(), axis=0)[0]
        assert mib / minutes == pytest.approx(usage.rate * 60 / MIB, rel=0.01)


def test_gc_stat_with_rss_needs_no_clock():
    stats = [sample(i, kib=200) for i in range(60)]
    lines = (json.dumps({k: v for k, v in each.items() if k != "time_s"}) for each in stats)
    (found,) = rbstats.memory(write("gc.jsonl", "\n".join(lines))).batches
    assert (found.kind, found.rate, found.duration) == ("growing", None, None)


@pytest.mark.parametrize(("key", "each_sample"), [("swap_mb", 1), ("VmSwap", 1024)])
def test_swap_beside_gc_stat_counts(key, each_sample):
    lines = (json.dumps(sample(i) | {key: each_sample * i}) for i in range(60))
    (found,) = rbstats.memory(write("gc.jsonl", "\n".join(lines))).batches
    assert (found.kind, found.rate) == ("growing", pytest.approx(MIB / 30))


@pytest.mark.parametrize(
    ("header", "swap", "kind"),
    [
        ("time_s,rss_mib,swap_mib", "{}", "growing"),
        ("time_s,rss_mib,Swap", "{}", "growing"),
        ("time_s,memory_rss (MiB),memory_swap", "{} MiB", "growing"),
        ("time_s,rss_mib,swap_free_mib", "{}", "levelling-off"),
    ],
)
def test_a_leak_goes_on_in_swap_when_rss_stops_at_a_limit(header, swap, kind):
    rows = [(60 * m, min(300 + 4 * m, 512), swap.format(max(4 * m - 212, 0))) for m in range(200)]
    result = rbstats.memory(table("memory.csv", header, rows))
    (found,) = result.batches
    assert (found.kind, "swapped" in codes(result)) == (kind, kind == "growing")
    if kind == "growing":
        assert (found.rate, found.rss) == (pytest.approx(4 * MIB / 60), 1096 * MIB)
        assert "up to 584 MiB in swap" in result.notes[0].message


SLOWING = 100 + 15 * np.log1p(np.arange(60) / 0.5)
WANDERING = 200 + 40 * np.sin(np.arange(60) / 3)


@pytest.mark.parametrize(
    ("sizes", "is_timed", "says"),
    [
        (SLOWING[:11], True, "no process has 12 samples. Record for longer."),
        (SLOWING, True, "still rising at the end, by 41"),
        (SLOWING, False, "still rising at the end, but too briefly"),
        (WANDERING, True, "wanders enough to hide a leak of up to"),
        (WANDERING, False, "wanders enough to hide a leak. Record"),
    ],
)
def test_too_short_says_why(sizes, is_timed, says):
    stat = {"heap_live_slots": 900, "heap_available_slots": 1000}
    stats = (
        {"count": i, **stat, "rss_mib": size} | ({"time_s": 30 * i} if is_timed else {})
        for i, size in enumerate(sizes)
    )
    result = rbstats.memory(write("gc.jsonl", "\n".join(map(json.dumps, stats))))
    assert result.batches[0].kind == "too-short" and says in result.notes[0].message


def test_a_count_that_falls_is_a_restart_even_without_a_clock():
    stat = {"heap_live_slots": 900, "heap_available_slots": 1000}
    lines = (json.dumps({"count": i % 20, **stat}) for i in range(60))
    result = rbstats.memory(write("gc.jsonl", "\n".join(lines)))
    assert result.batches[0].restarts == 2
    assert "begins again 2 times, as at a restart. Each" in result.notes[0].message
