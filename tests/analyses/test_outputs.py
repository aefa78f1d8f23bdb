"""Every analysis in every format, and users' text staying text."""

import csv
import io

import pytest
from helpers import BASELINE, DATA, JEMALLOC, ROOT, batch_of, times_ms
from markdown_it import MarkdownIt

import rbstats
from rbstats.render.document import Document, Table
from rbstats.render.text import to_text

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
