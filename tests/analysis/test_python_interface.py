"""What someone in a notebook meets: inputs, typed results, and messages in Python's terms."""

import numpy as np
import pandas as pd
import pytest
from helpers import BASELINE, JEMALLOC, batch_of

import rbstats

OLD, NEW = [20, 21, 22, 23, 24], [10, 11, 12, 13, 14]


@pytest.mark.parametrize(
    "kind",
    [
        list,
        tuple,
        np.array,
        pd.Series,
        lambda x: list(np.float32(x)),
        lambda x: pd.to_timedelta(x, "s"),
    ],
)
def test_numbers_load_as_bare_numbers_do(kind):
    result = rbstats.compare(kind(OLD), kind(NEW))
    assert (result.verdict, result.metrics["time"].baseline_median) == ("better", 22)


def test_many_numbers_are_requests_and_rows_of_them_are_runs():
    rng = np.random.default_rng(0)
    assert rbstats.load(rng.random(101)).runs.requests.tolist() == [101]
    assert rbstats.load(rng.random((3, 7))).runs.requests.tolist() == [7] * 3
    assert rbstats.load([rng.random(2), rng.random(5)]).runs.requests.tolist() == [2, 5]
    assert rbstats.load(pd.Series(OLD, name="main")).name == "main"


@pytest.mark.parametrize("bad", [[1.0, np.nan], [1, None], [1, "x"], [1, -1], [], np.array([]), 5])
def test_bad_numbers_are_refused(bad):
    with pytest.raises(rbstats.RbstatsError):
        rbstats.load(bad)


def test_a_result_of_one_comparison_answers_for_it():
    result = rbstats.compare(BASELINE, JEMALLOC)
    (only,) = result.comparisons
    for name in ("baseline", "verdict", "message", "ratio", "low", "high", "p", "metrics"):
        assert name in dir(result) and getattr(result, name) == getattr(only, name)
    assert result.ratio == result.metrics["throughput"].ratio
    with pytest.raises(KeyError, match="there are throughput, mean"):
        result.metrics["speed"]


def test_a_result_of_several_does_not_pick_one():
    result = rbstats.compare(*(batch_of(name, OLD) for name in "abc"))
    assert "verdict" not in dir(result)
    with pytest.raises(AttributeError, match=r"comparisons\[0\].verdict"):
        _ = result.verdict


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"alpha": 0.9}, "alpha=0.9"),
        ({"alpha": "5%"}, 'alpha="5%"'),
        ({"margin": None}, "margin="),
        ({"where": "run=1"}, "where="),
        ({"rename": "a=b"}, "rename="),
        ({"percentiles": "high"}, "percentiles="),
        ({"metric": 99}, "metric="),
        ({"max_error_rate": "1%"}, "max_error_rate="),
        ({"paired_by": "seed"}, 'paired_by="seed"'),
        ({"baseline": "--odd"}, 'baseline="--odd"'),
        ({"warmup": 400}, "warmup=400"),
    ],
)
def test_an_error_names_the_keyword(options, phrase):
    with pytest.raises(rbstats.RbstatsError) as error:
        rbstats.compare(BASELINE, JEMALLOC, **options)
    assert phrase in str(error.value) and " --" not in str(error.value)


def test_one_percentile_needs_no_list():
    assert list(
        rbstats.compare(BASELINE, JEMALLOC, percentiles=99).batches[0].request_percentiles
    ) == ["99"]
