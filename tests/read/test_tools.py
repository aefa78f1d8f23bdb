"""Files that the real tools wrote, against what the server counted."""

import gzip
import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import TOOLS, codes, near, primary, write
from samples import WRK2

import rbstats

TRUTH = json.loads((TOOLS / "truth.json").read_text())["files"]
HTTP = [name for name, facts in TRUTH.items() if "server" in facts and name != "vegeta/ok.bin"]
BY_NAME = {
    "ab/drop_abort.txt": "failed",
    "ab/timeout.txt": "failed",
    "hey/alldrop.csv": "empty",
}


def expected_reasons(name):
    facts = TRUTH[name]
    says = facts["file_says"]
    if "runs" in says:
        doubtful = [
            run["failed"] or run["successful"] < run["transactions"] for run in says["runs"]
        ]
        return ["possible-5xx" if each else None for each in doubtful]
    reasons = {
        BY_NAME.get(name): name in BY_NAME,
        "http-5xx": says.get("5xx"),
        "possible-5xx": says.get("non_2xx") or says.get("status_400_and_up"),
        "transport-error": any(says.get(k) for k in ("no_status", "receive", "read", "timeout")),
    }
    return [next((reason for reason, holds in reasons.items() if holds), None)]


@pytest.mark.parametrize("name", HTTP)
def test_each_run_is_kept_or_rejected_with_the_files_own_figures(cli, name):
    facts, result = TRUTH[name], cli.json("summary", TOOLS / name)
    runs = [run for batch in result["batches"] for run in batch["runs"]]
    assert [run["reason"] for run in runs] == expected_reasons(name)
    says = facts["file_says"]
    counts = [run["transactions"] + run["failed"] for run in says.get("runs", ())]
    if facts["per_request"]:
        counts = [facts["rows"]]
    assert [run["requests"] for run in runs] == (
        counts or [says.get("complete", says.get("requests"))]
    )
    assert runs[0]["metrics"].get("p50") == near(facts["median_s"], rel=1e-9)
    if runs[0]["kept"]:
        assert ("errors-unchecked" in codes(result)) == (facts["shows_5xx"] == "no")


@pytest.mark.parametrize("name", [name for name in HTTP if TRUTH[name]["server"]["5xx"]])
def test_no_5xx_gets_through_unmentioned(cli, name):
    result = cli.json("summary", TOOLS / name)
    assert any(batch["rejected"] for batch in result["batches"]) or "errors-unchecked" in codes(
        result
    )


@pytest.mark.parametrize("name", [name for name in TRUTH if name.startswith("hyperfine")])
def test_hyperfine(cli, name):
    batches = cli.json("summary", TOOLS / name)["batches"]
    for batch, facts in zip(batches, TRUTH[name]["results"], strict=True):
        assert batch["kept"] + batch["rejected"] == facts["runs"]
        assert batch["rejected"] == facts["nonzero_exits"]
        assert batch["metrics"]["time"]["median"] == pytest.approx(facts["median_exit0_s"])


@pytest.mark.parametrize("name", [name for name in TRUTH if name.startswith("pyperf")])
def test_pyperf(name):
    batches = rbstats.load(TOOLS / name).split("benchmark")
    for facts in TRUTH[name]["results"]:
        batch = batches[facts["name"]]
        assert len(batch.runs) == facts["runs"] - facts["runs_without_values"]
        if facts["unit"] == "byte":
            assert batch.runs.memory.median() == facts["median_bytes"]
        else:
            assert len(batch.requests) == facts["values"]
            assert batch.requests.latency_s.median() == pytest.approx(facts["median_s"])
    assert "HOSTNAME" not in str(rbstats.summary(TOOLS / name).to_dict())


def test_what_a_format_cannot_show_is_said(cli):
    assert "ab-length" in codes(cli.json("summary", TOOLS / "ab/varlen.txt"))
    for name in ("hey/drop.csv", "wrk/timeout.txt"):
        assert "errors-incomplete" in codes(cli.json("summary", TOOLS / name))
    assert "throughput" not in rbstats.load(TOOLS / "ab/ok.tsv").runs
    cli("summary", TOOLS / "ab/ok.tsv", "--warmup", "10").refused("sorted by their timing")
    assert "different-tools" in codes(
        cli.json("compare", TOOLS / "hey/ok.csv", TOOLS / "wrk/ok.txt")
    )


def test_nothing_is_invented_from_a_summary(cli):
    assert rbstats.load(TOOLS / "wrk/ok.txt").requests.empty
    cli("compare", TOOLS / "wrk/ok.txt", TOOLS / "wrk/3xx.txt", "--metric", "p95").refused(
        "--latency"
    )


def test_fixed_rate_tools_are_judged_by_latency(cli):
    assert (
        primary(cli.json("compare", TOOLS / "vegeta/ok.json", TOOLS / "vegeta/4xx.csv"))["metric"]
        == "p50"
    )
    a, b = write("a.txt", WRK2), write("b.txt", WRK2.replace("6.67", "6.68"))
    assert primary(cli.json("compare", a, b))["metric"] == "p50"
    run = rbstats.load(a).runs.iloc[0]
    assert [run[k] for k in ("p50", "p99.9", "p100")] == pytest.approx([0.00667, 0.0125, 1.2])


def test_vegetas_two_encodings_agree():
    as_json, as_csv = (
        rbstats.load(TOOLS / f"vegeta/ok.{kind}").requests for kind in ("json", "csv")
    )
    assert as_json.equals(as_csv)
    assert np.all(np.diff(as_json.start_s) >= 0)


def test_a_large_body_in_vegetas_csv():
    row = f"1798195424219637319,200,25000000,0,100,,{'e' * 300_000},,0,GET,http://127.0.0.1/,\n"
    assert rbstats.load(write("big.csv", row)).requests.latency_s.tolist() == [0.025]


def test_abs_three_files_are_one_run(cli):
    write("runs/README.md", "notes")
    for name in ("ok.txt", "ok.tsv", "ok.csv", "5xx.txt", "5xx.tsv"):
        shutil.copy(TOOLS / "ab" / name, "runs")
    (batch,) = cli.json("summary", "runs")["batches"]
    assert (batch["kept"], batch["rejected"]) == (1, 1)
    assert batch["request_percentiles"] and "throughput" in batch["metrics"]


@pytest.mark.parametrize("tool", ["ab", "wrk"])
def test_runs_appended_to_one_file(tool):
    text = "".join((TOOLS / tool / f"{name}.txt").read_text() for name in ("ok", "5xx", "drop"))
    assert rbstats.load(write("all.txt", text)).rejected.reason.tolist() == [
        "possible-5xx",
        "transport-error",
    ]


def test_an_excerpt_of_ab_without_its_banner():
    text = (TOOLS / "ab/ok.txt").read_text()
    excerpt = rbstats.load(write("excerpt.txt", text[text.index("Concurrency") :])).runs
    assert excerpt.p50.tolist() == [0.013]


@pytest.mark.parametrize("name", ["ab/5xx_samelen.txt", "wrk/5xx.txt", "wrk/drop.txt"])
def test_a_cut_printout_never_hides_its_errors(name):
    text = (TOOLS / name).read_text()
    for end in range(0, len(text), 7):
        try:
            kept = len(rbstats.load(write("cut.txt", text[:end])).kept)
        except rbstats.RbstatsError:
            kept = 0
        assert kept == 0


def test_abs_percentiles_that_fall_are_refused(cli):
    lines = (TOOLS / "ab/ok.csv").read_text().splitlines()
    lines[99] = "98,140264421137.776"
    cli("summary", write("e.csv", "\n".join(lines))).refused("line 100", "50 requests or fewer")


def test_jmeters_sub_results_are_part_of_their_sample():
    """JMeter's own summary of this file: 30 samples, mean 38 ms, from 12 to 104 ms, 1 error."""
    path = TOOLS / "jmeter/subresults.jtl"
    assert rbstats.load(path).rejected.detail.tolist() == ["1 of 30 requests got a 5xx (1 x 503)"]
    healed = write(
        "healed.jtl", path.read_text().replace(",503,", ",200,").replace(",false,", ",true,")
    )
    requests = rbstats.load(healed).requests
    samplers = ("item", "item-0", "old", "page", "moved")
    assert requests.endpoint.value_counts().to_dict() == dict.fromkeys(samplers, 6)
    ms = requests.latency_s * 1000
    assert (int(ms.mean()), ms.min(), ms.max()) == (38, 12, 104)


def test_sieges_marks_name_the_variants():
    before, after = rbstats.load(TOOLS / "siege/appended.log").split("variant")
    assert (before.name, after.name) == ("before, v1", "after, v2")
    assert after.runs.concurrency.tolist() == ["3.93"]


def test_content_decides_and_gzip_is_transparent():
    disguised = write("results.json", gzip.compress((TOOLS / "hey/ok.csv").read_bytes()))
    assert len(rbstats.load(disguised).requests) == 200


@pytest.mark.parametrize(
    ("content", "phrases"),
    [
        ((TOOLS / "vegeta/ok.bin").read_bytes(), ("gob", "vegeta encode")),
        ('<?xml version="1.0"?>\n<testResults version="1.2">', ("XML", "output_format=csv")),
        ("command,mean,stddev,median,user\nls,1,1,1,1", ("hyperfine", "--export-json")),
        ("Type,Name,Request Count,Failure Count\nGET,/,9,0", ("locust", "csv_request_logger")),
        ("\nSummary:\n  Total:\t1.0 secs", ("hey -o csv",)),
        ("Dear diary", ("'Dear diary'", "rbstats --help", "run,latency_ms")),
    ],
    ids=range(6),
)
def test_unusable_files_are_refused_with_the_way_out(cli, content, phrases):
    cli("summary", write("file", content)).refused("file: ", *phrases)


@pytest.mark.parametrize(
    ("name", "timing"),
    [("jmeter/ok.jtl", "elapsed"), ("locust/ok.csv", "response_time_ms"), ("ab/ok.tsv", "ttime")],
)
def test_a_tools_table_saved_again_by_hand(name, timing):
    frame = pd.read_csv(TOOLS / name, sep=None, engine="python", dtype=str, keep_default_na=False)
    frame[timing] += " ms"
    frame.columns = [re.sub("_|(?=[A-Z])", " ", heading).title() for heading in frame.columns]
    saved = rbstats.load(write("saved.csv", frame.to_csv(sep=";", index=False)))
    assert saved.requests.drop(columns="run").equals(
        rbstats.load(TOOLS / name).requests.drop(columns="run")
    )
