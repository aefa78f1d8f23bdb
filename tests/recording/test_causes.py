"""Tracing real Ruby for the method, the line and the query, and for a leak."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import contents, needs_ruby, write
from repositories import commit

import rbstats

SERVER = f"ruby {shlex.quote(str(Path(__file__).with_name('small_rack.rb')))}"
APP = """class Post
  def title
    sleep 0.001
    "A title"
  end

  def self.rows
    3.times { yield new }
  end
end

def posts
  SQL.query("SELECT * FROM posts")
  Post.rows do |post|
    post.title
  end
end

APP = lambda do |env|
  env["PATH_INFO"] == "/posts" ? posts : sleep(0.002)
  [200, {}, ["ok"]]
end
"""
QUERY = '  SQL.query("SELECT * FROM posts")\n'
SLOW_QUERY = f"{QUERY}  sleep 0.03\n"
N_PLUS_ONE = "SQL.query(\"SELECT * FROM users WHERE name = 'planted' AND id = #{rand(99)}\")"
LOAD = ("--server", SERVER, "--path", "/", "--path", "/posts", "--requests", "8", "--warmup", "2")


@pytest.fixture
def changed(cli, commits):
    """Compares the app with a copy in which some text is replaced."""
    needs_ruby()
    commit(**{"app.rb": APP})

    def compare(old, new, *more, sides=("HEAD", "."), app=APP):
        assert old in app
        write("app.rb", app.replace(old, new))
        return cli("versus", "--git", *sides, *LOAD, "-o", "../runs", *more)

    return compare


def test_an_n_plus_one_query_is_named_in_every_output(cli, changed):
    more = f"    post.title\n    4.times {{ {N_PLUS_ONE} }}\n"
    outcome = changed("    post.title\n", more, "--fail-if-worse", "5%")
    assert outcome.status == 1
    assert "throughput. The main cause is posts (app.rb:16, changed in working" in outcome.words
    assert "ms more in the average request" in outcome.words
    sql = "SELECT * FROM users WHERE name = ? AND id = ?"
    assert f"  {sql}\n    app.rb:16, 12 more times on /posts\n" in outcome.out

    stored = cli("compare", "../runs", "--format", "json")
    (cause,), (query,) = (
        json.loads(stored.out)["comparisons"][0][k] for k in ("causes", "queries")
    )
    assert cause.items() >= {"name": "posts", "line": 16, "queries": 6, "changed": True}.items()
    assert cause["endpoints"] == ["/posts"] and 0.003 < cause["seconds"] < cause["high"]
    assert query.items() >= {"sql": sql, "file": "app.rb", "line": 16, "count": 6}.items()
    assert f"```\n{sql}\n" in cli("compare", "../runs", "--format", "markdown").out
    cli("report", "../runs", "-o", "../report")
    assert "figures/causes.png" in Path("../report/report.md").read_text()
    (bar,) = rbstats.plot.causes("../runs").containers[0]
    assert bar.get_width() == pytest.approx(1000 * cause["seconds"])
    shared = {path: data for path, data in contents("..").items() if "app" not in path.parts}
    assert not any(b"planted" in data for data in shared.values())
    waiting = rbstats.compare("../runs").metrics
    assert waiting["waiting"].difference > waiting["busy"].difference


def test_a_saving_is_explained_on_request_and_a_caller_is_blamed_for_its_calls(changed):
    change = ("    post.title\n", "    post.title\n    post.title\n")
    outcome = changed(*change, "--explain", sides=(".", "HEAD"))
    assert outcome.status == 0 and "The main saving is in posts (app.rb:" in outcome.words
    assert "Tracing" not in changed(*change, "--blocks", "6", "--no-explain").err


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("def posts\n", "def posts\n  list\nend\n\ndef list\n"),
        (f"  end\nend\n\ndef posts\n{SLOW_QUERY}", f"{SLOW_QUERY}  end\nend\n\ndef posts\n"),
    ],
    ids=["extracted", "moved"],
)
def test_work_that_is_only_in_another_method_is_no_cause(changed, old, new):
    # On a busy machine a short sleep can really take longer on one side, so there is one long one.
    app = APP.replace("sleep 0.001", "").replace("sleep(0.002)", "nil").replace(QUERY, SLOW_QUERY)
    commit(**{"app.rb": app})
    outcome = changed(old, new, "--explain", "--blocks", "1", app=app)
    assert "Tracing found no method of the app that changed." in outcome.words
    assert not rbstats.compare("../runs").queries


def test_a_failure_in_tracing_changes_neither_the_verdict_nor_the_status(changed):
    broken = "  sleep 0.004\n  exit! if ENV['RBSTATS_TRACE']\n  [200"
    outcome = changed("  [200", broken, "--fail-if-worse", "5%")
    assert outcome.status == 1 and "tracing failed, so no cause is known" in outcome.words


def test_pumas_workers_and_threads(commits):
    needs_ruby("puma", "rack")
    commit(**{"app.rb": APP.replace(QUERY, ""), "config.ru": "require './app'; run APP"})
    write("app.rb", APP.replace(QUERY, "  sleep 0.005\n"))
    server = "puma -w 2 -t 4:4 -b tcp://127.0.0.1:{port}"
    options = {"path": "/posts", "requests": 8, "warmup": 2, "blocks": 1, "explain": True}
    result = rbstats.versus("HEAD", ".", git=True, server=server, **options)
    assert [(each.name, each.line) for each in result.causes] == [("posts", 13)]


def test_a_command_and_a_gem_whose_version_differs(commits, tmp_path):
    needs_ruby()
    for version, seconds in (("1.0", 0.01), ("1.1", 0.1)):
        write(tmp_path / f"gems/slow-{version}/slow.rb", f"def slow\n  sleep {seconds}\nend\n")
        lock = f"GEM\n  specs:\n    slow ({version})\n"
        script = (
            f'require "{tmp_path}/gems/slow-#{{File.read("Gemfile.lock")[/[\\d.]{{3}}/]}}/slow"'
        )
        commit(**{"Gemfile.lock": lock, "bench.rb": f"{script}\ndef work\n  slow\nend\nwork\n"})
    result = rbstats.versus("HEAD~", "HEAD", git=True, command="ruby --disable-gems bench.rb")
    assert [(x.name, x.file, x.changed) for x in result.causes] == [("slow", "slow/slow.rb", True)]
    assert result.causes[0].seconds == pytest.approx(0.09, rel=0.3)


def test_what_is_not_ruby_says_so_only_if_asked():
    for explain, expected in ((True, ["not-explained"]), (None, [])):
        result = rbstats.versus("true", "sleep 0.05", blocks=6, explain=explain)
        assert [note.code for note in result.notes if "explain" in note.code] == expected


LEAKING = APP.replace("  [200", '  (Post::SEEN ||= []) << "planted" * 100\n  [200')


def test_a_leak_is_named_by_one_command_and_no_dump_is_left(cli, commits):
    needs_ruby()
    write("app.rb", LEAKING)
    result = cli.json("memory", "--server", SERVER, "--requests", "50", "--warmup", "5")
    (pile,) = result["heap_growth"]["piles"]
    assert (pile["file"], pile["line"], pile["still_growing"]) == ("app.rb", 21, True)
    assert (
        pile["held_by"].startswith("class Post > Array") and 700 < pile["bytes_per_request"] < 900
    )
    assert "planted" not in json.dumps(result) and not list(Path("../tmp").iterdir())
    write("app.rb", APP)
    write("rbstats.toml", f"[defaults]\nserver = '''{SERVER}'''")
    assert cli("memory", "--server", "--requests", "50").out.startswith("nothing piles up")


def test_no_dump_is_left_after_ctrl_c(commits):
    needs_ruby()
    write("app.rb", LEAKING)
    start = "import signal as s, sys; s.signal(2, s.default_int_handler)"  # As at a terminal.
    start += "; from rbstats.cli.main import main; sys.exit(main())"
    command = [sys.executable, "-c", start, "memory", "--server", SERVER, "--requests", "400"]
    deadline = time.monotonic() + 60
    with subprocess.Popen(command) as process:
        while not (dumps := list(Path("../tmp").glob("*/work/dump 1"))):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        assert not os.stat(dumps[0]).st_mode & 0o077
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130 and not list(Path("../tmp").iterdir())
