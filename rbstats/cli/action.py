"""The step of ``action.yml``: run ``versus`` on a pull request, and post what it says."""

from __future__ import annotations

import io
import json
import os
import secrets
import sys
from collections.abc import Iterator, Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import requests

from rbstats.cli.main import main, say
from rbstats.errors import RbstatsError
from rbstats.read.git import Repository
from rbstats.recording.settings import stored_settings

_ONE_TO_A_LINE = ("path", "header", "field", "copy", "fail-if-worse", "allow")
_PUMA = "bundle exec puma -e production -b tcp://127.0.0.1:{port}"
_GATES = {"server": "any=5%\nrss=10%\nstartup=25%", "command": "any=5%\npeak_rss=10%"}
_LONGEST_COMMENT = 60_000
_NO_ANSWER = "**rbstats could not compare this change with its base.** The job's log says why.\n"


def run() -> int:
    # The token is taken out of the environment, which the app inherits.
    inputs: dict[str, str] = json.loads(os.environ.pop("RBSTATS_INPUTS"))
    token, folder = inputs.pop("token", ""), inputs.pop("working-directory", ".")
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    request, answer, pause = event.get("pull_request"), io.StringIO(), secrets.token_hex(16)
    print(f"::stop-commands::{pause}", flush=True)  # A commit's subject must not be taken for one.
    try:
        _name_the_sides(request)
        with redirect_stdout(answer):
            status = main(["versus", "--git", "base", "pr", "--format=markdown", *_flags(inputs)])
    except RbstatsError as error:
        say(f"rbstats: {error}")
        status = 2
    print(f"{answer.getvalue()}\n::{pause}::", flush=True)
    text = answer.getvalue() or _NO_ANSWER
    for name, content in (("GITHUB_STEP_SUMMARY", text), ("GITHUB_OUTPUT", f"status={status}\n")):
        with open(os.environ[name], "a", encoding="utf-8") as file:
            file.write(content)
    # A fork's token may not write.
    if token and request and (request["head"]["repo"] or {}).get("id") == event["repository"]["id"]:
        marker = f"<!-- rbstats {os.environ['GITHUB_JOB']} {folder} -->"
        try:
            _comment(token, request["number"], marker, text[:_LONGEST_COMMENT])
        except requests.RequestException as error:
            print(f"::warning::No comment was made ({error}). It needs `pull-requests: write`.")
    return status


def _name_the_sides(request: Mapping[str, Any] | None) -> None:
    """By hash alone. GitHub checks out a trial merge, whose first parent is the base."""
    repository = Repository(".")
    git = repository.git
    header = git("cat-file", "commit", "HEAD").partition("\n\n")[0].splitlines()
    parents = [line.split()[1] for line in header if line.startswith("parent ")]
    if request and parents[1:] != [request["head"]["sha"]]:
        is_shallow = git("rev-parse", "--is-shallow-repository") == "true"
        wanted = request["base"]["sha"], git("rev-parse", "HEAD")
        git("fetch", "--quiet", *["--unshallow"] * is_shallow, "origin", *wanted)
        parents = [git("merge-base", *wanted)]
    if parents and not repository.resolve(parents[:1]):
        git("fetch", "--quiet", "--depth=1", "origin", parents[0])
    git("update-ref", "refs/base", [*parents, "HEAD"][0])
    git("update-ref", "refs/pr", "HEAD")


def _flags(inputs: Mapping[str, str]) -> Iterator[str]:
    """An input comes before rbstats.toml, and that before what suits a usual Rails app."""
    given = {name: value.strip() for name, value in inputs.items() if value.strip()}
    is_command = "command" in (given if "server" in given else given | stored_settings(None)[1])
    kind = "command" if is_command else "server"
    top, defaults = stored_settings(not is_command)
    known = {name.replace("_", "-") for name in (*given, *top, *defaults)}
    usual = {"fail-if-worse": _GATES[kind]} | ({"server": _PUMA} if kind == "server" else {})
    if Path("vendor/bundle").is_dir():  # Where ruby/setup-ruby keeps its cache.
        os.environ.setdefault("BUNDLE_PATH", os.path.abspath("vendor/bundle"))
    if Path("bin/rails").exists():
        os.environ.setdefault("RAILS_ENV", "production")
        os.environ.setdefault("SECRET_KEY_BASE", secrets.token_hex(64))
        assets = " assets:precompile" * Path("app/assets").is_dir()
        usual["build"] = f"bundle install && bin/rails db:prepare{assets}"
        if kind == "server":
            yield "--header=X-Forwarded-Proto: https"  # Or `force_ssl` would redirect.
    for name, value in ({k: v for k, v in usual.items() if k not in known} | given).items():
        lines = value.splitlines() if name in _ONE_TO_A_LINE else [value]
        yield from (f"--{name}={line.strip()}" for line in lines if line.strip())


def _comment(token: str, number: int, marker: str, text: str) -> None:
    """Make one, or bring up to date the one that this job made before."""
    issues = f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}/issues"
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"}

    def call(method: str, url: str, **options: Any) -> requests.Response:
        response = requests.request(method, url, headers=headers, timeout=30, **options)
        response.raise_for_status()
        return response

    method, target = "POST", f"{issues}/{number}/comments"
    page = f"{target}?per_page=100"
    while page and method == "POST":
        listed = call("GET", page)
        for each in (each for each in listed.json() if each["body"].startswith(marker)):
            method, target = "PATCH", f"{issues}/comments/{each['id']}"
        page = listed.links.get("next", {}).get("url", "")
    call(method, target, json={"body": f"{marker}\n{text}"})


if __name__ == "__main__":
    sys.exit(run())
