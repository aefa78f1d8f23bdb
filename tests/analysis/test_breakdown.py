"""Where a change is, and why; and the parts of one log, which only describe."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import codes, served

import rbstats
from rbstats.model.requests import Column

MIX = {"/": 2, "/posts": 1, "/login": 1}


def test_the_culprit_is_named_with_its_reasons():
    result = rbstats.compare(
        served("main", 1, MIX), served("pr", 2, MIX, n_plus_one="/posts"), metric="mean"
    )
    assert (result.endpoints[0].name, result.endpoints[0].verdict) == ("/posts", "worse")
    assert result.endpoints["/posts"].contribution == pytest.approx(0.010 / 4, rel=0.1)
    words = " ".join(repr(result).split())
    assert "Most of it is /posts" in words and "allocates 3.0 times as much" in words
    assert "makes 20 more queries (22 against 2)" in words and "more in the database" in words
    assert "/login" not in words


@pytest.mark.parametrize("paired_by", [None, "block"])
@pytest.mark.parametrize("seed", range(3))
def test_contributions_add_up_to_the_change_in_the_mean(seed, paired_by):
    sides = served("a", seed, MIX), served("b", seed + 9, MIX, n_plus_one="/posts")
    result = rbstats.compare(*sides, paired_by=paired_by)
    timed = {part.name: part.contribution for part in result.parts if part.contribution is not None}
    assert set(timed) == {"db", "view", "other"}
    assert sum(timed.values()) == pytest.approx(result.metrics["mean"].difference)
    assert sum(e.contribution for e in result.endpoints) == pytest.approx(sum(timed.values()))
    old, new = (batch.requests.mean(numeric_only=True) for batch in sides)
    assert timed["db"] == pytest.approx(new.db_s - old.db_s, rel=0.05)


def test_a_part_that_overlaps_is_not_added():
    def with_async_queries(batch):
        def changed(requests):
            view = Column(requests.columns["view"].values - 0.004)
            return replace(requests, columns={**requests.columns, "view": view})

        return batch.with_runs(
            [run.with_measured(requests=changed(run.requests)) for run in batch.kept]
        )

    result = rbstats.compare(served("a", 1, MIX), with_async_queries(served("b", 2, MIX)))
    assert [part.name for part in result.parts if part.contribution is not None] == ["db", "other"]


def test_a_column_and_a_statistic_make_a_metric():
    a, b = served("a", 1, MIX), served("b", 2, MIX, n_plus_one="/posts")
    result = rbstats.compare(a, b, metric=["db.p90", "db.median", "allocations.sd"])
    by_run = a.requests.groupby("run")
    assert result.metrics["db.p90"].baseline_median == pytest.approx(
        by_run.db_s.quantile(0.9).median()
    )
    assert result.metrics["db.p50"].baseline_median == pytest.approx(by_run.db_s.median().median())
    assert result.metrics["db"].baseline_median == pytest.approx(by_run.db_s.mean().median())
    assert (result.verdict, result.metrics["queries"].verdict) == ("worse", "worse")


def test_columns_survive_a_batch_file(cli):
    frame = served("a", 1, MIX).requests
    frame.loc[3, "view_s"] = np.nan
    frame.to_csv("a.csv", index=False)
    cli("convert", "a.csv", "-o", "a.json")
    pd.testing.assert_frame_equal(rbstats.load("a.json").requests, rbstats.load("a.csv").requests)
    assert rbstats.load("a.json").requests.view_s.isna().sum() == 1


def test_gcs_share_of_all_time_and_of_the_tail():
    batch = served("a", 1, MIX)
    rows, found = batch.requests, rbstats.summary(batch).batches[0]
    slowest = rows.nlargest(len(rows) // 100, "latency_s")
    assert found.gc_share == pytest.approx(rows.gc_s.sum() / rows.latency_s.sum())
    assert found.gc_tail_share == pytest.approx(slowest.gc_s.sum() / slowest.latency_s.sum())


def test_the_headline_names_a_tail_that_the_median_misses():
    mix = {"/": 9, "/slow": 1}
    result = rbstats.compare(served("a", 1, mix), served("b", 2, mix, slower={"/slow": 1.5}))
    assert result.ratio < 1.02
    assert "p99 is" in result.headline


def deploy_logs(count):
    """Each is one process's simulated log: the second revision is slower, and has three 500s."""
    rng = np.random.default_rng(0)
    for host in range(count):
        pd.DataFrame(
            {
                "timestamp": pd.date_range("2026-01-31 23:58", periods=400, freq="s"),
                "latency_ms": rng.normal(np.repeat([20, 40], 200), 1),
                "status": [200] * 397 + [500] * 3,
                "revision": np.repeat(["f00", "a11"], 200),
                "flag": rng.choice(["off", "on"], 400),
            }
        ).to_csv(f"log{host}.csv", index=False)
    return "log*.csv"


@pytest.mark.parametrize("hosts", [1, 6])
@pytest.mark.parametrize(
    "how",
    [
        {"split_at": "2026-02-01T00:01:20Z"},
        {"split_at": "2026-02-01 01:01:20 +01:00"},
        {"split_at": "00:01:20"},
        {"split_at": 1769904080},
        {"by": "revision"},
    ],
)
def test_stretches_of_a_log_describe_and_never_decide(how, hosts):
    result = rbstats.compare(deploy_logs(hosts), fail_if_worse=0.05, **how)
    assert (result.verdict, result.low, result.gate.status) == ("too-few-runs", None, "undecided")
    assert result.ratio == pytest.approx(2, rel=0.03)
    assert f"{3 * hosts} of {200 * hosts:,} in" in " ".join(repr(result).split())


def test_a_tag_that_takes_turns_within_many_runs_can_decide():
    result = rbstats.compare(deploy_logs(6), by="flag", metric="mean", max_error_rate=0.05)
    assert result.verdict != "too-few-runs"
    assert [batch.kept for batch in result.batches] == [6, 6]


@pytest.mark.parametrize(
    ("when", "phrase"),
    [
        ("2027-01-01", "the requests run from"),
        ("soon", "not a time"),
        ("01/02/2026 00:01", "ambiguous"),
        ("00:01 XYZ", "not a time"),
    ],
)
def test_a_bad_moment_is_explained(cli, when, phrase):
    cli("compare", deploy_logs(1), "--split-at", when).refused("--split-at", phrase)


@pytest.mark.parametrize(("pause", "noted"), [(0, True), (30, False)])
def test_slices_of_one_log_get_a_note(pause, noted):
    def cut(name, seed):
        batch = served(name, seed, MIX)
        starts = [np.arange(400.0) + index * (400 + pause) for index in range(len(batch.kept))]
        timed = zip(batch.kept, starts, strict=True)
        return batch.with_runs(
            [r.with_measured(requests=replace(r.requests, clock=c)) for r, c in timed]
        )

    assert ("log-slices" in codes(rbstats.compare(cut("a", 1), cut("b", 2)))) == noted
