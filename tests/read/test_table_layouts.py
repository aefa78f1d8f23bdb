"""What a table's rows and columns are taken for. All figures here are simulated."""

import io
from datetime import timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import BASELINE, DATA, TOOLS, codes, table, write

import rbstats

GATE = ("--fail-if-worse", "5%")
SIDES = ("main", "pr")


def run_rows(header, cells, runs=6):
    """A table with a row for each run. ``cells`` takes whether it is the candidate, and the run."""
    rows = [(v, n, cells(v == "pr", n)) for v in SIDES for n in range(1, runs + 1)]
    return table("runs.csv", f"variant,run,{header}", rows)


def request_rows(header, cells, requests=12):
    rows = [
        (v, n, cells(v == "pr", k, 1 + n / 200 + k * 7 % 5 / 100))
        for v in SIDES
        for n in range(1, 7)
        for k in range(requests)
    ]
    return table("requests.csv", f"variant,run,{header}", rows)


def book(**sheets):
    workbook, buffer = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        page = workbook.create_sheet(title)
        for row in rows:
            page.append(row)
    workbook.save(buffer)
    return write("book.xlsx", buffer.getvalue())


def reasons(path, **options):
    return [
        batch.rejected.reason.tolist() for batch in rbstats.load(path, **options).split("variant")
    ]


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [
        ("1:02.5", 62.5), ("0:01:02", 62), ("1:00:02.25", 3602.25), ("1m19.6s", 79.6),
        ("1m 19s", 79), ("2 min", 120), ("1h2m3s", 3723), ("PT1M2.5S", 62.5), ("1s 250ms", 1.25),
        ("0 days 00:01:02.500000", 62.5), ("250 ms/op", 0.25), (b"250 \xb5s", 0.00025),
    ],
)  # fmt: skip
def test_durations(cell, seconds):
    cell = cell if isinstance(cell, bytes) else cell.encode()
    assert rbstats.load(write("a.csv", b"run,elapsed\n1," + cell)).runs.time.tolist() == [seconds]


@pytest.mark.parametrize("heading", ["elapsed", "time", "Wall time", "real", "Dauer"])
def test_a_stopwatch_time_decides_and_not_the_memory_beside_it(cli, heading):
    path = run_rows(f"{heading},rss_kb", lambda pr, n: f"1:{30 * pr:02}.{n}0,{30000 + n}")
    assert rbstats.compare(path).ratio == pytest.approx(1.5, abs=0.01)
    assert cli("compare", path, *GATE).status == 1


@pytest.mark.parametrize(
    ("heading", "value", "unit"),
    [
        ("jobs/s", 120, "/s"), ("Pages / sec", 120, "/s"), ("jobs_per_minute", 2, "/s"),
        ("requests per minute", 2, "req/s"), ("req_s", 120, "req/s"), ("time/s", 120, "s"),
    ],
)  # fmt: skip
def test_a_count_for_each_second_is_a_rate(heading, value, unit):
    (reading,) = rbstats.load(write("a.csv", f"run,{heading}\n1,120")).kept[0].metrics.values()
    assert (reading.value, reading.unit) == (value, unit)


def test_a_workbooks_durations(cli):
    rows = [
        (v, n, timedelta(seconds=t + n), 200)
        for v, t in (("main", 60), ("pr", 90))
        for n in range(6)
    ]
    path = book(runs=[("variant", "run", "time", "rss_mb"), *rows])
    assert rbstats.load(path).runs.time.tolist() == [*range(60, 66), *range(90, 96)]
    assert cli("compare", path, *GATE).status == 1


@pytest.mark.parametrize("length", ["duration_s", "Elapsed", "time", "test_duration_s"])
@pytest.mark.parametrize(
    "latency", ["p95_ms", "Avg Latency (ms)", "95th percentile (ms)", "ttfb_ms"]
)
def test_beside_a_latency_a_duration_is_the_tests_length(cli, length, latency):
    path = run_rows(f"{length},{latency}", lambda pr, n: f"30,{100 + 50 * pr + n}")
    result = rbstats.compare(path)
    assert result.ratio == pytest.approx(1.48, abs=0.01) and "column-unused" in codes(result)
    assert cli("compare", path, *GATE).status == 1


@pytest.mark.parametrize("header", ["duration_s,requests", "seconds,iterations"])
def test_a_count_and_a_length_give_a_throughput(header):
    result = rbstats.compare(run_rows(header, lambda pr, n: f"30,{(30000 + n) // (1 + pr)}"))
    assert (result.verdict, round(result.ratio, 3)) == ("worse", 0.5)


@pytest.mark.parametrize(
    "when",
    [
        lambda n: 1767000000 + 600 * n,
        lambda n: (1767000000 + 600 * n) * 1000,
        lambda n: f"2025-12-29 {pd.Timestamp(1767000000 + 600 * n, unit='s'):%H:%M}",
    ],
)
def test_a_time_that_is_a_date_says_when(when):
    path = run_rows("time,p95_ms", lambda pr, n: f"{when(n + 6 * pr)},{100 - 20 * pr + n}")
    assert rbstats.load(path).kept[0].origin.started == 1767000600
    assert rbstats.compare(path).verdict == "better"


def test_evenly_spaced_starts_are_a_fixed_rate(cli):
    path = request_rows("start_s,latency_ms", lambda pr, k, x: f"{k},{x * (100 + 50 * pr):.1f}")
    assert rbstats.compare(path).ratio == pytest.approx(1.5, abs=0.01)
    assert cli("compare", path, *GATE).status == 1
    assert not any(run.measured.fixed_rate for run in rbstats.load(BASELINE).kept)


@pytest.mark.parametrize("separator", ";\t")
def test_a_versions_point_does_not_settle_the_decimal_mark(cli, separator):
    text = "run,ruby,latency_ms\n1,3.4,971\n2,3.4,1.451\n".replace(",", separator)
    cli("summary", path := write("a.csv", text)).refused("line 3", "--decimal")
    assert rbstats.load(path, decimal=",").runs.time.tolist() == [0.971, 1.451]


@pytest.mark.parametrize("setting", ["threads", "workers", "Ruby"])
def test_run_numbers_that_start_again_for_each_setting(setting):
    rows = [(v, t, n, 100 / t + n) for v in SIDES for t in (1, 4) for n in range(1, 5)]
    path = table("a.csv", f"variant,{setting},run,time_s", rows)
    assert rbstats.load(path).runs.time.tolist() == [row[3] for row in rows]
    assert "mixed-batch" in codes(rbstats.compare(path))


@pytest.mark.parametrize(
    "heading",
    ["http.status_code", "code", "http_code", "statusCode", "sc-status", "rc", "response"],
)
def test_a_status_under_any_usual_name(heading):
    path = request_rows(f"time_total,{heading}", lambda pr, k, x: f"{x},{503 if pr and k else 200}")
    assert reasons(path) == [[], ["http-5xx"] * 6]


@pytest.mark.parametrize(
    ("heading", "good", "bad"),
    [
        ("ok", "true", "false"), ("success", "1", "0"), ("error", "", "Net::ReadTimeout"),
        ("is_error", "0", "1"), ("status", "ok", "failed"), ("exit_code", "0", "137"),
    ],
)  # fmt: skip
def test_a_request_that_failed_by_any_other_column(heading, good, bad):
    path = request_rows(
        f"latency_ms,{heading}", lambda pr, k, x: f"{x},{bad if pr and k == 3 else good}"
    )
    assert reasons(path) == [[], ["possible-5xx"] * 6]


@pytest.mark.parametrize(
    ("header", "good", "bad"),
    [
        ("non_2xx", "0", "400"), ("Socket errors", "", "400"), ("status_500", "0", "37"),
        ("error_rate", "0%", "40%"), ("error_rate", "0.0", "0.4"), ("Error %", "0", "40"),
        ("success_rate", "100", "60"), ("requests,2xx", "1000,1000", "1000,600"),
        ("Fehler", "0", "400"), ("errors_per_min", "0", "9"), ("Errors/s", "0", "0.2"),
        ("errors per minute", "0", "9"),
    ],
)  # fmt: skip
def test_a_run_with_errors_is_rejected(header, good, bad):
    path = run_rows(f"rps,{header}", lambda pr, n: f"{500 + 400 * pr + n},{bad if pr else good}")
    assert reasons(path) == [[], ["possible-5xx"] * 6]


@pytest.mark.parametrize(
    ("header", "cells"), [("error_rate", "0.5%"), ("requests,errors", "1000,5")]
)
def test_a_few_errors_can_be_tolerated(header, cells):
    path = run_rows(f"rps,{header}", lambda pr, n: f"{500 + 9 * n},{cells}")
    assert [len(rbstats.load(path, max_error_rate=rate).kept) for rate in (0.004, 0.005)] == [0, 12]


def test_a_setting_that_is_named_like_a_failure_is_a_label():
    path = run_rows(
        "time_s,availability_zone,fail_fast,timeout", lambda pr, n: f"{n},eu-1a,true,30"
    )
    assert reasons(path) == [[], []]


def test_words_for_how_a_run_ended(cli):
    assert reasons(run_rows("time_s,status", lambda pr, n: f"{n},finished")) == [[], []]
    path = run_rows("time_s,status", lambda pr, n: f"{n},{'segv' if pr and n == 1 else 'ok'}")
    assert reasons(path) == [[], ["failed"]]
    path = run_rows("time_s,status", lambda pr, n: f"{n},archived")
    cli("summary", path).refused("line 2", "'archived'", "--column success=status")
    assert reasons(path, columns={"success": "status"}) == [[], []]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("path,status,request_time_ms", lambda k: f"/posts,200,{20 + k % 7}"),
        ("request_time", lambda k: 20 + k % 7),
        ("Time,p95", lambda k: f"2026-03-01 11:{k:02}:00,{110 + k} ms"),
        ("time,rps", lambda k: f"10:{k:02},{110 + k % 7}"),
        ("ts,mean_ms", lambda k: f"{1767000000 + 60 * k},{110 + k}"),
        ("minute,throughput", lambda k: f"{k},{110 + k}"),
    ],
)
def test_requests_and_minutes_of_one_process_are_not_runs(header, cells):
    a = table("a.csv", header, [(cells(k),) for k in range(20)])
    b = table("b.csv", header, [(cells(k),) for k in range(20, 40)])
    assert len(rbstats.load(a).members) == 1
    assert rbstats.compare(a, b).verdict == "too-few-runs"
    assert len(rbstats.load(a, rows="runs").members) == 20


def test_a_rate_or_a_percentile_shows_that_rows_are_runs():
    batch = rbstats.load(table("a.csv", "rps,p99_ms", [(100, 5), (104, 6), (98, 7)]))
    assert batch.runs.throughput.tolist() == [100, 104, 98] and batch.kept[0].has_finding("read-as")


def test_rows_that_sum_up_endpoints_are_matched_by_name():
    path = request_rows(
        "path,p95_ms", lambda pr, k, x: f"/{'abc'[k]},{x * 10**k * (2 if pr and k == 1 else 1)}", 3
    )
    worse = [each.group for each in rbstats.compare(path).comparisons if each.verdict == "worse"]
    assert worse == ["/b"]


@pytest.mark.parametrize(
    ("header", "names", "verdict"),
    [
        ("before_ms,after_ms", ("before", "after"), "better"),
        ("puma,falcon", ("puma", "falcon"), "better"),
        ("foo,bar", ("foo", "bar"), "better"),
        ("Ruby 3.3 (ms),Ruby 3.4 (ms)", ("Ruby 3.3", "Ruby 3.4"), "better"),
        ("time_old,time_new", ("old", "new"), "better"),
        ("main_p95,pr_p95", ("main", "pr"), "better"),
        ("main_rps,pr_rps", ("main", "pr"), "worse"),
    ],
)
def test_a_column_for_each_variant(header, names, verdict):
    result = rbstats.compare(table("a.csv", header, [(100 + n, 80 + n) for n in range(6)]))
    assert (result.baseline, result.candidate, result.verdict) == (*names, verdict)
    assert result.ratio == pytest.approx(0.8, abs=0.01)


def test_columns_of_variants_follow_the_rule_for_bare_numbers():
    rows = [(100 + n % 7, 80 + n % 5 if n < 99 else "") for n in range(101)]
    many = rbstats.load(table("a.csv", "before_ms,after_ms", rows))
    assert [run.request_count for run in many.kept] == [101, 99]
    assert len(rbstats.load(table("b.csv", "before_ms,after_ms", rows[:100])).kept) == 199


def test_columns_beside_a_run_number_are_metrics_unless_they_are_named_as_sides():
    path = table("a.csv", "run,parse_ms,dump_ms", [(n, 100 + n, 80 + n) for n in range(6)])
    assert set(rbstats.load(path).kept[0].metrics) == {"parse", "dump"}
    assert rbstats.compare(path, columns={"variant": "parse_ms,dump_ms"}).candidate == "dump"
    rows = [(n, 100 + n, 80 + n) for n in range(6)]
    assert rbstats.compare(table("b.csv", "run,3.3,3.4", rows)).candidate == "3.4"


def test_a_variants_errors_in_a_column_of_their_own_are_not_lost(cli):
    path = table("a.csv", "before_ms,after_ms,after_errors", [(100, 60, 12)] * 5)
    cli("compare", path).refused("after_errors", "variant column")


def test_a_sheet_for_each_variant():
    sheets = {
        v: [("run", "time_s"), *((n, t + n) for n in range(6))]
        for v, t in (("main", 100), ("pr", 150))
    }
    result = rbstats.compare(book(**sheets, notes=[("Measured on Monday",)]))
    assert (result.baseline, result.verdict, round(result.ratio, 1)) == ("main", "worse", 1.5)


MARKDOWN = "| variant | run | rps |\n|---|:-:|--:|\n" + "".join(
    f"| **{v}** | {n} | {rate + n} |\n" for v, rate in (("a", 100), ("b", 120)) for n in range(5)
)


@pytest.mark.parametrize(
    "text",
    [
        MARKDOWN,
        f"# Results\n\nWe ran it, and time flew.\n\n{MARKDOWN}\nSo b wins | we think.\n",
        f"| Machine | Cores |\n|---|---|\n| laptop | 8 |\n\n{MARKDOWN}",
        "\n".join(line.strip("|") for line in MARKDOWN.splitlines()),
        MARKDOWN.replace("|---|:-:|--:|", "+---+---+---+") + "(10 rows)\n",
        "".join(
            f"## {v}\n\nrun | rps\n--- | ---\n" + "".join(f"{n} | {rate + n}\n" for n in range(5))
            for v, rate in (("a", 100), ("b", 120))
        ),
    ],
    ids=["alone", "amid prose", "after another table", "without outer bars", "SQL", "one for each"],
)
def test_markdown(text):
    result = rbstats.compare(write("a.md", text))
    assert (result.candidate, result.verdict, round(result.ratio, 2)) == ("b", "better", 1.2)


def test_a_name_in_latin_1_is_refused_by_its_encoding(cli):
    path = write("a.csv", "variant,run,time_s\nréférence,1,5\n".encode("latin-1"))
    cli("summary", path).refused("Latin-1", "UTF-8")


def test_variants_named_min_and_max_are_not_totals_but_a_mean_is():
    rows = [(v, n, 100 + n, "" if n else "x") for v in ("min", "max") for n in range(6)]
    batch = rbstats.load(table("a.csv", "variant,run,time_s,note", [*rows, ("max", "mean", 9, "")]))
    assert [len(each.kept) for each in batch.split("variant")] == [6, 6]


def test_a_last_row_of_totals_is_no_variant_unless_every_name_comes_once():
    rows = [(v, 100 + n) for v in "ab" for n in range(6)]
    path = table("a.csv", "variant,time_s", [*rows, ("Total", 1230), ("Mean", 102)])
    batch = rbstats.load(path, rows="runs")
    assert (batch.variants, len(batch.kept)) == (["a", "b"], 12)
    batch = rbstats.load(table("b.csv", "variant,time_s", [("cart total", 3), ("sum", 1)]))
    assert len(batch.kept) == 2


@pytest.mark.parametrize("stray", ["CAF\u00c9", "caf\u00e9.", "cafe\u0301", "**caf\u00e9**"])
def test_a_stray_spelling_of_a_variant_is_that_variant(stray):
    rows = [(v, 100 + n) for v in ("caf\u00e9", "b") for n in range(6)]
    batch = rbstats.load(table("a.csv", "variant,time_s", [*rows, (stray, 99)]), rows="runs")
    assert [(each.name, len(each.kept)) for each in batch.split("variant")] == [
        ("caf\u00e9", 7),
        ("b", 6),
    ]
    assert batch.kept[0].has_finding("names-joined")


@pytest.mark.parametrize(("counts", "names"), [((6, 6), ("main", "MAIN")), ((6, 2), ("-o", "-O"))])
def test_names_that_may_both_be_meant_stay_apart(counts, names):
    rows = [
        (name, n, 100 + n) for name, count in zip(names, counts, strict=True) for n in range(count)
    ]
    assert rbstats.load(table("a.csv", "variant,run,time_s", rows)).variants == list(names)


@pytest.mark.parametrize("word", ["Total", "TOTAL:", "Subtotal", "main Total", "Grand total"])
@pytest.mark.parametrize("place", [0, 6, 12])
def test_a_full_row_of_totals_is_no_variant_wherever_it_stands(word, place):
    rows = [(v, n, 100 + n) for v in SIDES for n in range(6)]
    rows.insert(place, (word, 30, 1230))
    batch = rbstats.load(table("a.csv", "variant,run,time_s", rows))
    assert (batch.variants, len(batch.kept)) == (list(SIDES), 12)


@pytest.mark.parametrize(
    ("good", "bad"), [("yes", "no"), ("TRUE", "FALSE"), (1, 0), ("ok", "down")]
)
@pytest.mark.parametrize("heading", ["healthy", "is_valid", "Health check"])
def test_a_run_that_is_not_healthy_is_rejected(heading, good, bad):
    rows = [(n, 100 + n, good if n else bad) for n in range(6)]
    assert len(rbstats.load(table("a.csv", f"run,time_s,{heading}", rows)).kept) == 5


def test_nested_json_is_refused_unless_it_only_holds_settings(cli):
    path = write("a.json", '{"duration": 10000326, "requests": 9, "latency": {"mean": 400}}')
    cli("summary", path).refused("nested", "'latency'")
    path = write("b.json", '{"run": 1, "duration_ms": 5, "payload": {"status": 503}}')
    cli("summary", path).refused("nested", "'payload.status'")
    path = write("c.json", '{"run": 1, "time_s": 5, "env": {"ruby": "3.4"}}')
    assert rbstats.load(path).runs.time.tolist() == [5]


def test_what_else_a_request_has():
    header = "timestamp,url,duration_ms,db_runtime,allocations,lock_wait_us,bytes,user_id"
    rows = [
        ("2026-01-31T09:00:07Z", "http://a.test/posts/2?x=1", 30, "-", 900, 500, 3000, 8),
        ("2026-01-31T09:00:00Z", "http://a.test/up", 10, 2.5, 900, 250, 1000, 7),
    ]
    (run,) = rbstats.load(table("a.csv", header, rows)).kept
    requests = run.requests
    assert requests.clock.tolist() == [1769850000, 1769850007]
    assert requests.tags["endpoint"].tolist() == ["/up", "/posts/:id"]
    assert requests.tags["user_id"].tolist() == ["7", "8"]
    assert {name: run.metrics[name].value for name in requests.columns} == pytest.approx(
        {"db": 0.0025, "allocations": 900, "lock_wait": 0.000375}
    )
    assert run.outcome.answer_size == 2000
    assert run.origin.read_as == "a row is a request; timing from duration_ms (ms); no status"


def test_what_numbers_or_sets_up_a_run_is_no_metric():
    header = "run,order,block,seed,trial,threads,pid,ruby,time_s,objects"
    (run,) = rbstats.load(table("a.csv", header, [(1, 2, 3, 4, 5, 6, 7, "3.10", 8, 9)])).kept
    assert set(run.metrics) == {"time", "objects"} and run.labels["ruby"] == "3.10"


def test_a_history_keeps_its_labels_and_converts_each_unit():
    commits = ["1234e56", "0012345", "12e4567"]
    rows = [
        (name, commit, 20230307 + n, value, unit)
        for n, commit in enumerate(commits)
        for name, value, unit in (("parse", 500 + n, "ns/iter"), ("dump", 70 + n, "ops/sec"))
    ]
    batch = rbstats.load(table("a.csv", "benchmark,commit,date,value,unit", rows))
    assert batch.runs.commit.tolist()[::2] == commits and batch.runs.date[0] == "20230307"
    assert batch.runs.time.dropna().tolist() == [5e-7, 5.01e-7, 5.02e-7]
    assert batch.runs.throughput.dropna().tolist() == [70, 71, 72]
    assert batch.kept[0].origin.started == 1678147200


@pytest.mark.parametrize(
    "source", [BASELINE, DATA / "redmine/runs.csv", TOOLS / "hyperfine/failures.json"], ids=str
)
def test_a_batchs_frames_load_back(source):
    batch = rbstats.load(source)
    for frame in filter(len, (batch.runs, batch.requests)):
        again = rbstats.load(frame)
        assert [run.id for run in again.kept] == [run.id for run in batch.kept]
        for name in batch.kept[0].metrics:
            assert np.allclose(again.values(name), batch.values(name))


def test_stated_columns_settle_any_doubt(cli):
    path = request_rows("czas,kod", lambda pr, k, x: f"{x},{503 if pr and k else 200}")
    stated = ("--column", "latency=czas", "--column", "status=kod")
    assert cli("compare", path, *stated, *GATE, "--unit", "ms").status == 1
    cli("compare", path, *stated[:2], *GATE, "--unit", "ms").refused("--column status=kod")
    cli("summary", path, "--column", "latncy=czas").refused("Did you mean latency?")
    cli("summary", path, "--column", "latency=cas").refused("no such column", "czas")
    cli("summary", path, *stated[:2], "--column", "status=czas").refused("another role")
    unknown = table("a.csv", "adres,kod,czas", [("/", 200, n) for n in range(5)])
    cli("summary", unknown).refused("adres, kod and czas", "--column latency=czas")
    assert rbstats.load(unknown, columns={"latency": "czas"}).kept[0].request_count == 5


@pytest.mark.parametrize(
    ("make", "header", "cells", "flag"),
    [
        (run_rows, "time_s,czas", lambda pr, n: f"30,{100 + 50 * pr + n}", "label=time_s"),
        (run_rows, "time_s,wall_s", lambda pr, n: f"30,{100 + 50 * pr + n}", "label=time_s"),
        (run_rows, "rps,p99_ms", lambda pr, n: f"100.0{n},{100 + 50 * pr + n}", "label=rps"),
        (run_rows, "rps,error", lambda pr, n: f"{100 + n},{0.4 * pr}", "errors=error"),
        (run_rows, "czas,db_ms", lambda pr, n: f"{100 + 50 * pr + n},2.{n}", "latency=czas"),
        (run_rows, "took,rss_mb", lambda pr, n: f"about {n + 9 * pr},300", "latency=took"),
        (request_rows, "latency_ms,total_ms", lambda pr, k, x: f"{x},{x * (9 + pr)}", "latency="),
        (request_rows, "elapsed,czas", lambda pr, k, x: f"{k / 2},{x * (9 + pr)}", "latency=czas"),
        (request_rows, "latency_ms,level", lambda pr, k, x: f"{x},{'ERROR' * pr}", "success=level"),
    ],
)
def test_a_doubt_that_could_turn_a_gate_stops_it(cli, make, header, cells, flag):
    path = make(header, cells)
    cli("compare", path, *GATE).refused(f"--column {flag}")
    assert flag in cli("compare", path).words


def test_columns_of_variants_with_no_unit_could_be_rates(cli):
    path = table("a.csv", "before,after", [(1000 + n, 600 + n) for n in range(6)])
    cli("compare", path, *GATE).refused("--unit", "req/s")
    assert cli("compare", path, "--unit", "req/s", *GATE).status == 1


def test_a_timing_or_a_status_that_cannot_be_read_is_an_error(cli):
    path = run_rows("build_time,rss_mb", lambda pr, n: f"{n} ± 2,300")
    cli("summary", path).refused("line 2", "build_time")
    path = request_rows("latency_ms,code", lambda pr, k, x: f"{x},{'E7' if k == 2 else 200}")
    cli("summary", path).refused("line 4", "--column label=code")
