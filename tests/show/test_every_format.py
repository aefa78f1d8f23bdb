"""Every command and figure works on what a format holds, and otherwise says what is missing."""

import pytest
from helpers import write
from samples import SAMPLES

from rbstats import plot

ANALYSES = ("summary", "compare", "seeds", "warmup", "sweep", "memory", "report")
OPTIONS = {"sweep": ("--over", "concurrency"), "history": ("--over", "concurrency")}

# What each thing that a file may hold is enough for.
RUNS = {"summary", "compare", "seeds", "report", "plot forest", "plot runs"}
PERCENTILES = RUNS | {"plot percentiles", "plot shift"}
TIMINGS = PERCENTILES | {"plot cdf"}
MEMORY = {"summary", "memory", "plot memory"}
MUST_SUCCEED = {
    "rsb.json": TIMINGS | {"plot tail"},
    "siege-appended.log": RUNS | {"sweep", "plot sweep", "plot drift"},
    "ab-ok.csv": PERCENTILES,
    "ab-ok.tsv": TIMINGS | {"plot tail", "plot drift"},
    "gc_stat.json": MEMORY,
    "rss.csv": RUNS | MEMORY,
    "hyperfine-failures.json": TIMINGS | {"plot drift"},
    "pyperf-suite.json": TIMINGS | {"plot tail", "plot drift", "warmup"},
    "small-pool.csv": {"summary", "plot runs"},  # Its one run is rejected.
    "rails.log": TIMINGS | {"plot drift", "warmup", "plot parts"},
}


@pytest.mark.parametrize("name", MUST_SUCCEED)
def test_a_result_or_one_line_that_says_why_not(cli, name):
    inputs = [f"{side}={write(name, SAMPLES[name])}" for side in "ab"]
    for command in (*ANALYSES, *(f"plot {kind}" for kind in plot.__all__ if kind != "save")):
        words = command.split()
        output = {"plot": ("-o", "out.svg"), "report": ("-o", "out")}.get(words[0], ())
        outcome = cli(*words, *inputs, *output, *OPTIONS.get(words[-1], ()))
        if command in MUST_SUCCEED[name]:
            assert outcome.status == 0, f"{command}: {outcome.err}"
        elif outcome.status:
            outcome.refused()
