"""`compare` on one CSV of 1.08 million simulated requests, beside a plain script."""

from __future__ import annotations

import compileall
import sys
import tempfile
from pathlib import Path

import simulate
from run import HERE, RBSTATS, REPEATS, Cost, peak_mib, seconds
from targets import report_targets

RUNS = 180


def main() -> int:
    compileall.compile_dir(HERE.parent / "rbstats", quiet=1)  # As installing a wheel does.
    with tempfile.TemporaryDirectory(prefix="rbstats-bench-") as scratch:
        table = Path(scratch) / "requests.csv"
        simulate.request_table(table, RUNS)
        commands = {
            "plain script": [sys.executable, str(HERE / "plain_table.py"), str(table)],
            "compare": [*RBSTATS, "compare", str(table)],
        }
        peaks = [peak_mib(command) for command in commands.values()]
        turns = [[seconds(command) for command in commands.values()] for _ in range(REPEATS)]
    costs = [
        Cost(list(times), mib) for times, mib in zip(zip(*turns, strict=True), peaks, strict=True)
    ]

    print(f"One CSV of {RUNS * simulate.THREADS * simulate.EACH:,} simulated requests.\n")
    print("| | time | memory |\n|:--|--:|--:|")
    for name, cost in zip(commands, costs, strict=True):
        print(f"| {name} | {cost.time:.2f} s | {cost.mib:,.0f} MiB |")
    gains = [theirs / ours for theirs, ours in turns]
    print(f"\nTurn by turn: {min(gains):.1f}x to {max(gains):.1f}x.\n")
    plain, compare = costs
    gain, share = plain.time / compare.time, compare.mib / plain.mib
    targets = {
        f"{gain:.2f}x the plain script's speed (1.3x)": gain >= 1.3,
        f"{share:.2f}x its memory (1x)": share <= 1,
    }
    return report_targets(targets)


if __name__ == "__main__":
    sys.exit(main())
