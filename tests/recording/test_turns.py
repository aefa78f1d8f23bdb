"""Turns, pinning, stopping when decided, and what a run stores of where it came from."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import DATA, write
from hypothesis import given
from hypothesis import strategies as st

import rbstats
from rbstats.model.secrets import mark_of
from rbstats.recording.commands import filled_command

SERVER = shlex.join([sys.executable, str(Path(__file__).with_name("paced_server.py"))])
RECORD = ("record", "experiment.toml", "-o", "runs")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells")


def servers(*habits, blocks=1, more="", requests=12):
    variants = "".join(
        f"[[variants]]\nname = 'v{n}'\nserver = '''{SERVER} {{port}} v{n} {habit}'''\n"
        for n, habit in enumerate(habits)
    )
    defaults = f"turn = 1\nrequests = {requests}\nmix = [{{path = '/a'}}, {{path = '/b'}}]"
    text = f"version = 2\nblocks = {blocks}\n[defaults]\n{defaults}\nenv = {{TURNS = 'turns'}}"
    return write("experiment.toml", f"{text}\n{more}\n{variants}")


def commands(*texts, blocks=1, top=""):
    tables = "".join(f"[[variants]]\nname = 'v{n}'\n{text}\n" for n, text in enumerate(texts))
    return write("experiment.toml", f"blocks = {blocks}\n{top}\n{tables}")


def turns():
    """Each request but those that asked whether a server was ready, in time order."""
    rows = [line.split() for line in Path("turns").read_text().splitlines()]
    found = [
        SimpleNamespace(name=n, path=p, began=float(b), ended=float(e), pid=pid, cores=cores)
        for n, p, b, e, pid, *cores in rows
    ]
    return sorted((each for each in found if each.path != "/"), key=lambda each: each.began)


def test_servers_take_turns_at_the_same_requests():
    batch = rbstats.record(servers("", "", "", blocks=3, more="warmup = 3"), "runs")
    seen = turns()
    assert len(seen) == 135 and len({each.pid for each in seen}) == 9
    assert all(first.ended <= second.began for first, second in pairwise(seen))
    rounds = [seen[n : n + 3] for n in range(0, 135, 3)]
    assert all(len({t.name for t in r}) == 3 and len({t.path for t in r}) == 1 for r in rounds)
    places = Counter((t.name, place) for r in rounds for place, t in enumerate(r))
    assert list(places.values()) == [15] * 9
    for run in batch.kept:
        requests = run.requests
        assert (len(run.measured.warmup), len(requests), run.outcome.answer_size) == (3, 12, 5)
        assert requests.size.tolist() == [5] * 12
        # Its clock leaves out the turns of the other two.
        assert requests.latency.sum() - 1e-4 <= requests.span() < np.ptp(requests.clock) - 0.1
        db, is_a = requests.columns["db"].values, requests.tags["endpoint"] == "/a"
        assert (db[is_a] == 0.004).all() and np.isnan(db[~is_a]).all()
        assert set(requests.columns) == {"db"} and run.labels["concurrency"] == "1"
    assert "3 pairs" in rbstats.compare(batch, where={"variant": ["v0", "v1"]}).headline


@on_linux
def test_work_after_the_answer_is_charged_to_its_own_server():
    plain, deferring = rbstats.record(servers("", "defers"), "runs").kept
    assert deferring.requests.span() > deferring.requests.latency.sum() + 0.1
    assert plain.metrics["throughput"].value > deferring.metrics["throughput"].value


@on_linux
def test_pinned_servers_share_a_core_and_the_recorder_gets_its_own_back():
    before = os.sched_getaffinity(0)
    runs = rbstats.record(servers("", "", more="pin = true", requests=2), "runs").kept
    assert {tuple(each.cores) for each in turns()} == {(str(max(before)),)}
    assert os.sched_getaffinity(0) == before
    assert runs[0].origin.design.pinned == (len(before) > 1)


def test_a_variant_that_fails_costs_only_its_own_run(cli):
    servers("", "dies", "crashes", "")
    outcome = cli(*RECORD)
    batch = rbstats.load("runs")
    assert batch.runs[["variant", "requests"]].to_numpy().tolist() == [["v0", 12], ["v3", 12]]
    died, never_booted = batch.rejected.detail
    assert "status 3 under load" in died and "status 1 before it was ready" in never_booted
    assert outcome.status == 0 and "It said: Boom: no database" in outcome.err


def test_a_hung_server_does_not_hold_up_the_others():
    path = servers("", "hangs")
    path.write_text(f"{path.read_text()}request_timeout = 0.1\n")
    whole, hung = rbstats.record(path, "runs").members
    assert (len(whole.requests), len(hung.requests)) == (12, 3)
    assert "3 requests in a row" in hung.outcome.rejection.clause


@on_linux
def test_pss_counts_shared_pages_once():
    (run,) = rbstats.record(servers("forks", requests=2), "runs").kept
    assert run.metrics["rss"].value > 2**27 > run.metrics["pss"].value > 2**26
    assert [note.code for note in run.findings] == ["shared-memory"]


@on_linux
def test_what_spoils_a_servers_figures_is_noted(monkeypatch):
    monkeypatch.setattr("rbstats.recording.server_run._IDLE_SECONDS", 0.01)
    monkeypatch.setattr(
        "rbstats.recording.workspace.RunContext.ruby_version", lambda *_: "ruby 3.4.1"
    )
    path = servers("spins", "chatty", requests=4, more="probe = true\ngc_stat = '/stat'")
    path.write_text(path.read_text().replace("turn = 1", "turn = 2"))
    spinning, chatty = (
        {each.code for each in run.findings} for run in rbstats.record(path, "runs").kept
    )
    assert spinning >= {"never-idle", "probe-silent", "gc-stat-missing"}
    assert chatty >= {"many-timings", "shared-counters"}


def test_cpu_time_is_absent_where_that_of_children_is_unknown(monkeypatch):
    monkeypatch.setattr(
        "rbstats.recording.process.sys", SimpleNamespace(**{**vars(sys), "platform": "darwin"})
    )
    (run,) = rbstats.record(servers("", requests=2, more="pin = true"), "runs").kept
    assert "rss" in run.metrics and not {"cpu", "pss"} & set(run.metrics)
    assert not run.origin.design.pinned


def test_an_unfinished_block_is_made_again_whole(cli):
    commands(*["command = 'echo {variant} {block} >>made'"] * 2, blocks=2)
    cli(*RECORD)
    Path("runs/02-v1-block002.json").unlink()
    half = Path("runs/01-v0-block002.json").read_bytes()
    assert "Block 2 was interrupted" in cli(*RECORD).err
    assert sorted(Path("made").read_text().splitlines()[4:]) == ["v0 2", "v1 2"]
    assert Path("runs/.rbstats/interrupted/01-v0-block002.json").read_bytes() == half


def test_a_finished_recording_runs_nothing_until_blocks_is_raised(cli):
    commands(*["command = 'echo >>made'"] * 2, blocks=2)
    cli(*RECORD)
    again = cli(*RECORD).err
    assert "Nothing was run" in again and "start afresh" in again
    assert Path("made").stat().st_size == 4
    commands(*["command = 'echo >>made'"] * 2, blocks=3)
    assert "Resuming: 4 of 6" in cli(*RECORD).err and Path("made").stat().st_size == 6
    assert "size-changed" in [note.code for note in rbstats.compare("runs").notes]


def reporting(seconds):
    """A command that reports about this time, a little longer in each block."""
    return f"""command = '''echo '{{"time": {seconds}{{block}}}}' >{{result}}'''"""


@pytest.mark.parametrize(
    ("seconds", "rule", "blocks", "verdict", "gate"),
    [
        ("1.50", "", 8, "worse", None),
        ("1.00", "", 6, "equivalent", None),
        ("1.03", "fail_if_worse = '5%'", 6, "worse", "passed"),
        ("1.50", "fail_if_worse = ['time=0.1']\nalpha = '10%'", 6, "worse", "failed"),
    ],
)
def test_a_recording_stops_when_decided(cli, seconds, rule, blocks, verdict, gate):
    commands(reporting("1.00"), reporting(seconds), blocks=10, top=f"until = 'decided'\n{rule}")
    outcome = cli(*RECORD)
    assert f"Decided after {blocks} of at most 10 blocks" in outcome.err
    assert outcome.status == cli("compare", "runs").status == (gate == "failed")
    result = rbstats.compare("runs")
    assert (result.verdict, result.gate and result.gate.status) == (verdict, gate)
    assert result.batches[0].kept == blocks
    assert ("have been moved to" if gate else "Nothing was run") in cli(*RECORD).err


def test_a_broken_candidate_ends_the_recording_only_if_it_is_the_last(cli):
    top = "until = 'decided'"
    commands(reporting("1.00"), "command = 'false'", reporting("1.50"), blocks=10, top=top)
    assert "Decided after 9 of" in cli(*RECORD).err
    commands(reporting("1.00"), "command = 'false'", blocks=10, top=top)
    assert "v1 gave no usable run in 2 blocks" in cli(*RECORD[:-1], "other").err


def test_check_says_how_long_and_that_the_blocks_are_too_few(cli):
    servers("", "", blocks=5, requests=60_000)
    said = cli(*RECORD, "--check").err
    assert "5 blocks cannot give a verdict" in said and "10 runs, which take about" in said
    assert float(said.split("take about ")[1].split(" hours")[0]) >= 1.6  # 600,000 times 10 ms.
    assert len(turns()) == 40 and not list(Path("runs").glob("*.json"))


def test_check_finds_a_page_that_is_not_there(cli):
    path = servers("")
    path.write_text(path.read_text().replace("{path = '/a'}, {path = '/b'}", "{path = '/missing'}"))
    outcome = cli(*RECORD, "--check")
    assert outcome.status == 2 and "failed its trial run: Requests for /missing are" in outcome.err


@pytest.mark.parametrize(
    ("top", "variants", "phrase"),
    [
        ("version = '1'", ["command = 'x'"], "expected `int`"),
        ("version = 3", ["command = 'x'"], "Upgrade"),
        ("", ["command = 'x'\nturn = 1"], "`turn` does nothing without `mix`"),
        ("", ["command = 'x'\npin = true", "command = 'x'"], "same for all"),
        ("", ["server = 'x'\nmix = [{path = '/'}]\nturn = 1\nconcurrency = 4"], "4 users"),
        ("margin = 0.1", ["command = 'x'"] * 2, 'until = "decided"'),
        ("until = 'decided'", ["command = 'x'"], "a baseline and a candidate"),
        ("until = 'decided'\nalpha = 5", ["command = 'x'"] * 2, "alpha: '5.0'"),
        ("until = 'decided'\nfail_if_worse = 'p99=lots'", ["command = 'x'"] * 2, "not a share"),
    ],
)
def test_a_design_that_cannot_work_is_refused(cli, top, variants, phrase):
    commands(*variants, top=top)
    cli(*RECORD).refused("experiment.toml", phrase)


@pytest.mark.parametrize(
    ("version", "placeholder", "words"),
    [
        (1, "{x}", "<--yjit><a b><$(touch><ran);><`touch><ran`>"),
        (2, "{*x}", "<--yjit><a b><$(touch><ran);><`touch><ran`>"),
        (1, '"{x}"', '<--yjit "a b" $(touch ran); `touch ran`>'),
        (2, "{x}", '<--yjit "a b" $(touch ran); `touch ran`>'),
    ],
)
def test_a_label_is_split_into_words_or_not_but_never_run(cli, version, placeholder, words):
    label = """labels = {x = '--yjit "a b" $(touch ran); `touch ran`'}"""
    variant = f"command = '''printf '<%s>' {placeholder} >words'''\n{label}"
    commands(variant, top=f"version = {version}")
    cli(*RECORD)
    assert Path("words").read_text() == words and not Path("ran").exists()


@given(
    st.sampled_from(["a > b", "3.4 (YJIT)", "a=1&b=2"]) | st.text("a '\"\\$`(){};*#", min_size=1),
    st.sampled_from(
        ["{x}", "'{x}'", '"{x}"', '"$(printf %s {x})"', '"`printf %s {x}`"', "''{x}\"\""]
    ),
    st.sampled_from(["", "# It's {x}.\n"]),
)
def test_a_label_stays_one_word_however_it_is_quoted(label, template, comment):
    command = filled_command(f"{comment}printf '<%s>' {template}", {"x": label})
    assert subprocess.check_output(["/bin/sh", "-c", command], text=True) == f"<{label}>"


def test_a_run_says_where_it_came_from():
    typed = "PGPASSWORD=hunter2 true {n} {port} --password swordfish pg://me:hunter2@db"
    path = commands(f"command = '{typed}'\nlabels = {{n = 3}}")
    origin = rbstats.record(path, "runs").kept[0].origin
    # The digits are those of the URL without its password.
    assert (
        origin.command == f"PGPASSWORD=*** true 3 {{port}} --password *** {mark_of('pg://***@db')}"
    )
    assert "core" in origin.machine
    assert (origin.ruby, origin.commit, origin.design.blocks) == ("", "", 1)


def test_a_partial_recording_of_version_1_resumes(cli):
    commands("command = 'true'", blocks=2)
    stored = '{"blocks":2,"seeds":[1],"shuffle_seed":1,"variants":[{"name":"v0","command":"true"}]}'
    Path("runs/.rbstats").mkdir(parents=True)
    write("runs/.rbstats/experiment.json", stored)
    shutil.copy(DATA / "stored/batch-v1.json", "runs/01-v0-block001.json")
    assert "Resuming: 1 of 2" in cli(*RECORD).err and Path("runs/01-v0-block002.json").exists()


def test_a_notebook_shows_one_panel(monkeypatch, capsys):
    panels = []

    def display(content, **_):
        panels.append([content])
        return SimpleNamespace(update=lambda content, raw: panels[-1].append(content))

    shell = SimpleNamespace(kernel=True)
    ipython = SimpleNamespace(get_ipython=lambda: shell, display=SimpleNamespace(display=display))
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    rbstats.record(
        write("e.toml", "blocks = 2\nvariants = [{name = '<b>', command = 'true'}]"), "r"
    )
    (panel,) = panels
    assert '<progress value="1.000">' in panel[-1]["text/html"] and not capsys.readouterr().err
    assert "[block 2] &lt;b&gt;" in panel[-1]["text/html"]


@pytest.mark.parametrize(("gate", "together"), [("5%", True), ("startup=20%", False)])
def test_servers_boot_together_unless_a_boot_is_judged(gate, together):
    boot = "echo began >>boots; sleep 0.5; echo ended >>boots"
    path = servers("", "", blocks=6, requests=2)
    text = path.read_text().replace(SERVER, f"[ {{block}} = 1 ] && {{ {boot}; }}; {SERVER}")
    path.write_text(f"until = 'decided'\nfail_if_worse = '{gate}'\n{text}")
    runs = rbstats.record(path, "runs")
    assert Path("boots").read_text().split()[1] == ("began" if together else "ended")
    doubts = rbstats.compare(runs, fail_if_worse="startup=20%").doubts
    assert ("boots-competed" in doubts) == together


def test_the_order_is_fresh_for_each_folder_and_kept_for_resuming():
    path = commands(*["command = 'true'"] * 2, blocks=1)
    for folder in "aab":
        rbstats.record(path, folder)
    a, b = (json.loads(Path(x, ".rbstats/experiment.json").read_text()) for x in "ab")
    assert a["shuffle_seed"] != b["shuffle_seed"]
    runs = rbstats.record(commands(*["command = 'true'"] * 2, blocks=2), "a").kept
    assert len({(run.labels["variant"], run.origin.design.position) for run in runs}) == 4


def test_a_library_for_macos_is_set_within_the_shell():
    command = "command = 'cat /proc/$$/cmdline >line; echo $DYLD_INSERT_LIBRARIES >value'"
    if sys.platform != "linux":
        command = command.replace("cat /proc/$$/cmdline", "ps -o args= $$")
    rbstats.record(commands(f"{command}\nenv = {{DYLD_INSERT_LIBRARIES = 'a b'}}"), "runs")
    assert "export DYLD_INSERT_LIBRARIES='a b';" in Path("line").read_text()
    assert Path("value").read_text() == "a b\n"
