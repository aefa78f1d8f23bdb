"""Rails Ruby Bench, Rails Simpler Bench, the Ractor collector, ruby-bench and Rails logs."""

import json

import pytest
from helpers import DATA, codes, primary, write
from samples import LOGRAGE, RAILS_LOG, collector, rsb, ruby_bench

import rbstats

RRB = DATA / "rrb"


def test_rrb_agrees_with_its_own_script(cli):
    expected = json.loads((RRB / "expected.json").read_text())
    batches = cli.json("summary", RRB / "v3", "--by", "env-LD_PRELOAD")["batches"]
    for batch, theirs in zip(batches, expected["v3"].values(), strict=True):
        for own, key in (("request", "request"), ("thread_total", "run")):
            wanted = theirs[f"{key}_percentiles"]
            found = {level: batch[f"{own}_percentiles"][level] for level in wanted}
            assert found == pytest.approx(wanted, abs=1e-9)
        rates = sorted(run["metrics"]["throughput"] for run in batch["runs"])
        assert rates == pytest.approx(sorted(theirs["throughputs"]), abs=1e-9)


@pytest.mark.parametrize("layout", ["v1", "v2"])
def test_older_rrb_layouts_agree_with_the_newest(layout):
    for path in (RRB / layout).iterdir():
        old, new = (rbstats.load(each).requests for each in (path, RRB / "v3" / path.name))
        assert old.latency_s.tolist() == pytest.approx(new.latency_s.tolist(), abs=1e-9)


def test_a_twenty_digit_seed_survives():
    run = {
        "version": 3,
        "settings": {"random_seed": 16541799507913229037},
        "requests": {"times": [[1]]},
    }
    assert rbstats.load(write("a.json", json.dumps(run))).runs.seed[0] == "16541799507913229037"


def test_25_ms_is_25_ms_in_every_unit():
    vegeta = {"seq": 0, "code": 200, "latency": 25_000_000, "timestamp": "2026-01-01T00:00:00.5Z"}
    contents = (
        json.dumps({"version": 3, "requests": {"times": [[0.025]]}}),
        rsb([25_000, 1]),
        json.dumps(vegeta),
        json.dumps({"metadata": {}, "ruby": {"erb": [25]}}),
    )
    assert [rbstats.load(write("a", each)).runs.p50[0] for each in contents] == [0.025] * 4


def test_rsb(cli):
    result = cli.json("summary", write("a.json", rsb([25_000, 40, 30_000, 10, 99_000])))
    (run,) = result["batches"][0]["runs"]
    assert (run["requests"], run["metrics"]["throughput"], run["metrics"]["p90"]) == (50, 5, 0.03)
    assert "throughput-estimated" in codes(result)
    for errors, reason in (({"status": 1}, "possible-5xx"), ({"timeout": 1}, "transport-error")):
        assert rbstats.load(write("b.json", rsb(**errors))).rejected.reason.tolist() == [reason]


def test_the_collector_compares_the_work_and_screens_crashes_and_checksums(cli):
    wrong = {"result_data": {"time": 1, "success": True, "digest": "xyz"}}
    path = write("a.json", collector({"result_status": False, "result_data": None}, wrong))
    result = cli.json("compare", path)
    assert [b["rejected_runs"][0]["reason"] for b in result["batches"]] == [
        "failed",
        "wrong-checksum",
    ]
    assert (primary(result)["verdict"], primary(result)["baseline_median"]) == ("worse", 16.25)


def test_checksums_of_different_workloads_are_not_compared():
    other = {"messages": 7, "result_data": {"time": 1, "success": True, "digest": "xyz"}}
    assert rbstats.load(write("a.json", collector(other))).rejected.empty


def test_ruby_bench_is_one_run_for_each_ruby_and_benchmark(cli):
    found = cli.json("compare", write("a.json", ruby_bench()))["comparisons"]
    assert [(c["group"], c["verdict"]) for c in found] == [
        ("erb", "too-few-runs"),
        ("json", "too-few-runs"),
    ]


@pytest.mark.parametrize(
    ("warmup", "used"), [([0.9], True), ([], False), ([0], False), ([713203712], False)]
)
def test_ruby_benchs_warmup_is_used_only_if_it_holds_times(warmup, used):
    assert (
        rbstats.load(write("a.json", ruby_bench(warmup))).kept[0].measured.warmup is not None
    ) == used


def test_interleaved_requests_in_a_rails_log():
    batch = rbstats.load(write("production.log", RAILS_LOG))
    assert batch.requests[["latency_s", "status", "endpoint"]].to_numpy().tolist() == [
        [0.007, 302, "IssuesController#show"],
        [0.025, 200, "HomeController#index"],
    ]
    assert "throughput" not in batch.runs


def test_untagged_requests_that_overlap_get_no_endpoint():
    text = (
        "Processing by A#a\nProcessing by B#b\nCompleted 200 OK in 1ms\nCompleted 200 OK in 2ms\n"
    )
    assert "endpoint" not in rbstats.load(write("a.log", text)).requests


def test_lograge_as_text_and_as_json():
    assert rbstats.load(write("a.log", LOGRAGE)).requests.latency_s.tolist() == [0.0255, 0.03025]
    event = {"controller": "Home", "action": "index", "status": 200, "duration": 25.5}
    assert rbstats.load(write("b.log", json.dumps(event))).requests.latency_s.tolist() == [0.0255]


def test_a_500_in_a_rails_log_rejects_the_run():
    text = RAILS_LOG + "Completed 500 Internal Server Error in 3ms\n"
    assert rbstats.load(write("a.log", text)).rejected.reason.tolist() == ["http-5xx"]


def test_rubys_benchmark_lines_give_their_real_time():
    text = "       user     system      total        real\n  9.55   0.79  10.39 ( 11.309311)\n"
    assert rbstats.load(write("a.txt", text)).runs.time.tolist() == [11.309311]
