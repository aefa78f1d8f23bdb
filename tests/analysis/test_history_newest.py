"""A history's last few points, and orders that are easy to get backwards. All are simulated."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import batch_of, table, write

import rbstats


def nightly(values, column="time_ms", **more):
    noisy = values * np.random.default_rng(0).lognormal(0, 0.003, len(values))
    return pd.DataFrame(
        {"benchmark": "a", "build": range(1, len(values) + 1), column: noisy, **more}
    )


@pytest.mark.parametrize(
    ("level", "length", "verdict", "status"),
    [(150, 2, "usual", "passed"), (150, 4, "usual", "passed"), (50, 3, "worse", "failed")],
)
def test_a_change_that_was_just_reverted_is_a_blip(level, length, verdict, status):
    result = rbstats.history(
        nightly([100] * 20 + [level] * length + [100]), over="build", fail_if_worse=0.1
    )
    (series,) = result.series
    assert [(blip.from_, blip.to) for blip in series.blips] == [("21", str(20 + length))]
    assert (series.changes, series.newest.verdict, result.gate.status) == ((), verdict, status)


def gate_on(times, column="time_ms", **options):
    values = np.array(times, float) if column == "time_ms" else 1e4 / np.array(times)
    return rbstats.history(nightly(values, column), over="build", fail_if_worse=0.1, **options).gate


def levels(*each, length=8):
    return [*np.repeat(each, length)]


CREEP = [100] * 15 + [*np.linspace(100, 170, 40)]
SPIKY = [260 if n % 7 == 3 else 100 for n in range(56)]


@pytest.mark.parametrize("column", ["time_ms", "rps"])
@pytest.mark.parametrize(
    ("times", "code"),
    [
        (CREEP, "beyond-limit"),
        (CREEP + [170] * 30, "beyond-limit"),
        ([100] * 15 + [*np.linspace(100, 106, 40)], "within-limits"),
        (levels(100, 108, 116), "beyond-limit"),
        ([*levels(100, 108), 116], "beyond-limit"),
        (levels(100, 50, 54, 58, length=12), "beyond-limit"),
        (levels(100, 104, 107), "within-limits"),
        ([*levels(100, 108, 116), 100], "within-limits"),
        (levels(100, 130, 137), "within-limits"),  # The large step failed in its day.
        (levels(100, 130, 140, 151), "beyond-limit"),
        ([100] * 25 + [50] * 6 + [100] * 2, "beyond-limit"),
        ([100] * 25 + [50] * 6 + [100] * 3, "within-limits"),
        ([*SPIKY, 200], "likely-beyond-limit"),
        ([*SPIKY, 200, 200], "beyond-limit"),
    ],
)
def test_creeps_lost_gains_and_old_spikes(times, code, column):
    assert gate_on(times, column).code == code


@pytest.mark.parametrize(("last", "is_told"), [(200, True), (100, False), (60, False)])
def test_a_newest_point_like_old_spikes_is_not_called_usual(last, is_told):
    result = rbstats.history(nightly([*SPIKY, last]), over="build")
    assert ("may be one more spike in a" in result.headline) == is_told


@pytest.mark.parametrize(
    ("times", "since", "code"),
    [
        (CREEP + [170] * 5, 55, "within-limits"),
        (CREEP + [170] * 5, 30, "beyond-limit"),
        ([100] * 20 + [150] * 2, 21, "within-limits"),
        ([100] * 20 + [150, 200], 21, "beyond-limit"),
        ([100] * 20 + [150], 21, "could-not-fail"),
    ],
)
def test_since_accepts_what_came_before(times, since, code):
    assert gate_on(times, since=since).code == code


def test_a_quick_creep_is_not_excused_as_an_old_step():
    truth = np.array([100] * 40 + [*100 * 1.03 ** np.arange(1, 9)])
    noisy = truth * np.random.default_rng(0).lognormal(0, 0.015, (20, len(truth)))
    assert {gate_on(each).status for each in noisy} == {"failed"}


def test_since_in_the_shell(cli):
    nightly(CREEP).to_csv("a.csv", index=False)
    over, gate = ("a.csv", "--over", "build"), ("--fail-if-worse", "10%")
    assert "since 1 is " in cli("history", *over, *gate).out
    assert cli("history", *over, *gate, "--since", "52").status == 0
    assert cli("report", *over, *gate, "--since", "52", "-o", "page").status == 0
    cli("history", *over, *gate, "--since", "99").refused("--since 99", "from 1 to 55")
    cli("history", *over, "--since", "52").refused("--fail-if-worse")


def test_a_hash_is_one_point_at_any_length():
    hashes = [f"a{n * 2654435761 % 2**32:08x}".ljust(40, "f") for n in range(1, 15)]
    dates = pd.date_range("2026-01-01", periods=14).strftime("%F")
    thrice = [nightly([100] * 14, commit=[x[:n] for x in hashes], date=dates) for n in (7, 40, 9)]
    frame = pd.concat(thrice).drop(columns="build")
    result = rbstats.history(frame, fail_if_worse=0.1, since=hashes[3][:8])
    assert (result.order, result.gate.status) == (hashes, "passed")


@pytest.mark.parametrize(("sizes", "code"), [((1, 20, 90), "pooled-benchmarks"), ((1, 1, 1), None)])
def test_benchmarks_of_one_name_do_not_pass_as_repeats(sizes, code):
    rng = np.random.default_rng(0)
    rows = [(n, x * rng.normal(100, 1)) for n in range(12) for x in rng.permutation(sizes)]
    frame = pd.DataFrame(rows, columns=["build", "time_ms"])
    gate = rbstats.history(frame, over="build", rows="runs", fail_if_worse=0.1).gate
    assert gate.code == (code or "within-limits")


def test_a_benchmark_that_failed_at_the_newest_point_comes_first(cli):
    for night in range(1, 12):
        for name in ("a", "bb", "ccc", "dddd", "eeeee", "ffffff", "the_last"):
            record(night, name, runs=1, status=500 if (night, name) == (11, "the_last") else 200)
    inputs = "results/{night}/{benchmark}/*.csv"
    assert rbstats.history(inputs, over="night").headline.startswith("At night 11, the_last failed")
    cli("report", inputs, "--over", "night", "-o", "page")
    assert "the_last failed" in Path("page/report.md").read_text().splitlines()[0]


def test_a_series_that_has_measured_nothing_twice_holds_the_gate():
    sound, broken = nightly([100] * 20, "rps"), nightly([100] * 18 + [0, 0], "rps")
    both = pd.concat([sound, broken.assign(benchmark="b")])
    assert rbstats.history(both, over="build", fail_if_worse=0.1).gate.status == "undecided"


def test_one_missing_date_does_not_reverse_the_order():
    hashes = [f"{n * 2654435761 % 2**32:08x}" for n in range(1, 21)]
    dates = [*pd.date_range("2026-01-01", periods=20).strftime("%F")]
    dates[7] = ""
    newest_first = nightly([100] * 19 + [200], commit=hashes, date=dates).drop(columns="build")[
        ::-1
    ]
    result = rbstats.history(newest_first, fail_if_worse=0.1)
    assert (result.order, result.gate.status) == (hashes, "failed")


def test_decimals_are_not_sorted_as_versions():
    shares = [f"{n / 20:g}" for n in range(1, 19)]
    frame = nightly([100] * 18).assign(build=shares)
    assert rbstats.history(frame, over="build").order == shares


def test_any_does_not_vouch_for_timings_that_were_not_followed():
    frame = nightly([100] * 20, "rps", p99_ms=[100] * 19 + [900])
    with pytest.raises(rbstats.RbstatsError, match="p99=5%"):
        rbstats.history(frame, over="build", fail_if_worse="any=5%")


@pytest.mark.parametrize(("quickest", "noted"), [(100, True), (150, False)])
def test_a_change_that_the_quickest_runs_do_not_show_is_noted(quickest, noted):
    usual = nightly([100] * 10 + [150] * 10)
    runs = [usual, usual, nightly([100] * 10 + [quickest] * 10)]
    result = rbstats.history(
        pd.concat(each.assign(run=n) for n, each in enumerate(runs)), over="build"
    )
    assert ("change-unconfirmed" in [note.code for note in result.notes]) == noted


def test_a_series_without_the_gated_metric_holds_the_gate():
    both = pd.concat([nightly([100] * 20, "p99_ms"), nightly([9] * 20, "rps", benchmark="b")])
    gate = rbstats.history(both, over="build", fail_if_worse="p99=10%").gate
    assert gate.status == "undecided" and "b could not be judged" in gate.reason
    skipped = rbstats.history(both, over="build", metric="p99").notes
    assert any(note.message.startswith("b is left out: ") for note in skipped)
    waived = rbstats.history(both, over="build", fail_if_worse="p99=10%", allow="metric-missing")
    assert waived.gate.status == "passed"


def test_a_pass_says_what_it_does_not_vouch_for():
    rates = pd.concat([nightly([100] * 20, "rps"), nightly([9] * 20, "rps", benchmark="b")[-3:]])
    gate = rbstats.history(rates, over="build", fail_if_worse="10%").gate
    assert gate.status == "passed" and "throughput of b did not fail, but" in gate.reason
    assert rbstats.history(rates, over="build", fail_if_worse="200%").gate.code == "could-not-fail"


def test_a_gate_must_know_which_point_is_the_newest(cli):
    rows = [(f"{n * 2654435761 % 2**32:08x}", 100 + n % 3 + 60 * (n == 1)) for n in range(1, 21)]
    gate = "history", table("log.csv", "commit,time_ms", rows), "--fail-if-worse", "10%"
    cli(*gate).refused("No dates say which commit is the newest", "--repo")
    assert cli(*gate, "--allow", "order-assumed").status == 0


def test_a_change_that_is_at_the_limit_seldom_passes():
    def passes(seed):
        times = np.random.default_rng(seed).lognormal(0, 0.02, 30) * ([100] * 29 + [110])
        frame = pd.DataFrame({"build": range(30), "time_ms": times})
        return rbstats.history(frame, over="build", fail_if_worse=0.1).gate.status == "passed"

    assert sum(map(passes, range(60))) <= 3


def record(night, benchmark, runs=3, status=200, users=2, heading="latency_ms"):
    rng = np.random.default_rng([night, len(benchmark)])
    for run in range(runs):
        rows = [(n % users, round(ms, 3), status) for n, ms in enumerate(rng.normal(50, 1, 64))]
        table(f"results/{night}/{benchmark}/{run}.csv", f"thread,{heading},status", rows)


DAMAGE = {
    "errors": lambda: record(11, "b", status=500),
    "errors in one run": lambda: (record(11, "b"), record(11, "b", runs=1, status=500)),
    "redirects": lambda: record(11, "b", status=302),
    "a lost run": lambda: record(11, "b", runs=2),
    "an empty file": lambda: (record(11, "b"), write("results/11/b/0.csv", "")),
    "a crash": lambda: (record(11, "b"), write("results/11/b/0.csv", "app.rb:1: Oh (NameError)")),
    "a missing benchmark": lambda: None,
    "a new benchmark that fails": lambda: (record(11, "b"), record(11, "new", status=500)),
    "one that half fails": lambda: [record(11, *x) for x in (["b"], ["new"], ["new", 1, 500])],
    "another load": lambda: record(11, "b", users=16),
}


@pytest.mark.parametrize("damage", [None, *DAMAGE])
def test_a_damaged_newest_point_never_passes(cli, damage):
    for night in range(2, 11):
        record(night, "b", runs=3 if night == 10 else 1)
    for night in (10, 11):
        record(night, "aa", runs=1)
    DAMAGE.get(damage, lambda: record(11, "b"))()
    gate = "history", "results/{night}/{benchmark}/*.csv", "--over", "night", "--fail-if-worse"
    statuses = {cli(*gate, "p50=10%", *more).status for more in ([], ["--allow-undecided"])}
    assert statuses == ({1} if damage == "errors" else {3} if damage else {0})


@pytest.mark.parametrize(
    ("heading", "status"),
    [("time_ms", 0), ("time_s", 1), ("time_us", 3), ("rps", 3), ("rss_kb", 3), ("time", 2)],
)
def test_a_newest_point_in_another_unit_never_passes(cli, heading, status):
    rows = [(name, night, 50 + night % 3 / 10) for night in range(12) for name in "ab"]
    table("results/old.csv", "benchmark,build,time_ms", rows[:-1])
    table("results/new.csv", f"benchmark,build,{heading}", rows[-1:])
    gate = "history", "results", "--over", "build", "--fail-if-worse", "10%", "--allow-undecided"
    assert cli(*gate).status == status


def test_redirects_are_not_called_better_and_old_ones_do_not_block():
    for night in range(12):
        record(night, "a", runs=1, status=302 if night in (3, 11) else 200)
    options = {"over": "night", "fail_if_worse": "p50=10%"}
    result = rbstats.history("results/{night}/a/*.csv", **options)
    assert result.series[0].newest.verdict == "not-comparable"
    assert result.headline.startswith("The newest point, 11, cannot be compared: ")
    earlier = rbstats.history("results/{night}/a/*.csv", where={"night": "0..10"}, **options)
    assert earlier.gate.status == "passed"


def test_a_damaged_file_at_the_newest_point_holds_the_gate():
    for night in range(11):
        table(f"results/{night}/1.csv", "benchmark,run,time_ms", [("a", 1, 50 + night / 100)])
    write("results/10/2.csv", "app.rb:1:in `call': Oh (NameError)\n\tfrom app.rb:2\n")
    gate = rbstats.history("results", fail_if_worse=0.1).gate
    assert gate.status == "undecided" and "1 run failed" in gate.reason


def test_runs_that_belong_to_no_point_hold_the_gate():
    frame = nightly([100] * 20).astype({"build": str})
    frame.loc[19, "build"] = ""
    gate = rbstats.history(frame, over="build", fail_if_worse=0.1).gate
    assert (gate.code, "o build is known for 1 run" in gate.reason) == ("unmatched-groups", True)


@pytest.mark.parametrize(
    ("machines", "status"), [(list("ab" * 10), "passed"), (["a"] * 19 + ["b"], "undecided")]
)
def test_another_machine_holds_the_gate_unless_they_always_vary(machines, status):
    batch = batch_of("a", nightly([100] * 20).time_ms, build=range(20))
    runs = [
        run.with_origin(machine=name) for run, name in zip(batch.members, machines, strict=True)
    ]
    assert (
        rbstats.history(batch.with_runs(runs), over="build", fail_if_worse=0.1).gate.status
        == status
    )


def test_last_nights_files_do_not_pass_for_tonights():
    for night in range(1, 11):
        record(night, "a", runs=1)
    shutil.copytree("results/10", "results/11")
    assert rbstats.history("results", fail_if_worse=0.1).gate.code == "same-runs"
