"""`rbstats versus`, on commands and on repositories that the tests make."""

import json
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import write
from repositories import BENCH, commit, git

import rbstats

SERVER = shlex.join([sys.executable, str(Path(__file__).with_name("paced_server.py"))])
QUICK = ("--command", "sh bench.sh", "--blocks", "6")


def state():
    """All that a user could miss."""
    # Not into .git, where a worktree's folder may vanish in mid-walk.
    tops = [p for p in Path().iterdir() if p.name != ".git"]
    files = {p: p.read_bytes() for top in tops for p in (top, *top.rglob("*")) if p.is_file()}
    return (
        files,
        Path(".git/index").read_bytes(),
        git("worktree", "list"),
        git("show-ref", "--head"),
    )


def test_a_slower_revision_fails_the_gate_and_the_users_work_is_untouched(cli, commits):
    write("seconds", "0.50")
    git("add", "seconds")
    write("notes.txt", "untracked")
    before = state()
    outcome = cli("versus", "--git", "main", "HEAD", *QUICK, "--fail-if-worse", "5%")
    assert outcome.status == 1 and "HEAD is worse than main" in outcome.words
    assert f"main is {commits[0][:10]}" in outcome.err and "changes are left out" in outcome.err
    assert state() == before and not list(Path("../tmp").iterdir())


def test_a_dot_is_the_working_tree_and_resumes(commits):
    write("seconds", "0.50")
    write("more.sh", "untracked")
    options = {"git": True, "command": "sh bench.sh", "blocks": 6, "output": "runs"}
    options["setup"] = "echo $RBSTATS_VARIANT $(ls) >>$TMPDIR/../seen"
    index = state()[1:]
    assert rbstats.versus("main", ".", **options).verdict == "better" and state()[1:] == index
    commits_measured = {run.origin.commit for run in rbstats.load("runs").kept}
    assert commits_measured == {commits[0], f"{commits[1]}-dirty"}
    seen = Path("../seen").read_text().splitlines()
    assert len(seen) == 12
    assert set(seen) == {"main bench.sh seconds", "working_tree bench.sh more.sh seconds"}
    Path("runs/01-main-block006.json").unlink()
    assert rbstats.versus("main", ".", **options).verdict == "better"
    assert len(Path("../seen").read_text().splitlines()) == 14
    write("seconds", "2.00")
    assert rbstats.versus("main", ".", **options).verdict == "worse"
    assert rbstats.compare("runs/.rbstats/earlier/1").verdict == "better"


def test_the_same_code_or_another_script_is_noted(commits):
    def codes(*refs):
        result = rbstats.versus(*refs, git=True, command="sh ./bench.sh", blocks=1)
        return {note.code for note in result.notes} & {"same-revision", "benchmark-differs"}

    assert (codes("main", "pr"), codes("pr", "HEAD")) == (set(), {"same-revision"})
    commit(**{"bench.sh": f"{BENCH}# Changed.\n"})
    assert codes("main", "pr") == {"benchmark-differs"}


def test_a_file_that_a_server_names_is_under_test(commits):
    server = f"cat seconds; {SERVER} {{port}} a"
    options = {"git": True, "server": server, "requests": 2, "warmup": 0, "blocks": 1}
    assert rbstats.versus("main", "pr", **options).doubts == []


def test_ignored_files_are_named_and_copied_on_request(cli, commits):
    write(".env", "KEY=1")
    arguments = ("versus", "--git", "main", "pr", "--command", "cat .env", "--blocks", "2")
    failed = cli(*arguments)
    assert failed.status == 2 and "lacks ignored files: .env" in failed.err
    assert "--copy .env" in failed.err and "No such file" in failed.err
    assert "none rejected" in cli(*arguments, "--copy", ".env").words
    assert "inside the repository" in cli(*arguments, "--copy", "../tmp").err


def test_a_folder_within_the_repository(commits, monkeypatch):
    Path("web").mkdir()
    commit(**{"web/run.sh": "true"})
    monkeypatch.chdir("web")
    result = rbstats.versus("HEAD", ".", git=True, command="sh run.sh", blocks=1)
    assert [batch.kept for batch in result.batches] == [1, 1]


@pytest.mark.parametrize("ref", ["main", "origin/main", "HEAD~1"])
def test_a_shallow_clone_gets_a_fetch_command_that_works(cli, commits, monkeypatch, ref):
    git("clone", "--quiet", "--depth=1", Path.cwd().as_uri(), "../shallow")
    monkeypatch.chdir("../shallow")
    arguments = ("versus", "--git", ref, "HEAD", "--command", "true", "--blocks", "1")
    outcome = cli(*arguments)
    outcome.refused(f"no revision {ref!r}", "shallow")
    git(*shlex.split(outcome.err.split("`")[1])[1:], "--quiet")
    assert cli(*arguments).status == 0


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=lambda each: each.name)
def test_no_worktree_outlives_the_recorder(commits, how):
    before, started = state(), Path("../started").resolve()
    start = "import signal as s, sys; s.signal(2, s.default_int_handler)"  # As at a terminal.
    start += "; from rbstats.cli.main import main; sys.exit(main())"
    # While it winds down, it writes into its worktree.
    command = f"trap 'sleep .3; mkdir -p $PWD/log; exit' TERM; touch {started}; sleep 300 & wait"
    arguments = ("versus", "--git", "main", "pr", "--command", command, "-o", "../runs")
    deadline = time.monotonic() + 60
    with subprocess.Popen([sys.executable, "-c", start, *arguments]) as recorder:
        while not started.exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        assert len(git("worktree", "list").splitlines()) == 3
        recorder.send_signal(how)
    while how == signal.SIGKILL and state() != before and time.monotonic() < deadline:
        time.sleep(0.02)
    assert state() == before and not list(Path("../tmp").glob("*/work"))


@pytest.mark.parametrize(
    "sides",
    [
        (f"{SERVER} {{port}} a", f"{SERVER} {{port}} b"),
        ("a", "--server", f"{SERVER} {{port}} {{variant}}", "b", "--path", "a"),
    ],
    ids=["operands", "names"],
)
def test_two_servers_take_turns(cli, sides):
    outcome = cli("versus", *sides, "--blocks", "1", "--requests", "3", "--warmup", "0", "-o", "r")
    runs = rbstats.load("r").kept
    assert outcome.status == 0 and [len(run.requests) for run in runs] == [3, 3]
    assert runs[0].origin.design.turn == 1 and not runs[0].findings
    assert "Nothing was run" in cli("record", "r/.rbstats/experiment.toml", "-o", "r").err


def test_any_text_survives_the_experiment_file(cli):
    old, new = 'echo "é\\" \'x\'" # {y} \t', "true\ntrue"
    outcome = cli("versus", old, new, "--blocks", "1", "--format", "json")
    assert [batch["kept"] for batch in json.loads(outcome.out)["batches"]] == [1, 1]


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["ruby", "a.rb", "ruby", "b.rb"], "in quotes"),
        (["--git", "main", "HEAD"], "--server"),
        (["--server", "a", "--server", "b"], "two sides"),
        (["a", "b", "--server", "{variant}", "--command", "{variant}"], "either a `server`"),
        (["main", "HEAD", "--command", "true"], "Add --git"),
        (["a", "b", "--requests", "5"], "is for servers"),
        (["a", "b", "--copy", ".env"], "without `git`"),
        (["a", "b", "--blocks", "0"], "blocks"),
        (["a", "b", "--allow", "anything"], "anything"),
        (["--git", "a", "b", "--command", "true"], "not a git repository"),
    ],
)
def test_bad_usage(cli, arguments, phrase):
    cli("versus", *arguments).refused(phrase)
