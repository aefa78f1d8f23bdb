"""`rbstats record`, against loopback servers that the tests start."""

import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from helpers import ROOT, TOOLS, write

import rbstats
from rbstats.recording.experiment import read_experiment
from rbstats.recording.load import schedule
from rbstats.recording.plan import plan

PYTHON = shlex.quote(sys.executable)
SERVER = f"{PYTHON} {shlex.quote(str(Path(__file__).with_name('server.py')))} {{port}}"
RECORD = ("record", "experiment.toml", "-o", "runs")


def experiment(*variants, blocks=1, top=""):
    tables = "".join(f"[[variants]]\nname = 'v{n}'\n{text}\n" for n, text in enumerate(variants))
    return write("experiment.toml", f"blocks = {blocks}\n{top}\n{tables}")


def server(mode="fine", more="", mix="[{path = '/'}]"):
    return f"server = '''{SERVER} {mode}'''\nrequests = 12\nconcurrency = 2\nmix = {mix}\n{more}"


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def survivors():
    def runs(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [pid for pid in map(int, Path("pids").read_text().split()) if runs(pid)]


def test_a_server_with_a_known_delay(cli):
    mix = "[{path = '/a', weight = 3}, {path = '/b'}]"
    experiment(
        server(more="warmup = 3\ncheck = 'kill -0 {pid}'", mix=mix), blocks=2, top="seeds = [7, 8]"
    )
    outcome = cli(*RECORD)
    assert outcome.status == 0 and "to go" in outcome.err
    batch = rbstats.load("runs")
    assert batch.runs[["block", "seed", "requests"]].to_numpy().tolist() == [
        ["1", "7", 12],
        ["2", "8", 12],
    ]
    assert (batch.requests.latency_s >= 0.02).all() and set(batch.requests.endpoint) == {"/a", "/b"}
    assert (batch.runs.startup > 0).all() and (batch.runs.rss > 2**20).all() and "cpu" in batch.runs
    assert all(
        len(run.measured.warmup) == 3 and run.measured.memory is not None for run in batch.kept
    )
    for run in batch.kept:  # The warmup has drained before the clock starts.
        assert (
            run.measured.warmup.start + run.measured.warmup.latency
        ).max() <= run.requests.start.min() + 2e-6
    assert not any(str(Path.cwd()) in path.read_text() for path in Path("runs").glob("*.json"))
    assert not survivors()


@pytest.mark.parametrize(
    ("variant", "reason", "detail"),
    [
        (server("500s"), "http-5xx", "1 x 500"),
        (server("dies"), "failed", "exited with status 3"),
        (server("never-boots", "boot_timeout = 2"), "failed", "never answered"),
        (server(mix="[{path = '/private'}]"), "unexpected-status", "12 of 12"),
    ],
    ids=["500s", "dies", "never boots", "only login redirects"],
)
def test_a_bad_run_is_saved_as_rejected(cli, variant, reason, detail):
    experiment(variant)
    assert cli(*RECORD).status == 0
    (rejected,) = rbstats.load("runs").rejected.itertuples()
    assert rejected.reason == reason and detail in rejected.detail
    assert not survivors()


def test_cookies_persist_after_a_login(cli):
    login = """login = [
        {path = '/login', capture = {token = 'value="(.*?)"'}},
        {path = '/login', method = 'POST', body = 'token={token}', expect = 302},
    ]"""
    experiment(server(more=login, mix="[{path = '/private'}]"))
    cli(*RECORD)
    assert rbstats.load("runs").requests.status.tolist() == [200] * 12


def test_an_outside_load_tool(cli):
    experiment(
        f"server = '''{SERVER} fine'''\nload = '''cat {shlex.quote(str(TOOLS / 'wrk/ok.txt'))}'''"
    )
    cli(*RECORD)
    runs = rbstats.load("runs").runs
    assert (runs.p50[0], runs.requests[0]) == (pytest.approx(0.0113), 333) and runs.startup[0] > 0


def test_commands(cli):
    result = '{"time": 2, "iterations": [1, 1], "checksum": "%s"}'
    report = f"command = '''echo '{result}' >$RBSTATS_RESULT'''"
    others = (
        "command = 'exit 4'",
        "command = 'sleep 300'\ntimeout = 0.2",
        "command = 'sleep 0.05'",
    )
    experiment(report % "a", *others)
    cli(*RECORD)
    batch = rbstats.load("runs")
    assert batch.rejected.reason.tolist() == ["failed", "failed"]
    assert batch.runs.time[0] == 2 and batch.runs.time[1] >= 0.05 and batch.runs.peak_rss[1] > 0


def test_a_failed_check_stops_before_any_run(cli):
    experiment(
        "command = 'true'", "command = 'true'\nenv = {JIT = 'off'}\ncheck = 'test $JIT = on'"
    )
    outcome = cli(*RECORD)
    assert outcome.status == 2 and "'v1' failed its check" in outcome.err
    assert not list(Path("runs").glob("*.json"))


@pytest.mark.parametrize(
    "how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda s: s.name
)
def test_an_interrupted_recording_leaves_no_process_and_resumes(cli, how):
    experiment(
        server(more="setup = 'test {block} = 1 || test -e go || touch hold'").replace(
            " fine'''", " $(test -e hold && echo never-boots || echo fine)'''"
        ),
        blocks=3,
    )
    start = "import signal as s, sys; s.signal(2, s.default_int_handler)"  # As at a terminal.
    start += "; from rbstats.cli.main import main"
    with subprocess.Popen(
        [sys.executable, "-c", f"{start}; sys.exit(main())", *RECORD]
    ) as recorder:
        wait_until(lambda: Path("pids").exists() and len(Path("pids").read_text().split()) == 4)
        recorder.send_signal(how)
    if how == signal.SIGKILL:
        wait_until(lambda: not survivors())
    assert not survivors()
    (saved,) = Path("runs").glob("*.json")
    before = saved.read_bytes()
    Path("hold").rename("go")
    assert "Resuming: 1 of 3" in cli(*RECORD).err
    assert saved.read_bytes() == before and len(rbstats.load("runs").runs) == 3


def test_another_experiment_cannot_resume_into_the_folder(cli):
    experiment("command = 'true'")
    cli(*RECORD)
    experiment("command = 'false'")
    cli(*RECORD).refused("a different experiment")


def test_blocks_are_mirrored_and_requests_seeded():
    mix = "[{path = '/a'}, {path = '/b'}]"
    read = read_experiment(experiment(*[server(mix=mix)] * 3, blocks=12, top="shuffle_seed = 1"))
    blocks = [tuple(t.variant.name for t in block) for block in plan(read)]
    assert len(set(blocks)) > 3
    for start in range(0, 12, 3):
        places = zip(*blocks[start : start + 3], strict=True)
        assert all(sorted(names) == ["v0", "v1", "v2"] for names in places)
    first, second, _ = read.variants
    assert schedule(first, 1) == schedule(second, 1) != schedule(first, 2)


@pytest.mark.parametrize(
    ("variant", "phrase"),
    [
        ("comand = 'x'", "comand"),
        ("server = 'x'", "mix"),
        ("command = 5", "command"),
        ("= =", "line"),
    ],
)
def test_a_bad_experiment_file(cli, variant, phrase):
    experiment(variant)
    cli(*RECORD).refused("experiment.toml", phrase)


@pytest.mark.parametrize(
    "folder",
    sorted(p.parent for p in (ROOT / "data/studies").glob("*/experiment.toml")),
    ids=lambda p: p.name,
)
def test_each_study_holds_exactly_the_runs_of_its_experiment(folder):
    planned = plan(read_experiment(folder / "experiment.toml"))
    runs = rbstats.load(folder / "runs.json.gz").members
    recorded = sorted((int(run.labels["block"]), run.labels["variant"]) for run in runs)
    assert recorded == sorted((x.block, x.variant.name) for block in planned for x in block)
