"""What comparison.md and tables.md say that an exit status means. Every run here is simulated.

analysis/test_claims.py has the evidence for each claim, and recording/ the commands that measure.
"""

import json
import shlex

import numpy as np
import pytest
from helpers import table, times_ms, write

import rbstats
from rbstats.model.findings import catalogue

GATE = ("--fail-if-worse", "5%")
NOISE = np.random.default_rng(0).lognormal(0, 0.004, (14, 8))
DOUBTS = {code: kind.claim for code, kind in catalogue().items() if kind.claim}


def stored(name, row, *, factor=1.0, lost=0, **last):
    """A batch file of eight runs. The first are ``lost``, and the last has some keys more."""
    runs = [
        {"metrics": {"time": {"value": factor * each, "unit": "s"}}, "succeeded": at >= lost}
        for at, each in enumerate(NOISE[row])
    ]
    runs[-1] |= last
    batch = {"format": "rbstats-batch", "version": 1, "name": name, "runs": runs}
    return write(f"{name}.json", json.dumps(batch))


def gated(command, **candidate):
    """The arguments with which a command judges a candidate."""
    if command == "history":
        for build in range(1, 13):
            stored(f"builds/{build}", build, **(candidate if build == 12 else {}))
        return "history", "builds/{build}.json", "--over", "build"
    sides = stored("main", 0), stored("pr", 1, **candidate)
    return command, *sides, *(("-o", "report") if command == "report" else ())


@pytest.mark.parametrize("command", ["compare", "history", "report"])
@pytest.mark.parametrize(
    ("candidate", "status"),
    [({}, 0), ({"factor": 1.3}, 1), ({"lost": 8}, 1), ({"lost": 6}, 1), ({"lost": 1}, 3)],
    ids=str,
)
def test_the_commands_share_one_gate(cli, command, candidate, status):
    assert cli(*gated(command, **candidate), *GATE, "--allow-undecided").status == status


@pytest.mark.parametrize("command", ["compare", "history"])
def test_without_a_gate_even_worse_exits_0(cli, command):
    outcome = cli(*gated(command, factor=1.3))
    assert (outcome.status, "worse" in outcome.out) == (0, True)


@pytest.mark.parametrize("command", ["compare", "history"])
@pytest.mark.parametrize("code", DOUBTS)
def test_one_doubt_about_one_run_stops_a_pass_until_it_is_allowed(cli, command, code):
    arguments = *gated(command, notes=[{"code": code, "finding": "It is so."}]), *GATE
    status = 2 if DOUBTS[code] == "read" else 3
    if (command, code) == ("history", "rows-ambiguous"):  # A point counts once either way.
        status = 0
    other = min(DOUBTS.keys() - {code})
    assert cli(*arguments, "--allow-undecided", "--allow", other).status == status
    assert cli(*arguments, "--allow", code).status == 0


def test_no_waiver_excuses_what_is_surely_beyond_its_limit(cli):
    waivers = "--allow-undecided", "--allow", ",".join(DOUBTS)
    assert cli(*gated("compare", factor=1.3), *GATE, *waivers).status == 1


def test_allow_undecided_can_hide_a_regression_in_the_noise(cli):
    old = np.array([100, 80, 120, 91, 109, 131])
    arguments = "compare", times_ms("a.csv", old), times_ms("b.csv", 1.1 * old), *GATE
    assert (cli(*arguments).status, cli(*arguments, "--allow-undecided").status) == (3, 0)


def sides(header, row, *, new_header=None):
    """Two tables of eight rows. ``row`` gets the side, the row's number and its noise."""
    return [
        table(f"{name}.csv", heading, (row(side, at, x) for at, x in enumerate(NOISE[side])))
        for side, (name, heading) in enumerate({"main": header, "pr": new_header or header}.items())
    ]


def test_any_does_not_cover_memory(cli):
    files = sides("run,time_ms,rss_mb", lambda side, at, x: (at, 100 * x, 200 * x * (1 + side)))
    arguments = "compare", *files, "--fail-if-worse", "any=5%"
    assert cli(*arguments).status == 0
    assert cli(*arguments, "--fail-if-worse", "rss=10%").status == 1


ASKED = {
    "no unit": ("run,time", lambda side, at, x: (at, 100 * x), "--unit ms"),
    "a rough clock": (
        "timestamp,rps",
        lambda side, at, x: (1_767_000_000 + 9000 * side + 60 * at + 9 * (at % 3), 100 * x),
        "--rows runs",
    ),
    "a daily clock": (
        "date,rps",
        lambda side, at, x: (f"2026-0{side + 1}-1{at}", 100 * x),
        "--rows runs",
    ),
    "a test's length": (
        "run,duration_s,score",
        lambda side, at, x: (at, 30 * x, 500 + 20 * at),
        "--column label=score",
    ),
    "rows of warmup": (
        "run,time_ms,phase",
        lambda side, at, x: (at, 100 * x, "timed" if at else "warmup"),
        "--column label=phase",
    ),
    "words of failure": (
        "run,time_ms,remark",
        lambda side, at, x: (at, 100 * x, "Error: refused" * (at == 3)),
        "--column label=remark",
    ),
}


@pytest.mark.parametrize("case", ASKED)
def test_a_gate_asks_about_a_table_that_can_be_read_in_two_ways(cli, case):
    header, row, answer = ASKED[case]
    arguments, (flag, value) = ("compare", *sides(header, row)), shlex.split(answer)
    assert cli(*arguments).status == 0
    cli(*arguments, *GATE, "--allow-undecided").refused("will not guess", flag)
    assert cli(*arguments, *GATE, flag, value).status == 0


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("stated", "bare", "limit"),
    [
        ("mean_ms,p99_ms", "mean_ms,p99", "p99=5%"),
        ("time_ms,rss_mb", "time_ms,rss", "rss=5%"),
        ("time_ms,rss_kb", "time_ms,rss", "rss=5%"),
        ("time_ms,startup_ms", "time_ms,startup", "startup=5%"),
        ("time_s,db_ms", "time_s,db", "db=5%"),
        ("rps,p99_ms", "rps,p99", "p99=5%"),
        ("rps,p99_ms", "rps,p99", "any=5%"),
    ],
)
def test_a_unit_that_was_guessed_on_one_side_decides_no_gate(cli, stated, bare, limit, order):
    old, new = (f"run,{each}" for each in (stated, bare)[::order])
    files = sides(old, lambda side, at, x: (at, 100 * x, 300 * x), new_header=new)
    cli("compare", *files, "--fail-if-worse", limit).refused("will not guess", "heading")


def test_nor_does_one_for_a_column_of_requests(cli):
    header = "run,latency_s,db_runtime"
    files = sides(header, lambda _, at, x: (at // 2, 100 * x, 30 * x), new_header=f"{header}_ms")
    cli("compare", *files, "--fail-if-worse", "db=5%").refused("will not guess", "heading")


def test_a_guessed_unit_that_is_not_gated_stops_nothing(cli):
    files = sides(
        "run,time_ms,rss", lambda _, at, x: (at, 100 * x, x), new_header="run,time_ms,rss_mb"
    )
    assert cli("compare", *files, *GATE).status == 0


def test_a_unit_that_both_sides_lack_cancels_out(cli):
    files = sides("run,time_ms,rss", lambda side, at, x: (at, 100 * x, 300 * x * (1 + side)))
    assert cli("compare", *files, "--fail-if-worse", "rss=5%").status == 1


@pytest.mark.parametrize(
    ("count", "options", "status"), [(100, (), 0), (100, ("--rows", "requests"), 3), (101, (), 3)]
)
def test_up_to_100_bare_numbers_are_runs_and_the_headline_says_so(cli, count, options, status):
    times = np.random.default_rng(0).normal(100, 1, (2, count))
    files = [write(f"{at}.txt", "\n".join(map(str, each))) for at, each in enumerate(times)]
    outcome = cli("compare", *files, "--unit", "ms", *GATE, *options)
    assert outcome.status == status
    assert ("1 run each" if status else "100 runs each") in outcome.words


def test_requests_that_were_sent_as_warmup_and_those_that_are_discarded_add_up():
    run = {"warmup": {"latency": [*range(1, 41)]}, "requests": {"latency": [*range(41, 101)]}}
    path = write("a.json", json.dumps({"format": "rbstats-batch", "version": 1, "runs": [run]}))
    assert rbstats.load(path, warmup=10).requests.latency_s.tolist() == [*range(51, 101)]
