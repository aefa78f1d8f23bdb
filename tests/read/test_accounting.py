"""Every file that could have been a run is accounted for, and no run counts twice."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import TOOLS, table, times_ms, write

import rbstats
from rbstats.model.findings import in_words
from rbstats.model.run import Origin, Run
from rbstats.read.screening import copies, without_copies

BACKTRACE = "bench.rb:9:in `block in <main>': undefined method `size' for nil (NoMethodError)\n"
PROSE = "Something else\n"
TIMES = [10.31, 10.52, 10.17, 10.44, 10.68]


def results(names, folder="runs"):
    for name, time in zip(names.split(), TIMES, strict=False):
        write(f"{folder}/{name}", f"{time}\n")


def fate(source="runs"):
    batch = rbstats.load(source, unit="ms")
    findings = [*batch.findings, *batch.kept[0].findings]
    assert all(each.message for each in in_words(findings))
    blocking = [each.code for each in findings if each.blocks]
    return [*batch.rejected.reason, *blocking]


@pytest.mark.parametrize(
    ("good", "name", "content", "expected"),
    [
        ("1.txt 2.txt", "10.txt", BACKTRACE, "failed"),
        ("1.txt 2.txt", "3.txt", "unable to connect to localhost:3000\n", "failed"),
        ("1.txt 2.txt", "3.txt", "", "unreadable"),
        ("run_2.out run_3.out", "RUN.out", PROSE, "failed"),
        ("1/out.txt 2/out.txt", "3/out.txt", BACKTRACE, "failed"),
        ("a1b2c3d.txt 9f8e7d6.txt", "c0ffee1.txt", "Killed\n", "failed"),
        ("1.txt 2.txt", "last.log", BACKTRACE, "files-unread"),
        ("1.txt 2.txt", "3.err", PROSE, "files-unread"),
        ("1.txt 2.txt", "3.err", "", "files-unread"),
        ("home-1.txt home-2.txt", "search-1.txt", PROSE, "files-unread"),
        ("home.txt", "search.txt", PROSE, "files-unread"),
        ("notes-1.txt", "licenses-1.txt", PROSE, "files-unread"),
    ],
)
def test_a_file_that_could_have_been_a_run(good, name, content, expected):
    results(good)
    write(f"runs/{name}", content)
    assert fate() == [expected]


@pytest.mark.parametrize("good", ["1.txt 2.txt", "home.txt search.txt"])
def test_what_ordinarily_lies_beside_results_is_harmless(good):
    results(good)
    first = good.partition(".")[0]
    for name in ("README", "README.txt", "bench.rb", "run.sh", "Gemfile.lock", "Rakefile", ".env"):
        write(f"runs/{name}", BACKTRACE)
    for name in ("notes.txt", "meta.json", "server.log", f"{first}.err", "3.png", "3.tar.gz"):
        write(f"runs/{name}", PROSE)
    write("runs/stderr.log", "")
    write("runs/puma.pid", "4242")
    write("runs/bench", "#!/bin/sh\n# Retries on Connection refused\n")
    Path("runs/latest").symlink_to(".")
    assert fate() == []
    (skipped,) = rbstats.load("runs").findings
    assert skipped.code == "files-skipped" and "latest" in skipped.facts["names"]


def test_a_conversion_keeps_the_account(cli):
    results("1.txt 2.txt")
    write("runs/3.txt", BACKTRACE)
    write("runs/4.err", PROSE)
    cli("convert", "runs", "--unit", "ms", "-o", "runs.json")
    assert fate("runs.json") == fate() == ["failed", "files-unread"]
    assert "NoMethodError" in rbstats.load("runs.json").rejected.detail[0]


def test_crashed_runs_do_not_pass_a_gate(cli):
    for number in range(10):
        write(f"before/{number}.txt", f"{10 + number / 100}\n")
        write(f"after/{number}.txt", f"{10.005 + number / 50}\n" if number < 5 else BACKTRACE)
    assert cli("compare", "before", "after", "--unit=ms", "--fail-if-worse=5%").status in (1, 3)


def shared(before, after):
    return len(copies(rbstats.load(after).kept, rbstats.load(before).kept))


def test_the_same_runs_are_seen_on_both_sides(cli):
    results("1.txt 2.txt 3.txt 4.txt 5.txt")
    shutil.copytree("runs", "copy")
    cli("convert", "runs", "-o", "runs.json")
    longer = times_ms("longer.csv", [*TIMES, 10.9])
    assert shared("runs", "runs") == shared("runs", "copy") == shared("runs", "runs.json") == 5
    assert shared(times_ms("a.csv", TIMES), longer) == 5
    batch = rbstats.load("runs")
    assert len(copies(batch.kept, batch.kept)) == 5


def test_values_that_can_repeat_by_chance_are_no_copies():
    for side in "ab":
        for number, time in enumerate([12, 12, 13, 12, 11, 12]):
            write(f"{side}/{number}.txt", f"{time}\n")
    assert shared("a", "b") == 0
    rows = list(enumerate(range(100, 106)))
    counts = table("a.csv", "run,allocations", rows), table("b.csv", "Run,Allocations", rows)
    assert shared(*counts) == 0


def test_a_copy_within_one_input_counts_once():
    times_ms("runs/a.csv", TIMES)
    times_ms("runs/b.csv", TIMES)
    batch = rbstats.load("runs")
    assert len(batch.kept) == 5
    assert "Found 5 runs twice, and counted each once (in b.csv)" in batch.findings[0].sentence


def test_a_copy_that_has_no_file_is_named_by_its_id():
    _, (finding,) = without_copies([Run(id=n, origin=Origin(identity="same")) for n in "12"])
    assert finding.sentence.endswith("(in run 2).")


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("ab/ok.*", "Joined the ab files that share a name, making 1 run."),
        ("k6/ok*.json*", "Counted 1 run once that other files hold too (in ok-summary.json)."),
    ],
)
def test_files_that_describe_one_run_count_once(pattern, words):
    batch = rbstats.load(TOOLS / pattern)
    assert len(batch.kept) == 1 and [each.sentence for each in batch.findings] == [words]


@pytest.mark.parametrize("command", ["compare", "summary", "convert"])
def test_no_secret_in_a_file_is_shown_or_stored(cli, command):
    commands = ["TOKEN=MARKED bin/a", "curl localhost/?sig=MARKED"]
    timed = [
        {"command": each, "mean": 10.4, "times": [time + n for time in TIMES]}
        for n, each in enumerate(commands)
    ]
    write("runs/1.json", json.dumps({"results": timed}))
    write("runs/2.json", "psql postgres://me:MARKED@a-long-name-for-a-host/db: Connection refused")
    write("runs/3.json", "+ psql -q --no-psqlrc postgres://me:MARKED@a-long-name-for-a-host/db")
    write("runs/4.json", '{"address":"0x7f00", "type":"STRING", "value":"MARKED"}\n' * 2)
    outcome = cli(command, "runs", *(["-o", "-"] if command == "convert" else ["--format=json"]))
    assert outcome.status == 0 and "me:M" not in outcome.out
    assert "MARKED" not in outcome.out + outcome.err
