"""Open load on real servers, and `capacity`, whose races run on simulated queues."""

import json
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from helpers import ROOT, write
from repositories import commit

import rbstats
from rbstats.recording import arrivals, ramp
from rbstats.recording.client import Answer
from rbstats.recording.load import Load
from rbstats.recording.process import RunFailedError, Usage

QUEUE = f"{sys.executable} {ROOT}/benchmarks/apps/one_queue.py {{port}}"
BRIEFLY = {"blocks": 1, "warmup": 1, "requests": 60, "progress": False}


def recorded(server, **settings):
    lines = (f"{key} = {json.dumps(value)}" for key, value in settings.items())
    variant = f"[[variants]]\nname = 'a'\nserver = '{QUEUE} {server}'\nmix = ['/']\n"
    path = write("e.toml", f"version = 2\nblocks = 1\n{variant}" + "\n".join(lines))
    return rbstats.record(path, f"runs{time.time_ns()}", progress=False)


def test_requests_arrive_at_seeded_times_whatever_the_server_does():
    quick, slow = (recorded(x, rate=200, requests=100).requests for x in ("0.0001", "0.01"))
    assert slow.start_s.tolist() == pytest.approx(quick.start_s.tolist(), abs=1e-5)
    gaps = np.diff(slow.start_s)
    assert 0.004 < gaps.mean() < 0.006 and 0.8 < gaps.std() / gaps.mean() < 1.25
    # The last waits for all the others: a second of work, which arrived in half a second.
    assert slow.latency_s.max() >= 1 - slow.start_s.iloc[-1]


def test_a_latency_counts_from_when_it_was_due_and_a_late_generator_says_so():
    def ask(_):
        return Answer(now := time.perf_counter() + 0.05, now + 0.001, 200)

    sending = arrivals.Arrivals(1000, seed=1)
    answers = sending.send(range(20), ask, lambda: False, deadline=float("inf"))
    assert min(each.end - each.start for each in answers) > 0.05
    assert [each.key for each in sending.findings()] == ["generator-behind/late"]


def test_a_run_whose_generator_fell_behind_cannot_decide(cli, monkeypatch):
    monkeypatch.setattr(arrivals, "_LAG", 0)
    monkeypatch.setattr(arrivals, "_LAG_SHARE", 0)
    sides = f"{QUEUE} 0.0001", f"{QUEUE} 0.0002"
    result = cli.json(
        "versus", *sides, "--rate", 300, "--requests", 20, "--warmup", 0, "--blocks", 2
    )
    assert result["comparisons"][0]["verdict"] == "not-comparable"
    assert result["doubts"] == ["generator-behind"]


def test_a_hang_leaves_bounded_connections_and_a_failed_run(monkeypatch):
    monkeypatch.setattr(arrivals, "_MOST_OPEN", 30)
    before = psutil.Process().num_fds()
    batch = recorded("0.01 hangs", rate=400, requests=10**5, request_timeout=0.5)
    assert batch.rejected.reason.tolist() == ["failed"]
    assert "30 requests were waiting at once" in batch.rejected.detail[0]
    assert psutil.Process().num_fds() <= before + 2


def test_a_matrix_sets_the_rate_unless_a_placeholder_takes_it():
    own = recorded("0.0001", requests=5, **{"matrix.rate": [100, 200]})
    taken = recorded("0.0001 {rate}", requests=5, **{"matrix.rate": [100]})
    assert [run.measured.fixed_rate for run in (*own.members, *taken.members)] == [
        True,
        True,
        False,
    ]


def test_an_objective_that_an_idle_server_misses_gets_a_plain_answer():
    result = rbstats.capacity(server=f"{QUEUE} 0.01", slo="p90=5ms", warmup=1, progress=False)
    assert result.headline.startswith("The server cannot keep p90 under 5 ms even when idle: its")
    assert (result.batches[0].capacity, result.batches[0].kept) == (0, 1)


@pytest.mark.parametrize("habit", ["refuses", "dies"])
def test_overload_is_a_result(habit, monkeypatch):
    monkeypatch.setattr(ramp, "_WARMING_SECONDS", 0)
    monkeypatch.setattr(ramp, "_FIRST_GUESS", 0.3)
    (server,) = rbstats.capacity(server=f"{QUEUE} 0.004 {habit}", slo="p90=1s", **BRIEFLY).batches
    assert server.rejected == 0 and server.capacity < 250
    assert all(point.rate > server.capacity for point in server.curve if point.errors)
    assert any(point.errors for point in server.curve)


def test_a_server_that_dies_while_it_warms_shows_its_errors(monkeypatch):
    monkeypatch.setattr(ramp, "_FIRST_GUESS", 2)
    result = rbstats.capacity(server=f"{QUEUE} 0.004 dies", slo="p90=1s", **BRIEFLY)
    assert result.batches[0].capacity == 0 and result.batches[0].curve[-1].errors


def test_a_rate_at_which_nothing_was_sent_has_no_percentiles(monkeypatch):
    monkeypatch.setattr(arrivals.Arrivals, "send", lambda *_: [])
    (server,) = rbstats.capacity(server=f"{QUEUE} 0.004", slo="p90=1s", **BRIEFLY).batches
    assert server.capacity == 0 and server.curve[-1].p90 is None


def test_a_server_quicker_than_the_generator_gets_a_lower_bound(monkeypatch):
    monkeypatch.setattr(ramp, "_WARMING_SECONDS", 0.1)
    monkeypatch.setattr(ramp, "_FIRST_GUESS", 0.01)
    send = arrivals.Arrivals.send

    def slowly(self, numbers, ask, _, deadline):
        return send(self, numbers, ask, lambda: time.sleep(0.005), deadline)

    monkeypatch.setattr(arrivals.Arrivals, "send", slowly)
    result = rbstats.capacity(server=f"{QUEUE} 0.0001", slo="p90=80ms", **BRIEFLY)
    assert result.batches[0].high is None and 0 < result.batches[0].capacity < 250
    assert "takes at least" in result.headline and "vegeta" in result.notes[0].message


@pytest.fixture
def simulated(monkeypatch):
    """A server is the words `SECONDS THREADS [BYTES]`: a queue, on a clock that takes no time."""
    boots = []

    @contextmanager
    def booted(context):
        words = context.variant.server.format(**context.values, **context.variant.env)
        words = (context.cwd / "seconds").read_text() + " 1" if words == "file" else words
        seconds, threads, size = [*map(float, words.split()), 5000][:3]
        boots.append(context.variant.name)
        if not threads:
            raise RunFailedError("the server exited with status 1 before it was ready")
        usage = Usage(threads * 2**27, threads * 2**27, None, False)
        server = SimpleNamespace(usage=lambda **_: usage, programs=[], is_stopped=False)
        server.queue = seconds * np.random.default_rng(len(boots)).lognormal(0, 0.01), int(threads)
        server.size = int(size)
        yield server, 1.0

    def send(self, count):
        (seconds, threads), rate = self._server.queue, self._variant.rate
        seed = self.arrivals._dice.getrandbits(32) if rate else 0
        rng, free = np.random.default_rng(seed), [0.0] * threads
        dues = rng.exponential(1 / rate, count).cumsum() if rate else self.elapsed + np.zeros(1)
        for due in dues.tolist():
            free = sorted([*free[1:], end := max(due, free[0]) + seconds])
            answer = Answer(due, end, 200, self._server.size)
            self._sent.append(SimpleNamespace(number=self.done, user=0, answer=answer))
            self._starts.append(due)
            self.elapsed = end

    monkeypatch.setattr(ramp, "booted", booted)
    monkeypatch.setattr(ramp, "_has_drained", lambda *_: True)
    monkeypatch.setattr(Load, "send", send)
    monkeypatch.setattr(Load, "log_in", lambda _: None)
    monkeypatch.setattr("rbstats.recording.folder.secrets.randbits", lambda _: 1)
    return boots


RACE = ("capacity", "--server", "0.05 {threads}", "--slo", "p90=150ms", "--warmup", "0")


def test_a_race_drops_the_slow_and_reports_fresh_boots(cli, simulated):
    result = cli.json(*RACE, "--try", "threads=1,0,2,4", "-o", "runs")
    one, none, two, four = result["batches"]
    assert (result["best"], four["labels"], four["pss"]) == ("threads=4", {"threads": "4"}, 2**29)
    assert [each["may_be_best"] for each in result["batches"]] == [False, False, False, True]
    assert (none["ruled_out"], two["kept"], four["kept"]) == ("failed", 2, 6)
    assert [simulated.count(f"threads={n}") for n in (1, 0, 2, 4)] == [8, 1, 2, 8]
    (fresh,) = result["comparisons"]
    assert (fresh["baseline"], fresh["verdict"]) == ("threads=1", "better")
    assert fresh["ratio"] == pytest.approx(four["capacity"] / one["capacity"], 0.03)
    assert four["low"] < 70 < four["high"]  # By a long simulation of M/D/4.
    assert cli.json("capacity", "runs", "--slo", "p90=150ms") == result
    text = cli("capacity", "runs", "--slo", "p90=150ms").words
    assert text.startswith("4 threads take ") and "with p90 under 150 ms, in 512 MiB" in text


def test_memory_and_other_work_rule_a_setting_out(cli, simulated):
    result = cli.json(*RACE, "--try", "threads=1,2,4", "--max-memory", "300MiB", "--blocks", 2)
    assert (result["best"], result["batches"][2]["ruled_out"]) == ("threads=2", "memory")
    options = {"slo": "p90=150ms", "blocks": 2, "progress": False}
    emptied = rbstats.capacity(server="{WORK}", tries={"WORK": ["0.05 1", "0.02 1 2"]}, **options)
    assert (
        emptied.best == emptied.batches[0].name
        and emptied.comparisons[0].verdict == "not-comparable"
    )


def test_a_race_resumes(cli, simulated, monkeypatch):
    runs = ramp.Ramp.runs

    def interrupted(self, context, guess):
        if len(simulated) == 9 and not Path("once").exists():
            Path("once").touch()
            raise KeyboardInterrupt
        return runs(self, context, guess)

    monkeypatch.setattr(ramp.Ramp, "runs", interrupted)
    write("app/empty", "")
    arguments = (*RACE, "--try", "threads=1,2,4", "-o", "runs")
    assert cli(*arguments).status == 130
    assert cli.json(*arguments)["best"] == "threads=4" and len(simulated) == 6 + 12 + 1


def test_the_gate_judges_capacity(cli, simulated, commits):
    hashes = [commit(seconds=each) for each in ("0.02", "0.020", "0.03")]
    gate = ("--server", "file", "--slo", "p90=150ms", "--fail-if-worse", "any=10%")
    assert cli("capacity", "--git", *hashes[:2], *gate).status == 0
    slower = cli("capacity", "--git", *hashes[1:], *gate)
    assert slower.status == 1 and "less capacity" in slower.words


def test_slips_are_refused_before_any_boot(cli, simulated):
    cli(*RACE, "--try", "workers=1,2").refused("has no {workers}")
    cli(*RACE, "--slo", "p99=300").refused("'p99=300' is no objective", "--slo p90=300ms")
    cli(*RACE, "--max-memory", "512").refused("is no size")
    cli(*RACE, "--fail-if-worse", "5%").refused("a gate needs two sides")
    cli(*RACE, "--try", "threads=1,2", "--fail-if-worse", "p99=5%").refused("but not p99")
    cli(*RACE, "runs.json").refused("is for a server that is to be measured")
    cli("capacity", "--slo", "p90=1s").refused("--server")
    assert not simulated


def test_a_race_has_a_report_and_is_not_pooled_by_compare(cli, simulated):
    result = cli.json(*RACE, "--try", "threads=1,2,4", "-o", "runs")
    assert cli("report", "runs", "--slo", "p90=150ms", "-o", "out").status == 0
    page = Path("out/report.md").read_text()
    assert page.startswith("## 4 threads take") and "(figures/capacity.png)" in page
    assert "rbstats report runs --slo p90=150ms -o report" in page
    rows = Path("out/tables/rates.csv").read_text().splitlines()
    assert len(rows) == 1 + sum(len(each["curve"]) for each in result["batches"])
    for point in (x for each in result["batches"] for x in each["curve"] if x["holds"]):
        assert point["p90"] <= 0.15
    for command in (("compare",), ("report", "-o", "pooled")):
        refused = cli(*command, "runs")
        assert refused.status == 2 and "--slo" in refused.err
