"""In every format that can show it, no damage passes the gate, and nothing harmless stops it.

Every run here is simulated.
"""

import json
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import write
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

PAGES = {"/": (40, 9000), "/posts": (90, 30000), "/login": (25, 4000), "/feed.json": (60, 6000)}
RUNS = 8


def simulated(rng, side):
    """A frame of requests for each run, from four users."""
    runs = []
    for run in range(RUNS):
        page = np.tile(list(PAGES), 20)
        ms = np.array([PAGES[each][0] for each in page]) * rng.lognormal(0, 0.02, len(page))
        size = np.array([PAGES[each][1] for each in page]) + rng.integers(0, 30, len(page))
        began = 1_767_000_000 + 600 * run + 300 * side
        columns = {"page": page, "ms": ms * rng.lognormal(0, 0.002), "size": size, "status": 200}
        runs.append(pd.DataFrame({**columns, "users": 4, "began": began, "crashed": False}))
    return runs


def timed(run):
    return run.assign(
        at=run.began + (run.ms.cumsum() - run.ms) / 1000, user=run.index % run.users + 1
    ).itertuples()


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds")


def request_table(run):
    rows = (f"{r.page},{r.ms:.4f},{r.status},{r.size},{r.user}" for r in timed(run))
    return ["endpoint,latency_ms,status,bytes,thread", *rows]


def jmeter(run):
    rows = (
        f"{r.at * 1000:.0f},{r.ms * 10:.0f},{r.page},{r.status},Group 1-{r.user},"
        f"{str(r.status < 400).lower()},{r.size}"
        for r in timed(run)
    )
    return ["timeStamp,elapsed,label,responseCode,threadName,success,bytes", *rows]


def hey(run):
    rows = (f"{r.ms / 1000:.4f},0,0,0,0,0,{r.status},{r.at - r.began:.4f}" for r in timed(run))
    columns = "DNS+dialup,DNS,Request-write,Response-delay,Response-read,status-code,offset"
    return [f"response-time,{columns}", *rows]


def vegeta(run):
    return [
        json.dumps(
            {
                "attack": "",
                "seq": r.Index,
                "code": r.status,
                "timestamp": stamp(r.began + r.Index / 5),
                "latency": round(r.ms * 1e6),
                "bytes_out": 0,
                "bytes_in": r.size,
                "error": "",
                "method": "GET",
                "url": f"http://app.test{r.page}",
            }
        )
        for r in timed(run)
    ]


def router_log(run):
    return [
        f'{stamp(r.began + r.Index)} heroku[router]: at=info method=GET path="{r.page}" dyno=web.1 '
        f"connect=0ms service={r.ms * 10:.0f}ms status={r.status} bytes={r.size}"
        for r in timed(run)
    ]


def wrk(run):
    rate, failed = 4000 / run.ms.mean(), 10 * int((run.status >= 400).sum())
    return [
        "Running 10s test @ http://app.test/",
        f"  2 threads and {run.users[0]} connections",
        "  Thread Stats   Avg      Stdev     Max   +/- Stdev",
        f"    Latency    {run.ms.mean():.2f}ms    1.47ms  913.24ms   80.00%",
        "    Req/Sec    40.00     10.00    90.00     70.00%",
        f"  {rate * 10:.0f} requests in 10.00s, {rate * run['size'].mean() / 102.4:.2f}KB read",
        *([f"  Non-2xx or 3xx responses: {failed}"] if failed else []),
        f"Requests/sec: {rate:.2f}",
        f"Transfer/sec: {rate * run['size'].mean() / 1024:.2f}KB",
    ]


def benchmark_ips(run):
    rates = 1000 / run.groupby("page", sort=False).ms.mean()
    reports = [
        {"name": page, "central_tendency": ips, "ips": ips, "error": 0.1, "stddev": 0.1}
        | {"microseconds": 5e6, "iterations": round(5 * ips), "cycles": 1}
        for page, ips in rates.items()
    ]
    return [json.dumps(reports)]


def a_file_a_run(lines_of, suffix):
    def save(folder, runs, spell):
        for name, run in runs.items():
            lines = BACKTRACE if run.crashed[0] else spell(lines_of(run))
            write(folder / f"{name}.{suffix}", "\n".join(lines) + "\n")

    return save


def hyperfine(folder, runs, spell):
    results = [
        {
            "command": f"fetch {page}",
            "times": [run.ms[run.page == page].mean() / 1000 for run in runs.values()],
            "exit_codes": [int(r.crashed[0] or (r.status >= 500).any()) for r in runs.values()],
        }
        for page in PAGES
        if all((run.page == page).any() for run in runs.values())
    ]
    write(folder / "results.json", json.dumps({"results": results}))


def run_table(folder, runs, spell):
    rows = (
        f"{name},{page},{'' if run.crashed[0] else f'{own.ms.mean():.4f}'},"
        f"{(own.status >= 500).sum()},{run.users[0]}"
        for name, run in runs.items()
        for page, own in run.groupby("page")
    )
    write(
        folder / "runs.csv", "\n".join(spell(["run,benchmark,time_ms,errors,concurrency", *rows]))
    )


BACKTRACE = [
    "/app/bench.rb:12:in `run': undefined method `each' for nil (NoMethodError)",
    "\tfrom /app/bench.rb:40:in `<main>'",
]
EVERY = {"errors", "redirects", "emptied", "lost", "crashed", "missing", "load", "unit"}
FORMATS = {
    "request table": (a_file_a_run(request_table, "csv"), EVERY),
    "jmeter": (a_file_a_run(jmeter, "jtl"), EVERY),
    "vegeta": (a_file_a_run(vegeta, "json"), EVERY - {"load"}),
    "router log": (a_file_a_run(router_log, "log"), EVERY - {"load"}),
    "hey": (a_file_a_run(hey, "csv"), EVERY - {"emptied", "missing", "load"}),
    "wrk": (a_file_a_run(wrk, "txt"), {"errors", "lost", "crashed", "load", "unit"}),
    "benchmark-ips": (a_file_a_run(benchmark_ips, "json"), {"lost", "crashed", "missing", "unit"}),
    "hyperfine": (hyperfine, {"errors", "crashed", "missing", "unit"}),
    "run table": (run_table, EVERY - {"redirects", "emptied"}),
}


def damaged(runs, damage, page, count):
    """The damage reaches ``count`` runs, and one page where it is of a page."""

    def on_the_page(run, **values):
        return run.assign(**{k: run[k].mask(run.page == page, v) for k, v in values.items()})

    change = {
        "errors": lambda run: on_the_page(run, status=503),
        "redirects": lambda run: on_the_page(run, status=302),
        "emptied": lambda run: on_the_page(run, size=2),
        "lost": lambda run: None,
        "crashed": lambda run: run.assign(crashed=True),
        "missing": lambda run: run[run.page != page].reset_index(drop=True),
        "load": lambda run: run.assign(users=16),
        "unit": lambda run: run.assign(ms=run.ms / 1000),
    }[damage]
    count = RUNS if damage in ("missing", "load", "unit") else count
    return [run for run in (*map(change, runs[:count]), *runs[count:]) if run is not None]


def saved(kind, sides, names=range(RUNS), spell=lambda lines: lines):
    folder = Path(tempfile.mkdtemp(dir="."))
    for side, runs in zip(("main", "pr"), sides, strict=True):
        named = sorted(zip(names, runs, strict=False), key=lambda pair: pair[0])
        FORMATS[kind][0](folder / side, dict(named), spell)
    return folder / "main", folder / "pr"


def sound_sides(seed):
    rng = np.random.default_rng(seed)
    return simulated(rng, 0), simulated(rng, 1)


FEW = settings(max_examples=settings.default.max_examples // 20, phases=[Phase.generate])
SEEDS = st.integers(0, 10**6)
LIMITS = st.sampled_from(["5%", "any=5%"])


@pytest.mark.parametrize(
    ("kind", "damage"),
    [(kind, each) for kind, (_, shown) in FORMATS.items() for each in sorted(shown)],
)
@FEW
@given(seed=SEEDS, page=st.sampled_from(list(PAGES)), count=st.integers(1, RUNS - 1), limit=LIMITS)
def test_no_damage_passes(cli, kind, damage, seed, page, count, limit):
    old, new = sound_sides(seed)
    gated = ("compare", *saved(kind, (old, damaged(new, damage, page, count))), "--fail-if-worse")
    assert cli(*gated, limit).status != 0
    assert cli(*gated, limit, "--allow-undecided").status != 0


@pytest.mark.parametrize("kind", FORMATS)
@FEW
@given(
    seed=SEEDS,
    limit=LIMITS,
    names=st.permutations(range(RUNS)),
    case=st.sampled_from([str.upper, str.title]),
    separator=st.sampled_from(";\t,"),
    more_bytes=st.integers(1, 40),
)
def test_nothing_harmless_changes_the_result(
    cli, kind, seed, limit, names, case, separator, more_bytes
):
    def result(inputs):
        found = cli.json("compare", *inputs, "--fail-if-worse", limit)
        figures = {each["group"]: (each["verdict"], each["ratio"]) for each in found["comparisons"]}
        return found["gate"]["status"], found["doubts"], figures

    def respelled(lines):
        if "table" not in kind:
            return lines
        return [line.replace(",", separator) for line in (case(lines[0]), *lines[1:])]

    old, new = sound_sides(seed)
    clean = result(saved(kind, (old, new)))
    assert clean[:2] == ("passed", [])
    longer = [run.assign(size=run["size"] + more_bytes) for run in new]
    assert result(saved(kind, (old, longer), names, respelled)) == clean
