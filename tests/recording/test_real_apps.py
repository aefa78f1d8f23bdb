"""Logins, forms, mixes from logs, rbstats.toml, and answers that are not the page."""

import json
import shlex
import sys
from collections import Counter
from pathlib import Path

import pytest
from helpers import contents, write

import rbstats
from rbstats.recording.experiment import step_settings

FORUM = shlex.join([sys.executable, str(Path(__file__).with_name("forum_server.py"))]) + " {port}"
SHORT = ("--requests", "12", "--warmup", "2", "--blocks", "2")
LOGIN = ("--login", "/login", "--field", "user[email]=me", "--field", "user[password]=$PASSWORD")


@pytest.fixture
def seen(monkeypatch, tmp_path_factory):
    path = tmp_path_factory.mktemp("server") / "seen"
    monkeypatch.setenv("SEEN", str(path))
    monkeypatch.setenv("PASSWORD", "planted$ &word")
    return lambda: path.read_text().splitlines()


def sides(old="", new="plain"):
    return f"{FORUM} {old}", f"{FORUM} {new}"


def test_one_command_logs_in_and_posts_a_form(cli, seen):
    post = "POST /posts post[title]=It's a title tags[]=a tags[]='b c'"
    load = ("--path", "/private", "--path", post, "--header", "X-Key: Bearer ${PASSWORD}")
    result = cli.json("versus", *sides(new="gzip"), *LOGIN, *load, *SHORT, "-o", "runs")
    assert result["doubts"] == [] and [batch["kept"] for batch in result["batches"]] == [2, 2]
    requests = rbstats.load("runs").requests
    assert Counter(zip(requests.endpoint, requests.status, strict=True)) == {
        ("/private", 200): 24,
        ("POST /posts", 302): 24,
    }
    assert """POST /posts {'post[title]': ["It's a title"], 'tags[]': ['a', 'b c']}""" in seen()
    assert "GET /private gzip, deflate Bearer planted$ &word" in seen()
    assert not any(b"planted" in content for content in contents("runs").values())


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("posts?a=1", {"path": "/posts?a=1"}),
        ("GET /", {"path": "/"}),
        ("post /a x=1&y=2", {"method": "POST", "form": {"x": ["1"], "y": ["2"]}}),
        ('PATCH /a x="1 y=2" z=', {"method": "PATCH", "form": {"x": ["1 y=2"], "z": [""]}}),
        ("POST /a x=Tom & Jerry", {"form": {"x": ["Tom & Jerry"]}}),
        ("DELETE /a", {"method": "DELETE", "form": {}}),
    ],
)
def test_a_request_as_people_write_it(text, settings):
    assert step_settings(text).items() >= settings.items()


@pytest.mark.parametrize(
    ("habit", "arguments", "phrases"),
    [
        ("ssl", [], ["redirected to https", "X-Forwarded-Proto: https"]),
        ("ssl", LOGIN, ["redirected to https", "X-Forwarded-Proto: https"]),
        ("", ["--path", "/", "--path", "/private"], ["login at /login", "--login /login"]),
        ("", ["--path", "/", "--path", "/404"], ["/404 are answered with status 404"]),
        ("", [*LOGIN[:5], "user[password]=wrong"], ["said 'Invalid email or password.'"]),
        ("home", [*LOGIN[:5], "user[password]=no"], ["said 'Wrong password.'"]),
        ("", [*LOGIN[:3], "email=me"], ["No form", "q, user[email], user[password]"]),
        ("", [*LOGIN[:5], "user[password]=$UNSET"], ["$UNSET, which is not set"]),
        ("", [*LOGIN, "--path", "POST /posts post[body]=a"], ["errors", "Title is blank"]),
        ("", ["--path", "POST /posts post[title]=a"], ["POST /posts are redirected to the login"]),
        ("", ["--login", "/login"], ["--field username=me"]),
    ],
)
def test_what_keeps_a_page_from_being_reached_is_named_at_once(
    cli, seen, habit, arguments, phrases
):
    outcome = cli("versus", *sides(habit, habit), *arguments, "-o", "runs")
    last = outcome.err.splitlines()[-1].lower()
    assert outcome.status == 2 and all(phrase.lower() in last for phrase in phrases), last
    assert "Ctrl-C" not in outcome.err and not list(Path("runs").glob("*.json"))


def test_a_page_that_neither_side_serves_holds_the_gate(cli):
    load = ("--path", "/", "--path", "/a", "--path", "/private")
    assert cli.json("versus", *sides(), *load, *SHORT)["doubts"] == ["page-not-reached"]


@pytest.mark.parametrize(
    ("habit", "code", "phrase"),
    [
        ("json", "types-differ", "On /posts, the answers are application/json in"),
        ("rare", "statuses-differ", "to 2 of 300 requests, such as 204 in place of 200"),
    ],
)
def test_each_answer_is_set_beside_its_twin(habit, code, phrase):
    load = {"path": ["/posts", "/rare"], "requests": 300, "warmup": 2, "progress": False}
    result = rbstats.versus(*sides(new=habit), **load)
    assert (result.verdict, result.doubts) == ("not-comparable", [code])
    assert phrase in result.notes[0].message


def test_counts_show_from_the_first_blocks(cli):
    outcome = cli("versus", *sides(new="n+1"), "--path", "/", "--path", "/posts", *SHORT, "-o", "r")
    for text in (outcome.err, outcome.words):
        assert "/posts makes 24 more queries (26 against 2)" in text
    result = cli.json("compare", "r")["comparisons"][0]
    assert result["verdict"] == "too-few-runs"
    assert result["counts"] == [{"endpoint": "/posts", "name": "queries", "before": 2, "after": 26}]


def rails_lines(method, path, action, status, ms):
    return (
        f'Started {method} "{path}" for 10.0.0.1 at 2026-01-01 00:00:00 +0000\n'
        f"Processing by {action} as HTML\nCompleted {status} OK in {ms}ms (Views: 1.0ms)\n"
    )


def lograge_line(method, path, action, status, ms):
    controller, _, name = action.partition("#")
    return (
        f"method={method} path={path} format=html controller={controller} action={name} "
        f"status={status} duration={ms}.0\n"
    )


@pytest.mark.parametrize("line", [rails_lines, lograge_line])
def test_a_mix_from_a_log(cli, seen, line):
    traffic = [
        (30, "GET", "/posts?page=2", "Posts#index", 200, 50),
        (5, "GET", "/posts/1", "Posts#show", 200, 100),
        (5, "GET", "/posts/404", "Posts#show", 200, 100),
        (50, "GET", "/up", "Health#show", 200, 1),
        (9, "POST", "/posts", "Posts#create", 200, 900),
        (9, "GET", "/logout", "Sessions#destroy", 200, 900),
        (9, "GET", "/broken", "Broken#show", 500, 900),
    ]
    write("production.log", "".join(line(*request) * count for count, *request in traffic))
    load = ("--mix-from", "production.log", "--requests", "40", "--blocks", "1", "--warmup", "4")
    outcome = cli("versus", *sides(), *load, "-o", "runs")
    assert outcome.status == 0 and "cannot serve them: /posts/404\n" in outcome.err
    assert Counter(rbstats.load("runs").requests.endpoint) == {"Posts#index": 60, "Posts#show": 20}
    asked = {request.split()[1] for request in seen()}
    assert asked == {"/", "/posts?page=2", "/posts/1", "/posts/404"}


def test_a_file_that_shows_no_paths_is_refused(cli):
    write("runs.csv", "run,latency_ms\n1,2\n2,3\n")
    outcome = cli("versus", *sides(), "--mix-from", "runs.csv")
    assert outcome.status == 2 and "runs.csv: it shows the path of no GET" in outcome.err


def test_a_trial_chooses_the_requests_and_a_resumed_recording_keeps_them(cli):
    arguments = ("versus", *sides(), "--path", "/", "--path", "/a", "--path", "/b", "-o", "runs")
    assert "Each run will get" in cli(*arguments, "--blocks", "1").err
    assert "Trying" not in cli(*arguments, "--blocks", "2").err
    sizes = rbstats.load("runs").requests.groupby(["run", "endpoint"]).size()
    assert len(sizes) == 12 and sizes.nunique() == 1 and sizes.min() >= 7


def test_settings_stand_once_in_a_file_and_flags_come_first(cli, seen):
    defaults = "path = ['/a', '/b']\nrequests = 4\nwarmup = 0\nheaders = {X-Key = 'stored'}"
    write("rbstats.toml", f"blocks = 1\n[defaults]\nserver = 'unused'\nsetup = 'false'\n{defaults}")
    outcome = cli("versus", *sides(), "--requests", "6", "--header", "X-More: 1", "-o", "runs")
    assert "Settings come from rbstats.toml" in outcome.err
    assert rbstats.load("runs").runs.requests.tolist() == [6, 6]
    assert set(seen()) == {"GET /a gzip, deflate stored", "GET /b gzip, deflate stored"}
    timed = cli("versus", "true a", "true b", "--blocks", "2", "--format", "json")
    assert "rbstats.toml" not in timed.err and "time" in json.dumps(json.loads(timed.out))


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("[defaults]\nsever = 'x'", "unknown key `sever`"),
        ("server = 'x'", "unknown key `server`"),
        ("[[variants]]\nname = 'a'", "no variants"),
    ],
)
def test_a_bad_settings_file(cli, text, phrase):
    write("rbstats.toml", text)
    cli("versus", "true", "false").refused("rbstats.toml", phrase)
