"""Reports, and the verdicts in their figures."""

import html
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import DATA, ROOT, TOOLS, batch_of, contents, times_ms, write
from PIL import Image

import rbstats
from rbstats import plot
from rbstats.show.report.appendix import command_for


def test_a_report_is_complete_and_its_command_reproduces_it(cli):
    shutil.copy(ROOT / "data/studies/seeds/runs.json.gz", "my runs.json.gz")
    options = ("--paired-by", "block", "--where", "seed=1,2", "--metric", "p50", "-o", "first")
    options += ("--where", "variant=glibc,jemalloc")
    assert cli("report", os.path.abspath("my runs.json.gz"), *options).status == 0
    text, page = (Path(f"first/report.{kind}").read_text() for kind in ("md", "html"))
    for heading in ("Percentiles", "Seeds", "Warmup", "Method", "Reproduce"):
        assert f"### {heading}" in text
    images = re.findall(r"!\[(.+)\]\((.+)\)", text)
    assert len(images) == 7 and all(
        len(alt) > 40 and Path("first", f).exists() for alt, f in images
    )
    assert all(link.startswith("data:") for link in re.findall(r'src="([^"]*)"', page))
    assert not any(os.getcwd().encode() in data for data in contents("first").values())
    assert cli(*shlex.split(re.search("^rbstats (report .*)", text, re.MULTILINE)[1])).status == 0
    assert contents("report") == contents("first")


@pytest.mark.parametrize(
    "inputs",
    [
        [TOOLS / "wrk/ok.txt", TOOLS / "wrk/3xx.txt"],
        [TOOLS / "hyperfine/failures.json"],
        [DATA / "redmine/yjit.csv.gz"],
    ],
    ids=["summaries", "single timings", "one batch"],
)
def test_a_report_makes_do_with_what_the_format_holds(inputs):
    result = rbstats.report(*inputs, output="out")
    assert html.escape(result.headline) in Path("out/report.html").read_text()
    assert Path("out/figures/runs.png").exists() and Path("out/tables/runs.csv").exists()


@pytest.mark.parametrize(
    ("options", "verdict", "title"),
    [
        ({}, "b against a: worse", "b is worse than a: 5% more time"),
        ({"baseline": "b"}, "a against b: better", "a is better than b: 4.7% less time"),
        ({"alpha": 0.001}, "b against a: too-few-runs", "These runs cannot tell b from a"),
        (
            {"alpha": 0.01, "margin": 0.2, "where": {"kind": "close"}},
            "b against a: equivalent",
            "b is within 20% of a",
        ),
    ],
)
def test_a_reports_figure_gives_the_reports_verdict(options, verdict, title):
    kinds = ["close"] * 5 + ["far"]
    a = batch_of("a", [100, 101, 102, 103, 105.5, 90], kind=kinds)
    b = batch_of("b", [104, 105, 106, 107, 108, 120], kind=kinds)
    assert rbstats.report(a, b, output="out", **options).headline.startswith(verdict)
    with Image.open("out/figures/runs.png") as image:
        assert image.info["Title"].startswith(title)


def test_the_seeds_figure_is_judged_as_seeds_judges():
    batch = batch_of("a", [100, 101, 102, 103, 101.5, 99.5] * 2, seed=[1, 2] * 6)
    for effect, verdict in ((0.05, "consistent"), (0.001, "inconclusive")):
        assert rbstats.seeds(batch, effect=effect).verdict == verdict
        assert verdict in plot.seeds(batch, effect=effect).figure.texts[0].get_text()


def test_names_stay_text_in_a_report():
    rbstats.report(batch_of("<script>", range(1, 6)), batch_of('"><b>', range(2, 7)), output="out")
    assert re.findall("<script>|<b>", Path("out/report.html").read_text()) == ["<script>"]  # Ours.


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr("rbstats.show.figures.files.as_bytes", lambda *_: b"")


@pytest.mark.parametrize(
    ("candidate", "status", "waived", "answer"),
    [
        ([100.2, 100.4, 100.6, 100.8, 101.0, 101.2], 0, 0, "passed"),
        ([130, 131, 132, 133, 134, 135], 1, 1, "failed"),
        ([80, 90, 99, 102, 110, 125], 3, 0, "undecided"),
        ([130, 131], 3, 3, "undecided"),
    ],
)
def test_a_report_has_the_gate_of_compare(cli, undrawn, candidate, status, waived, answer):
    runs = times_ms("a.csv", [99, 99.5, 100, 100.5, 101, 101.5]), times_ms("b.csv", candidate)
    gated = (*runs, "--rows", "runs", "--fail-if-worse", "5%")
    outcome = cli("report", *gated, "-o", "out")
    assert outcome.status == cli("compare", *gated).status == status
    assert f"Gate {answer}" in outcome.err and f"Gate {answer}" in Path("out/report.md").read_text()
    assert cli("report", *gated, "--allow-undecided", "-o", "out").status == waived


def test_a_report_gates_a_history(cli, undrawn):
    times = [100 + night % 3 for night in range(20)] + [200]
    write("h.csv", "build,time_ms\n" + "".join(f"{n},{t}\n" for n, t in enumerate(times)))
    gated = ("h.csv", "--over", "build", "--fail-if-worse", "10%")
    assert cli("report", *gated, "-o", "out").status == cli("history", *gated).status == 1
    assert "Gate failed" in Path("out/report.html").read_text()


def test_a_gate_on_one_batch_is_refused(cli):
    runs = times_ms("a.csv", range(1, 7))
    cli("report", runs, "--fail-if-worse", "5%", "-o", "out").refused("needs two")
    assert not Path("out").exists()


def test_no_secret_is_in_a_report_or_its_figures():
    url = "https://me:hunter22@host/posts?token=hunter22"
    a, b = (batch_of(name, range(n, n + 5), url=[url] * 5) for name, n in (("a", 1), ("b", 7)))
    a = a.with_runs([run.with_origin(command=f"API_KEY=hunter22 ab {url}") for run in a.members])
    rbstats.report(a, b, output="out")
    plot.save(plot.cdf(a, b, where={"url": url}), "out/cdf.svg")
    assert not [name for name, data in contents("out").items() if b"hunter22" in data]
    line = command_for([{url: "s3://me:hunter22@bucket/a"}], {"where": {"url": [url]}}).line
    assert "hunter22" not in line and "host/posts?token=" in line
