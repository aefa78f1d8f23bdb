"""Saved figures and reports."""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import BASELINE, DATA, JEMALLOC, ROOT, TOOLS, batch_of, batch_of_requests, write
from PIL import Image

import rbstats
from rbstats import plot

DRAW = """
import sys
from rbstats.cli.main import main
for suffix in ("png", "svg", "pdf"):
    for kind in ("cdf", "percentiles"):
        assert not main(["plot", kind, *sys.argv[1:], "-o", f"out/{kind}.{suffix}"])
"""
ODD_SETTINGS = (
    "font.size: 20\nlines.linewidth: 9\nsavefig.bbox: tight\nsvg.fonttype: none\nfigure.dpi: 50\n"
)


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()}


def test_two_unlike_processes_write_the_same_bytes():
    for folder, zone, seed, epoch in (
        ("one", "UTC", "1", "1"),
        ("two/deeper", "Asia/Tokyo", "2", "99999"),
    ):
        write(f"{folder}/matplotlibrc", ODD_SETTINGS if seed == "2" else "")
        inputs = [os.path.abspath(shutil.copy(path, folder)) for path in (BASELINE, JEMALLOC)]
        env = os.environ | {"TZ": zone, "PYTHONHASHSEED": seed, "SOURCE_DATE_EPOCH": epoch}
        subprocess.run([sys.executable, "-c", DRAW, *inputs], cwd=folder, env=env, check=True)
    first = contents("one/out")
    assert len(first) == 6 and first == contents("two/deeper/out")
    assert not any(os.getcwd().encode() in data for data in first.values())
    plot.save(plot.cdf(BASELINE, JEMALLOC), "python.svg")
    assert Path("python.svg").read_bytes() == first[Path("cdf.svg")]


def test_a_file_carries_its_inputs_and_options():
    drawn = plot.cdf(BASELINE, of="thread-totals", warmup=10)
    digest = hashlib.sha256(BASELINE.read_bytes()).hexdigest()
    for suffix in ("png", "svg", "pdf"):
        plot.save(drawn, f"a.{suffix}")
        assert digest.encode() in Path(f"a.{suffix}").read_bytes()
    with Image.open("a.png") as image:
        (facts,) = json.loads(image.info["Description"])["figures"]
    assert (facts["kind"], facts["options"]) == ("cdf", {"of": "thread-totals", "warmup": 10})


def test_two_svgs_share_no_id_and_each_finds_its_own():
    found = []
    for kind in (plot.cdf, plot.percentiles):
        plot.save(kind(*(batch_of(f"<v{n}>", [n + 1, n + 2]) for n in range(10))), "a.svg")
        ids = {node.get("id") for node in ElementTree.parse("a.svg").iter()} - {None}
        assert set(re.findall(r'(?:href="|url\()#([^")]+)', Path("a.svg").read_text())) <= ids
        found.append(ids)
    assert not found[0] & found[1]


def test_a_million_requests_make_a_small_svg_with_its_tail():
    timings = np.random.default_rng(0).lognormal(1, 1, (10, 100_000))
    ax = plot.cdf(batch_of_requests("a", timings))
    plot.save(ax, "a.svg")
    assert Path("a.svg").stat().st_size < 300_000
    assert ax.lines[0].get_xdata()[-5:] == pytest.approx(np.sort(timings, axis=None)[-5:])


def test_an_unknown_suffix_is_refused(cli):
    cli("plot", "cdf", BASELINE, "-o", "a.gif").refused(".png, .svg or .pdf")


def test_a_report_is_complete_and_its_command_reproduces_it(cli):
    shutil.copy(ROOT / "data/studies/seeds/runs.json.gz", "my runs.json.gz")
    options = ("--paired-by", "block", "--where", "seed=1,2", "--metric", "p50", "-o", "first")
    assert cli("report", os.path.abspath("my runs.json.gz"), *options).status == 0
    text, page = (Path(f"first/report.{kind}").read_text() for kind in ("md", "html"))
    for heading in ("Percentiles", "Rejected runs", "Seeds", "Warmup", "Method", "Reproduce"):
        assert f"### {heading}" in text
    images = re.findall(r"!\[(.+)\]\((.+)\)", text)
    assert len(images) == 6 and all(
        len(alt) > 40 and Path("first", f).exists() for alt, f in images
    )
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)"', page))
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
    assert result.headline in Path("out/report.html").read_text()
    assert Path("out/figures/runs.png").exists() and Path("out/tables/runs.csv").exists()


@pytest.mark.parametrize(
    ("options", "verdict"),
    [
        ({}, "b against a: worse"),
        ({"baseline": "b"}, "a against b: better"),
        ({"alpha": 0.001}, "b against a: too-few-runs"),
        ({"alpha": 0.01, "margin": 0.2, "where": {"kind": "close"}}, "b against a: equivalent"),
    ],
)
def test_a_reports_figure_gives_the_reports_verdict(options, verdict):
    kinds = ["close"] * 5 + ["far"]
    a = batch_of("a", [100, 101, 102, 103, 105.5, 90], kind=kinds)
    b = batch_of("b", [104, 105, 106, 107, 108, 120], kind=kinds)
    assert rbstats.report(a, b, output="out", **options).headline.startswith(verdict)
    with Image.open("out/figures/runs.png") as image:
        assert image.info["Title"].startswith(verdict)


def test_the_seeds_figure_is_judged_as_seeds_judges():
    batch = batch_of("a", [100, 101, 102, 103, 101.5, 99.5] * 2, seed=[1, 2] * 6)
    for effect, verdict in ((0.05, "consistent"), (0.001, "inconclusive")):
        assert rbstats.seeds(batch, effect=effect).to_dict()["verdict"] == verdict
        assert verdict in plot.seeds(batch, effect=effect).figure.texts[0].get_text()


def test_names_stay_text_in_a_report():
    rbstats.report(batch_of("<script>", range(1, 6)), batch_of('"><b>', range(2, 7)), output="out")
    assert not re.search("<script>|<b>", Path("out/report.html").read_text())


def test_a_report_is_not_written_among_its_inputs(cli):
    shutil.copytree(DATA / "rrb/v2", "runs")
    cli("report", "runs", "-o", "runs/report").refused("inside the input")
