"""`capacity` of other tools' runs. The servers are simulated."""

import json
from datetime import UTC, datetime

import numpy as np
import pytest
from helpers import BASELINE, table, write

import rbstats


def attack(name, rate, service, seed=0, most_waiting=1e9, refusal=503):
    """vegeta's file for 10 s of even arrivals at one queue."""
    rng, free, lines = np.random.default_rng(seed), 0.0, []
    for number in range(10 * rate):
        due, code = number / rate, 200
        if free - due > most_waiting:
            code, end = refusal, due + 0.001
        else:
            end = free = max(free, due) + service * rng.lognormal(0, 0.05)
        at = datetime.fromtimestamp(1.7e9 + 100 * seed + due, UTC).isoformat()
        line = {"seq": number, "code": code, "timestamp": at, "latency": int((end - due) * 1e9)}
        lines.append(json.dumps(line | {"bytes_in": 500}))
    return write(name, "\n".join(lines))


def test_a_file_for_each_rate_is_one_server(cli):
    files = [attack(f"{rate}.json", rate, 0.02) for rate in (20, 40, 80)]
    result = cli.json("capacity", *files, "--slo", "p90=100ms")
    (server,) = result["batches"]
    assert [point["rate"] for point in server["curve"]] == [20, 40, 80]
    assert (server["low"], server["high"]) == (40, 80) and 40 <= server["capacity"] <= 50.5
    assert [note["code"] for note in result["notes"]] == ["few-boots"]


def test_a_rate_just_below_the_limit_is_not_taken_for_a_waiting_client():
    files = [attack(f"{rate}.json", rate, 0.02) for rate in (20, 48, 60)]
    assert [x.rate for x in rbstats.capacity(*files, slo="p90=100ms").batches[0].curve] == [
        20,
        48,
        60,
    ]


def test_errors_mark_the_limit_though_the_answers_are_quick():
    files = [attack(f"{rate}.json", rate, 0.02, most_waiting=0.03) for rate in (45, 48, 55)]
    (server,) = rbstats.capacity(*files, slo="p99=1s").batches
    assert server.low == 48 and server.high == 55 and server.curve[-1].errors


@pytest.mark.parametrize("refusal", [503, 429, 0])
def test_quick_refusals_are_not_requests_that_it_took(refusal):
    files = [attack(f"{x}.json", x, 0.02, most_waiting=0.03, refusal=refusal) for x in (45, 200)]
    assert 45 <= rbstats.capacity(*files, slo="p99=1s").batches[0].capacity <= 50.5


@pytest.mark.parametrize(
    ("columns", "low", "high"),
    [("requests,errors", "450,0", "2000,1500"), ("requests,error_rate", "450,0", "2000,0.75")],
)
def test_nor_are_errors_that_a_summary_only_counts(columns, low, high):
    path = write("t.csv", f"run,rate,p99_ms,{columns}\n1,45,30,{low}\n2,200,50,{high}\n")
    assert 45 <= rbstats.capacity(path, slo="p99=1s").batches[0].capacity <= 50.5


def test_rates_that_are_all_too_low_or_too_high_give_a_bound():
    files = [attack(f"{rate}.json", rate, 0.02) for rate in (20, 40, 80, 90)]
    easy = rbstats.capacity(*files[:2], slo="p90=100ms")
    assert easy.headline == "The server takes at least 40 requests a second with p90 under 100 ms"
    hard = rbstats.capacity(*files[2:], slo="p90=100ms")
    assert hard.headline == "The server cannot keep p90 under 100 ms, even at 80 requests a second"


def sides(rates, **services):
    for name, service in services.items():
        for rate in rates:
            for run in range(5):
                attack(f"r/{name}-{rate}-{run}.json", rate, service, hash(service) % 997 + run)
    return "capacity", "r/{server}-{rate}-{run}.json", "--by", "server", "--baseline", "a"


def test_a_gate_fails_a_lost_third(cli):
    arguments = sides((30, 32, 35, 45, 49, 53), a=0.02, b=0.03)
    assert cli(*arguments, "--slo", "p90=100ms", "--fail-if-worse", "10%").status == 1


@pytest.mark.parametrize("rates", [(10, 20), (30, 100)], ids=["never-reached", "far-apart"])
def test_rates_that_hide_the_change_cannot_pass_a_gate(cli, rates):
    outcome = cli(*sides(rates, a=0.02, b=0.03), "--slo", "p90=100ms", "--fail-if-worse", "10%")
    assert outcome.status in (1, 3) and "same capacity" not in outcome.words


def test_summaries_need_only_the_percentile(cli):
    rows = [(1, 50, 80), (2, 100, 120), (3, 110, 290), (4, 120, 900)]
    path = table("t.csv", "run,rate,p90_ms", rows)
    assert 110 <= rbstats.capacity(path, slo={"p90": 0.3}).batches[0].capacity <= 120
    cli("capacity", path, "--slo", "p99=1s").refused("has no p99")


def test_every_objective_must_hold():
    path = table(
        "t.csv", "run,rate,p50_ms,p99_ms", [(1, 50, 9, 90), (2, 55, 9, 900), (3, 60, 90, 990)]
    )
    assert rbstats.capacity(path, slo="p50=20ms").batches[0].low == 55
    assert rbstats.capacity(path, slo=["median<20ms", "p99=0.5s"]).batches[0].high == 55


def test_runs_that_cannot_show_a_capacity_are_refused(cli):
    cli("capacity", BASELINE, "--slo", "p90=1s").refused("no fixed rate", "{rate}")
    cli("capacity", attack("a.json", 20, 0.02), "--slo", "p90=1s").refused("at one rate")


def test_the_figure_marks_the_objective_and_the_capacity():
    files = [attack(f"{rate}.json", rate, 0.02) for rate in (20, 45, 55)]
    result = rbstats.capacity(*files, slo="p90=100ms")
    drawn = [np.array(line.get_xydata()).tolist() for line in rbstats.plot.capacity(result).lines]
    assert [[result.batches[0].capacity, 100]] in drawn and [[45, 100], [55, 100]] in drawn
    assert [[0, 100], [1, 100]] in drawn
