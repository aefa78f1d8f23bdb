import numpy as np
import pytest
from helpers import TOOLS, batch_of, codes, simulation_error, table
from scipy import stats

import rbstats
from rbstats.stats.winner import winners_interval

LOADS = np.repeat([1, 2, 4, 8, 16, 32, 64], 6)


def in_bulk(values, **labels):
    batch = batch_of("a", values, "throughput", "req/s", **labels)
    result = rbstats.sweep(batch, over=list(labels)).to_dict()
    return result["batches"][0], codes(result)


@pytest.mark.parametrize(("contention", "coherency"), [(0.05, 0.002), (0.2, 0.01), (0.02, 0.0005)])
def test_planted_scalability_is_recovered(contention, coherency):
    law = 50 * LOADS / (1 + contention * (LOADS - 1) + coherency * LOADS * (LOADS - 1))
    fit = in_bulk(law * np.random.default_rng(0).lognormal(0, 0.01, len(law)), load=LOADS)[0]["fit"]
    planted = (50, contention, coherency, np.sqrt((1 - contention) / coherency))
    assert [fit[k] for k in ("rate", "contention", "coherency", "top_at")] == pytest.approx(
        planted, rel=0.1
    )
    assert fit["tops_out"]


def test_a_top_beyond_the_measurements_is_not_claimed():
    assert not in_bulk(10.0 * LOADS, load=LOADS)[0]["fit"]["tops_out"]


def test_several_labels_are_ranked_and_rivals_of_the_best_marked():
    processes, threads = np.repeat([1, 1, 2, 2], 6), np.repeat([1, 4, 1, 4], 6)
    values = np.repeat([10, 30, 20, 30.1], 6) + np.tile(range(6), 4)
    found, _ = in_bulk(values, processes=processes, threads=threads)
    assert found["best"] == {"processes": "2", "threads": "4"}
    assert [(s["rank"], s["may_be_best"]) for s in found["settings"]] == [
        (4, False), (2, True), (3, False), (1, True)
    ]  # fmt: skip


def test_the_truly_best_setting_is_seldom_ruled_out():
    rng, settings = np.random.default_rng(0), np.repeat(list("abcde"), 8)
    lost = [
        not in_bulk(rng.normal(100, 5, 40), s=settings)[0]["settings"][0]["may_be_best"]
        for _ in range(300)
    ]
    assert np.mean(lost) <= 0.05 + simulation_error(0.05, 300)


def test_too_little_data_says_why():
    found, notes = in_bulk([1, 2, 3], load=[1, 2, 10.5])
    assert found["fit"] is None and {"too-few-points", "too-few-runs"} <= notes


def test_a_hyperfine_scan_is_one_sweep(cli):
    (found,) = cli.json("sweep", TOOLS / "hyperfine/scan.json", "--over", "ms")["batches"]
    assert found["best"] == {"ms": "10"}


@pytest.mark.parametrize("skewed", [False, True])
@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize(("settings", "runs"), [(5, 3), (5, 5), (9, 6), (5, 12)])
def test_the_winners_interval_holds_its_true_median(settings, runs, sign, skewed):
    rng, shape = np.random.default_rng(0), (1000, settings, runs)
    noise = rng.exponential(1, shape) - np.log(2) if skewed else rng.normal(0, 1, shape)
    drawn = np.exp(0.05 * sign * noise)
    winners = drawn[np.arange(1000), (sign * np.median(drawn, axis=2)).argmin(axis=1)]
    intervals = [winners_interval(each, settings, sign, 0.05) for each in winners]
    assert np.mean([each.low <= 1 <= each.high for each in intervals]) >= 0.95


def test_the_best_setting_has_the_winners_interval():
    values = np.array([100, 104, 97, 101, 99, 50, 51, 52, 53, 54])
    best, other = in_bulk(values, s=list("aaaaabbbbb"))[0]["settings"]
    logs = np.log(values[:5])
    ends = np.exp(stats.t.ppf([0.0125 / 2, 1 - 0.0125], 4, logs.mean(), stats.sem(logs)))
    assert [best["low"], best["high"], best["confidence"]] == pytest.approx([*ends, 0.95])
    assert (other["low"], other["high"]) == (50, 54)


def test_no_setting_is_ruled_out_above_one_that_may_be_best():
    steady, erratic = [90, 91, 92, 93, 94], [60, 70, 80, 110, 120]
    values = [100, 101, 102, 103, 104, *steady, *erratic, 1, 2, 3, 4, 5]
    found, _ = in_bulk(values, s=np.repeat(list("abcd"), 5))
    assert [each["may_be_best"] for each in found["settings"]] == [True, True, True, False]
    assert "cannot tell it from s b and c" in found["message"]


def test_the_top_that_is_quoted_was_measured():
    rates = [45, 90, 92, 91, 90]  # Two workers: the bend is sharper than the law allows.
    result = rbstats.sweep(
        batch_of("a", rates, "throughput", "req/s", n=[1, 2, 4, 8, 16]), over="n"
    )
    assert result.batches["a"].fit.top > 95 and "poor-fit" in codes(result)
    assert "tops out near 92.0 req/s" in result.headline


def test_a_last_step_up_is_not_called_a_top():
    rates = np.repeat([50, 52, 53, 55, 110], 5) + np.tile(np.linspace(0, 1, 5), 5)
    batch = batch_of("a", rates, "throughput", "req/s", n=np.repeat([1, 2, 4, 8, 16], 5))
    assert "is still rising" in rbstats.sweep(batch, over="n").headline


def test_each_benchmark_is_a_sweep_of_its_own():
    batch = batch_of("a", [1, 2, 200, 100], benchmark="xxyy", n=[1, 2, 1, 2])
    found = rbstats.sweep(batch, over="n").batches
    assert [(each.group, each.best) for each in found] == [("x", {"n": "1"}), ("y", {"n": "2"})]
    assert rbstats.sweep(batch, over="benchmark").batches["a"].best == {"benchmark": "x"}


def served(allow=(), **settings):
    """A sweep over `threads` of files whose runs are each (milliseconds, status, bytes)."""
    rng = np.random.default_rng(0)
    rows = [
        (f"{name}-{run}", name[1:], ms * rng.lognormal(0, 0.02), status, size)
        for name, runs in settings.items()
        for run, (ms, status, size) in enumerate(runs)
        for _ in range(20)
    ]
    path = table("a.csv", "run,threads,latency_ms,status,bytes", rows)
    return rbstats.sweep(path, over="threads", allow=allow)


def fine(ms, runs=5):
    return [(ms, 200, 6000)] * runs


def test_a_setting_that_lost_many_runs_cannot_be_best():
    result = served(t1=fine(40), t2=fine(20), t4=fine(10, 2) + [(1, 500, 90)] * 3)
    (found,) = result.batches
    assert found.best == {"threads": "2"}
    assert [(s.rank, s.may_be_best, s.comparable) for s in found.settings] == [
        (2, False, True), (1, True, True), (3, False, False)
    ]  # fmt: skip
    assert "but threads 4 failed or did other work" in result.headline
    assert "at threads 4, 3 of 5 runs failed" in result.notes[0].message


def test_one_lost_run_in_five_leaves_a_setting_in():
    result = served(t1=fine(40), t2=[*fine(20, 4), (1, 500, 90)])
    assert result.batches[0].best == {"threads": "2"}


def test_runs_that_crashed_and_left_a_zero_are_not_quick():
    result = rbstats.sweep(batch_of("a", [5, 6, 7, 0, 0, 4], n=[1, 1, 1, 2, 2, 2]), over="n")
    assert result.batches[0].best == {"n": "1"}
    assert "gave 6.00 s at n 1, but n 2 failed" in result.headline


def test_a_sweep_that_ends_in_errors_is_not_still_rising():
    for n in (1, 2, 4, 8, 16):
        rows = [(run, 10 * n + run / 10, 50 * (n == 16), 1000) for run in range(5)]
        table(f"c{n}.csv", "run,throughput,errors,requests,n", [(*row, n) for row in rows])
    result = rbstats.sweep(*(f"c{n}.csv" for n in (1, 2, 4, 8, 16)), over="n")
    assert "did best at n 8, with 80.2 req/s, but n 16 failed" in result.headline
    assert "no usable throughput at n 16" in result.notes[0].message


def test_one_setting_and_a_scattered_curve_say_so():
    assert "too-few-points" in in_bulk([1, 2], n=[1, 1])[1]
    assert "poor-fit" in in_bulk([10, 90, 15, 80, 20], n=[1, 2, 4, 8, 16])[1]


@pytest.mark.parametrize(
    ("answer", "code"), [((1, 302, 6000), "statuses-differ"), ((1, 200, 2), "sizes-differ")]
)
def test_settings_that_skip_the_work_cannot_be_best_even_as_a_majority(answer, code):
    result = served(t1=fine(40), t2=fine(20), t4=[answer] * 5, t8=[answer] * 5, t16=[answer] * 5)
    (found,) = result.batches
    assert found.best == {"threads": "2"} and found.fit is None and code in codes(result)
    assert [each.comparable for each in found.settings] == [True, True, False, False, False]


def test_a_few_bytes_more_rule_nothing_out():
    assert served(t1=[(40, 200, 6030)] * 5, t2=fine(20)).batches[0].best == {"threads": "2"}


def test_settings_that_all_redirect_are_ranked_only_if_that_is_allowed():
    posts = {"t1": [(40, 302, 90)] * 5, "t2": [(20, 302, 90)] * 5}
    for others in ({}, {"t4": fine(10, 1) + [(1, 500, 90)] * 4}):
        with pytest.raises(rbstats.RbstatsError, match=r"allow=.only-redirects"):
            served(**posts, **others)
    assert served("only-redirects", **posts).batches[0].best == {"threads": "2"}


def test_answers_that_are_not_modified_are_no_redirects():
    result = served(t1=[(40, 304, 0)] * 5, t2=[(20, 304, 0)] * 5)
    assert result.batches[0].best == {"threads": "2"}


def test_answers_that_are_meant_to_shrink_can_be_allowed():
    result = served("sizes-differ", t0=fine(40), t6=[(20, 200, 900)] * 5)
    assert result.batches[0].best == {"threads": "6"}


def test_a_setting_that_was_mostly_rejected_never_wins():
    error = (1, 500, 90)
    result = served(t1=fine(40, 3) + [error] * 2, t2=fine(20, 2) + [error] * 3)
    assert result.batches[0].best == {"threads": "1"}
    with pytest.raises(rbstats.RbstatsError, match="most runs were rejected at every setting"):
        served(t1=fine(40, 2) + [error] * 3, t2=fine(20, 2) + [error] * 3)
