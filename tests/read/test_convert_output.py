"""Where `convert` writes, and what it leaves alone."""

import gzip
import json
import os
from pathlib import Path

import pytest
from helpers import times_ms, write


@pytest.mark.parametrize(
    "content",
    [b"a,b\n1,2\n", b'{"format":"mine"}', gzip.compress(b"1", mtime=0), b"\x1f\x8b damaged"],
)
def test_a_file_that_rbstats_did_not_write_is_kept_unless_forced(cli, content):
    runs, keep = times_ms("a.csv", [1, 2]), write("keep.csv", content)
    cli("convert", runs, "-o", keep).refused("keep.csv", "--force")
    assert keep.read_bytes() == content
    assert cli("convert", runs, "-o", keep, "--force").status == 0
    assert len(json.loads(keep.read_bytes())["runs"]) == 2


@pytest.mark.parametrize("name", ["out.json", "out.json.gz"])
def test_an_empty_file_and_an_earlier_conversion_are_replaced(cli, name):
    write(name, "")
    for values in ([1, 2], [1, 2, 3]):
        assert cli("convert", times_ms("a.csv", values), "-o", name).status == 0
    assert cli.json("summary", name)["batches"][0]["kept"] == 3


def test_a_conversion_that_was_edited_is_kept(cli):
    runs = times_ms("a.csv", [1, 2])
    cli("convert", runs, "-o", "out.json")
    edited = write("out.json", Path("out.json").read_text().replace('"a"', '"mine"'))
    cli("convert", runs, "-o", edited).refused("out.json", "--force")
    assert "mine" in edited.read_text()


def test_not_even_force_replaces_an_input(cli):
    runs = times_ms("a.csv", [1, 2])
    cli("convert", runs, "-o", runs, "--force").refused("one of the inputs")


def test_a_pipe_is_refused_without_waiting_on_it(cli):
    os.mkfifo("pipe")
    cli("convert", times_ms("a.csv", [1, 2]), "-o", "pipe").refused("not a regular file")


def test_a_dash_is_stdout(cli):
    outcome = cli("convert", times_ms("a.csv", [1, 2]), times_ms("b.csv", [3, 4]), "-o", "-")
    stored = json.loads(outcome.out)
    assert (stored["name"], len(stored["runs"])) == ("runs", 4) and not Path("-").exists()
