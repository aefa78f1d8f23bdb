import numpy as np
import pytest
from helpers import (
    BASELINE,
    DATA,
    TOOLS,
    batch_of,
    batch_of_requests,
    codes,
    near,
    primary,
    simulation_error,
    table,
)

import rbstats
from rbstats.analysis.onset import Timelines
from rbstats.stats.warmup import RunsByCount

INDEX = np.arange(1500)
CURVES = {
    "flat": (np.ones(len(INDEX)), "flat", 0),
    "exponential": (1 + 2 * np.exp(-INDEX / 80), "warmup", 80 * np.log(40)),
    "power law": (1 + 9 / (INDEX + 1.0), "warmup", 9 / (0.05 + 1.05 * 9 / 1313)),
    "two steps": (np.select([INDEX < 150, INDEX < 400], [3, 1.5], 1), "warmup", 400),
    "slowdown": (np.where(INDEX < 500, 1, 1.3), "slowdown", 500),
    "endless decline": (2 - INDEX / len(INDEX), "no-steady-state", None),
}


def found(*rows):
    return rbstats.warmup(batch_of_requests("a", rows)).to_dict()["batches"][0]


def noisy(curve, rng, runs=5, noise=0.08):
    return curve * rng.lognormal(0, noise, (runs, len(curve))) * rng.lognormal(0, 0.1, (runs, 1))


def test_steps_a_decline_and_a_constant():
    steps = found([30] * 100 + [20] * 100 + [10] * 300)
    assert (steps["class"], steps["onset"], steps["steady"]) == ("warmup", 200, near(10, rel=1e-3))
    assert steps["fit"]["parameters"] == {
        "levels": near([30, 20, 10], rel=1e-3),
        "breaks": [100, 200],
    }
    assert (steps["time_lost"], steps["onset_low"]) == (pytest.approx(3000), None)
    decline = found(np.linspace(30, 10, 500))
    assert (decline["class"], decline["onset"], decline["steady"]) == (
        "no-steady-state",
        None,
        None,
    )
    assert [found([value] * 500)["class"] for value in (7, 0)] == ["flat", "flat"]


@pytest.mark.parametrize("name", CURVES)
def test_planted_curves_are_recovered(name):
    (curve, kind, onset), rng, right = CURVES[name], np.random.default_rng(0), 0
    for _ in range(40):
        got = Timelines(batch_of_requests("a", noisy(curve, rng)).kept).fit
        right += got.kind == kind and got.onset == near(onset, rel=0.2, abs=20)
    assert right >= 38


def test_an_exponentials_parameters_and_interval():
    got = found(
        *(0.01 * CURVES["exponential"][0] * np.random.default_rng(0).lognormal(0, 0.05, (6, 1500)))
    )
    assert got["fit"]["model"] == "exponential" and got["fit"]["r_squared"] > 0.99
    assert got["fit"]["parameters"] == pytest.approx(
        {"level": 0.01, "amplitude": 0.02, "tau": 80}, rel=0.05
    )
    assert got["onset_low"] <= CURVES["exponential"][2] <= got["onset_high"]


def test_shuffled_web_timings_are_flat_until_a_cold_start_is_planted():
    rng = np.random.default_rng(0)
    timings = np.array([run.requests.latency for run in rbstats.load(BASELINE).kept])
    cold, onset = 1 + 3 * np.exp(-np.arange(400) / 20), 20 * np.log(60)
    flat = warm = 0
    for _ in range(50):
        shuffled = rng.permuted(timings, axis=1)
        flat += Timelines(batch_of_requests("a", shuffled).kept).fit.kind == "flat"
        got = Timelines(batch_of_requests("a", shuffled * cold).kept).fit
        warm += got.kind == "warmup" and onset / 2 <= got.onset <= onset * 2
    assert flat >= 45 and warm >= 45


def test_real_runs(cli):
    jruby, bursts, redmine = (
        cli.json("warmup", DATA / f"{name}.csv.gz")["batches"][0]
        for name in ("jit/jruby", "jit/ruby34-yjit", "redmine/yjit")
    )
    assert (jruby["class"], jruby["onset"]) == ("warmup", pytest.approx(4000, rel=0.2))
    assert redmine["class"] == "warmup"
    assert bursts["class"] != "no-steady-state"


def test_the_last_requests_of_a_thinning_load_are_not_a_speedup(cli):
    rows = [(t, i, 1.0) for t in range(4) for i in range(100)]
    rows += [(0, 100 + i / 4, 0.25) for i in range(150)]
    path = table("a.csv", "thread,start_s,latency_s", rows)
    assert cli.json("warmup", path)["batches"][0]["class"] == "flat"


def test_a_run_unlike_the_others_is_named():
    rng = np.random.default_rng(0)
    rows = [*noisy(CURVES["two steps"][0], rng), *noisy(CURVES["slowdown"][0], rng, runs=1)]
    notes = rbstats.warmup(batch_of_requests("a", rows)).to_dict()["notes"]
    assert any(n["code"] == "runs-disagree" and "run 5 is slowdown" in n["message"] for n in notes)
    assert "runs-disagree" not in codes(rbstats.warmup(batch_of_requests("a", rows[:5])))


def test_data_that_cannot_answer_says_why(cli):
    assert found([3, 2, 1])["class"] == "too-short"
    cli("warmup", TOOLS / "ab/ok.tsv").refused("sorted by their timing", "no time order")
    cli("warmup", TOOLS / "wrk/ok.txt").refused("only a summary", "hey")


def test_auto_makes_the_same_cut_on_both_sides():
    rng = np.random.default_rng(0)
    a, b = (batch_of_requests(n, noisy(CURVES[n][0], rng)) for n in ("flat", "two steps"))
    result = rbstats.summary(a, b, warmup="auto").to_dict()
    assert {run["requests"] for batch in result["batches"] for run in batch["runs"]} == {1100}
    assert "warmup-auto" in codes(result)


def test_compare_says_which_side_warms_up_sooner():
    rng = np.random.default_rng(0)
    slow, quick = (
        batch_of_requests(
            str(tau), (1 + 2 * np.exp(-INDEX / tau)) * rng.lognormal(0, 0.05, (5, 1500))
        )
        for tau in (100, 25)
    )
    cost = primary(rbstats.compare(slow, quick, metric="warmup_cost"))
    assert (cost["verdict"], cost["ratio"]) == ("better", pytest.approx(0.25, rel=0.15))


def test_whole_runs_against_their_warmup_counts():
    counts = np.repeat([0, 10, 30, 100, 300, 1000], 5)
    rates = 200 / (1 + 0.5 * np.exp(-counts / 50)) * np.random.default_rng(0).lognormal(0, 0.01, 30)
    batch = batch_of("a", rates, "throughput", "req/s", warmup_iterations=counts)
    got = rbstats.warmup(batch, over="warmup_iterations").to_dict()["batches"][0]
    assert (got["class"], got["steady"]) == ("warmup", pytest.approx(200, rel=0.01))
    assert got["onset_low"] <= 50 * np.log(10) <= got["onset_high"]
    few = rbstats.warmup(batch, over="warmup_iterations", where={"warmup_iterations": [0, 1000]})
    assert "too-few-points" in codes(few)


def test_over_counts_a_cold_first_count_is_found_and_noise_is_not():
    rng, counts = np.random.default_rng(0), np.array([0.0, 25, 75, 200, 400])

    def kinds(first):
        drawn = rng.normal(0, 0.06, (150, 5, 4)) + np.log([[first], [1], [1], [1], [1]])
        return [RunsByCount(counts, list(each)).fit() for each in drawn]

    assert np.mean([each.kind != "flat" for each in kinds(1)]) <= 0.05 + simulation_error(0.05, 150)
    assert np.mean([each.kind == "warmup" and each.onset >= 25 for each in kinds(1.25)]) >= 0.9


def test_the_time_lost_that_is_shown_is_the_one_that_compare_tests():
    rng = np.random.default_rng(0)
    batches = [batch_of_requests(n, noisy(CURVES[n][0], rng)) for n in ("power law", "two steps")]
    result = rbstats.warmup(*batches)
    cost = primary(rbstats.compare(*batches, metric="warmup_cost"))
    tested = [cost["baseline_median"], cost["candidate_median"]]
    assert [each.warmup_cost for each in result.batches] == pytest.approx(tested)
    early, late = result.batches
    assert early.time_lost < early.warmup_cost and late.time_lost == late.warmup_cost
    assert f"{early.warmup_cost:.1f} s" in repr(result)


def test_advice_names_the_option_in_its_readers_language(cli):
    path = table("a.csv", "latency_ms", [[30]] * 50 + [[10]] * 250)
    assert rbstats.warmup(path).advice.endswith("warmup=50.")
    assert cli.json("warmup", path)["advice"].endswith("--warmup 50.")


def test_an_endpoints_onset_is_discarded_as_requests_of_the_whole_run():
    rows = [(30 if i < 120 else 10, f"/{'abcd'[i % 4]}") for i in range(800)]
    result = rbstats.warmup(table("a.csv", "latency_ms,endpoint", rows), per="endpoint")
    assert [(each.onset, each.discard) for each in result.batches] == [
        (30, count) for count in (117, 118, 119, 120)
    ]
    assert result.advice.endswith("warmup=120.")


def answers(name, *stretches):
    """A run of (count, milliseconds, status, endpoint) stretches, with 5% noise."""
    rng = np.random.default_rng(0)
    rows = [(ms * rng.lognormal(0, 0.05), *rest) for n, ms, *rest in stretches for _ in range(n)]
    return table(name, "latency_ms,status,endpoint", rows)


@pytest.mark.parametrize("slow", [100, 300, 304])
def test_a_slow_endpoint_that_comes_first_is_no_warmup(slow):
    path = answers("a.csv", (slow, 200, 200, "/report"), (600 - slow, 20, 200, "/"))
    assert rbstats.warmup(path).batches[0].kind == "flat"


@pytest.mark.parametrize("status", [302, 429])
def test_a_run_that_ends_in_quick_refusals_has_no_steady_state(status):
    tail = [(1, 2, status, "/"), (1, 2, status, "/"), (1, 100, 200, "/")] * 130
    result = rbstats.warmup(answers("a.csv", (200, 100, 200, "/"), *tail))
    assert (result.batches[0].kind, result.batches[0].discard) == ("no-steady-state", None)
    assert result.advice.endswith("the runs end in redirects or errors.")
    assert "and 0% of their first" in " ".join(repr(result).split())


def test_redirects_all_along_and_cached_answers_do_not_hide_a_warmup():
    cold, warm = ([(1, ms, 302, "/login"), (1, ms, 200, "/")] for ms in (30, 10))
    mixed = answers("a.csv", *cold * 50, *warm * 200)
    cached = answers("b.csv", (100, 30, 200, "/"), (400, 10, 304, "/"))
    assert [each.onset for each in rbstats.warmup(mixed, cached).batches] == [100, 100]


def test_noise_that_could_hide_a_warmup_is_no_ground_to_discard_nothing():
    rng = np.random.default_rng(0)
    loud, calm = (
        rbstats.warmup(batch_of_requests("a", rng.lognormal(0, sd, (2, 200)))) for sd in (0.8, 0.02)
    )
    assert loud.batches[0].detectable > 0.5 and calm.batches[0].detectable < 0.1
    assert "flat but noisy" in loud.headline and "too noisy to rule one out" in loud.advice
    assert "could have been missed" in loud.notes[0].message
    assert calm.advice == "Discard nothing."


def over_counts(counts, times, noise=0.01):
    values = np.repeat(times, 5) * np.random.default_rng(0).lognormal(0, noise, 5 * len(times))
    return rbstats.warmup(batch_of("a", values, n=np.repeat(counts, 5)), over="n")


def test_over_counts_one_quick_count_at_the_end_is_no_steady_state():
    assert over_counts([0, 10, 30, 10_000], [2, 1.9, 1.75, 1]).batches[0].kind == "no-steady-state"
    assert over_counts([0, 10, 30, 10_000], [2, 1.4, 1.05, 1]).batches[0].kind == "warmup"
    assert "warmup-noisy" in codes(over_counts([0, 10, 30, 100], [1] * 4, noise=0.2))


def test_runs_without_an_onset_say_so_under_auto():
    falling = batch_of_requests("a", [*(np.linspace(x, 10, 500) for x in (30, 31)), [5] * 30])
    brief = batch_of_requests("b", [[3, 2, 1]])
    said = " ".join(note.message for note in rbstats.summary(falling, brief, warmup="auto").notes)
    assert "a reaches no steady state" in said and "b has too few requests" in said
    assert "left out 1 run as too short (2)" in rbstats.warmup(falling).notes[0].message


def step_at(onset, length=600):
    noise = np.random.default_rng(onset + length).lognormal(0, 0.03, length)
    return np.where(np.arange(length) < onset, 30, 10) * noise


def test_short_runs_do_not_hide_what_the_long_ones_show():
    got = found(*(step_at(700, length) for length in (300, 301, 302, 3000, 3001)))
    assert (got["class"], got["onset"]) == ("warmup", 700)


@pytest.mark.parametrize(("late", "discard"), [([300], 30), ([280, 300], 280)])
def test_runs_that_warm_up_later_are_covered_unless_there_is_only_one(late, discard):
    rows = [step_at(30, 600 + i) for i in range(8)] + [step_at(each) for each in late]
    result = rbstats.warmup(batch_of_requests("a", rows))
    assert (result.batches[0].onset, result.batches[0].discard) == (30, discard)
    assert "settled much later" in result.notes[0].message


def test_one_runs_slowdown_is_no_ground_to_discard_its_quick_requests():
    result = rbstats.warmup(batch_of_requests("a", [1 / step_at(300)]))
    assert result.batches[0].kind == "slowdown" and "Record more runs" in result.advice


@pytest.mark.parametrize(("excess", "rival"), [(0.055, "warmup until"), (0.07, "flat fits")])
def test_a_rival_curve_is_named(excess, rival):
    assert rival in over_counts([0, 10, 30, 100], [1 + excess, 1, 1, 1], 0.06).notes[0].message
