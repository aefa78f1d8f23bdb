"""`bisect`, on repositories whose benchmark reports a simulated time."""

import json
import os
import re
import sys

import pytest
from helpers import needs_ruby, table, write
from repositories import commit, git

import rbstats
from rbstats.recording.recorder import Recorder

QUICKLY = ("--command", "sh bench.sh", "--blocks", "6")
ONLY_SIMULATED = ("--metric", "time")  # The process's real timings move by chance, now and then.


def history(seconds):
    """A commit for each time. One that is None makes the benchmark fail."""
    return [commit(seconds=each or "none", n=str(n)) for n, each in enumerate(seconds)]


def searched(cli, good, bad, *more):
    outcome = cli("bisect", good, bad, *QUICKLY, *more, "--format", "json")
    return outcome.status, json.loads(outcome.out)


def test_it_names_the_commit_and_leaves_the_checkout_alone(cli, commits, tmp_path):
    hashes = history(["1.00"] * 5 + [None] + ["1.00"] * 3 + ["1.30"] * 3)
    write("seconds", "9.99")
    before = git("status", "--porcelain"), git("rev-parse", "HEAD"), git("worktree", "list")
    status, result = searched(
        cli, hashes[0], "HEAD", "--build", f"echo >>{tmp_path}/built$RBSTATS_VARIANT"
    )
    assert (status, result["verdict"], result["culprit"]) == (0, "found", hashes[9])
    assert result["candidates"] == [hashes[9]] and result["probability"] > 0.99
    assert result["comparison"]["baseline"] == hashes[8][:8] and not result["remaining"]
    assert result["comparison"]["ratio"] == pytest.approx(1.3, 0.01)
    assert list(result["skipped"]) == [hashes[5]]
    assert before == (
        git("status", "--porcelain"),
        git("rev-parse", "HEAD"),
        git("worktree", "list"),
    )
    assert {path.read_text() for path in tmp_path.glob("built*")} == {"\n"}


def test_a_flat_range_has_no_change(cli, commits):
    outcome = cli("bisect", history(["1.00"] * 4)[0], "HEAD", *QUICKLY, *ONLY_SIMULATED)
    assert outcome.status == 0 and outcome.out.startswith("No change was found")


def test_ends_too_noisy_to_tell_are_not_called_unchanged(cli, commits):
    hashes = history(["1.00", "$((RBSTATS_BLOCK / 3 % 2 * 8 + 6))e-1"])
    script = """eval "echo '{\\"time\\": '$(cat seconds)'}'" >"$RBSTATS_RESULT\""""
    status, result = searched(cli, hashes[0], "HEAD", "--command", script, *ONLY_SIMULATED)
    assert (status, result["verdict"], result["candidates"]) == (3, "inconclusive", [])


def test_of_two_slow_commits_it_names_one_and_gives_the_command_for_the_other(cli, commits):
    hashes = history(["1.00"] * 2 + ["1.30"] * 4 + ["1.60"] * 2)
    text = cli("bisect", hashes[0], "HEAD", *QUICKLY).out
    first = re.match(r"Commit (\w+) \(Work\) made it worse", text)[1]
    second = searched(cli, *re.search(r"rbstats bisect (\w+) (\w+)", text).groups())[1]["culprit"]
    assert {first, second[:8]} == {hashes[2][:8], hashes[6][:8]} and "rest remains" in text


@pytest.mark.parametrize("build", [[], ["--build", "grep -qv none seconds"]])
def test_a_slow_commit_beside_a_broken_one_is_not_blamed(cli, commits, build):
    hashes = history(["1.00", "1.00", None, "1.30", "1.30"])
    status, result = searched(cli, hashes[0], "HEAD", *build)
    assert (status, result["verdict"], result["culprit"]) == (3, "inconclusive", None)
    assert result["candidates"] == hashes[2:4]


def test_a_commit_that_skips_the_work_is_passed_over(cli, commits):
    hashes = history(["1.00", "1.00", "0.01", "1.00", "1.30"])
    command = "grep -q 0.01 seconds && echo 'Error: no data'; sh bench.sh"
    result = searched(cli, hashes[0], "HEAD", "--command", command)[1]
    assert result["culprit"] == hashes[4] and list(result["skipped"]) == [hashes[2]]


def test_it_finds_a_gain_and_uncommitted_work(commits):
    hashes = history(["1.00", "1.00"])
    write("seconds", "0.50")
    result = rbstats.bisect(hashes[0], ".", command="sh bench.sh", blocks=6, progress=False)
    assert (result.subject, result.followed.verdict) == ("Uncommitted work", "better")
    assert result.to_frame().stage.tolist() == ["ends", "search", "confirm"]


def test_it_follows_first_parents_and_says_how_to_go_into_a_merge(cli, commits):
    git("switch", "--quiet", "main")
    parent = commit(n="1")
    git("merge", "--quiet", "--no-edit", "pr")
    text = cli("bisect", commits[0], "main", *QUICKLY).out
    assert "(Merge branch 'pr') made it worse" in text
    assert f"rbstats bisect {parent[:8]} {commits[1][:8]}" in text


def test_a_gain_on_the_good_ends_own_branch_is_blamed_on_no_commit(cli, commits):
    git("switch", "--quiet", "--create", "release")
    release = commit(seconds="1.00")
    git("switch", "--quiet", "pr")
    commit(n="1")
    outcome = cli("bisect", "release", "pr", *QUICKLY)
    assert outcome.status == 3 and "the change is on the branch of release" in outcome.out
    assert f"rbstats bisect {commits[1][:8]} {release[:8]}" in outcome.out


def test_it_resumes_and_never_replays_a_finished_search(cli, commits, monkeypatch):
    hashes, made = history(["1.00"] * 3 + ["1.30"] * 5), []
    record = Recorder.record

    def interrupted_once(self, block):
        made.append(block)
        for each in record(self, block):
            yield each
            if len(made) == 10:
                raise KeyboardInterrupt

    monkeypatch.setattr(Recorder, "record", interrupted_once)
    assert cli("bisect", hashes[0], "HEAD", *QUICKLY, "-o", "../runs").status == 130
    result = searched(cli, hashes[0], "HEAD", "-o", "../runs")[1]
    blocks = sum(step["blocks"] for step in result["steps"])
    assert result["culprit"] == hashes[3] and len(made) == blocks + 1
    searched(cli, hashes[0], "HEAD", "-o", "../runs")
    assert len(made) == 2 * blocks + 1


def test_bad_ends_are_refused(cli, commits):
    assert "Name the older revision first" in cli("bisect", "pr", "main", *QUICKLY).err
    assert "takes two revisions" in cli("bisect", "main", *QUICKLY).err
    assert "need something to run" in cli("bisect", "main", "pr").err
    history([None])
    outcome = cli("bisect", "main", "pr", *QUICKLY)
    assert outcome.status == 2 and "pr cannot be run" in outcome.err


SERVER = """import sys, time
from http.server import BaseHTTPRequestHandler, HTTPServer
queries, seconds = open("seconds").read().split()

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(float(seconds))
        self.send_response(200)
        self.send_header("Server-Timing", f"queries;count={queries}")
        self.send_header("rbstats-timing", f"queries;count={queries}")
        self.end_headers()

HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


def test_a_count_that_moved_elsewhere_does_not_take_the_blame(commits):
    commit(**{"server.py": SERVER})
    hashes = history(["1 0.001", "2 0.001", "2 0.001", "2 0.012"])
    server = f"{sys.executable} server.py {{port}}"
    result = rbstats.bisect(hashes[0], "HEAD", server=server, blocks=6, requests=8, warmup=1)
    assert result.ends.counts and (result.verdict, result.culprit) == ("found", hashes[3])


def test_it_names_the_method(commits):
    needs_ruby()
    code = "def quick = 1\ndef nap\n  sleep {}\nend\nquick\nnap\n"
    hashes = [commit(**{"a.rb": code.format(x), "n": str(n)}) for n, x in enumerate([0, 0, 0.1])]
    result = rbstats.bisect(hashes[0], "HEAD", command="ruby --disable-gems a.rb", blocks=6)
    assert result.culprit == hashes[2] and result.comparison.causes[0].name.endswith("nap")


def test_history_gives_the_command_for_commits_that_it_never_measured(cli, commits):
    hashes = history(["1.00"] * 32)

    def printed(measured):
        rows = [(x, 1 + (hashes.index(x) > 16) + n % 3 / 100) for n, x in enumerate(measured)]
        return cli("history", table("../h.csv", "commit,time_s", rows), "--repo", os.curdir).out

    assert f"rbstats bisect {hashes[16][:8]} {hashes[18][:8]}" in printed(hashes[::2])
    assert "bisect" not in printed(hashes)
