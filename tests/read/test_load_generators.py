"""k6, oha and autocannon; and what wrk and ab say beside their timings."""

import gzip
import json
import shutil

import pytest
from helpers import TOOLS, codes, primary, write
from samples import FAULTS, WRK2

import rbstats

K6 = TOOLS / "k6"
GATE = ("--fail-if-worse", "5%")


def only(path):
    (run,) = rbstats.load(path).members
    return run


def k6_points(name):
    return [json.loads(line) for line in gzip.decompress((K6 / name).read_bytes()).splitlines()]


def as_lines(documents):
    return "".join(json.dumps(each) + "\n" for each in documents)


@pytest.mark.parametrize("name", ["ok.json.gz", "ok.csv.gz", "ok-summary.json"])
def test_k6_agrees_with_its_own_summary(name):
    theirs = json.loads((K6 / "ok-summary.json").read_text())["metrics"]["http_req_duration"]
    run = only(K6 / name)
    assert run.kept and run.request_count == 80 and run.outcome.answer_size == 139_400 / 80
    for ours, key in (("mean", "avg"), ("p50", "med"), ("p95", "p(95)"), ("p100", "max")):
        assert run.measurement(ours).value == pytest.approx(theirs[key] / 1000)


def test_k6s_requests_have_endpoints_and_only_fine_timestamps_give_a_throughput():
    batch = rbstats.load(K6 / "ok.json.gz")
    assert batch.requests.endpoint.value_counts().to_dict() == {"/posts": 40, "/authors": 40}
    assert batch.runs.throughput[0] == pytest.approx(48.58, rel=0.01)
    assert not batch.kept[0].measured.fixed_rate
    assert "throughput" not in only(K6 / "ok.csv.gz").metrics
    assert only(K6 / "nano.csv.gz").metrics["throughput"].value == pytest.approx(180, rel=0.01)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("half.json.gz", "http-5xx"),
        ("half.csv.gz", "http-5xx"),
        ("half-summary.json.gz", "possible-5xx"),
        ("tiny.json.gz", "failed-checks"),
        ("tiny.csv.gz", "failed-checks"),
        ("tiny-summary.json.gz", "failed-checks"),
    ],
)
def test_k6s_failures_reject_the_run(name, reason):
    assert only(K6 / name).outcome.rejection.code == reason


def test_k6s_status_0_is_no_answer():
    text = as_lines(k6_points("ok.json.gz")).replace('"status": "200"', '"status": "0"', 9)
    assert only(write("a.json", text)).outcome.rejection.code == "transport-error"


def test_k6s_setup_is_left_out_and_an_arrival_rate_is_fixed():
    assert only(K6 / "rate.json.gz").request_count == only(K6 / "rate.csv.gz").request_count == 41
    for name in ("rate.json.gz", "rate.csv.gz", "rate-summary.json.gz"):
        assert only(K6 / name).measured.fixed_rate


def test_k6s_scenarios_can_be_chosen():
    text = as_lines(k6_points("rate.json.gz")).replace('"paced"', '"warm"', 140)
    whole, part = (
        rbstats.load(write("a.json", text), where=w) for w in ({}, {"scenario": "paced"})
    )
    assert 0 < len(part.requests) < len(whole.requests) == 41


def test_a_slowdown_at_a_fixed_rate_fails_the_gate(cli):
    for side, factor in (("a", 1), ("b", 1.5)):
        for run in range(6):
            points = k6_points("rate.json.gz")
            for point in points:
                if (point["metric"], point["type"]) == ("http_req_duration", "Point"):
                    point["data"]["value"] *= factor + run / 1000
            write(f"{side}/{run}.json", as_lines(points))
    assert cli("compare", "a", "b", *GATE).status == 1


def test_k6s_three_files_are_one_run():
    shutil.copytree(K6, "runs", ignore=shutil.ignore_patterns("half*", "tiny*", "nano*", "ends"))
    assert [run.origin.format for run in rbstats.load("runs").members] == ["k6", "k6"]


@pytest.mark.parametrize("kind", ["json", "csv"])
def test_k6s_requests_that_hung_are_unfinished_but_an_abrupt_end_is_not(kind):
    """k6 printed "3 interrupted iterations" for the one, and 4 for the other."""
    hung, cut = (only(K6 / f"ends/{name}.{kind}.gz") for name in ("hung", "cut"))
    (finding,) = hung.findings
    assert finding.blocks and finding.sentence.startswith("k6 interrupted 3 iterations")
    assert not cut.findings and cut.labels == {"concurrency": "4"}


def test_k6s_dropped_iterations_are_unfinished_and_added_users_are_no_setting():
    document = json.loads((K6 / "ok-summary.json").read_text())
    document["metrics"] |= {"dropped_iterations": {"count": 7}, "vus_max": {"min": 2, "max": 9}}
    run = only(write("a.json", json.dumps(document)))
    assert run.findings[0].sentence.startswith("k6 dropped 7 iterations") and not run.labels


def test_k6_cut_short_is_an_error(cli):
    text = as_lines(k6_points("ok.json.gz"))
    cli("summary", write("a.json", text[:-20])).refused(f"line {len(text.splitlines())}")


@pytest.mark.parametrize("name", ["oha.json", "oha.txt"])
def test_ohas_deadline_is_no_failure(name):
    run = only(FAULTS / name)
    assert run.kept and run.outcome.statuses == {"200": 4990} and not run.measured.fixed_rate
    found = [run.metrics[metric].value for metric in ("throughput", "mean", "p50", "p99", "p100")]
    assert found == [500, 0.02, 0.019, 0.06, 0.09]


@pytest.mark.parametrize("name", ["oha.json", "oha.txt"])
@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("aborted due to deadline", "connection closed", "transport-error"),
        ('"200"', '"503"', "http-5xx"),
    ],
)
def test_ohas_failures_reject_the_run(name, old, new, reason):
    text = (FAULTS / name).read_text().replace("[200]", '["200"]').replace(old, new)
    text = text.replace('["', "[").replace('"]', "]")
    assert only(write(name, text)).outcome.rejection.code == reason


def test_oha_prints_in_the_unit_of_its_slowest_request():
    text = (FAULTS / "oha.txt").read_text()
    for unit, seconds in (("ms", 0.000019), ("sec", 0.019), ("10 sec", 0.19)):
        run = only(write("a.txt", text.replace("secs", unit)))
        assert run.metrics["p50"].value == pytest.approx(seconds)


def test_oha_cut_before_its_errors_is_refused(cli):
    text = (FAULTS / "oha.txt").read_text().replace("100.00%", "50.00%").partition("Error")[0]
    cli("summary", write("a.txt", text)).refused("stops before the errors")


def test_requests_that_hung_until_ohas_deadline_are_noted():
    text = (FAULTS / "oha.txt").read_text()
    assert not only(write("a.txt", text)).findings
    (note,) = only(write("a.txt", text.replace("[10] aborted", "[50] aborted"))).findings
    assert note.code == "unfinished-requests" and "oha -w" in note.remedy


def test_oha_held_back_by_q_is_judged_by_latency(cli):
    for side, mean in (("a", 0.011), ("b", 0.016)):
        for run in range(6):
            document = json.loads((FAULTS / "oha.json").read_text())
            document["summary"] |= {"average": mean, "requestsPerSec": 100 - run / 100}
            document["latencyPercentiles"]["p50"] = mean + run / 1e5
            document["errorDistribution"] = {}
            write(f"{side}/{run}.json", json.dumps(document))
    assert cli("compare", "a", "b", *GATE).status == 1


def test_ohas_csv():
    before = only(FAULTS / "oha-csv/before.csv.gz")
    assert before.requests.latency[:2].tolist() == [0.0205, 0.0184]
    assert before.outcome.answer_size == 120
    assert only(FAULTS / "oha-csv/after.csv.gz").outcome.rejection.code == "http-5xx"


def test_autocannons_500s_fail_the_gate(cli):
    before, after = FAULTS / "autocannon/before", FAULTS / "autocannon/after"
    assert rbstats.load(after).rejected.detail[0] == "38 of 76 requests got a 5xx"
    assert cli("compare", before, after, *GATE).status == 1
    run = only(before / "1.json")
    found = [run.metrics[metric].value for metric in ("throughput", "mean", "p50")]
    assert found == pytest.approx([557 / 2.05, 0.00663, 0.006])


def test_what_autocannon_does_not_count_as_an_error():
    def run(name):
        return only(TOOLS / f"autocannon/{name}.json")

    for name in ("drop", "close"):  # The server took 10 ms, but the files say 87 and 247.
        assert [note.code for note in run(name).findings] == ["unfinished-requests"]
        assert run(name).findings[0].sentence.startswith("autocannon sent")
        assert "mean" not in run(name).metrics
    assert run("warmup").request_count == 167
    assert run("mis").outcome.rejection.code == "failed-checks"
    assert run("redir").outcome.statuses == {"302": 120}
    assert run("rate").kept and run("rate").measured.fixed_rate
    # 120 requests took 0.63 s, but the file says 1.01.
    assert run("ok").kept and "throughput" not in run("ok").metrics


def test_json_of_a_wrk_script_never_passes(cli):
    folder = FAULTS / "wrk-lua-json"
    assert cli("compare", folder / "before", folder / "after", *GATE).status != 0


def test_wrk2s_max_may_be_below_its_top_percentiles(cli):
    run = only(FAULTS / "wrk2-max-below-top.txt")
    found = [run.metrics[metric].value for metric in ("throughput", "p50", "p100")]
    assert found == pytest.approx([100, 0.01901, 0.08006])
    text = (FAULTS / "wrk2-max-below-top.txt").read_text().replace("80.00ms", "70.00ms")
    cli("summary", write("a.txt", text)).refused("percentiles that fall")


def test_wrk_against_wrk2_gets_a_note(cli):
    result = cli.json("compare", TOOLS / "wrk/ok.txt", write("b.txt", WRK2))
    assert "different-tools" in codes(result) and primary(result)["metric"] != "throughput"


def test_an_old_wrks_timeouts_reject_the_run():
    rejection = only(FAULTS / "wrk-old.txt").outcome.rejection
    assert rejection.clause == "50 of 100,000 requests got no answer in time"


def test_each_run_has_its_own_url(cli):
    runs = rbstats.load(FAULTS / "ab-no-banner.txt").runs
    assert runs[["url", "throughput"]].to_numpy().tolist() == [["/fast", 5000], ["/slow", 50]]
    result = cli.json("compare", FAULTS / "wrk-urls/before.txt", FAULTS / "wrk-urls/after.txt")
    groups = {each["group"] for each in result["comparisons"]}
    assert groups == {"/plain", "/json", "/db", "/page", "/report"}


def test_two_servers_in_one_file_are_the_variants():
    text = WRK2 + WRK2.replace(":3000", ":3001")
    assert rbstats.load(write("a.txt", text)).runs.variant.tolist() == [
        "127.0.0.1:3000/",
        "127.0.0.1:3001/",
    ]


def test_the_size_of_answers_and_keep_alive():
    assert only(write("a.txt", WRK2)).outcome.answer_size == pytest.approx(19.81 * 2**20 / 60018)
    text = (TOOLS / "ab/ok.txt").read_text()
    closed = only(write("a.txt", text))
    kept = only(write("b.txt", text.replace("Total tr", "Keep-Alive requests:    200\nTotal tr")))
    assert (closed.labels["keep_alive"], kept.labels["keep_alive"]) == ("false", "true")
    assert f"Document Length:        {closed.outcome.answer_size:.0f} bytes" in text


def test_abs_redirects_without_a_body_were_answered():
    tally = only(TOOLS / "ab/3xx.txt").outcome.tally
    assert (tally.possible_5xx, tally.transport) == (6, 0)


def test_abs_answers_of_another_length_that_were_empty_are_no_answers():
    text = (
        "Document Path: /\nDocument Length: 500 bytes\nComplete requests: 200\nFailed requests: 5\n"
        "   (Connect: 0, Receive: 0, Length: 5, Exceptions: 0)\nHTML transferred: {} bytes\n"
        "Requests per second: 90.00 [#/sec] (mean)\n"
    )
    dropped, varied = (only(write("a.txt", text.format(size))) for size in (97_500, 99_990))
    assert dropped.outcome.rejection.clause == "5 of 200 requests got no answer in time"
    assert varied.kept and varied.has_finding("ab-length")
