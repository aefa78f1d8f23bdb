"""Tables that are easy to misread, each with its right answer. All figures are simulated."""

import pytest
from helpers import DATA, codes, table, write

import rbstats

FAULTS = DATA / "faults" / "tables"
GATE = ("--fail-if-worse", "5%")


def inputs(name):
    path = FAULTS / name
    return [path] if path.is_file() else [*path.glob("before*"), *path.glob("after*")]


def run_rows(header, cells):
    """``cells`` takes whether it is the candidate, and the run."""
    rows = [(v, n, cells(v == "pr", n)) for v in ("main", "pr") for n in range(1, 7)]
    return table("runs.csv", f"variant,run,{header}", rows)


@pytest.mark.parametrize(
    ("name", "verdict", "ratio"),
    [
        ("minutes-seconds.csv", "worse", 1.5),
        ("duration-cells.xlsx", "worse", 1.51),
        ("compound-durations.csv", "worse", 1.13),
        ("test-length.csv", "worse", 1.49),
        ("epoch-time.csv", "better", 0.51),
        ("paced.csv", "worse", 1.49),
        ("wide.csv", "better", 0.8),
        ("sheet-per-variant.xlsx", "worse", 1.49),
        ("md-table.md", "better", 1.2),
        ("min-max.csv", "worse", 1.46),
        ("status-words.csv", "worse", 1.49),
    ],
)
def test_the_change_is_found(name, verdict, ratio):
    result = rbstats.compare(FAULTS / name)
    assert (result.verdict, result.ratio) == (verdict, pytest.approx(ratio, abs=0.01))


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("dotted-status.csv", "http-5xx"),
        ("code-column", "http-5xx"),
        ("curl", "http-5xx"),
        ("errors-column.csv", "possible-5xx"),
        ("error-rate.csv", "possible-5xx"),
    ],
)
def test_the_candidates_errors_fail_the_gate(cli, name, reason):
    outcome = cli("compare", *inputs(name), *GATE, *["--unit", "s"] * (name == "curl"))
    assert outcome.status == 1 and f"runs were rejected ({reason})" in outcome.words


@pytest.mark.parametrize("name", ["requests-as-runs", "dashboard"])
def test_one_process_is_one_run(name):
    assert {len(rbstats.load(path).runs) for path in inputs(name)} == {1}


def test_runs_of_different_settings_are_not_merged():
    assert len(rbstats.load(FAULTS / "run-numbers-restart.csv").runs) == 16


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("dotted-thousands.csv", "--decimal"),
        ("wide-no-unit.csv", "--unit"),
        ("latin1.csv", "UTF-8"),
    ],
)
def test_a_doubt_is_refused_with_its_remedy(cli, name, remedy):
    cli("compare", FAULTS / name, *GATE).refused(remedy)


def test_a_percent_sign_may_touch_a_failures_name():
    path = run_rows("rps,fail%", lambda pr, n: f"{100 + n},{40 * pr}")
    assert rbstats.load(path).rejected.reason.tolist() == ["possible-5xx"] * 6


@pytest.mark.parametrize(
    ("header", "cells", "flag", "status"),
    [
        (
            "time,render",
            lambda pr, n: f"14:{2 * n + pr:02}:11,{30 + 15 * pr + n / 10}",
            "latency=time",
            0,
        ),
        (
            "began,ended,rss_mb",
            lambda pr, n: f"2026-01-0{n} 1{pr:d}:00,2026-01-0{n} 1{pr:d}:{20 + pr},30{n}.{pr:d}",
            "label=ended",
            0,
        ),
        (
            "latency_ms,answer",
            lambda pr, n: f"{50 + n / 10},HTTP/1.1 {500 if pr else 200}",
            "status=answer",
            1,
        ),
    ],
)
def test_a_gate_asks_until_the_column_is_named(cli, header, cells, flag, status):
    path = run_rows(header, cells)
    cli("compare", path, *GATE).refused(f"--column {flag}")
    assert cli("compare", path, *GATE, "--column", flag).status == status


def test_one_benchmark_at_several_sizes_is_not_one_runs_requests(cli):
    rows = [
        (side, n, size, size * (1 + n / 500) * (1.5 if (side, size) == ("pr", 1000) else 1))
        for side in ("main", "pr")
        for n in range(1, 9)
        for size in (10, 100, 1000)
    ]
    path = table("sizes.csv", "variant,run,records,time_ms", rows)
    cli("compare", path, *GATE).refused("--column benchmark=records")
    assert cli("compare", path, *GATE, "--column", "benchmark=records").status == 1


def test_summaries_that_tick_roughly_could_be_one_process(cli):
    def samples(name, rate):
        rows = [(1769850000 + 60 * n + n * 7 % 20, rate + n % 3) for n in range(12)]
        return table(name, "timestamp,rps", rows)

    paths = samples("before.csv", 100), samples("after.csv", 120)
    assert "rows-ambiguous" in codes(rbstats.compare(*paths))
    cli("compare", *paths, *GATE).refused("--rows runs")
    assert cli("compare", *paths, *GATE, "--rows", "runs").status == 0


@pytest.mark.parametrize("clock", ["second", "seconds", "minute"])
def test_a_header_whose_words_are_all_units(clock):
    path = table("a.csv", f"{clock},rps", [(n, 1000 + n % 2 * 10) for n in range(1, 9)])
    assert rbstats.load(path).runs.throughput.tolist() == [1005]


@pytest.mark.parametrize("count", ["queries", "allocations"])
def test_a_history_of_counts_needs_no_timing(count):
    rows = [("posts", n, 12 if n < 10 else 48) for n in range(20)]
    result = rbstats.history(table("a.csv", f"benchmark,commit,{count}", rows), over="commit")
    [change] = result.series[0].changes
    assert (change.at, change.ratio, change.verdict) == ("10", pytest.approx(4), "worse")


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("run;Time (µs)\n1;5,5\n", 5.5e-6),
        ("run,latency_µs\n1,5\n", 5e-6),
        ("run,latency\n,µs\n1,5\n", 5e-6),
        ("# mesuré à Liège\nrun,latency_ms\n1,5\n", 5e-3),
        ("run,endpoint,latency_ms\n1,/café,5\n", 5e-3),
    ],
)
def test_windows_1252_keeps_its_units(text, seconds):
    runs = rbstats.load(write("a.csv", text.encode("cp1252"))).runs
    assert runs.time.tolist() == [pytest.approx(seconds)]


def test_bmbms_rehearsal_is_the_warmup(cli):
    line = "parse  0.100000   0.000000   0.100000 (  {:.6f})\n".format
    text = f"Rehearsal ----\n{line(3)}---- total: 0.1sec\n\n  user system total real\n{line(1)}"
    path = write("bm.txt", text)
    [run] = rbstats.load(path).kept
    assert (run.measured.warmup.latency.tolist(), run.metrics["time"].value) == ([3], 1)
    assert [cli(command, path).status for command in ("summary", "warmup")] == [0, 2]


@pytest.mark.parametrize(
    ("header", "cells", "flag"),
    [
        ("elapsed_s,jobs", lambda pr, n: f"{30 + n / 4},{3000 - 1000 * pr + n}", "label=elapsed_s"),
        ("rps,message", lambda pr, n: f"{100 + n},{pr * 'Error: refused'}", "success=message"),
        ("rps,answers", lambda pr, n: f"{100 + n},200:900{pr * ' 500:100'}", "success=answers"),
        ("time_s,rspec", lambda pr, n: f"{40 + n},9 examples {pr:d} failures", "success=rspec"),
    ],
)
def test_an_overrun_test_length_or_failures_in_words_stop_a_gate(cli, header, cells, flag):
    path = run_rows(header, cells)
    cli("compare", path, *GATE).refused(f"--column {flag}")
    direction = ("--metric", "jobs:higher") if "jobs" in header else ()
    assert cli("compare", path, *GATE, "--column", flag, *direction).status == 1


def test_rows_of_warmup_cannot_hide_a_regression(cli):
    rows = [
        (side, n, phase, (500 if phase == "warmup" else ms) + n + k % 2)
        for side, ms in (("main", 100), ("pr", 150))
        for n in range(8)
        for k, phase in enumerate(["warmup"] * 4 + ["measure"] * 2)
    ]
    path = table("a.csv", "variant,run,phase,time_ms", rows)
    cli("compare", path, *GATE).refused("--column benchmark=phase")
    assert cli("compare", path, *GATE, "--column", "benchmark=phase").status == 1


def test_a_unit_on_one_side_alone_stops_a_gate(cli):
    before = table("before.csv", "run,time", [(n, 100 + n) for n in range(6)])
    after = table("after.csv", "run,time_ms", [(n, 150 + n) for n in range(6)])
    cli("compare", before, after, *GATE).refused("before", "--unit")
    assert cli("compare", before, after, *GATE, "--unit", "ms").status == 1


@pytest.mark.parametrize(
    ("heading", "good", "bad", "asks"),
    [
        ("time_ms", 100, 150, False),
        ("render_ms", 100, 150, True),
        ("p95_ms", 100, 150, True),
        ("rps", 150, 100, True),
    ],
)
def test_steady_memory_beside_a_clock_cannot_hide_a_slowdown(cli, heading, good, bad, asks):
    rows = [
        (side, n, 1767000000 + 900 * n + 7 * k, value + (n + k) * 7 % 5, 30000 + n * value % 97 + k)
        for side, value in (("main", good), ("pr", bad))
        for n in range(8)
        for k in range(12)
    ]
    path = table("a.csv", f"variant,run,timestamp,{heading},rss_kb", rows)
    if asks:
        cli("compare", path, *GATE).refused(f"--column label={heading}", "--column label=rss_kb")
        assert cli("compare", path, *GATE, "--column", f"label={heading}").status == 0
    stated = ["--column", "label=rss_kb"] * asks
    timing = ["--column", "latency=render_ms"] * (heading == "render_ms")
    assert cli("compare", path, *GATE, *stated, *timing).status == 1


def test_a_time_and_a_status_are_a_run_of_one_request():
    rows = [(1, 5, 200), (2, 6, 404), (3, 7, 503), (4, "", 503)]
    batch = rbstats.load(table("a.csv", "run,latency_ms,status", rows))
    assert batch.rejected.reason.tolist() == ["mostly-4xx", "http-5xx", "http-5xx"]
    assert (batch.runs.time.tolist(), batch.runs.p50.tolist()) == ([0.005], [0.005])


def test_times_that_rise_with_the_size_of_a_benchmark_are_no_clock(cli):
    rows = [
        (side, n, size, size * (factor + n / 500), 30000 + int(70 * n * factor) % 97)
        for side, factor in (("main", 1), ("pr", 1.5))
        for n in range(8)
        for size in (10, 100, 1000)
    ]
    path = table("a.csv", "variant,run,records,time_ms,rss_kb", rows)
    cli("compare", path, *GATE).refused("--column label=rss_kb")
    assert cli("compare", path, *GATE, "--column", "benchmark=records").status == 1


@pytest.mark.parametrize("total", ["main,Total", "main,Mean", "Totals (all),9"])
def test_a_total_is_no_run_under_any_heading_for_runs(total):
    rows = [*(("main", n, 100 + n) for n in range(6)), (total, 615)]
    batch = rbstats.load(table("a.csv", "variant,Run ID,time_s", rows))
    assert batch.runs.time.tolist() == list(range(100, 106))
