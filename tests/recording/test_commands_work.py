"""Two commands that did different work get no verdict, and a recording's gate is the one gate."""

import json
from pathlib import Path

import pytest
from helpers import write

import rbstats


def reports(result):
    return f"echo '{{{result}}}' >{{result}}"


# A little longer in each block, and never the same to the last digit.
STEADY = reports("\"time\": 1.01{block}'$$'")
WARNS = "echo 'a.rb:1: warning: cannot redefine it' >&2"


def gated(cli, old, new, *more):
    gate = ("--fail-if-worse", "5%", "--allow-undecided", "--blocks", "7", "--format", "json")
    outcome = cli("versus", old, new, *gate, "-o", "runs", *more)
    return outcome.status, json.loads(outcome.out)


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("true", reports('"time": 1e-9'), "timed-differently"),
        (STEADY, "true", "timed-differently"),
        (reports('"checksum": "a"'), "true", "checksums-differ"),
        (reports('"checksum": "a"'), reports('"checksum": "b"'), "checksums-differ"),
        ("sleep 0.1", "sleep 9 &", "work-left-running"),
        ("sleep 9 &", "(sleep 90 &)", "work-left-running"),
        ("true", "echo 'the query timed out' >&2", "error-printed"),
        ("echo 'Error: no database'", "true", "error-printed"),
        (WARNS, f"{WARNS}; echo 'error: timed out'", "error-printed"),
        ("./absent-a | cat", "./absent-b | cat", "error-printed"),
    ],
)
def test_different_work_ends_the_recording_without_a_verdict(cli, old, new, code):
    status, result = gated(cli, old, new)
    assert (status, result["comparisons"][0]["verdict"]) == (3, "not-comparable")
    assert result["doubts"][0] == code
    assert [(batch["kept"], batch["rejected"]) for batch in result["batches"]] == [(2, 0)] * 2


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (WARNS, f"{WARNS}; {WARNS} 2"),
        ("true", WARNS),
        ("true", r"printf '***YJIT: Printing statistics***\nfailed_iseq_count: 0\n' >&2"),
        ("true", "echo 'Step 3 of 10, failed: 0' >&2"),
        ("echo 'Could not find a cache' >&2", "echo 'Could not find a cache' >&2; true"),
        ("true", "echo '3 passed, 0 failed, 0 errors; difference falls within error'"),
        ("sleep 9 & true", "sleep 8 & true"),  # They time their own work, so a helper may stay.
    ],
)
def test_harmless_output_and_helpers_pass(cli, old, new):
    status, result = gated(cli, f"{old}; {STEADY}", f"{new}; {STEADY}")
    assert (status, result["gate"]["status"], result["doubts"]) == (0, "passed", [])


def test_a_moment_of_work_in_a_child_is_timed():
    path = write("e.toml", "blocks = 1\nvariants = [{name = 'a', command = 'sleep 0.02 &'}]")
    assert rbstats.record(path, "runs").runs.time[0] >= 0.02


def test_one_command_twice_passes_only_as_a_control(cli):
    status, result = gated(cli, STEADY, STEADY)
    assert (status, result["gate"]["code"]) == (3, "same-revision")
    assert gated(cli, STEADY, STEADY, "--allow", "same-revision")[0] == 0


def test_a_lasting_doubt_stops_a_gate_as_soon_as_it_could_have_failed(cli):
    said = cli("versus", STEADY, STEADY, "--fail-if-worse", "5%", "--blocks", "10").err
    assert "Stopped after 6 of at most 10 blocks, as more could not pass" in said


@pytest.mark.parametrize(
    ("arguments", "needed"),
    [
        (["--fail-if-worse", "5%", "--blocks", "5"], 6),
        (["--fail-if-worse", "any=5%", "--blocks", "4", "--path", "/", "--path", "/posts"], 6),
    ],
)
def test_a_gate_that_could_not_fail_is_refused_before_it_starts(cli, arguments, needed):
    outcome = cli("versus", "touch ran", "true", "--allow-undecided", *arguments, "-o", "runs")
    outcome.refused("no change could fail this gate", f"at least {needed}.")
    assert not list(Path().iterdir())


def test_an_edited_experiment_file_is_kept(cli):
    versus = ("versus", "true a", "true b", "-o", "runs", "--blocks")
    file = Path("runs/.rbstats/experiment.toml")
    assert cli(*versus, 1).status == cli(*versus, 2).status == 0
    assert "blocks = 2" in file.read_text()
    edited = write(file, f"{file.read_text()}# Mine.\n").read_text()
    assert cli(*versus, 3).status == 0 and file.read_text() == edited


def test_a_name_stays_text(cli):
    name = "$(touch ran); touch ran"
    cli("versus", name, "b", "--command", "echo {variant} >>names", "--blocks", "1")
    assert set(Path("names").read_text().splitlines()) == {name, "b"} and not Path("ran").exists()


@pytest.mark.parametrize(
    ("old", "new", "names"),
    [
        ("true old.rb", "true --yjit  new.rb", ["true old.rb", "true --yjit new.rb"]),
        ("A=swordfish true old.rb 1", "A=swordfish true new.rb 1", ["old.rb", "new.rb"]),
        ("true swordfish", "true mackerel", ["baseline", "candidate"]),
        ("true", "true", ["true", "true again"]),
    ],
)
def test_a_side_has_a_short_name(old, new, names):
    assert [batch.name for batch in rbstats.versus(old, new, blocks=1).batches] == names
