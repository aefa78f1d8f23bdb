"""Damaged and oversized files give a result or a clear error, and never a traceback."""

import gzip
import json
import random
import re
import subprocess
import sys

import numpy as np
import pytest
from helpers import DATA, write
from hypothesis import given
from hypothesis import strategies as st
from samples import SAMPLES, rsb

import rbstats

EVERY = {**SAMPLES, "batch.json": (DATA / "stored/batch-v1.json").read_bytes()}
NASTY = [
    b"",
    b"-1",
    b"NaN",
    b"1e999",
    b"1e-320",
    b"null",
    b"[]",
    b"{}",
    b'"x"',
    b"9" * 400,
    b"true",
    b"0",
]


def damaged(data, how, dice):
    at = dice.randrange(len(data))
    if how == "cut":
        return data[:at] if dice.random() < 0.7 else data[at:]
    if how == "shuffle":
        lines = data.splitlines(keepends=True)
        keep = dice.randrange(2)
        return b"".join(lines[:keep] + dice.sample(lines[keep:], len(lines[keep:])))
    if how == "corrupt":
        return data[:at] + dice.randbytes(dice.randrange(4)) + data[at + dice.randrange(4) :]
    token = dice.choice(list(re.finditer(rb'"[^"\n]*"|[\w.]+|\[[^][]*\]', data[:3000])))
    return data[: token.start()] + dice.choice(NASTY) + data[token.end() :]


@pytest.mark.parametrize("name", EVERY)
@given(st.sampled_from(["cut", "shuffle", "corrupt", "replace"]), st.integers(0, 2**32))
def test_a_result_or_a_clear_error(name, how, seed):
    path = write(name, damaged(EVERY[name], how, random.Random(seed)))
    try:
        batch = rbstats.load(path)
    except rbstats.RbstatsError as error:
        assert str(error).startswith(name) and len(str(error)) < 900
        return
    assert all(np.isfinite(x.value) for run in batch.members for x in run.metrics.values())
    for analysis in (rbstats.summary, rbstats.memory, lambda b: rbstats.compare(b, b)):
        try:
            result = analysis(batch)
        except rbstats.RbstatsError:
            continue
        assert json.dumps(result.to_dict(), allow_nan=False) and repr(result)


@pytest.mark.parametrize("name", [n for n in EVERY if n.endswith(".json") and n != "k6.json"])
def test_a_json_document_that_stops_short_gives_no_run(name):
    with pytest.raises(rbstats.RbstatsError):
        rbstats.load(write(name, EVERY[name].rstrip()[:-1]))


def capped(*arguments):
    """rbstats, in a process that may use 3 GiB."""
    cap = "import resource as r; r.setrlimit(r.RLIMIT_AS, (3 * 2**30,) * 2)"
    script = f"{cap}; import sys; from rbstats.cli.main import main; sys.exit(main())"
    return subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )


linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")


@linux_only
def test_a_gzip_file_of_4_gib_is_refused():
    outcome = capped("summary", write("huge.gz", gzip.compress(b"1\n" * 2**23) * 256))
    assert outcome.returncode == 2 and "RBSTATS_MAX_FILE_MIB" in outcome.stderr


@linux_only
def test_json_nested_200_000_deep_is_refused():
    outcome = capped("summary", write("deep.json", "[" * 200_000 + "]" * 200_000))
    assert outcome.returncode == 2 and "nested too deeply" in outcome.stderr


@linux_only
def test_a_histogram_of_two_billion_requests_is_summarised():
    outcome = capped(
        "summary", write("a.json", rsb([1000, 10**9, 3000, 10**9])), "--format", "json"
    )
    (run,) = json.loads(outcome.stdout)["batches"][0]["runs"]
    assert (run["requests"], run["metrics"]["p50"]) == (2 * 10**9, 0.002)


@pytest.mark.parametrize(
    "opening", [b"", b"run,time_ms\n1,5\n", b"Completed 200 OK in 5ms\n", b"fps: 1.5\n"]
)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_line_beyond_the_limit_is_refused(cli, monkeypatch, opening, pack):
    monkeypatch.setenv("RBSTATS_MAX_LINE_MIB", "1")
    outcome = cli("summary", write("a.txt", pack(opening + b"x" * 2**21)))
    outcome.refused("a.txt", "longer than 1 MiB", "RBSTATS_MAX_LINE_MIB=4")


def test_json_on_one_line_may_be_sixteen_times_as_long(cli, monkeypatch):
    monkeypatch.setenv("RBSTATS_MAX_LINE_MIB", "1")
    run = {"version": 3, "requests": {"times": [[0.5]]}}
    assert len(rbstats.load(write("a.json", json.dumps(run | {"x": "x" * 2**21}))).kept) == 1
    cli("summary", write("b.json", json.dumps(run | {"x": "x" * 2**24}))).refused("16 MiB")


def test_a_limit_can_be_raised(cli, monkeypatch):
    path = write("a.txt", "1.5\n" * 300_000)
    monkeypatch.setenv("RBSTATS_MAX_FILE_MIB", "1")
    cli("summary", path).refused("RBSTATS_MAX_FILE_MIB=4")
    monkeypatch.setenv("RBSTATS_MAX_FILE_MIB", "4")
    assert cli("summary", path).status == 0


def test_a_nul_byte_in_a_table_is_named(cli):
    cli("summary", write("a.csv", "run,time_ms\n1,5\n2,\x006\n")).refused("a.csv: line 3", "NUL")


def test_a_name_in_another_encoding_is_never_garbled_in_silence(cli):
    rows = "variant,run,time_s\nréférence,1,5\nréférence,2,6\n"
    cli("summary", write("a.csv", rows.encode("latin-1"))).refused("Latin-1", "UTF-8")
    noted = write("b.csv", rows.replace("variant", "comment").encode("latin-1"))
    assert "not-utf-8" in cli("summary", noted).out
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert set(rbstats.load(write("c.csv", rows.encode(encoding))).runs.variant) == {
            "référence"
        }


def test_a_micro_sign_from_windows_is_still_a_unit():
    batch = rbstats.load(write("a.csv", "run,time (µs)\n1,5\n2,6\n".encode("cp1252")))
    assert batch.runs.time.tolist() == [5e-6, 6e-6]


def test_a_gzip_file_that_stops_short(cli):
    packed = gzip.compress(b"Completed 200 OK in 5ms\n" * 50_000)
    cli("summary", write("a.log.gz", packed[:-20])).refused("a.log.gz", "gzip data is damaged")
