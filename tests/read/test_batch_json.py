"""Batch JSON keeps a run whole, and what 0.1.0 stored has the effect that it had."""

import json

import numpy as np
import pytest
from helpers import write

import rbstats
from rbstats.read.formats import batch_json


def stored(**run):
    run.setdefault("metrics", {"time": {"value": 1.5, "unit": "s"}})
    return write("a.json", json.dumps({"format": "rbstats-batch", "version": 1, "runs": [run]}))


def test_sizes_are_stored_with_their_gaps():
    (run,) = rbstats.load(stored(requests={"latency": [1, 2], "size": [600, None]})).members
    np.testing.assert_equal(run.requests.size, [600, np.nan])
    assert json.loads(batch_json.encode("a", [run]))["runs"][0]["requests"]["size"] == [600, None]


def note(code, finding):
    return {"notes": [{"code": code, "finding": finding}]}


@pytest.mark.parametrize(
    ("keys", "claim"),
    [
        (note("unit-assumed", "The timings have no unit, so they were read as seconds."), "read"),
        (note("unit-assumed", "The rss column has no unit, so it was read as bytes."), None),
        (note("unfinished-requests", "k6 dropped 7 iterations."), "accounted"),
        (note("from-a-later-release", "Something."), None),
        ({"ambiguity": "The comma may be a decimal mark. Pass --decimal."}, "read"),
        ({"rows_guessed": "runs"}, None),
        ({"inferred": True, "read_as": "a row is a run"}, None),
    ],
)
def test_the_effect_of_what_was_stored(keys, claim):
    (finding,) = rbstats.load(stored(**keys)).members[0].findings
    assert finding.kind.claim == claim and finding.blocks == bool(claim)


def test_a_unit_cannot_be_given_once_the_numbers_are_stored(cli):
    path = stored(**note("unit-assumed", "The timings have no unit."))
    cli("summary", path, "--unit", "ms").refused("Convert the original files again")


@pytest.mark.parametrize("option", ["--rows runs", 'rows="runs"'])
def test_a_stored_doubt_about_rows_keeps_its_kind(option):
    (finding,) = rbstats.load(stored(ambiguity=f"Pass {option}.")).members[0].findings
    assert finding.code == "rows-ambiguous"


@pytest.mark.parametrize(
    "keys",
    [
        {"tally": {"requests": 5, "http_5xx": -1}},
        {"failed_share": 2},
        {"statuses": {"200": 10**20}},
        {"metrics": {"time": {"value": "nan", "unit": "s"}}},
        {"requests": {"latency": [1], "size": [1, 2]}},
        {"memory": {"time": [1]}},
    ],
)
def test_impossible_values_are_refused_by_their_place(cli, keys):
    cli("summary", stored(**keys)).refused("a.json: runs[0]")
