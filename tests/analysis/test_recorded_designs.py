"""What `compare` makes of how runs were recorded: turns, stopping rules and provenance."""

import numpy as np
import pytest
from helpers import batch_of, codes, simulation_error

import rbstats
from rbstats.model.run import Design, StoppingRule
from rbstats.stats import signed_rank
from rbstats.stats.sequential import look_level


def recorded(name, values, design, **origin):
    batch = batch_of(name, values, block=range(1, len(values) + 1))
    return batch.with_runs([run.with_origin(design=design, **origin) for run in batch.kept])


def test_runs_of_one_recording_in_turns_are_paired_unasked():
    drift = np.linspace(1, 2, 8)
    turns, other = (Design(recording=name, blocks=8, turn=1) for name in ("one", "another"))
    a = recorded("a", drift, turns)
    assert rbstats.compare(a, recorded("b", drift * 1.03, turns)).verdict == "worse"
    assert rbstats.compare(a, recorded("b", drift * 1.03, other)).verdict == "inconclusive"


def test_a_stopping_rule_widens_the_interval_and_brings_its_gate():
    old, new = np.random.default_rng(0).lognormal([[0], [0.2]], 0.03, (2, 12))
    design = Design(recording="x", blocks=40, until=StoppingRule(alpha=0.01, fail_if_worse=("5%",)))
    sides = recorded("a", old, design), recorded("b", new, design)
    result = rbstats.compare(*sides)
    expected = signed_rank.shift(np.log(new / old), look_level(12, 40, 0.01)).exp()
    assert (result.low, result.high) == pytest.approx((expected.low, expected.high))
    assert (result.alpha, result.gate.status) == (0.01, "failed")
    assert rbstats.compare(*sides, alpha=0.05, fail_if_worse=1).gate.status == "passed"


def test_comparing_after_every_block_keeps_alpha():
    rng, trials, alarms = np.random.default_rng(1), 120, 0
    design = Design(recording="x", blocks=16, until=StoppingRule())
    for old, new in rng.lognormal(0, 0.1, (trials, 2, 16)):
        looks = (
            rbstats.compare(recorded("a", old[:n], design), recorded("b", new[:n], design))
            for n in range(7, 17)
        )
        alarms += any(look.verdict in ("better", "worse") for look in looks)
    assert alarms / trials <= 0.05 + simulation_error(0.05, trials)


@pytest.mark.parametrize(
    ("varied", "a", "b", "noted"),
    [
        (("commit",), {"commit": "1"}, {"commit": "2"}, False),
        (("commit",), {"commit": "1", "ruby": "3.3"}, {"commit": "2", "ruby": "3.4"}, True),
        (("commit",), {"machine": "one"}, {"machine": "two"}, True),
    ],
)
def test_sides_that_differ_in_more_than_was_meant(varied, a, b, noted):
    design = Design(recording="x", blocks=5, varied=varied)
    sides = recorded("a", range(10, 15), design, **a), recorded("b", range(10, 15), design, **b)
    assert ("provenance-differs" in codes(rbstats.compare(*sides))) == noted


def test_a_size_that_was_changed_is_noted():
    a, b = (recorded(name, range(10, 17), Design(recording="x", blocks=6)) for name in "ab")
    b = b.with_runs([*b.kept[:-1], b.kept[-1].with_origin(design=Design(recording="x", blocks=7))])
    assert "size-changed" in codes(rbstats.compare(a, b))
