"""Numbers in JSON are read exactly, and anything else is refused by its place."""

import json

import pytest
from helpers import write
from hypothesis import given
from hypothesis import strategies as st

import rbstats
from rbstats.errors import InputError
from rbstats.read.formats.content import joined_timings

SOUND = st.floats(1e-9, 1e9) | st.sampled_from([0, 0.0, 1, 1.0, 25, 10**20, "0.5"])
UNSOUND = st.sampled_from([True, False, None, -0.5, 1e31, 10**400, "ten days", [0.5], {}, "soon"])


@given(st.lists(st.lists(st.floats(1e-9, 1e9), max_size=20) | st.lists(SOUND), max_size=4))
def test_sound_lists_are_read_exactly(lists):
    assert joined_timings(lists, "").tolist() == [float(x) for each in lists for x in each]


@given(st.lists(st.floats(1e-9, 1e9), max_size=20), UNSOUND, st.data())
def test_anything_else_is_refused_by_its_place(values, odd, data):
    at = data.draw(st.integers(0, len(values)))
    values.insert(at, odd)
    with pytest.raises(InputError, match=rf"^times\[1\], item {at + 1}: "):
        joined_timings([[0.5], values], "times")


def nested(depth):
    run = json.dumps({"requests": {"times": [[0.5]]}, "settings": {"a": "NESTED"}})
    return write("a.json", run.replace('"NESTED"', "[" * depth + "]" * depth))


def test_json_is_read_200_deep_and_refused_100_000_deep(cli):
    assert rbstats.load(nested(200)).runs.time.tolist() == [0.5]
    cli("summary", nested(10**5)).refused("nested too deeply")


@pytest.mark.parametrize("depth", [400, 700, 900, 950])
def test_json_near_pythons_limit_is_read_rightly_or_refused_as_deep(depth):
    try:
        assert rbstats.load(nested(depth)).runs.time.tolist() == [0.5]
    except rbstats.RbstatsError as error:
        assert "nested too deeply" in str(error)


def test_a_whole_number_beyond_any_float_is_refused(cli):
    batch = {"format": "rbstats-batch", "version": 1, "runs": [{"started": 10**400}]}
    cli("summary", write("a.json", json.dumps(batch))).refused("a.json")
    experiment = f'blocks = 1\n[[variants]]\nname = "a"\ncommand = "true"\ntimeout = {10**400}\n'
    cli("record", write("a.toml", experiment), "-o", "runs").refused("a.toml")
