"""A page opens with one answer, and with any failure before any gain. The data is simulated."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, batch_of, batch_of_requests

import rbstats
from rbstats import plot
from rbstats.show.figures.text import told_apart

STUDIES = ROOT / "data" / "studies"


@pytest.fixture
def page(monkeypatch):
    """Makes a report, and gives its Markdown."""
    monkeypatch.setattr("rbstats.show.figures.files.as_bytes", lambda *_: b"")

    def made(*inputs, **options):
        rbstats.report(*inputs, output="out", **options)
        return Path("out/report.md").read_text()

    return made


def test_the_side_that_failed_is_called_better_in_nothing(page):
    text = page(STUDIES / "pool/runs.json.gz")
    assert text.startswith("## pool-2 against pool-4: 3 of pool-2's 10 runs were rejected")
    assert "(7 and 10 runs, 3 rejected)" in text and "10 runs of pool-4 and 7 of pool-2" in text
    assert "better" not in text and "record a fresh experiment" not in text
    assert text.index("1 of 160 requests got a 5xx") < text.index("These runs cannot tell")


def with_errors(failing, ms):
    rows = [
        (side, run, base + run / 10, 500 if side == "pr" and run < failing and n == 0 else 200)
        for side, base in (("main", 100), ("pr", ms))
        for run in range(10)
        for n in range(20)
    ]
    return pd.DataFrame(rows, columns=["variant", "run", "latency_ms", "status"])


@pytest.mark.parametrize(
    ("failing", "ms", "verdict"), [(2, 50, "better"), (3, 50, "not-comparable"), (3, 200, "worse")]
)
def test_many_lost_runs_withhold_a_gain_but_not_a_loss(failing, ms, verdict):
    result = rbstats.compare(with_errors(failing, ms))
    assert result.verdict == verdict
    assert result.headline.startswith(f"pr against main: {failing} of pr's 10 runs were rejected")
    allowed = rbstats.compare(with_errors(failing, ms), allow="unequal-rejections")
    assert allowed.verdict == ("better" if ms < 100 else "worse")


@pytest.mark.parametrize(
    ("times", "limit", "answer"),
    [
        ([96, 98, 100, 102, 104, 106], 0.1, "passes the gate, with no sure change in time ("),
        ([103, 103.5, 104, 104.5, 105, 105.5], 0.1, "passes the gate, though worse by 4% ("),
        ([99.2, 99.7, 100.2, 100.7, 101.2, 101.7], 0.005, "the gate is undecided; in time, equiv"),
    ],
)
def test_the_headline_and_the_gate_give_one_answer(times, limit, answer):
    main = batch_of("main", [99, 99.5, 100, 100.5, 101, 101.5])
    result = rbstats.compare(main, batch_of("pr", times), fail_if_worse=limit)
    assert result.headline.startswith(f"pr against main: {answer}")
    assert not re.search("inconclusive|record a fresh", str(result))


def test_a_gain_does_not_head_a_gate_that_failed():
    def side(name, usual, slowest):
        rows = [np.r_[[usual] * 90, [slowest] * 10] * (1 + n / 500) for n in range(8)]
        return batch_of_requests(name, rows)

    sides = side("main", 0.010, 0.02), side("pr", 0.008, 0.04)
    assert rbstats.compare(*sides, fail_if_worse="p99=10%").headline.startswith(
        "pr against main: fails the gate, as p99 is 100% worse; in p50, better by 20%"
    )


def test_a_pull_request_opens_with_its_cause_and_one_count_of_queries(page):
    text = page(STUDIES / "pull-request/runs.json.gz")
    opening = text.partition("![")[0]
    assert "The main cause is PagesController#posts" in opening and "Gate failed" in opening
    assert len(re.findall("more queries|queries more|more times", opening)) == 1
    assert "|" not in opening and "better" not in opening
    assert not re.search("too.few.runs", text)
    method = text.partition("### Method")[2]
    assert "paired t-test" in method and "Wilcoxon" not in method


def test_the_headline_for_each_endpoint_is_what_the_table_says(page):
    text = page(STUDIES / "pull-request/runs.json.gz", per="endpoint")
    size = re.match(r"## pr against main, per endpoint: /posts is (\d+)% worse; 1 worse", text)[1]
    in_table = re.search(r"\| /posts \|.*? \+([\d.]+)% \|.*\| worse \|", text)[1]
    assert round(float(in_table)) == int(size)


def test_two_single_runs_are_described_by_their_requests():
    a, b = (batch_of_requests(n, [np.arange(10, 60) / 1000 + x]) for n, x in (("a", 0), ("b", 1)))
    result = rbstats.compare(a, b)
    assert result.verdict == "too-few-runs" and result.request_test.chance_faster == 0
    assert "(Mann-Whitney on the requests, p" in " ".join(str(result).split())


def suite(*steps):
    """Eight benchmarks over 40 builds. A step is its benchmarks, its build and its ratio."""
    times = np.random.default_rng(1).lognormal(4, 0.01, (8, 40))
    for which, build, ratio in steps:
        times[which, build:] *= ratio
    rows = [(f"b{row}", build, time) for (row, build), time in np.ndenumerate(times)]
    return pd.DataFrame(rows, columns=["benchmark", "build", "time_ms"])


def test_a_regression_at_the_newest_point_comes_first_and_is_drawn(page):
    result = rbstats.history(suite(([0, 1], 15, 0.5), ([7], 39, 1.6)), over="build")
    assert result.headline.startswith("The newest point, 39, is worse in b7")
    assert re.search(r"!\[(.*)", page(result))[1].startswith("b7: +")
    rings = [x.get_xydata().tolist() for x in plot.history(result).lines if x.get_marker() == "o"]
    assert [[39, 7]] in rings


def test_points_that_moved_as_many_series_are_both_named():
    result = rbstats.history(suite(([0, 1], 15, 0.5), ([2, 3], 17, 1.2)), over="build")
    assert result.headline == "build 17 (2 worse) and 15 (2 better) each moved 2 of 8 series"
    assert {x.get_text() for x in plot.history(result).texts} == {"17\n2 worse", "15\n2 better"}


def test_a_gain_does_not_hide_a_slowdown_in_a_history():
    result = rbstats.history(suite(([0, 1], 15, 0.5), ([2], 25, 1.2)), over="build")
    assert re.fullmatch("b2 got worse at build 25: .*; build 15 moved 2 of 8.*", result.headline)


def test_a_history_given_without_over_is_told_of_it(page):
    nights = suite().query("benchmark == 'b0'")
    assert 'add over="build"' in page(nights).splitlines()[2]
    assert "over=" not in page(batch_of("a", range(1, 20)))


def test_long_names_that_differ_in_the_middle_stay_apart():
    names = [f"{'Reports::' * 8}{x}{'_with_includes' * 6}" for x in ("csv", "pdf", "pdf2")]
    assert len(set(told_apart(names, 1.1))) == 3
    sides = [batch_of(name, range(1, 6)) for name in names]
    rows, legend = plot.runs(*sides).get_yticklabels(), plot.cdf(*sides).figure.legends[0].texts
    assert len({x.get_text() for x in rows}) == len({x.get_text() for x in legend}) == 3


def test_no_dashed_line_crosses_the_label_of_an_onset():
    ax = plot.warmup(STUDIES / "jit/runs.json.gz")
    dashed = [line.get_window_extent() for line in ax.lines if line.is_dashed()]
    assert len(dashed) == len(ax.texts) == 2
    assert max(x.get_window_extent().y1 for x in ax.texts) < min(x.y0 for x in dashed)
