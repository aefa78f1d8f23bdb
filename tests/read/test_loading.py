"""Inputs, screening and conversion."""

import io
import json
import sys

import pytest
from helpers import BASELINE, DATA, JEMALLOC, codes, table, times_ms, write
from samples import SAMPLES

import rbstats


def statuses(*runs):
    rows = [(n, 1 if code >= 500 else 50, code) for n, run in enumerate(runs, 1) for code in run]
    return table("runs.csv", "run,latency_ms,status", rows)


@pytest.mark.parametrize(
    ("odd", "reason"),
    [
        ([200, 503] * 5, "http-5xx"),
        ([200] * 9 + [520], "http-5xx"),
        ([200] * 9 + [0], "transport-error"),
        ([429] * 10, "mostly-4xx"),
    ],
)
def test_a_bad_run_is_rejected_and_the_rest_carry_on(odd, reason):
    batch = rbstats.load(statuses(*[[200] * 10] * 5, odd))
    assert len(batch.runs) == 5
    assert batch.rejected[["run", "reason"]].to_numpy().tolist() == [["6", reason]]


def test_a_few_4xx_are_noted(cli):
    assert "some-4xx" in codes(cli.json("summary", statuses([200, 200, 404])))


def test_tolerated_failures_lose_their_timings():
    path = statuses([200] * 9 + [500])
    assert rbstats.load(path, max_error_rate=0.1).requests.latency_s.tolist() == [0.05] * 9
    assert rbstats.load(path, max_error_rate=0.09).runs.empty


def test_a_5xx_in_the_warmup_still_rejects():
    assert rbstats.load(statuses([500, 200, 200]), warmup=1).runs.empty


def test_redmines_real_500s(cli):
    outcome = cli("summary", DATA / "redmine/small-pool.csv")
    assert outcome.status == 0
    assert "http-5xx" in outcome.words and "6 x 500" in outcome.words


def test_strays_are_skipped_and_a_damaged_result_is_rejected(cli):
    times_ms("runs/a.csv", [1, 2])
    write("runs/.DS_Store", b"\0\0\0\1Bud1")
    write("runs/README", "What we ran")
    write("runs/cut.json", '{"version": 3, "requests": {"times": [[0.1, ')
    result = cli.json("summary", "runs")
    assert [run["reason"] for run in result["batches"][0]["runs"]] == [None, None, "unreadable"]
    assert "files-skipped" in codes(result)
    cli("summary", "runs/cut.json").refused("cut.json", "line 1")


def test_a_glob_captures_labels(cli):
    for number, name in enumerate(("puma-c4-1", "puma-c16-1", "thin-c4-1")):
        times_ms(f"results/{name}.csv", [number + 1])
    result = cli.json("summary", "results/{server}-c{load}-*.csv", "--by", "server,load")
    assert [batch["name"] for batch in result["batches"]] == ["puma, 4", "puma, 16", "thin, 4"]


def test_a_glob_that_the_shell_expanded_is_noticed(cli):
    files = [
        times_ms(f"{side}/{n}.csv", [n + len(side)]) for side in ("old", "newer") for n in (1, 5)
    ]
    assert "shell-expanded" in codes(cli.json("compare", *files))


def test_standard_input_with_a_name(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"1\n2\n3\n")))
    (batch,) = cli.json("summary", "piped=-")["batches"]
    assert (batch["name"], batch["kept"]) == ("piped", 3)


def without_sources(summary):
    for batch in summary["batches"]:
        for run in batch["runs"]:
            del run["source"]
    return summary


@pytest.mark.parametrize("name", SAMPLES)
def test_convert_round_trips_every_format(cli, name):
    original = write(name, SAMPLES[name])
    assert cli("convert", original, "-o", "out/converted.json").status == 0
    before, after = (
        without_sources(cli.json("summary", p)) for p in (original, "out/converted.json")
    )
    assert before == after


def test_convert_then_compare_gives_the_same_result(cli):
    cli("convert", BASELINE, "-o", "a.json")
    cli("convert", JEMALLOC, "-o", "b.json.gz")
    assert cli.json("compare", "a.json", "b.json.gz") == cli.json("compare", BASELINE, JEMALLOC)


def test_convert_never_changes_an_input(cli):
    path = times_ms("a.csv", [1, 2])
    before = path.read_bytes()
    cli("convert", path, "-o", "./a.csv").refused("one of the inputs")
    assert path.read_bytes() == before


def test_a_newer_batch_file_asks_for_an_upgrade(cli):
    path = write("a.json", json.dumps({"format": "rbstats-batch", "version": 99, "runs": []}))
    cli("summary", path).refused("Upgrade rbstats")
