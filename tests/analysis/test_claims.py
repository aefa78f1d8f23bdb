"""Each of the gate's claims, and what its waivers do not waive. Every run here is simulated."""

import runpy
import shutil
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, batch_of, codes, served, table, times_ms, write

import rbstats

GATE = ("--fail-if-worse", "5%")
NOISE = np.random.default_rng(0).lognormal(0, 0.004, (2, 40))


def runs(count=8, **columns):
    """A table of `main` and `pr`. Each column has a value, or a list of them, for each side."""
    sides = [
        pd.DataFrame({"variant": name, "run": range(count), "time_ms": 100.0})
        .assign(**{column: both[side] for column, both in columns.items()})
        .pipe(lambda frame, side=side: frame.assign(time_ms=frame.time_ms * NOISE[side, :count]))
        for side, name in enumerate(("main", "pr"))
    ]
    return pd.concat(sides, ignore_index=True)


def test_numbers_with_no_unit_could_be_a_rate_that_halved(cli):
    files = [write(f"{x}.txt", "\n".join(map(str, x * NOISE[0, :6].round(4)))) for x in (900, 450)]
    cli("compare", *files, *GATE).refused("--unit")
    assert "but the numbers have no unit" in " ".join(cli("compare", *files).words.split()[:16])
    assert cli("compare", *files, *GATE, "--unit", "req/s").status == 1


def test_a_candidate_with_fewer_runs_may_have_lost_them():
    old, new = batch_of("a", NOISE[0, :8]), batch_of("b", NOISE[1, :7])
    assert rbstats.compare(old, new, fail_if_worse=0.05).gate.code == "runs-missing"
    assert rbstats.compare(new, old, fail_if_worse=0.05).gate.status == "passed"


def test_the_same_runs_on_both_sides_prove_nothing_unless_they_are_a_control(cli):
    shutil.copy(times_ms("a.csv", 100 * NOISE[0, :8]), "copy.csv")
    times_ms("sorted.csv", np.sort(100 * NOISE[0, :8]))
    for other in ("a.csv", "copy.csv", "sorted.csv"):
        gated = ("compare", "a.csv", other, *GATE)
        assert cli(*gated, "--allow-undecided").status == 3
        assert cli(*gated, "--allow", "same-runs").status == 0


@pytest.mark.parametrize("side_of", [lambda n: n // 6, lambda n: n % 2], ids=["halves", "dealt"])
def test_slices_of_one_log_get_no_verdict(cli, side_of):
    rng = np.random.default_rng(0)
    for n in range(12):
        clock = (datetime.fromtimestamp(1.767e9 + 50 * n + i, UTC).isoformat() for i in range(50))
        lines = (
            f'{at} heroku[router]: at=info method=GET path="/" dyno=web.1 connect=0ms '
            f"service={rng.integers(295, 305)}ms status=200 bytes=9000"
            for at in clock
        )
        write(f"{side_of(n)}/{n}.log", "\n".join(lines))
    result = rbstats.compare("0", "1", fail_if_worse=0.05)
    assert (result.verdict, result.gate.code) == ("not-comparable", "log-slices")


@pytest.mark.parametrize("by", [None, "git"])
@pytest.mark.parametrize("checksums", [("9f2c", "77aa"), ("9f2c", "")])
def test_where_checksums_differ_neither_side_is_to_blame(by, checksums):
    frame = runs(checksum=checksums).iloc[1:]
    result = rbstats.compare(frame.rename(columns={"variant": by or "variant"}), by=by)
    assert (result.verdict, result.doubts) == ("not-comparable", ["checksums-differ"])
    assert [batch.rejected for batch in result.batches] == [0, 0]


def test_one_odd_checksum_within_a_side_is_still_rejected():
    result = rbstats.compare(runs(checksum=("9f2c", ["9f2c"] * 7 + ["0000"])))
    assert [each.reason for each in result.batches["pr"].rejected_runs] == ["wrong-checksum"]


@pytest.mark.parametrize(("column", "values"), [("machine", "ab"), ("ruby", ("3.3.6", "3.4.1"))])
def test_a_machine_or_ruby_that_differs_stops_a_pass_unless_it_is_what_is_compared(column, values):
    frame = runs(**{column: values})
    assert rbstats.compare(frame, fail_if_worse=0.05).gate.code == "provenance-differs"
    alone = frame.drop(columns="variant")
    assert rbstats.compare(alone, by=column, fail_if_worse=0.05).gate.status == "passed"


def test_more_users_show_even_where_the_tool_does_not_state_them():
    frame = runs(rps=(400 * NOISE[0, :8], 900 * NOISE[1, :8]), time_ms=(10, 71))
    result = rbstats.compare(frame.rename(columns={"time_ms": "mean_ms"}), fail_if_worse=0.05)
    assert (result.verdict, result.gate.code) == ("not-comparable", "workloads-differ")
    assert "main has 4.0" in result.headline


def test_sides_that_did_different_work_have_no_verdict_until_that_is_allowed():
    def answering(batch, code):
        frame = batch.requests
        return frame.assign(status=np.where(frame.endpoint == "/cart", code, 200))

    mix = {"/": 3, "/cart": 1}
    old, new = served("a", 1, mix), served("b", 2, mix, slower={"/cart": 0.1})
    sides = {"main": answering(old, 200), "pr": answering(new, 302)}
    result = rbstats.compare(sides, metric="mean")
    assert result.headline.startswith("pr against main: not-comparable, because on /cart, status")
    every = [*result.metrics.values(), *result.endpoints, *result.parts]
    assert {each.verdict for each in every} == {"not-comparable"}
    assert "better" not in result.to_markdown()
    assert rbstats.compare(sides, metric="mean", allow="statuses-differ").verdict == "better"
    each = rbstats.compare(sides, per="endpoint").comparisons
    assert [x.verdict for x in each] == ["equivalent", "not-comparable"]


@pytest.mark.parametrize("paired_by", [None, "run"])
@pytest.mark.parametrize(
    ("count", "slow_before", "slow_after", "passes"),
    [(40, 0, 8, False), (10, 0, 2, False), (6, 0, 2, False), (10, 0, 1, True), (40, 3, 3, True)],
)
def test_a_minority_of_slow_runs_stops_a_pass_and_one_disturbed_run_does_not(
    cli, paired_by, count, slow_before, slow_after, passes
):
    before = np.where(np.arange(count) < slow_before, 300, 100)
    after = np.where(np.arange(count)[::-1] < slow_after, 300, 100)
    runs(count, time_ms=(before, after)).to_csv("runs.csv", index=False)
    options = ("--allow-undecided", *(["--paired-by", paired_by] if paired_by else []))
    assert cli("compare", "runs.csv", *GATE, *options).status == (0 if passes else 3)


def test_sides_that_both_only_redirect_never_reached_the_code():
    sides = {
        name: served(name, seed, {"/": 1}).requests.assign(status=302)
        for seed, name in enumerate("ab")
    }
    assert rbstats.compare(sides, fail_if_worse=0.05).gate.code == "only-redirects"


def test_any_holds_each_group_of_a_tag_too():
    def with_formats(batch):
        return batch.requests.rename(columns={"endpoint": "format"})

    mix = {"html": 99, "csv": 1}
    old, new = served("a", 1, mix), served("b", 2, mix, slower={"csv": 1.5})
    sides = {"main": with_formats(old), "pr": with_formats(new)}
    assert "of csv" in rbstats.compare(sides, per="format", fail_if_worse="any=5%").gate.reason


def test_a_side_with_some_slow_runs_is_not_equivalent():
    result = rbstats.compare(runs(40, time_ms=(100, [99.8] * 36 + [300] * 4)))
    assert (result.verdict, result.doubts) == ("inconclusive", ["slow-runs"])


def test_a_limit_on_memory_holds_both_rss_and_pss():
    frame = runs(rss_mb=600 * NOISE[:, :8], pss_mb=[[200], [600]] * NOISE[:, :8])
    gate = rbstats.compare(frame, fail_if_worse="rss=10%").gate
    assert (gate.status, gate.reason[:15]) == ("failed", "pss is 201% wor")


@pytest.mark.parametrize(
    ("old", "new", "code", "status"),
    [
        ([100, 92, 108, 97, 104, 112], [101, 91, 112, 104, 97, 108], "interval-wide", 0),
        ([100, 101, 99], [156, 157, 155], "could-not-fail", 3),
        ([100, 101, 99, 102, 98], [103, 108, 109, 110, 111], "likely-beyond-limit", 3),
    ],
)
def test_allow_undecided_waives_only_a_wide_interval(cli, old, new, code, status):
    gated = ("compare", times_ms("a.csv", old), times_ms("b.csv", new), *GATE)
    assert cli(*gated).status == 3
    waived = cli(*gated, "--allow-undecided", "--format", "json")
    assert (waived.status, f'"code": "{code}"' in waived.out) == (status, True)


def test_a_limit_that_a_rate_cannot_reach_does_not_pass(cli):
    a, b = (table(f"{x}.csv", "run,rps", enumerate(x * NOISE[0, :6])) for x in (900, 9))
    assert cli("compare", a, b, "--fail-if-worse", "100%", "--allow-undecided").status == 3


def test_any_must_prove_the_means_and_not_the_tails():
    mix = {"/": 1, "/posts": 1}
    sides = served("a", 1, mix), served("b", 2, mix)
    gate = rbstats.compare(*sides, fail_if_worse="any=3%").gate
    assert gate.status == "passed" and "p99" in gate.reason and "not proved" in gate.reason
    assert rbstats.compare(*sides, fail_if_worse=["any=3%", "p99=0.1%"]).gate.status == "undecided"


@pytest.mark.parametrize(
    ("change", "least", "most"),
    [("nothing changed", 27, 30), ("one endpoint exactly 5% slower", 0, 2)],
)
def test_any_passes_no_change_and_seldom_one_at_the_limit(change, least, most):
    trial = runpy.run_path(str(ROOT / "benchmarks/gate.py"))["trial"]
    assert least <= sum(trial(seed, change, 20)[0] == "passed" for seed in range(30)) <= most


def test_a_rows_figures_agree_where_the_runs_fall_into_two_groups(cli):
    old, new = [300, 302, 304, 306, 308, 600, 604, 608], [330, 332, 334, 660, 664, 668, 672, 676]
    files = times_ms("a.csv", old), times_ms("b.csv", new)
    result = rbstats.compare(*files)
    assert "two-groups" in codes(result)
    assert (
        f"307 ms {307 * result.ratio:.0f} ms* +{result.ratio - 1:.1%}"
        in cli("compare", *files).words
    )
