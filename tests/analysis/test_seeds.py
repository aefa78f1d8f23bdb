import numpy as np
import pytest
from helpers import BASELINE, DATA, JEMALLOC, batch_of, codes, primary, table

import rbstats
from rbstats.analysis.compare.sides import Sides, dependence_p


def sides(a, b, noise=0.01, runs=5, rng=None):
    """Simulated runs around each side's level under each seed."""
    rng = rng or np.random.default_rng(1)
    seeds = np.repeat(range(1, len(a) + 1), runs)
    return [
        batch_of(name, np.repeat(levels, runs) * rng.lognormal(0, noise, len(seeds)), seed=seeds)
        for name, levels in (("a", a), ("b", b))
    ]


def test_redmines_seeds_are_inconclusive(cli):
    result = cli.json("seeds", DATA / "redmine/seeds.csv.gz")
    assert (result["verdict"], round(result["p"], 3)) == ("inconclusive", 0.519)
    assert result["detectable"] > 0.1 and result["runs_needed"] > 6


def test_a_seed_that_changes_the_conclusion():
    batches = sides([100, 100], [90, 110])
    result = rbstats.seeds(*batches).to_dict()
    assert (result["verdict"], result["same_ranking"]) == ("seed-dependent", False)
    assert [each["ratio"] for each in result["per_seed"]] == pytest.approx([0.9, 1.1], rel=0.02)
    compared = rbstats.compare(*batches, margin=0.2)
    assert primary(compared)["verdict"] == "inconclusive"
    assert "seed-dependent" in codes(compared)


def test_a_seed_that_slows_both_sides_alike_is_harmless():
    batches = sides([100, 120], [90, 108])
    result = rbstats.seeds(*batches).to_dict()
    assert (result["verdict"], result["same_ranking"]) == ("consistent", True)
    assert all(each["p"] < 0.05 and each["seed_share"] > 0.9 for each in result["batches"])
    assert rbstats.seeds(batches[0]).to_dict()["verdict"] == "seed-dependent"


def test_the_runs_that_it_asks_for_settle_the_question():
    needed = rbstats.seeds(*sides([1] * 3, [1] * 3, noise=0.1, runs=20)).to_dict()["runs_needed"]
    again = rbstats.seeds(*sides([1] * 3, [1] * 3, noise=0.1, runs=needed)).to_dict()
    assert again["detectable"] == pytest.approx(0.1, rel=0.2)


def test_pairing_removes_the_machines_drift():
    rng, seeds = np.random.default_rng(0), [1, 2, 3] * 6
    drift = rng.lognormal(0, 0.3, 18)
    a, b = (
        batch_of(n, drift * rng.lognormal(0, 0.01, 18), seed=seeds, block=range(18)) for n in "ab"
    )
    assert rbstats.seeds(a, b).to_dict()["verdict"] == "inconclusive"
    assert rbstats.seeds(a, b, paired_by="block").to_dict()["verdict"] == "consistent"


@pytest.mark.parametrize(
    "inputs",
    [[BASELINE], [BASELINE, JEMALLOC], [batch_of("a", [1, 2, 3])], sides([1, 2], [1, 2], runs=1)],
)
def test_too_few_seeds_says_why(inputs):
    result = rbstats.seeds(*inputs).to_dict()
    assert (result["verdict"], result["p"]) == ("too-few-runs", None)
    assert "too-few-seeds" in codes(result)


def test_equal_values_give_no_nan():
    result = rbstats.seeds(*sides([7, 7], [7, 7], noise=0)).to_dict()
    assert (result["verdict"], result["p"]) == ("consistent", 1)


def paired_sides(rng, seeds, pairs, ratios=1.0):
    """Simulated blocks with 5% noise on each run."""
    labels = {"seed": np.tile(range(seeds), pairs), "block": range(seeds * pairs)}
    old, new = rng.lognormal(0, 0.05, (2, pairs, seeds))
    return batch_of("a", old.ravel(), **labels), batch_of("b", (new * ratios).ravel(), **labels)


@pytest.mark.parametrize("pairs", [2, 3])
def test_identical_sides_are_seldom_called_seed_dependent(pairs):
    rng, alarms = np.random.default_rng(0), []
    for _ in range(300):
        old, new = paired_sides(rng, 8, pairs)
        sides = Sides(old, new, None, list(zip(old.kept, new.kept, strict=True)))
        alarms.append(dependence_p(sides, "time") <= 0.05)
    assert np.mean(alarms) <= 0.05
    assert rbstats.seeds(old, new, paired_by="block").p == dependence_p(sides, "time")


def test_two_pairs_a_seed_still_show_a_large_effect():
    batches = paired_sides(np.random.default_rng(0), 8, 2, [0.8, 1.25] * 4)
    assert rbstats.seeds(*batches, paired_by="block").verdict == "seed-dependent"


def test_pairs_are_tabled_and_ranked_by_their_own_changes():
    labels = {"seed": [1] * 3 + [2] * 3, "block": range(6)}
    old = batch_of("a", [10, 20, 30] * 2, **labels)
    new = batch_of("b", [12, 19.5, 36] * 2, **labels)  # A lower median, but mostly slower.
    result = rbstats.seeds(old, new, paired_by="block")
    assert result.per_seed[0].ratio > 1 and result.rankings[0].order == ["a", "b"]
    assert "1 3 -2.5% +20.0% +13.9%" in " ".join(repr(result).split())
    assert "interval" not in repr(result)


def with_requests(name, status_of):
    """Three seeds of four runs, whose status is given by the seed. Other answers are quick."""
    rng = np.random.default_rng(list(name.encode()))
    rows = [
        (f"{seed}-{run}", seed, (20 if status == 200 else 2) * rng.lognormal(0, 0.01), status)
        for seed, status in enumerate(status_of, 1)
        for run in range(4)
        for _ in range(20)
    ]
    return table(f"{name}.csv", "run,seed,latency_ms,status", rows)


def test_sides_that_did_different_work_are_not_ranked():
    result = rbstats.seeds(with_requests("a", [200] * 3), with_requests("b", [302] * 3))
    assert (result.verdict, result.rankings, result.p) == ("not-comparable", (), None)
    assert result.message == "These cannot be compared: status 302 is 100% of b and 0% of a."
    assert rbstats.seeds("a.csv", "b.csv", allow="statuses-differ").verdict == "consistent"


def test_a_seed_under_which_the_runs_fail_is_not_passed_over():
    sound, broken = with_requests("a", [200] * 3), with_requests("b", [200, 200, 500])
    assert rbstats.seeds(sound, with_requests("c", [200] * 3)).verdict == "consistent"
    for result in (rbstats.seeds(sound, broken), rbstats.seeds(broken)):
        assert result.verdict == "too-few-runs" and "not every seed was tested" in result.message
        assert any(
            "b has fewer than two usable runs under seed 3" in n.message for n in result.notes
        )


def test_a_slow_seed_with_one_run_is_not_consistent():
    noise, seeds = np.random.default_rng(0).lognormal(0, 0.01, (2, 11)), [1, 2] * 5 + [3]
    a, b = (
        batch_of("a", noise[0], seed=seeds),
        batch_of("b", noise[1] * ([1] * 10 + [2]), seed=seeds),
    )
    assert rbstats.seeds(a, b).verdict == "too-few-runs"


def test_seeds_that_ran_one_after_another_cannot_be_told_from_the_machine():
    values, seeds = np.linspace(100, 130, 15), np.repeat([1, 2, 3], 5)
    in_a_row = rbstats.seeds(batch_of("a", values, seed=seeds, order=range(15)))
    assert in_a_row.verdict == "inconclusive" and "not-interleaved" in codes(in_a_row)
    assert "the machine may have changed" in in_a_row.message
    turns = np.arange(15).reshape(5, 3).T.ravel()
    assert rbstats.seeds(batch_of("a", values, seed=seeds, order=turns)).verdict == "seed-dependent"


def test_a_metric_without_a_direction_is_not_ranked():
    a, b = (
        batch_of(n, x + np.arange(4), "widgets", "", seed="1122") for n, x in (("a", 5), ("b", 9))
    )
    assert rbstats.seeds(a, b, metric="widgets").rankings == ()
    assert rbstats.seeds(a, b, metric="widgets:higher").rankings[0].order == ["b", "a"]
