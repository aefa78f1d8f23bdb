"""The Action's step, on a shallow clone and a loopback stand-in for GitHub's API."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from helpers import ROOT, write
from repositories import commit, git

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
BRANCH = "a$(touch${IFS}ran);`touch${IFS}ran`"


@pytest.fixture
def github():
    """Its list of comments gives one to a page."""
    state = SimpleNamespace(comments=[{"id": 0, "body": "Looks good"}], status=200, calls=0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            page = int(self.path.partition("&page=")[2] or 0)
            more = (
                f'<{state.url}/repos/o/r/issues/7/comments?per_page=1&page={page + 1}>; rel="next"'
            )
            self.answer(state.comments[page : page + 1], more * (page + 1 < len(state.comments)))

        def do_POST(self):
            assert self.path == "/repos/o/r/issues/7/comments"
            state.comments.append({"id": len(state.comments), **self.sent()})
            self.answer({})

        def do_PATCH(self):
            state.comments[int(self.path.removeprefix("/repos/o/r/issues/comments/"))] |= (
                self.sent()
            )
            self.answer({})

        def sent(self):
            return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

        def answer(self, value, link=""):
            state.calls += 1
            self.send_response(state.status if self.headers["Authorization"] == "Bearer t" else 401)
            self.send_header("Link", link)
            self.end_headers()
            self.wfile.write(json.dumps(value).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        state.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield state
        server.shutdown()


@pytest.fixture
def job(commits, github, tmp_path):
    """Runs the step on a pull request that takes so many seconds, after main has moved on."""
    python = write(tmp_path / "rbstats/bin/python", f'#!/bin/sh\nexec "{sys.executable}" "$@"')
    python.chmod(0o755)

    def run(seconds, *, fork=False, checkout="merge", **inputs):
        git("switch", "--quiet", "--force-create", BRANCH, commits[0])
        head = commit(seconds=seconds)
        git("switch", "--quiet", "main")
        base = commit(notes=head)
        git("switch", "--quiet", "--force-create", "merge")
        git("merge", "--quiet", "--no-edit", head)
        clone = tmp_path / f"clone-{head}"
        git("clone", "--quiet", "--depth=1", "--branch", checkout, Path.cwd().as_uri(), clone)
        request = {"head": {"sha": head, "ref": BRANCH, "repo": {"id": 1 + fork}}, "number": 7}
        event = {"pull_request": request | {"base": {"sha": base}}, "repository": {"id": 1}}
        given = dict.fromkeys(ACTION["inputs"], "") | {"token": "t", "blocks": "6"}
        env = {
            "RBSTATS_INPUTS": json.dumps(given | {"command": "sh bench.sh"} | inputs),
            "RUNNER_TEMP": tmp_path,
            "GITHUB_EVENT_PATH": write(tmp_path / "event.json", json.dumps(event)),
            "GITHUB_STEP_SUMMARY": write(tmp_path / "summary", ""),
            "GITHUB_OUTPUT": write(tmp_path / "output", ""),
            "GITHUB_API_URL": github.url,
            "GITHUB_REPOSITORY": "o/r",
            "GITHUB_JOB": "speed",
        }
        script = ACTION["runs"]["steps"][-1]["run"]
        ended = subprocess.run(
            ["bash", "-ec", script], cwd=clone, env=os.environ | env, capture_output=True, text=True
        )
        assert (tmp_path / "output").read_text() == f"status={ended.returncode}\n", ended.stderr
        assert not list(tmp_path.rglob("ran"))
        return ended, (tmp_path / "summary").read_text()

    return run


def test_it_gates_and_keeps_one_comment_up_to_date(job, github):
    ended, summary = job("1.50")
    assert ended.returncode == 1 and "pr is worse than base" in summary
    assert [each["body"].endswith(summary) for each in github.comments] == [False, True]
    ended, summary = job("1.01", checkout=BRANCH, **{"fail-if-worse": "5%"})
    assert ended.returncode == 0 and "Gate passed" in summary
    assert [each["body"].endswith(summary) for each in github.comments] == [False, True]


def test_a_fork_gets_the_summary_alone(job, github):
    ended, summary = job("1.50", fork=True, setup='test -z "$RBSTATS_INPUTS"')
    assert (ended.returncode, github.calls) == (1, 0) and "Gate failed" in summary


def test_settings_for_a_server_do_not_leave_a_command_without_a_gate(job, commits):
    git("switch", "--quiet", "main")
    commit(**{"rbstats.toml": "fail_if_worse = '5%'\n[defaults]\nserver = 'false'"})
    assert job("1.50")[0].returncode == 1


def test_an_error_is_told_and_a_refused_comment_changes_nothing(job, github):
    github.status = 403
    ended, summary = job("1.50", build="false")
    assert ended.returncode == 2 and "could not compare" in summary
    assert "::warning::No comment was made" in ended.stdout


def test_no_script_holds_an_expression():
    assert not any("${{" in step["run"] for step in ACTION["runs"]["steps"])
