"""Reports, and the verdicts in their figures."""

import html
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import DATA, ROOT, TOOLS, batch_of, contents
from PIL import Image

import rbstats
from rbstats import plot


def test_a_report_is_complete_and_its_command_reproduces_it(cli):
    shutil.copy(ROOT / "data/studies/seeds/runs.json.gz", "my runs.json.gz")
    options = ("--paired-by", "block", "--where", "seed=1,2", "--metric", "p50", "-o", "first")
    options += ("--where", "variant=glibc,jemalloc")
    assert cli("report", os.path.abspath("my runs.json.gz"), *options).status == 0
    text, page = (Path(f"first/report.{kind}").read_text() for kind in ("md", "html"))
    for heading in ("Percentiles", "Rejected runs", "Seeds", "Warmup", "Method", "Reproduce"):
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
    assert not re.search("<script>|<b>", Path("out/report.html").read_text())
