"""Small comparisons with known answers."""

import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import (
    BASELINE,
    DATA,
    JEMALLOC,
    batch_of,
    batch_of_requests,
    codes,
    primary,
    table,
    times_ms,
    write,
)
from scipy import stats

import rbstats


@pytest.fixture
def compare(cli):
    return lambda a, b, *options: cli.json(
        "compare", times_ms("a.csv", a), times_ms("b.csv", b), *options
    )


@pytest.mark.parametrize(
    ("a", "b", "verdict", "p"),
    [
        ([20, 20, 20, 20, 21], [12] * 5, "better", 2 / 252),
        ([1, 1, 1], [2, 2, 2], "too-few-runs", 0.1),
        ([7] * 6, [7] * 6, "equivalent", 1),
        ([10, 11, 12], [20, 21, 22], "too-few-runs", 0.1),
        ([10, 11, 12, 13], [20, 21, 22, 23], "worse", 2 / 70),
        ([0] * 5, range(3, 8), "worse", 2 / 252),
        (range(100, 105), np.arange(100, 105) + 0.5, "inconclusive", 0.690),
        (range(10, 19, 2), range(11, 22, 2), "inconclusive", 0.429),
    ],
)
def test_verdicts_and_p_values(compare, a, b, verdict, p):
    result = compare(a, b)
    assert result["comparisons"][0]["verdict"] == verdict
    assert primary(result)["p"] == pytest.approx(p, abs=5e-4)


def test_sizes_of_changes(compare):
    assert primary(compare([20, 20, 20, 20, 21], [12] * 5))["ratio"] == pytest.approx(0.6)
    assert primary(compare([7] * 6, [7] * 6))["ratio"] == 1
    assert compare([10, 11, 12], [20, 21, 22])["comparisons"][0]["runs_needed"] == 4
    from_zero = primary(compare([0] * 5, range(3, 8)))
    assert (from_zero["ratio"], from_zero["difference"]) == (None, pytest.approx(0.005))
    close = primary(compare(range(100, 105), np.arange(100, 105) + 0.5))
    assert close["low"] < 1 < close["high"]


def test_changes_are_worded_so_that_they_cannot_be_misread(cli):
    slow, fast = times_ms("slow.csv", [200] * 5), times_ms("fast.csv", [50] * 5)
    assert "75% less time (4.00x the speed)" in cli("compare", slow, fast).words
    assert "300% more time" in cli("compare", fast, slow).words


def test_a_few_runs_against_thousands(cli):
    many = write("b.txt", "\n".join(map(str, np.random.default_rng(0).normal(10, 1, 20_000))))
    found = primary(cli.json("compare", write("a.txt", "20\n21\n22\n23"), many, "--rows", "runs"))
    assert found["verdict"] == "better"
    assert found["method"].startswith("Mann-Whitney")


def test_tight_requests_do_not_make_a_winner():
    rng = np.random.default_rng(0)
    a, b = (
        batch_of_requests(
            name, [rng.normal(centre + shift, 0.01, 1000) for centre in range(10, 14)]
        )
        for name, shift in (("a", 0), ("b", 0.4))
    )
    assert primary(rbstats.compare(a, b))["verdict"] == "inconclusive"


def test_a_raw_p_value_does_not_depend_on_the_other_comparisons():
    a, b = batch_of("a", [10, 11, 12, 13, 14]), batch_of("b", [12.5, 15, 16, 17, 18])
    alone, beside = rbstats.compare(a, b), rbstats.compare(a, b, batch_of("tied", [12] * 5))
    assert primary(alone)["p"] == primary(beside)["p"] <= primary(beside)["p_adjusted"]


@pytest.mark.parametrize(("runs", "verdict"), [(3, "too-few-runs"), (4, "worse"), (5, "worse")])
def test_a_large_change_is_found_in_a_family_of_any_size(runs, verdict):
    names = np.repeat(range(30), runs)
    a, b = (batch_of(n, np.arange(len(names)) + k, page=names) for n, k in (("a", 1), ("b", 1000)))
    assert {each.verdict for each in rbstats.compare(a, b, per="page").comparisons} == {verdict}


def test_a_benchmark_on_one_side_is_unmatched_and_in_no_mean():
    a = batch_of("a", [10] * 5 + [99] * 5, benchmark=["home"] * 5 + ["search"] * 5)
    result = rbstats.compare(a, batch_of("b", [5] * 5, benchmark=["home"] * 5)).to_dict()
    assert [each["group"] for each in result["comparisons"]] == ["home"]
    assert result["geometric_means"][0]["ratio"] == pytest.approx(0.5)
    assert any(
        n["code"] == "unmatched-groups" and "search" in n["message"] for n in result["notes"]
    )


def test_p99_of_twenty_requests_is_not_tested():
    rng = np.random.default_rng(0)
    a, b = (batch_of_requests(name, rng.uniform(1, 2, (5, 20))) for name in "ab")
    result = rbstats.compare(a, b, metric="p99")
    assert primary(result)["p"] is None
    assert "percentile-unsupported" in codes(result)


def test_a_copy_counts_once_in_a_batch_and_is_noted_across_sides(cli):
    original = times_ms("both/a.csv", [5, 5, 6, 7])
    shutil.copy(original, "both/copy.csv")
    summary = cli.json("summary", "both")
    assert summary["batches"][0]["kept"] == 4
    across = cli.json("compare", original, "both/copy.csv")
    assert [batch["kept"] for batch in across["batches"]] == [4, 4]
    assert "duplicate-runs" in codes(summary) and across["doubts"] == ["same-runs"]
    assert "duplicate-runs" not in codes(cli.json("summary", original))


def test_two_long_lists_are_one_run_each(cli):
    rng = np.random.default_rng(0)
    a, b = (write(f"{name}.json", str(rng.uniform(1, 2, 400).tolist())) for name in "ab")
    words = cli("compare", a, b).words
    assert all(x in words for x in ("too-few-runs", "p90", "--rows runs", "these 2 runs only"))
    beside_a_short_one = rbstats.compare(a, write("short.json", "[1, 2, 3]"))
    assert [batch.kept for batch in beside_a_short_one.batches] == [1, 1]


def test_whole_milliseconds_are_too_coarse_to_be_equivalent(cli):
    for side in "ab":
        for run in range(6):
            rows = "".join(
                f"date\t{1700000000 + run + ord(side) * 9}\t0\t3\t3\t3\n" for _ in range(9)
            )
            write(f"{side}/{run}.tsv", f"starttime\tseconds\tctime\tdtime\tttime\twait\n{rows}")
    result = cli.json("compare", "a", "b")
    assert primary(result)["verdict"] == "inconclusive"
    assert "coarse-rounding" in codes(result)


def test_more_requests_in_more_time(cli):
    a = table("a.csv", "start_s,latency_s", [(i / 100, 0.01) for i in range(100)])
    b = table("b.csv", "start_s,latency_s", [(i * 1.99 / 299, 0.01) for i in range(300)])
    result = cli.json("compare", a, b)
    assert primary(result)["ratio"] == pytest.approx(1.5)
    assert result["doubts"] == ["lengths-differ"]


def test_higher_is_better_for_rates_and_unknown_for_the_rest(cli):
    a, b = write("a.txt", "22\n23\n24\n25\n26"), write("b.txt", "30\n31\n32\n33\n34")
    assert primary(cli.json("compare", a, b, "--unit", "fps"))["verdict"] == "better"
    for column, options, verdict in (
        ("req_per_sec", (), "better"),
        ("score", (), None),
        ("score", ("--metric", "score:lower"), "worse"),
    ):
        a, b = (table(f"{k}.csv", f"run,{column}", enumerate(range(k, k + 5))) for k in (22, 30))
        assert primary(cli.json("compare", a, b, *options))["verdict"] == verdict


@pytest.mark.parametrize(
    ("a", "b", "options", "status"),
    [
        (range(10, 15), range(20, 25), (), 1),
        (range(20, 25), range(10, 15), (), 0),
        (range(10, 15), range(11, 16), (), 3),
        (range(10, 15), range(11, 16), ("--allow-undecided",), 0),
        ([10, 11], [20, 21], (), 3),
        ([0] * 5, range(3, 8), (), 1),
    ],
)
def test_the_gate(cli, a, b, options, status):
    files = times_ms("a.csv", a), times_ms("b.csv", b)
    assert cli("compare", *files, "--fail-if-worse", "5%", *options).status == status


def test_the_gate_fails_a_candidate_whose_runs_are_rejected(cli):
    a, b = (
        table(
            f"{code}.csv",
            "run,latency_ms,status",
            [(r, 9 + r, code) for r in range(6) for _ in "xy"],
        )
        for code in (200, 500)
    )
    assert cli("compare", a, b, "--fail-if-worse", "5%").status == 1
    cli("compare", a, b).refused("no usable run", "http-5xx")
    cli("compare", a, "missing.csv", "--fail-if-worse", "5%").refused("missing.csv")


def test_each_version_against_the_one_before():
    batch = batch_of("all", range(1, 16), ruby=["2.10"] * 5 + ["2.9"] * 5 + ["3.0"] * 5)
    found = rbstats.compare(batch, by="ruby", baseline="previous").to_dict()["comparisons"]
    assert [(c["baseline"], c["candidate"]) for c in found] == [("2.9", "2.10"), ("2.10", "3.0")]


def hodges_lehmann(old, new):
    """The median ratio, and the ratios that SciPy's exact test would not reject."""
    ratios = np.sort(np.divide.outer(new, old).ravel())
    between = np.sqrt(ratios[1:] * ratios[:-1])
    kept = [stats.mannwhitneyu(old * r, new, method="exact").pvalue > 0.05 for r in between]
    first, last = np.flatnonzero(kept)[[0, -1]]
    return [np.exp(np.median(np.log(ratios))), ratios[first], ratios[last + 1]]


def test_redmine_under_jemalloc():
    def throughputs(path):
        rows = pd.read_csv(path).eval("end_s = start_s + latency_s").groupby("run")
        return (rows.size() / (rows.end_s.max() - rows.start_s.min())).to_numpy()

    old, new = throughputs(BASELINE), throughputs(JEMALLOC)
    found = rbstats.compare(BASELINE, JEMALLOC)
    assert (next(iter(found.metrics)), found.verdict) == ("throughput", "inconclusive")
    assert [found.ratio, found.low, found.high] == pytest.approx(hodges_lehmann(old, new))
    assert found.p == pytest.approx(stats.mannwhitneyu(old, new, method="exact").pvalue)
    paired = rbstats.compare(BASELINE, JEMALLOC, paired_by="run")
    assert paired.p == pytest.approx(stats.wilcoxon(np.log(new / old)).pvalue)


def test_redmines_memory_under_jemalloc():
    path = DATA / "redmine/runs.csv"
    rows = pd.read_csv(path).query("run <= 12").set_index("variant").filter(like="rss").squeeze()
    old, new = rows["baseline"].to_numpy(), rows["jemalloc"].to_numpy()
    only = {"run": "1..12", "variant": ["baseline", "jemalloc"]}
    found = rbstats.compare(path, metric="rss", where=only)
    assert found.verdict == "better"
    assert [found.ratio, found.low, found.high] == pytest.approx(hodges_lehmann(old, new))
    assert found.p == pytest.approx(stats.mannwhitneyu(old, new, method="exact").pvalue)


def test_an_interval_that_adjustment_overrules_is_explained():
    rng = np.random.default_rng(0)
    a, b = batch_of("a", [10, 11, 12, 13, 14]), batch_of("b", [12.5, 15, 16, 17, 18])
    result = rbstats.compare(a, b, *(batch_of(f"c{i}", rng.uniform(10, 14, 5)) for i in range(12)))
    assert "could be luck" in result.comparisons[0].message
    assert "adjusted-away" in codes(result)
