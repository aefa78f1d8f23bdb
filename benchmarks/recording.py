"""The figures of docs/validation.md: `python benchmarks/recording.py [PART...]`.

Without a part it runs `stopping`, which takes a minute. The rest need `make ruby-lab`, `generator`
needs wrk too, and `own-results` benchmark-ips. `harmless` takes most of an hour.
"""

from __future__ import annotations

import json
import math
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from run import HERE, RBSTATS
from targets import report_targets

import rbstats
from rbstats.stats.mirrored import fit
from rbstats.stats.sequential import steady_level

LAB = HERE.parent / "data" / "lab"
PUMA = "puma -C - -e production -t 4:4 -b tcp://127.0.0.1:{port}"
TURNS = "turn = 1\npin = true"
BUDGET, ALPHA, MARGIN, LIMIT = 40, 0.05, 0.02, 1.05
REDMINE_MIX = {
    "/": 4, "/login": 4, "/projects": 2, "/projects/p1": 2, "/projects/p2/wiki": 2, "/issues/7": 1,
    "/issues.json?limit=10": 1, "/projects/p1/issues?per_page=25": 1, "/search?q=socket": 1,
}  # fmt: skip
Targets = dict[str, bool]


def recorded(folder: Path, top: str, defaults: str, variants: dict[str, str]) -> rbstats.Batch:
    tables = "".join(f'[[variants]]\nname = "{name}"\n{own}\n' for name, own in variants.items())
    folder.mkdir(exist_ok=True)
    text = f"version = 2\n{top}\n[defaults]\ncwd = {json.dumps(str(LAB))}\n{defaults}\n{tables}"
    (folder / "experiment.toml").write_text(text)
    return rbstats.record(folder / "experiment.toml", folder / "runs", progress=False)


def interval(comparison) -> str:
    ratio, low, high = comparison.ratio - 1, comparison.low - 1, comparison.high - 1
    return f"{ratio:+.1%} ({low:+.1%} to {high:+.1%}), {comparison.verdict}"


def until_decided(path: np.ndarray, level: float, *, is_gated: bool) -> tuple[str, int]:
    """How a recording with these log ratios ends, and after how many blocks."""
    for blocks in range(6, BUDGET + 1, 2):
        found = fit(path[:blocks], [1, 2] * (blocks // 2)).interval(level).exp()
        if is_gated and not found.low <= LIMIT < found.high:
            return "passed" if found.high <= LIMIT else "failed", blocks
        if not is_gated and blocks >= 8 and not found.low <= 1 <= found.high:
            return "changed", blocks
        if not is_gated and 1 - MARGIN <= found.low <= found.high <= 1 + MARGIN:
            return "equivalent", blocks
    return "undecided", BUDGET


def stopping(_: Path) -> Targets:
    """Simulated blocks with an SD of about 3%, in which the side that goes first is 6% slower."""
    rng, shape, level = np.random.default_rng(2027), (5000, BUDGET), steady_level(BUDGET, 2, ALPHA)
    stalls = 0.3 * (rng.random(shape) < 0.05) - 0.3 * (rng.random(shape) < 0.05)
    noises = {
        "normal": rng.normal(0, 0.03, shape),
        "heavy tails": rng.standard_t(2, shape) * 0.02,
        "a 35% stall in one run of twenty": rng.normal(0, 0.02, shape) + stalls,
        "a first side that the order does not fix": rng.normal(0, 0.005, shape)
        + 0.06 * rng.choice([-1, 1], shape),
    }
    order, most, targets = (
        0.06 * np.tile([1, -1], BUDGET // 2),
        ALPHA + 2 * (ALPHA / 5000) ** 0.5,
        {},
    )

    def share(paths: np.ndarray, ending: str, *, is_gated: bool) -> tuple[float, float]:
        ends = [until_decided(path + order, level, is_gated=is_gated) for path in paths]
        return np.mean([end == ending for end, _ in ends]), np.median([n for _, n in ends])

    print("| Simulated noise | False alarms | Passes at the limit | Passes no change | Blocks |")
    for name, noise in noises.items():
        alarms = share(noise, "changed", is_gated=False)[0]
        false = share(noise + math.log(LIMIT), "passed", is_gated=True)[0]
        passes, blocks = share(noise, "passed", is_gated=True)
        print(f"| {name} | {alarms:.1%} | {false:.1%} | {passes:.1%} | {blocks:.0f} |")
        targets[f"{name}: false alarms and false passes within alpha"] = max(alarms, false) <= most
    return targets


def boot_order(_: Path) -> Targets:
    targets = {}
    for slower in ("first", "second"):
        server = f"{sys.executable} {HERE / 'apps' / 'ordered.py'} {{port}} {slower}"
        results = [rbstats.versus(server, server, progress=False) for _ in range(20)]
        called = sum(each.verdict in ("better", "worse") for each in results)
        print(
            slower, Counter(each.verdict for each in results), [x.batches[0].kept for x in results]
        )
        targets[f"slower when {slower}: better or worse in {called} of 20 (2)"] = called <= 2
    return targets


def redmine_repository(scratch: Path) -> Path:
    subprocess.run(
        [LAB / "redmine" / "repository", scratch / "app"], check=True, capture_output=True
    )
    return scratch / "app"


def versus(folder: Path, *arguments: str) -> tuple[int, float, str]:
    """Its exit status, its minutes and what it printed."""
    began, command = time.monotonic(), [*RBSTATS, "versus", "--git", "main", *arguments]
    ended = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    minutes, words = (time.monotonic() - began) / 60, " ".join(ended.stdout.split("\n\n")[:3])
    said = [line for line in ended.stderr.splitlines() if not line.startswith("[")]
    print(
        f"exit {ended.returncode}, {minutes:.1f} minutes",
        *said[2:],
        words,
        "",
        sep="\n",
        flush=True,
    )
    return ended.returncode, minutes, " ".join(words.split())


def harmless(scratch: Path) -> Targets:
    app = redmine_repository(scratch)
    statuses, minutes, _ = zip(*(versus(app, "harmless") for _ in range(10)), strict=True)
    return {
        f"a harmless commit passes any=5% in {statuses.count(0)} of 10 (9)": statuses.count(0) >= 9,
        f"in a median of {np.median(minutes):.1f} minutes (6)": np.median(minutes) <= 6,
    }


def n_plus_one(scratch: Path) -> Targets:
    app = redmine_repository(scratch)
    statuses, minutes, _ = zip(*(versus(app, "n-plus-one") for _ in range(3)), strict=True)
    return {
        f"an N+1 query exits 1 in {statuses.count(1)} of 3": statuses.count(1) == 3,
        f"in at most {max(minutes):.1f} minutes (4)": max(minutes) <= 4,
    }


def own_results(scratch: Path) -> Targets:
    def commit(rounds: int, *more: str) -> None:
        (scratch / "work.rb").write_text(f"def sum = {rounds}.times.sum\ndef join = %w[a b].join\n")
        for words in (more, ["add", "."], ["commit", "-m", f"Sum {rounds} numbers"]):
            git = ["git", "-c", "user.name=rbstats", "-c", "user.email=", *words]
            subprocess.run(git, cwd=scratch, check=True, capture_output=True)

    (scratch / "bench.rb").write_text(
        'require "benchmark/ips"\nrequire_relative "work"\nBenchmark.ips(time: 1, warmup: 0.3) '
        '{ |x| x.report("sum") { sum }; x.report("join") { join } }\n'
    )
    commit(1000, "init", "--initial-branch=main")
    commit(1300, "switch", "--create", "pr")
    status, _, words = versus(scratch, "pr", "--command", "ruby bench.rb", "--fail-if-worse", "5%")
    return {"a slower report fails the gate by name": status == 1 and "throughput of sum" in words}


def small_change(scratch: Path) -> Targets:
    server = json.dumps(f"{PUMA} {HERE / 'apps' / 'work.ru'}")
    load = f"server = {server}\n{TURNS}\nwarmup = 20\nrequests = 300\nmix = [{{path = '/'}}]"
    rounds = {"baseline": 100_000, "control": 100_000, "more": 104_000}
    variants = {name: f"env = {{ROUNDS = {n}}}" for name, n in rounds.items()}
    control, more = rbstats.compare(recorded(scratch, "blocks = 32", load, variants)).comparisons
    found = more.verdict == "worse" and 0.94 <= more.low <= more.high <= 0.98
    return {
        f"4% more work: throughput {interval(more)} (2% to 6% worse)": found,
        f"the control: {interval(control)} (within 1%)": 0.99
        <= control.low
        <= control.high
        <= 1.01,
    }


def redmine_against_itself(scratch: Path, design: str):
    steps = (f"{{path = '{path}', weight = {weight}}}" for path, weight in REDMINE_MIX.items())
    load = f"server = 'redmine/serve'\nwarmup = 30\nrequests = 200\nmix = [{', '.join(steps)}]"
    began = time.monotonic()
    runs = recorded(scratch, "blocks = 16", f"{load}\n{design}", {"a": "", "b": ""})
    minutes = (time.monotonic() - began) / 60
    result = rbstats.compare(runs, paired_by="block")
    table = runs.runs.pivot(index="block", columns="variant", values="throughput")
    noise = np.log(table.b / table.a).std()
    print(f"{interval(result)}; a block's SD is {noise:.1%}; {minutes:.1f} minutes")
    return result, minutes


def redmine(scratch: Path) -> Targets:
    result, minutes = redmine_against_itself(scratch, TURNS)
    return {
        f"in turns, {interval(result)} (within 2%)": 0.98 <= result.low <= result.high <= 1.02,
        f"in {minutes:.1f} minutes (10)": minutes <= 10,
    }


def redmine_whole(scratch: Path) -> Targets:
    redmine_against_itself(scratch, "concurrency = 4")
    return {}


def probe(scratch: Path) -> Targets:
    apps = {
        "Rack on Ruby 2.5": ("rack/serve-on 2.5", "/", 1000),
        "Rack on Ruby 4.0": ("rack/serve-on 4.0", "/", 1000),
        "A small Rails app": (f"{PUMA} blog.ru", "/posts", 300),
    }
    blog = Path(shutil.copy(HERE / "apps" / "blog.ru", scratch))  # Rails writes beside it.
    targets = {}
    for name, (server, path, requests) in apps.items():
        server = json.dumps(server.replace("blog.ru", str(blog)))
        load = f"server = {server}\n{TURNS}\nwarmup = 30\nrequests = {requests}"
        variants = {"plain": "", "probed": "probe = true"}
        runs = recorded(
            scratch / name, "blocks = 8", f"{load}\nmix = [{{path = '{path}'}}]", variants
        )
        result, table = rbstats.compare(runs, metric="p50"), runs.runs
        usual = result.metrics["p50"].baseline_median
        cost = [
            f"{(each - 1) * usual * 1e3:+.3f}" for each in (result.ratio, result.low, result.high)
        ]
        queries = f", {table.queries.median():.0f} queries" if "queries" in table else ""
        print(f"{name}{queries}: {usual * 1e3:.2f} ms, {cost[0]} ms ({cost[1]} to {cost[2]})")
        targets[f"the probe reports from {name}"] = table.allocations.count() == 8
    return targets


def generator(scratch: Path) -> Targets:
    variants = {
        "wrk": "load = 'wrk -t1 -c1 -d1s --latency {url}/'",
        "rbstats": "concurrency = 1\nwarmup = 200\nrequests = 3000\nmix = [{path = '/'}]",
    }
    runs = recorded(scratch, "blocks = 6", f"server = '{PUMA} rack/config.ru'", variants).runs
    for name, own in runs.groupby("variant"):
        print(f"{name}: {own.p50.median() * 1e3:.2f} ms, {own.throughput.median():,.0f} req/s")
    return {}


def main(names: list[str]) -> int:
    every = [stopping, boot_order, harmless, n_plus_one, own_results, small_change]
    every += [redmine, redmine_whole, probe, generator]
    parts = {part.__name__.replace("_", "-"): part for part in every}
    if set(names) - set(parts):
        sys.exit(f"The parts are {', '.join(parts)}.")
    targets: Targets = {}
    for name in names or ["stopping"]:
        with tempfile.TemporaryDirectory(prefix="rbstats-bench-") as scratch:
            targets |= parts[name](Path(scratch))
    return report_targets(targets)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
