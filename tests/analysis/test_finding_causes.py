"""The search for causes on simulated traces, and SQL without its values."""

import numpy as np
import pytest
from helpers import simulation_error
from hypothesis import given
from hypothesis import strategies as st

from rbstats.analysis.causes import find_causes
from rbstats.read.formats.trace import Frame, Trace, without_values

SIZES = np.geomspace(2e-5, 3e-3, 60)


def simulated(rng, factors, speed=1.0):
    """Sixty methods with heavy-tailed noise, the smaller the noisier, on a machine that wanders."""

    def side(seconds):
        trace = Trace({"/": 1.0})
        noise = (0.03 + 0.0003 / np.sqrt(SIZES)) * rng.standard_t(5, len(SIZES))
        trace.extents = dict.fromkeys((Frame("a.rb", f"m{n}") for n in range(60)), (1, 1))
        trace.sources["a.rb"] = ["def m; end"]
        trace.nodes["/",] += [0, 0, 1e-3, 0, 0]
        for number, time in enumerate(seconds * np.exp(noise) * rng.lognormal(0, 0.1)):
            trace.nodes["/", Frame("a.rb", f"m{number}")] += [1, 1, time, 100, 0]
        return trace

    return [(side(SIZES), side(SIZES * factors * speed)) for _ in range(4)]


@pytest.mark.parametrize("speed", [1.0, 1.3])
def test_noise_or_a_change_in_everything_seldom_gets_a_cause(speed):
    rng, trials = np.random.default_rng(0), 150
    alarms = sum(bool(find_causes(simulated(rng, 1, speed), 0)) for _ in range(trials))
    assert alarms / trials <= 0.05 + simulation_error(0.05, trials)


def test_a_method_that_adds_two_percent_comes_first_and_its_interval_covers_it():
    rng, added, first, covered = np.random.default_rng(1), 0.02 * SIZES.sum(), 0, 0
    factors = np.where(np.arange(60) == 40, 1 + added / SIZES, 1)
    for _ in range(60):
        cause = next(iter(find_causes(simulated(rng, factors), 1).values()))
        first += cause.name == "m40"
        covered += cause.low < added < cause.high
    assert first == 60 and covered >= 52


@pytest.mark.parametrize(
    ("sql", "shown"),
    [
        (
            'SELECT "t1".* FROM t1 WHERE id IN ($1, $2) LIMIT 5',
            'SELECT "t1".* FROM t1 WHERE id IN (?) LIMIT ?',
        ),
        ("INSERT INTO t VALUES (1, 'a'), (2.5, x'ff') /*id:'7'*/", "INSERT INTO t VALUES (?)"),
        ('a = "t"."b" AND c = "x" AND d IN ("y", "z z")', 'a = "t"."b" AND c = ? AND d IN (?)'),
        ("SELECT $a$ it's $a$, -3", "SELECT ?"),
        (r"SELECT a FROM t WHERE b = 'c\' AND d = 'secret'", "SELECT a FROM t WHERE b = ..."),
    ],
)
def test_sql_loses_its_values(sql, shown):
    assert without_values(sql) == shown


@given(st.lists(st.text("'\\\"`/*$ 1é,", max_size=6), min_size=2, max_size=2), st.booleans())
def test_no_text_in_a_query_survives(around, backslashes):
    text = "planted".join(around)
    quoted = (
        text.replace("\\", "\\\\").replace("'", "\\'") if backslashes else text.replace("'", "''")
    )
    assert "planted" not in without_values(
        f"SELECT \"a\" FROM t WHERE b = '{quoted}' OR c = '{quoted}'"
    )


def test_a_templates_line_is_that_of_its_source():
    file = "app/views/a.html.erb"
    trace = Trace({}, sources={file: ["<% a -%>", "<%= b do -%>", "c", "<%= d %>", "<% e -%>"]})
    assert [trace.line(file, counted) for counted in "1234"] == [1, 2, 4, 5]


@pytest.mark.parametrize(
    ("queries", "ms", "named"),
    [
        (1, [0.5] * 4, []),
        (1, [0.5, 0.5, 9, 0.5], []),
        (1, [3] * 4, ["new", "old"]),
        (3, [0.5, 0.5, 9, 0.5], ["new", "old"]),
    ],
    ids=["moved", "a stall", "slower too", "more queries"],
)
def test_a_query_that_only_moved_is_no_cause(queries, ms, named):
    def side(owner, count, seconds):
        trace = Trace({"/": 1.0}, sources={"a.rb": [f"{owner} has the query"]})
        trace.nodes["/",] += [0, 0, 1e-3, 0, 0]
        for name in ("old", "new"):
            trace.extents[frame := Frame("a.rb", name)] = 1, 1
            trace.nodes["/", frame] += [1, 1, 1e-4, 0, 0]
        trace.nodes["/", Frame("a.rb", owner)] += [0, 0, seconds, 0, count]
        return trace

    blocks = [(side("old", 1, 5e-4), side("new", queries, x / 1000)) for x in ms]
    assert [each.name for each in find_causes(blocks, 0).values()] == named
