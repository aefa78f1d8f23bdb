"""Each side runs its own code, Ruby and databases, and old runs never answer for new code."""

import json
import os
import shutil
from pathlib import Path

import pytest
from helpers import needs_ruby, write
from repositories import commit, git

import rbstats
from rbstats.recording.own_code import database_urls

GATE = ("--fail-if-worse", "5%", "--blocks", "6")
RUBY_BENCH = """require "cost"
File.write(ENV["RBSTATS_RESULT"], %({"time": #{COST}#{ENV["RBSTATS_BLOCK"]}}))"""


def test_a_path_into_the_checkout_leads_into_the_revision(cli, commits, monkeypatch):
    Path("../link").symlink_to(Path.cwd())
    monkeypatch.setenv("PWD", str(Path.cwd().with_name("link")))
    monkeypatch.setenv("BUNDLE_GEMFILE", os.path.abspath("seconds"))
    for command in (
        f"cd {Path.cwd()} && sh bench.sh",
        f"cd '{os.environ['PWD']}/' && sh bench.sh",
        'cd "$(dirname "$BUNDLE_GEMFILE")" && sh bench.sh',
    ):
        assert cli("versus", "--git", "main", "pr", "--command", command, *GATE).status == 1


def test_only_ignored_files_are_copied(cli, commits):
    commit(**{"config/seconds": "1.00"})
    commit(**{"config/seconds": "1.50"})
    write("config/.env", "KEY=1")
    write("config/new.rb", "untracked")
    command = "cd config && test -e .env -a ! -e new.rb && sh ../bench.sh"
    arguments = ("versus", "--git", "HEAD~", "HEAD", "--command", command, *GATE, "--copy")
    assert cli(*arguments, "config").status == 1
    refused = cli(*arguments, "config/seconds")
    assert refused.status == 2 and "git tracks config/seconds" in refused.err


@pytest.fixture
def library(commits):
    needs_ruby()
    commit(**{"lib/cost.rb": "COST = '1.00'", "bench.rb": RUBY_BENCH})
    commit(**{"lib/cost.rb": "COST = '1.50'"})
    return "versus", "--git", "HEAD~", "HEAD", *GATE, "--format", "json", "--command"


def test_ruby_that_loads_the_users_checkout_is_an_error(cli, library):
    write("../wrapper.sh", f"exec ruby -I{Path.cwd()}/lib bench.rb")
    outcome = cli(*library, f"sh {Path.cwd().parent}/wrapper.sh")
    assert outcome.status == 2 and "lib/cost.rb from your own checkout" in outcome.err
    assert cli(*library, f"ruby -I{Path.cwd()}/lib bench.rb").status == 1


def test_ruby_that_loads_nothing_of_the_revision_does_not_pass(cli, library):
    installed = shutil.copytree(Path.cwd(), Path.cwd().with_name("installed"))
    outcome = cli(*library, f"ruby -I{installed}/lib {installed}/bench.rb")
    assert (outcome.status, json.loads(outcome.out)["doubts"]) == (3, ["own-code-unseen"])
    assert cli(*library, f"ruby -Ilib {installed}/bench.rb").status == 1


def test_an_app_elsewhere_is_an_error_unless_it_loads_the_revision(cli, library):
    app = "module Rails; def self.root; Dir.pwd; end; end; load 'bench.rb'"
    installed = shutil.copytree(Path.cwd(), Path.cwd().with_name("installed"))
    outcome = cli(*library, f'cd {installed}; ruby -Ilib -e "{app}"')
    assert outcome.status == 2 and "and nothing of its revision" in outcome.err
    assert cli(*library, f'lib=$PWD/lib; cd {installed}; ruby -I"$lib" -e "{app}"').status == 1


def test_a_revision_gets_the_ruby_that_it_names_or_does_not_pass(cli, library, monkeypatch):
    commit(**{".ruby-version": "ruby-9.9.9\n"})
    outcome = cli(*library, "ruby -Ilib bench.rb")
    assert (outcome.status, json.loads(outcome.out)["doubts"]) == (3, ["ruby-not-switched"])
    monkeypatch.setenv("RBENV_ROOT", str(Path.cwd().with_name("rbenv")))
    report = """printf 'ruby 9.9.9 (test)\\0\\0%s\\0\\0\\n' "$PWD/bench.rb" >"$RBSTATS_PROOF" """
    script = f"""#!/bin/sh\n{report}\necho '{{"time": 9}}' >"$RBSTATS_RESULT" """
    write("../rbenv/versions/9.9.9/bin/ruby", script).chmod(0o755)
    outcome = cli(*library, "ruby -Ilib bench.rb")
    assert (outcome.status, json.loads(outcome.out)["doubts"]) == (1, [])


def test_each_side_has_its_own_name_for_each_database():
    names = ("primary: &main", "cache:", "queue: # Jobs", "cable:")
    entries = "".join(f"  {name}\n    <<: *default\n    database: <%= x %>\n\n" for name in names)
    replica = "  queue_replica:\n    <<: *default\n    replica: true"
    write(
        "config/database.yml", f"default:\n  variables:\n    a: 1\nproduction:\n{entries}{replica}"
    )
    urls = database_urls("postgres://me@127.0.0.1/bench?pool=5", "pr", Path.cwd())
    assert {name: url.removeprefix("postgres://me@127.0.0.1/") for name, url in urls.items()} == {
        "DATABASE_URL": "bench_pr?pool=5",
        "PRIMARY_DATABASE_URL": "bench_pr?pool=5",
        "CACHE_DATABASE_URL": "bench_pr_cache?pool=5",
        "QUEUE_DATABASE_URL": "bench_pr_queue?pool=5",
        "CABLE_DATABASE_URL": "bench_pr_cable?pool=5",
        "QUEUE_REPLICA_DATABASE_URL": "bench_pr_queue?pool=5",
    }


def test_the_sides_environments_are_of_one_size(commits):
    git("branch", "a-much-longer-name", "pr")
    command, url = "env | wc -c >>$TMPDIR/../sizes", "postgres://127.0.0.1/bench"
    rbstats.versus("main", "a-much-longer-name", git=True, command=command, database=url, blocks=1)
    assert len(set(Path("../sizes").read_text().split())) == 1


def test_a_finished_recording_never_answers_again(cli, commits):
    """Nothing could tell that this file is part of the build."""
    write("../built", "1.00")
    sides = ("cp ../built seconds; sh bench.sh", "echo 1.00 >seconds; sh bench.sh")[::-1]
    assert cli("versus", *sides, *GATE, "-o", "runs").status == 0
    write("../built", "1.50")
    assert cli("versus", *sides, *GATE, "-o", "runs").status == 1


def test_an_unfinished_recording_does_not_go_on_with_other_code(cli, commits):
    variants = "variants = [{name = 'a', command = 'sh bench.sh'}]"
    record = ("record", write("e.toml", f"blocks = 1\n{variants}"), "-o", "runs")
    versus = ("versus", "sh bench.sh a", "sh bench.sh b", "-o", "others", "--blocks")
    cli(*record), cli(*versus, 2)
    write("e.toml", f"blocks = 2\n{variants}")
    write("lib/more.rb", "new")
    refused, afresh = cli(*record), cli(*versus, 3)
    assert refused.status == 2 and "before a file changed (a: lib/more.rb)" in refused.err
    assert "have been moved" in afresh.err and "Resuming" not in afresh.err


IPS = """echo "Calculating -------------------------------------
                join    1.00$RBSTATS_BLOCK""M (± 1.0%) i/s -      5.000M in   5.000000s
                sort    $(cat seconds)$RBSTATS_BLOCK""M (± 1.0%) i/s -      5.000M in   5.000000s"
"""


def test_a_harnesss_own_results_are_compared_by_name(cli, commits):
    commit(**{"ips.sh": IPS})
    commit(seconds="1.05")
    arguments = ("--command", "sh ips.sh", *GATE, "--format", "json")
    outcome = cli("versus", "--git", "HEAD~", "HEAD", *arguments)
    result = json.loads(outcome.out)
    verdicts = {each["group"]: each["verdict"] for each in result["comparisons"]}
    assert outcome.status == 1 and verdicts == {"join": "equivalent", "sort": "worse"}
    assert result["gate"]["reason"].startswith("throughput of sort is 29.9% worse")


@pytest.mark.parametrize(
    ("new", "code"),
    [("sh ips.sh | grep -v sort", "unmatched-groups"), ("sh ips.sh >/dev/null", None)],
)
def test_a_report_that_is_gone_does_not_pass(cli, commits, new, code):
    write("ips.sh", IPS)
    outcome = cli("versus", "sh ips.sh", new, *GATE, "--allow-undecided", "--format", "json")
    assert outcome.status in (2, 3)
    assert code is None or json.loads(outcome.out)["doubts"] == [code]


def test_a_harness_that_repeats_a_benchmark_gives_one_run_in_each_block():
    results = {"results": [{"command": "a", "times": [3.0, 1.0, 2.0], "exit_codes": [0, 0, 0]}]}
    write("out.json", json.dumps(results))
    rbstats.versus("cat out.json", "cp out.json {result}", blocks=2, output="runs")
    assert rbstats.load("runs").runs.time.tolist() == [2.0] * 4
