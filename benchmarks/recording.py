"""The figures of docs/recording.md: `python benchmarks/recording.py [PART...]`.

Without a part it runs `stopping` and `small-change`, which take three minutes. All but `stopping`
need `make ruby-lab`, and `generator` needs wrk too.
"""

from __future__ import annotations

import json
import math
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from run import HERE, RBSTATS
from scipy.stats import rankdata
from targets import report_targets

import rbstats
from rbstats.stats.sequential import look_level
from rbstats.stats.signed_rank import critical_cut

LAB = HERE.parent / "data" / "lab"
PUMA = "puma -C - -e production -t 4:4 -b tcp://127.0.0.1:{port}"
TURNS = "turn = 1\npin = true"
BUDGET, ALPHA, MARGIN, NOISE = 40, 0.05, 0.02, 0.08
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


def is_above_zero(differences: np.ndarray, level: float) -> np.ndarray:
    """For each row, whether the signed-rank interval lies above zero."""
    negative = (rankdata(np.abs(differences), axis=1) * (differences < 0)).sum(axis=1)
    return negative < critical_cut(differences.shape[1], level)[0]


def until_decided(paths: np.ndarray, level: Callable[[int], float]) -> tuple[float, float]:
    """The share of paths that end in a claim of a change, and the mean number of blocks."""
    count, claims, blocks = len(paths), 0, 0
    for n in range(1, BUDGET + 1):
        seen, alpha = paths[:, :n], level(n)
        differs = is_above_zero(seen, alpha) | is_above_zero(-seen, alpha)
        within = is_above_zero(seen - math.log(1 - MARGIN), alpha)
        within &= is_above_zero(math.log(1 + MARGIN) - seen, alpha)
        claims, blocks = claims + differs.sum(), blocks + len(paths)
        paths = paths[~(differs | within)]
    return claims / count, blocks / count


def stopping(_: Path) -> Targets:
    noise = np.random.default_rng(2024).normal(0, NOISE, (40_000, BUDGET + 20))

    def spent(n: int) -> float:
        return look_level(n, BUDGET, ALPHA)

    print(f"Simulated pairs with an SD of {NOISE:.0%}, and a budget of {BUDGET} blocks.")
    naive, alarms = until_decided(noise, lambda _: ALPHA)[0], until_decided(noise, spent)[0]
    print(f"No change: {alarms:.1%} false alarms; {naive:.1%} with a 95% interval at every look.")
    for change in (0.05, 0.10, 0.20):
        paths = noise[:10_000] + math.log(1 + change)
        found, blocks = until_decided(paths, spent)
        print(f"A {change:.0%} change: found {found:.1%} of the time, in {blocks:.1f} blocks.")
        if found < 0.99:
            sizes = range(6, paths.shape[1])
            fixed = next(n for n in sizes if is_above_zero(paths[:, :n], ALPHA).mean() >= found)
            print(f"  A fixed number of blocks finds it as often with {fixed}.")
    limit = ALPHA + 2 * math.sqrt(ALPHA / len(noise))
    return {f"{alarms:.1%} false alarms (5%, within the simulation's error)": alarms <= limit}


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


def pull_request(scratch: Path) -> Targets:
    def git(*arguments: str) -> str:
        author = ("-c", "user.name=rbstats", "-c", "user.email=")
        return subprocess.check_output(["git", *author, *arguments], cwd=scratch, text=True)

    app = Path(shutil.copy(HERE / "apps" / "blog.ru", scratch / "config.ru"))
    git("init", "--initial-branch=main")
    git("add", "config.ru")
    git("commit", "-m", "Add a blog")
    git("switch", "--quiet", "--create", "pr")
    app.write_text(app.read_text().replace("Post.includes(:author)", "Post"))
    git("commit", "-am", "Load each author when it is needed")
    app.write_text("# Uncommitted work\n")
    before = git("status", "--porcelain"), git("diff"), git("worktree", "list")
    load = ["--server", PUMA + " config.ru", "--path", "/", "--path", "/posts"]
    command = [*RBSTATS, "versus", "--git", "main", "HEAD", *load, "--fail-if-worse", "any=5%"]
    began = time.monotonic()
    ended = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)
    print(*ended.stdout.split("\n\n")[:3], f"({time.monotonic() - began:.0f} s)", sep="\n\n")
    words = " ".join(ended.stdout.split())
    after = git("status", "--porcelain"), git("diff"), git("worktree", "list")
    return {
        f"an N+1 query gives exit status {ended.returncode} (1)": ended.returncode == 1,
        "it names /posts and its 24 more queries": "/posts" in words and "24 more queries" in words,
        "uncommitted work is untouched": before == after,
    }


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
    every = (stopping, small_change, redmine, redmine_whole, pull_request, probe, generator)
    parts = {part.__name__.replace("_", "-"): part for part in every}
    if set(names) - set(parts):
        sys.exit(f"The parts are {', '.join(parts)}.")
    targets: Targets = {}
    for name in names or ["stopping", *(["small-change"] if shutil.which("puma") else [])]:
        with tempfile.TemporaryDirectory(prefix="rbstats-bench-") as scratch:
            targets |= parts[name](Path(scratch))
    return report_targets(targets)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
