"""Every analysis in every format, and users' text staying text."""

import csv
import io
import os
import subprocess
import sys
from dataclasses import replace

import pytest
from helpers import BASELINE, DATA, JEMALLOC, ROOT, batch_of, times_ms
from markdown_it import MarkdownIt

import rbstats
from rbstats.model.findings import Worded
from rbstats.show.document import Document, Table, csv_of
from rbstats.show.html import to_html
from rbstats.show.markdown import to_markdown
from rbstats.show.text import to_text

ODD_NAMES = ["_base", "puma-$$", "a|b", "[red]x", "<b>", "=1+1", "*x*", "`y`"]
STUDIES = ROOT / "data" / "studies"
COMMANDS = [
    ("summary", BASELINE, DATA / "redmine/small-pool.csv"),
    ("compare", BASELINE, JEMALLOC, DATA / "redmine/yjit.csv.gz"),
    ("compare", BASELINE, JEMALLOC, "--per", "endpoint"),
    ("seeds", STUDIES / "seeds/runs.json.gz"),
    ("warmup", DATA / "jit/jruby.csv.gz"),
    ("sweep", STUDIES / "puma-tuning/runs.json.gz", "--over", "processes,threads", "--per", "work"),
    ("memory", STUDIES / "memory/runs.json.gz"),
]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_every_format(cli, command):
    assert max(map(len, cli(*command).out.splitlines())) <= 80
    assert cli.json(*command)["schema"] == 1
    rows = list(csv.reader(io.StringIO(cli(*command, "--format", "csv").out)))
    assert len(rows) > 1 and len({len(row) for row in rows}) == 1
    assert "<table>" in MarkdownIt("js-default").render(cli(*command, "--format", "markdown").out)


@pytest.mark.parametrize("output", ["text", "markdown", "csv", "json"])
@pytest.mark.parametrize("command", ["summary", "compare", "seeds", "warmup"])
def test_every_output_lists_the_rejected_runs(cli, command, output):
    mixed = DATA / "redmine" / "[bs][am][sa]*"  # baseline, and small-pool with its 500s
    assert "http-5xx" in cli(command, f"a={mixed}", JEMALLOC, "--format", output).out


@pytest.mark.parametrize("name", ODD_NAMES)
def test_odd_names_show_literally(cli, name):
    result = rbstats.compare(batch_of("plain", range(1, 6)), batch_of(name, range(11, 16)))
    escaped = name.replace("<", "&lt;").replace(">", "&gt;")
    assert f"{name} against plain" in repr(result)
    assert f">{escaped}</th>" in result._repr_html_()
    assert f">{escaped}</th>" in MarkdownIt("js-default", {"html": True}).render(
        result.to_markdown()
    )
    assert result.to_frame().candidate[0] == name
    files = times_ms("a.csv", range(5)), times_ms("b.csv", range(1, 6))
    printed = cli("compare", *files, f"--rename=b={name}", "--format", "csv").out
    assert next(csv.DictReader(io.StringIO(printed)))["candidate"] == name.replace("=1", "'=1")


def test_control_codes_do_not_reach_the_terminal():
    assert "\x1b" not in repr(rbstats.summary(batch_of("a\x1b[2Jb", [1, 2])))


def test_long_names_still_fit_80_columns():
    sides = batch_of("x" * 120, range(1, 6)), batch_of("a long name " * 9, range(11, 16))
    assert max(map(len, repr(rbstats.compare(*sides)).splitlines())) <= 80


def test_a_table_folds_names_and_aligns_wide_letters():
    rows = [["\u65e5\u672c", "1.50 ms"], ["long " * 15 + "name", "25.0 ms"]]
    assert to_text(Document("", [Table(["", "p50"], rows)], [])).splitlines() == [
        " " * 77 + "p50",
        "  \u65e5\u672c" + " " * 67 + "1.50 ms",
        "  " + "long " * 14 + " 25.0 ms",
        "  long name",
    ]


@pytest.mark.parametrize("width", [20, 36, 50, 80])
def test_a_number_is_never_folded_or_cut(width):
    row = ["Posts#index " * 5, "1,234.5 ms", "+127.1% to +128.9%", "+128.0%", "not-comparable"]
    table = Table(["", "a long name " * 3, "interval", "change", ""], [row], words=(0, 4))
    table = replace(table, pinned=(3, 4, 6))  # A table may have dropped a column that it pins.
    text = to_text(Document("", [table], []), width=width)
    assert all(cell in text for cell in row[1:]) and "\u2026" not in text
    assert width < 36 or max(map(len, text.splitlines())) <= width


NOTES = [Worded("doubt", "blocks-pass", "It blocks.")]
NOTES += [Worded(f"note-{n}", "informs", f"Fact {n}.") for n in range(5)]


def test_text_shows_every_doubt_and_three_notes():
    assert to_text(Document("Headline", [], NOTES)).splitlines()[2:] == [
        "Doubts",
        "  ! It blocks. [doubt]",
        "",
        "Notes",
        *(f"  - Fact {n}. [note-{n}]" for n in range(3)),
        "  result.notes has 2 more notes: note-3 and note-4.",
    ]


@pytest.mark.parametrize("command", ["compare", "summary"])
def test_all_notes_shows_the_rest(cli, monkeypatch, command):
    monkeypatch.setattr("rbstats.show.document.in_words", lambda _: NOTES)
    brief, full = (cli(command, BASELINE, JEMALLOC, *flag).out for flag in ([], ["--all-notes"]))
    assert brief.endswith("[note-2]\n  --all-notes has 2 more notes: note-3 and note-4.\n")
    assert full.endswith("[note-2]\n  - Fact 3. [note-3]\n  - Fact 4. [note-4]\n")
    assert cli.json(command, BASELINE, JEMALLOC, "--all-notes")["schema"] == 1


def test_pages_lead_with_the_doubts_and_fold_the_lesser_notes():
    document = Document("Headline", ["Body"], NOTES)
    rendered = MarkdownIt("js-default", {"html": True}).render(to_markdown(document))
    for page in (rendered, to_html(document)):
        shown, folded = page.split("<details><summary>2 more notes")
        assert shown.index("Doubts") < shown.index("It blocks.") < shown.index("Body")
        assert "Fact 2." in shown and "Fact 3." in folded and "Fact 4." in folded


@pytest.mark.parametrize("odd", ["\ufffe", "\uffff", "\ufdd0", "\U0010ffff", "\udc80", "\x00"])
def test_what_is_no_character_is_spelled_out(odd):
    result = rbstats.compare(batch_of("a", range(1, 6)), batch_of(f"b{odd}", range(11, 16)))
    for text in (repr(result), result.to_markdown(), result._repr_html_(), csv_of(result)):
        assert odd not in text and ascii(odd)[2:-1] in text


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        (("--metric", "speed"), "throughput"),
        (("--by", "sead"), "Did you mean 'seed'"),
        (("--baseline", "nope"), "baseline and jemalloc"),
        (("--where", "run=99"), "no run has run=99"),
        (("--warmup", "400"), "would leave none"),
        (("--alpha", "0.9"), "--alpha"),
        (("--unit", "furlong"), "--unit"),
        (("--paired-by", "seed"), "both have"),
    ],
)
def test_bad_usage_gets_one_line(cli, options, phrase):
    cli("compare", BASELINE, JEMALLOC, *options).refused(phrase)


@pytest.mark.parametrize("columns", [40, 60, 80])
def test_a_verdict_stays_beside_its_row_in_a_narrow_terminal(cli, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    lines = cli(
        "compare", DATA / "faults/gate/n-plus-one", "--per", "endpoint", "--paired-by", "block"
    ).out.splitlines()
    assert max(map(len, lines)) <= columns
    assert any(
        line.split()[:1] == ["/posts"] and "+95.9%" in line and "worse" in line for line in lines
    )


def test_markdown_leads_with_the_finding_and_folds_the_details():
    page = MarkdownIt("js-default", {"html": True}).render(
        rbstats.compare(
            DATA / "faults/gate/n-plus-one", paired_by="block", fail_if_worse=0.05
        ).to_markdown()
    )
    shown, folded = page.split("<details>")
    assert "Gate undecided" in shown and "<td" in shown and "/posts" in shown
    assert "<table>" in folded.split("</details>")[0] and "throughput</td>" not in shown


def test_a_microbenchmark_gets_no_percentiles_and_no_advice_on_servers():
    text = repr(
        rbstats.compare([5.0, 5.1, 5.2, 5.3, 5.4], [0.0103, 0.0104, 0.0105, 0.0106, 0.0107])
    )
    assert "Percentiles" not in text and "server" not in text


def test_a_row_has_one_unit_that_suits_both_sides():
    text = repr(rbstats.compare([900, 901, 901, 903], [10_299, 10_300, 10_301, 10_302], unit="us"))
    assert "0.901 ms 10.3 ms" in " ".join(text.split())


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_stdout_is_not_a_failed_gate():
    files = times_ms("a.csv", range(20, 25)), times_ms("b.csv", range(10, 15))
    command = [sys.executable, "-m", "rbstats", "compare", *files, "--fail-if-worse", "5%"]
    with open("/dev/full", "w") as full:
        ended = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (ended.returncode, ended.stderr.count("\n")) == (2, 1)
    assert "No space left" in ended.stderr
