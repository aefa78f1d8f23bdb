"""What JMeter's, vegeta's, locust's, hey's and siege's files can hide. Figures are simulated."""

import json

import pytest
from helpers import TOOLS, table, write

import rbstats

JMETER = "timeStamp,elapsed,label,responseCode,threadName,success,bytes"
SIEGE = (
    "Date & Time, Trans, Elap Time, Data Trans, Resp Time, Trans Rate, Throughput, Concurrent, "
    "OKAY, Failed\n"
)


def samples(ms, since=0, code=200, success="true"):
    """Two threads, each of which sends a request as soon as it has an answer."""
    start = 1767262500000 + since
    return [(start + n // 2 * ms, ms, "list", code, n % 2, success, 9000) for n in range(40)]


def only_run(path):
    (run,) = rbstats.load(path).members
    return run


@pytest.mark.parametrize(
    ("rows", "code"),
    [
        (samples(50) + samples(50, 600_000), "tests-appended"),
        ([*samples(50), (0, 0, "list", 200, 0, "true", 0)], "samples-unstamped"),
    ],
    ids=["appended", "stamped 0"],
)
def test_idle_time_in_a_jmeter_file_is_not_the_tests(cli, rows, code):
    run = only_run(table("a.jtl", JMETER, rows))
    assert run.metrics["throughput"].value == pytest.approx(40)
    assert (run.origin.started, run.outcome.answer_size) == (1767262500, 9000)
    (finding,) = run.findings
    assert finding.code == code and finding.sentence.startswith(("A file holds 2", "Skipped 1"))


@pytest.mark.parametrize(
    "rest", [",9000,120,2,2,http://app.test/,40,0,1", ",9000,2,2,40,0", "9000,2,2,40", "9000,40"]
)
def test_jmeters_default_columns_need_no_header(rest):
    row = '{0},{1},"a, b",200,OK,Users 1-{4},text,true,' + rest + "\n"
    rows = (row.format(*sample) for sample in samples(50))
    run = only_run(write("a.jtl", "".join(rows)))
    assert (run.origin.format, run.labels) == ("jmeter", {"concurrency": "2"})
    assert [run.metrics[name].value for name in ("throughput", "p50")] == pytest.approx([40, 0.05])
    assert run.requests.size.tolist() == [9000] * 40
    assert set(run.requests.tags["endpoint"]) == {"a, b"}


@pytest.mark.parametrize("name", ["jmeter/ok.jtl", "vegeta/ok.json", "locust/ok.csv"])
def test_each_answer_keeps_its_size(name):
    run = only_run(TOOLS / name)
    assert run.requests.size.mean() == pytest.approx(run.outcome.answer_size)


def test_a_fault_in_a_jmeter_file_without_a_header_is_named_by_its_line(cli):
    row = "1767262500000,{},list,200,OK,Users 1-1,text,true,,9000\n"
    cli("summary", write("a.jtl", row.format(5) + row.format("x"))).refused("line 2", "elapsed")


def test_a_stall_is_the_tests_time():
    rows = [*samples(50), (1767262501000, 60_000, "list", 200, 0, "true", 9), *samples(50, 61_000)]
    assert only_run(table("a.jtl", JMETER, rows)).metrics["throughput"].value == pytest.approx(
        81 / 62
    )


def test_a_failure_stamped_0_still_counts():
    run = only_run(table("a.jtl", JMETER, [*samples(50), (0, 0, "list", 503, 0, "false", 0)]))
    assert run.outcome.rejection.code == "http-5xx"


def test_a_failed_assertion_rejects_the_run():
    run = only_run(table("a.jtl", JMETER, samples(5, success="false")))
    assert (run.outcome.rejection.code, run.outcome.tally.failed_checks) == ("failed-checks", 40)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (
            JMETER,
            lambda n, ms, bad: (10**12 + n * ms, ms, "list", 302 if bad else 200, 0, "true", 9),
        ),
        (
            JMETER,
            lambda n, ms, bad: (10**12 + n * ms, ms, "list", 200, 0, "true", 9 if bad else 9000),
        ),
        (
            "response-time,DNS+dialup,status-code,offset",
            lambda n, ms, bad: (ms / 1000, 0, 429 if bad and n % 5 < 2 else 200, n * ms / 1000),
        ),
    ],
    ids=["redirects", "tiny answers", "throttled"],
)
def test_a_candidate_that_is_quicker_by_doing_less_never_passes(cli, header, row):
    for side, ms in (("before", 50), ("after", 5)):
        for run in range(5):
            table(f"{side}/{run}.csv", header, [row(n, ms + run, ms < 50) for n in range(30)])
    assert cli("compare", "before", "after", "--fail-if-worse", "5%").status in (1, 3)


def test_heys_outputs_appended_to_one_file_follow_one_another():
    once = (TOOLS / "hey/ok.csv").read_text()
    rates = [only_run(write("a.csv", once * n)).metrics["throughput"].value for n in (1, 2)]
    assert rates[1] == pytest.approx(rates[0])


@pytest.mark.parametrize(("step", "is_fixed"), [(None, False), (50_000_000, True)])
def test_vegeta_has_a_fixed_rate_unless_each_start_follows_an_answer(step, is_fixed):
    lines, start = [], 1767262500 * 10**9
    for seq in range(50):
        latency = (10 + seq * 7 % 30) * 10**6
        result = {"seq": seq, "code": 200, "timestamp": str(start), "latency": latency}
        lines.append(json.dumps(result | {"bytes_in": 900}))
        start += step or latency
    run = only_run(write("a.json", "\n".join(lines)))
    assert (run.measured.fixed_rate, run.outcome.answer_size) == (is_fixed, 900)


@pytest.mark.parametrize(
    ("code", "exception", "reason"),
    [
        (0, "", None),
        ("", "", None),
        (0, "Reset", "transport-error"),
        (200, "Wrong", "failed-checks"),
    ],
)
def test_locust_fails_a_request_by_its_exception(code, exception, reason):
    header = "timestamp,request_type,name,response_time_ms,response_length,status_code,exception"
    rows = [(1760000000 + n, "WS", "ping", 1.5, 4, code, exception) for n in range(3)]
    assert getattr(only_run(table("a.csv", header, rows)).outcome.rejection, "code", None) == reason


@pytest.mark.parametrize(("failed", "reason"), [(0, None), (10, "possible-5xx")])
def test_sieges_json(failed, reason):
    summary = {
        "transactions": 100, "elapsed_time": 1.0, "response_time": 0.01, "transaction_rate": 100.0,
        "throughput": 0.05, "concurrency": 1.0, "successful_transactions": 100,
        "failed_transactions": failed,
    }  # fmt: skip
    run = only_run(write("a.json", json.dumps(summary)))
    assert run.metrics["throughput"].value == 100  # siege's own `throughput` is megabytes a second.
    assert getattr(run.outcome.rejection, "code", None) == reason


def test_sieges_mark_of_an_abort_rejects_the_run_above_it_and_names_no_variant():
    row = "2026-01-01 10:00:00, 100, 1.00, 0, 0.01, 100.00, 0.00, 1.00, 100, 0\n"
    abort = "**** siege aborted due to excessive socket failure. ****\n"
    batch = rbstats.load(write("a.log", f"{SIEGE}**** A ****\n{row}{row}{abort}{row}"))
    assert [(run.labels["variant"], run.kept) for run in batch.members] == [
        ("A", True),
        ("A", False),
        ("A", True),
    ]
