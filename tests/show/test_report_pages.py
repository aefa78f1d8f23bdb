"""report.md as a Markdown renderer shows it, and the links and commands of both pages."""

import base64
import html
import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import BASELINE, JEMALLOC, batch_of, contents, times_ms
from markdown_it import MarkdownIt
from PIL import Image

import rbstats
from rbstats.show.document import Document, Table
from rbstats.show.figures.style import SMALL
from rbstats.show.html import to_html
from rbstats.show.report.appendix import command_for, provenance

ODD = "a|b *c* [d](e) <f>"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    rbstats.report({"main": BASELINE}, {ODD: JEMALLOC}, output=folder)
    return folder


def tables_of(page):
    return [
        [
            [
                html.unescape(cell).strip()
                for cell in re.findall(r"<t[hd]\b[^>]*>(.*?)</t[hd]>", row)
            ]
            for row in table.split("</tr>")[:-1]
        ]
        for table in re.findall(r"<table.*?</table>", page, re.DOTALL)
    ]


def test_a_markdown_renderer_finds_the_tables_and_every_image(report):
    rendered = MarkdownIt("commonmark").enable("table").render((report / "report.md").read_text())
    tables = tables_of(rendered)
    assert len(tables) >= 4 and tables == tables_of((report / "report.html").read_text())
    assert any(ODD in row for table in tables for row in table)
    images = dict(re.findall(r'<img src="([^"]+)" alt="([^"]+)"', rendered))
    assert {report / source for source in images} == set(report.glob("figures/*.png"))
    assert len(images) >= 5
    for source, alt in images.items():
        with Image.open(report / source) as image:
            assert image.width == 1400 and image.info["Title"].startswith(alt[:4])
        assert re.search(r"\d (ms|req/s)|\d%", alt), alt


def test_the_page_needs_no_other_file_and_holds_the_markdown_and_its_images(report):
    page, markdown = ((report / f"report.{kind}").read_text() for kind in ("html", "md"))
    assert not re.search(r'(href|src)="(?!#|data:)', page)
    held = re.findall(r'download="([^"]+)" href="data:image/png;base64,([^"]+)"', page)
    images = {path.name: path.read_bytes() for path in report.glob("figures/*.png")}
    assert {name: base64.b64decode(data) for name, data in held} == images
    offered = re.search(r'<pre id="markdown">(.*?)</pre>', page, re.DOTALL)[1]
    assert html.unescape(offered) == markdown and "Copy as Markdown</button>" in page


def test_each_figure_is_drawn_again_for_a_phone(report):
    page = (report / "report.html").read_text()
    widths = re.findall(r'<svg class="narrow"[^>]* width="([\d.]+)pt"', page)
    assert len(widths) == page.count("<figure>") >= 5
    assert all(SMALL * 390 / float(width) > 11 for width in widths)  # In pixels.


def test_every_colour_of_a_figure_changes_in_the_dark():
    rbstats.report(*(batch_of(f"Ruby 3.{n}", range(n, n + 5)) for n in range(1, 5)), output="out")
    page = Path("out/report.html").read_text()
    dark = dict(re.findall(r"--c(\w{6}): #(\w{6});", page))
    assert dark.keys() == set(re.findall(r"var\(--c(\w{6})", page))
    assert dark["ffffff"] == "0d1117" and all(old != new for old, new in dark.items())
    assert not re.search("(fill|stroke): #", page)


def test_a_wide_table_asks_for_room_and_labels_its_cells():
    def shown(*header):
        return to_html(Document("", [Table(header, [["x"] * len(header)])], []))

    assert 'class="needs-20"' in shown("", "p50")
    wide = shown("", "baseline", "candidate", "change", "95% interval", "verdict")
    assert 'class="needs-38"' in wide and 'data-label="95% interval">x<' in wide


@pytest.mark.parametrize(
    ("inputs", "words", "among_inputs"),
    [
        (["a.csv", "runs/b.csv"], "a.csv runs/b.csv", False),
        (["../../x/a.csv", {"pr": "../../x/b.csv"}], "a.csv pr=b.csv", True),
        (["/data/old/runs", "/data/new/runs/"], "old/runs new/runs", True),
        (["/data/results/{variant}/*.json"], "'{variant}/*.json'", True),
        (["s3://bucket/runs/", "-", "/data/a.csv"], "s3://bucket/runs/ - a.csv", True),
    ],
)
def test_the_command_never_climbs_out_of_its_folder(inputs, words, among_inputs):
    command = command_for(inputs, {"columns": {"latency": "t"}, "alpha": 0.01})
    assert command.line == f"rbstats report {words} --column latency=t --alpha 0.01 -o report"
    assert command.among_inputs == among_inputs


def test_the_command_spells_a_gate_as_the_shell_takes_it():
    for limits in ([0.05, "p99=150%"], {"": "5%", "p99": 1.5}):
        line = command_for(["a.csv"], {"fail_if_worse": limits, "allow": ["x", "y"]}).line
        assert "--fail-if-worse 5% --fail-if-worse p99=150% --allow x,y" in line


def test_the_command_works_in_the_folder_that_it_names(cli, monkeypatch):
    source = times_ms("data/a.csv", [1, 2, 3]).absolute()
    Path("far/away").mkdir(parents=True)
    monkeypatch.chdir("far/away")
    rbstats.report(source, output="out")
    text, tables = Path("out/report.md").read_text(), contents("out/tables")
    assert "in the folder that holds the inputs" in text and ".." not in text
    monkeypatch.chdir(source.parent)
    assert cli(*shlex.split(re.search("^rbstats (report .*)", text, re.MULTILINE)[1])).status == 0
    assert contents("report/tables") == tables


def made_with(name, **origin):
    batch = batch_of(name, range(1, 6))
    return replace(batch, members=tuple(run.with_origin(**origin) for run in batch.members))


def test_provenance_says_once_what_the_sides_share():
    old = made_with("main", machine="8 cores", commit="abc123", ruby="3.4.1")
    new = made_with("pr", machine="8 cores", commit="def456")
    (table,) = provenance([old, new])
    assert table.rows == [
        ["Machine", "both", "8 cores"],
        ["Ruby", "main", "3.4.1"],
        ["Ruby", "pr", "not recorded"],
        ["Commit", "main", "abc123"],
        ["Commit", "pr", "def456"],
    ]
    rbstats.report(old, new, output="out")
    assert "| Commit | pr | def456 |" in Path("out/report.md").read_text()
    assert provenance([made_with("a"), made_with("b")]) == []
