"""A history's last few points, and orders that are easy to get backwards. All are simulated."""

import numpy as np
import pandas as pd
import pytest

import rbstats


def nightly(values, column="time_ms", **more):
    noisy = values * np.random.default_rng(0).lognormal(0, 0.003, len(values))
    return pd.DataFrame(
        {"benchmark": "a", "build": range(1, len(values) + 1), column: noisy, **more}
    )


@pytest.mark.parametrize(("level", "length"), [(150, 2), (150, 4), (50, 3)])
def test_a_change_that_was_just_reverted_is_a_blip(level, length):
    result = rbstats.history(
        nightly([100] * 20 + [level] * length + [100]), over="build", fail_if_worse=0.1
    )
    (series,) = result.series
    assert [(blip.from_, blip.to) for blip in series.blips] == [("21", str(20 + length))]
    assert (series.changes, series.newest.verdict, result.gate.status) == ((), "usual", "passed")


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
    waived = rbstats.history(both, over="build", fail_if_worse="p99=10%", allow="metric-missing")
    assert waived.gate.status == "passed"


def test_a_pass_says_what_it_does_not_vouch_for():
    rates = pd.concat([nightly([100] * 20, "rps"), nightly([9] * 20, "rps", benchmark="b")[-3:]])
    gate = rbstats.history(rates, over="build", fail_if_worse="200%").gate
    assert gate.status == "passed"
    assert "the noise of b is not known" in gate.reason and "tests nothing" in gate.reason
