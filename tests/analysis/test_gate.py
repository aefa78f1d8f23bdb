"""The gate: its limits, and that it never passes sides that did different work."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import DATA, ROOT, batch_of, codes, served, table, write

import rbstats
from rbstats.model.run import Measurement

GATE = DATA / "faults/gate"


def sides(case):
    folder = GATE / case
    return [*folder.glob("before*"), *folder.glob("after*")] or [folder]


@pytest.mark.parametrize(
    ("case", "status", "words"),
    [
        ("seven-benchmarks", 1, "b0 is 199% worse"),
        ("some-5xx", 3, "4 of after's 10 runs were rejected (http-5xx)"),
        ("crashed-benchmark", 3, "b lacks benchmark crashy"),
        ("redirects-jmeter", 3, "status 302 is 100% of after and 0% of before"),
        ("throttled-hey", 3, "status 429 is 40% of after and 0% of before"),
        ("jmeter-assertion", 1, "runs were rejected (failed-checks)"),
        ("tiny-bodies-wrk", 3, "answers of 46.9 KiB in before are 180 B"),
        ("health-checks", 3, "the endpoints differ"),
    ],
)
def test_a_known_trap_never_passes(cli, case, status, words):
    outcome = cli("compare", *sides(case), "--fail-if-worse", "5%")
    assert outcome.status == status
    assert words in " ".join(outcome.out.split("\n\n")[0].split())


def test_the_shared_endpoint_is_worse_behind_the_health_checks():
    (shared,) = rbstats.compare(*sides("health-checks")).endpoints
    assert (shared.verdict, shared.ratio) == ("worse", pytest.approx(1.5, abs=0.02))
    per = rbstats.compare(*sides("health-checks"), per="endpoint", fail_if_worse=0.05)
    assert per.gate.status == "failed"


def test_an_n_plus_one_query_is_named_first(cli):
    options = ("--paired-by", "block", "--per", "endpoint", "--fail-if-worse", "5%")
    outcome = cli("compare", GATE / "n-plus-one", *options)
    assert (outcome.status, "per endpoint: /posts is 95.9% worse" in outcome.words) == (1, True)
    for options in ((), ("--paired-by", "block")):
        words = cli("compare", GATE / "n-plus-one", *options).words
        assert "/posts " in words and "/authors" not in words


def test_keep_alive_on_one_side_is_noted(cli):
    assert "Only after used keep-alive" in cli("compare", *sides("ab-keepalive")).words


def test_a_disturbed_run_is_named_and_does_not_size_the_experiment():
    result = rbstats.compare(*sides("one-disturbed-run"))
    assert "run 2 of before" in result.message
    assert result.runs_needed <= 5


def test_a_baseline_that_only_sorts_first_is_asked_for(cli):
    by_git = ("compare", GATE / "sorted-baseline.csv", "--by", "git")
    cli(*by_git, "--fail-if-worse", "5%").refused("--baseline main")
    assert "baseline-assumed" in codes(cli.json(*by_git))
    assert cli(*by_git, "--baseline", "main", "--fail-if-worse", "5%").status == 1


@pytest.mark.parametrize(
    ("names", "asks"),
    [
        (("3.3", "3.4"), False),
        (("3.4", "3.3"), True),
        (("fix", "master"), True),
        (("pr", "main"), False),
    ],
)
def test_sorting_is_questioned_only_against_the_rows_or_a_name(names, asks):
    batch = batch_of("all", range(10, 20), git=np.repeat(names, 5))
    assert ("baseline-assumed" in codes(rbstats.compare(batch, by="git"))) == asks


def test_a_doubt_can_be_waived(cli):
    gated = ("compare", *sides("tiny-bodies-wrk"), "--fail-if-worse", "5%")
    assert cli(*gated, "--allow", "statuses-differ").status == 3
    waived = cli(*gated, "--allow", "sizes-differ")
    assert (waived.status, "[sizes-differ]" in waived.out) == (0, True)
    cli(*gated, "--allow", "sizes").refused("sizes-differ")


def test_a_missing_endpoint_or_a_renamed_benchmark_is_a_doubt():
    whole, partial = served("a", 1, {"/": 1, "/rare": 1}), served("b", 2, {"/": 1})
    assert rbstats.compare(whole, partial, fail_if_worse=0.5).doubts == ["endpoints-differ"]
    assert rbstats.compare(whole, partial, per="endpoint").doubts == ["unmatched-groups"]
    a, b = (batch_of(name, range(100, 105), benchmark=[name] * 5) for name in "ab")
    assert rbstats.compare(a, b, fail_if_worse=0.5).gate.status == "undecided"


@pytest.mark.parametrize(
    ("limits", "status", "named"),
    [
        (0.05, "passed", ""),
        ("any=5%", "failed", "of /rare"),
        (["5%", "allocations=2%"], "passed", ""),
        (["5%", "p99=20%"], "failed", "p99 is "),
        ({"p99": 2, "db.p50": "10%"}, "passed", ""),
        ("any=200%", "passed", ""),
    ],
)
def test_limits_on_a_slow_rare_endpoint(limits, status, named):
    mix = {"/": 19, "/rare": 1}
    a, b = served("a", 1, mix), served("b", 2, mix, slower={"/rare": 2})
    gate = rbstats.compare(a, b, fail_if_worse=limits).gate
    assert (gate.status, named in gate.reason) == (status, True)


@pytest.mark.parametrize(
    ("limit", "phrase"), [("p99=20", "20%"), ("nope=5%", "no run has"), ("x", "share")]
)
def test_a_bad_limit_is_explained(limit, phrase):
    with pytest.raises(rbstats.RbstatsError, match=phrase):
        rbstats.compare([1, 2], [3, 4], fail_if_worse=limit)


def test_a_paced_load_cannot_hide_behind_its_throughput(cli):
    a, b = (
        table(
            f"{ms}.csv",
            "run,req_per_sec,mean_ms",
            [(i, 100 + i % 3, ms + i / 9) for i in range(6)],
        )
        for ms in (10, 20)
    )
    outcome = cli("compare", a, b, "--fail-if-worse", "5%")
    assert (outcome.status, "[paced-load]" in outcome.out) == (1, True)


@pytest.mark.parametrize("study", ["allocators", "jit", "seeds", "ruby-versions"])
@pytest.mark.parametrize("per", [None, "endpoint"])
def test_honest_studies_raise_no_doubt(study, per):
    runs = ROOT / f"data/studies/{study}/runs.json.gz"  # Its control is the baseline again.
    result = rbstats.compare(runs, per=per, fail_if_worse=0.05, allow="same-revision")
    assert not result.doubts and "paced-load" not in codes(result)


def test_a_fixed_rate_that_was_not_kept_up_is_a_doubt():
    def paced(name, rate):
        batch = batch_of(name, np.linspace(0.01, 0.0101, 5) + rate / 1e7, "p50")
        kept_up = {"throughput": Measurement(rate, "req/s")}
        runs = [
            r.with_measured(fixed_rate=True, recorded={**r.metrics, **kept_up}) for r in batch.kept
        ]
        return batch.with_runs(runs)

    assert (
        rbstats.compare(paced("a", 100), paced("b", 99), fail_if_worse=0.05).gate.status == "passed"
    )
    assert rbstats.compare(paced("a", 100), paced("b", 60)).doubts == ["rates-differ"]


@pytest.mark.parametrize("inputs", [("0.json", "1.json"), ("{side}.json", "--by", "side")])
def test_commands_are_matched_by_name_however_the_sides_are_given(cli, inputs):
    for side, quick in enumerate((1.0, 1.5)):
        results = [
            {"command": name, "times": [seconds + i / 500 for i in range(6)], "exit_codes": [0] * 6}
            for name, seconds in (("slow", 9.0), ("quick", quick))
        ]
        write(f"{side}.json", json.dumps({"results": results}))
    outcome = cli("compare", *inputs, "--fail-if-worse", "5%")
    assert (outcome.status, "quick is 49.8% worse" in outcome.words) == (1, True)


def test_a_limit_of_its_own_still_holds_on_every_endpoint():
    mix = {"/": 19, "/rare": 1}
    a, b = served("a", 1, mix), served("b", 2, mix, slower={"/rare": 1.3})
    limits = ["any=5%", "mean=10%", "p50=10%", "p90=10%", "p99=100%"]
    assert "of /rare" in rbstats.compare(a, b, fail_if_worse=limits).gate.reason
    assert (
        "p99 of /rare did not fail, but was not proved"
        in rbstats.compare(a, b, fail_if_worse="any=200%").gate.reason
    )


def runs_table(**columns):
    """Eight runs of `main`, then eight of `pr`, with 0.2% of noise in each number."""
    noise = np.random.default_rng(0).lognormal(0, 0.002, (len(columns), 16))
    values = {
        name: np.resize(np.repeat(own, 16 // len(own)), 16) * by
        for (name, own), by in zip(columns.items(), noise, strict=True)
    }
    return pd.DataFrame({"variant": np.repeat(["main", "pr"], 8), "run": range(16), **values})


@pytest.mark.parametrize(
    ("columns", "limit", "status"),
    [
        ({"time_ms": [100, 100]}, "5%", "passed"),
        ({"time_ms": [100, 100, 100, np.nan], "rss_mb": [200]}, "5%", "undecided"),
        ({"time_ms": [100, 0]}, "5%", "undecided"),
        ({"p50_ms": [10, 10], "p95_ms": [50, 200]}, "any=5%", "failed"),
    ],
)
def test_a_pass_needs_every_run_and_every_timing(columns, limit, status):
    assert rbstats.compare(runs_table(**columns), fail_if_worse=limit).gate.status == status


def test_a_benchmark_without_a_name_does_not_pool_the_suite():
    names = np.repeat(["", *"abcdefghij"], 6)
    a, b = (
        batch_of(n, np.where(names == "b", k, 1) + np.arange(66) % 6 / 999, benchmark=names)
        for n, k in (("old", 1), ("new", 3))
    )
    assert rbstats.compare(a, b, fail_if_worse=0.05).gate.status == "failed"


@pytest.mark.parametrize("per", [None, "endpoint"])
def test_one_small_endpoint_that_only_redirects_is_a_doubt(per):
    def answering(batch, code):
        frame = batch.requests
        return frame.assign(status=np.where(frame.endpoint == "/checkout", code, 200))

    mix = {"/": 39, "/checkout": 1}
    sides = {"main": answering(served("a", 1, mix), 200), "pr": answering(served("b", 2, mix), 302)}
    assert (
        "on /checkout, status 302 is 100% of pr and 0% of main"
        in rbstats.compare(sides, per=per, fail_if_worse=0.5).gate.reason
    )


def test_a_mix_that_moves_the_mean_is_a_doubt():
    a = served("a", 1, {"/": 30, "/slow": 10}, slower={"/slow": 10})
    b = served("b", 2, {"/": 33, "/slow": 7}, slower={"/slow": 12.5})
    assert rbstats.compare(a, b, metric="mean", fail_if_worse=0.05).doubts == ["endpoints-differ"]


def test_a_hash_that_sorts_first_is_not_taken_for_the_older_commit():
    days = pd.date_range("2026-03-01", periods=16, freq="37min") + pd.to_timedelta(
        np.arange(16) ** 2, "min"
    )
    frame = runs_table(time_ms=[100, 200]).drop(columns="variant")
    frame = frame.assign(commit=np.repeat(["f3a9c1d", "0b7e2aa"], 8), started=days)[::-1]
    with pytest.raises(rbstats.RbstatsError, match='baseline="f3a9c1d"'):
        rbstats.compare(frame, by="commit", fail_if_worse=0.05)


@pytest.mark.parametrize(("role", "good", "bad"), [("errors", 0, 40), ("success", 1, 0.5)])
def test_failures_under_an_unknown_name_hold_a_gate_back(cli, role, good, bad):
    sides = (("main", 100, good), ("pr", 120, bad))
    rows = [(side, n, rate + n / 10, oops) for side, rate, oops in sides for n in range(6)]
    gated = ("compare", table("a.csv", "variant,run,rps,oops", rows), "--fail-if-worse", "5%")
    held = cli(*gated)
    assert held.status == 3 and f"--column {role}=oops" in held.words
    assert cli(*gated, "--column", f"{role}=oops").status == 1
    assert cli(*gated, "--column", "label=oops").status == 0
