"""Every command and figure works on what a format holds, or says what is missing."""

import pytest
from helpers import write
from samples import SAMPLES

from rbstats import plot

ONE_OF_EACH_KIND = (
    "rsb.json", "siege-appended.log", "ab-ok.csv", "ab-ok.tsv", "gc_stat.json", "rss.csv",
    "hyperfine-failures.json", "pyperf-suite.json", "small-pool.csv", "rails.log",
)  # fmt: skip
OPTIONS = {"sweep": ("--over", "concurrency")}


@pytest.mark.parametrize("name", ONE_OF_EACH_KIND)
def test_a_result_or_one_line_that_says_why_not(cli, name):
    inputs = [f"{side}={write(name, SAMPLES[name])}" for side in "ab"]
    commands = [[each] for each in ("summary", "compare", "seeds", "warmup", "sweep", "memory")]
    commands += [["plot", "-o", "out.svg", kind] for kind in plot.__all__ if kind != "save"]
    statuses = set()
    for command in commands:
        outcome = cli(*command, *inputs, *OPTIONS.get(command[-1], ()))
        statuses.add(outcome.status)
        if outcome.status:
            outcome.refused()
    assert 0 in statuses
