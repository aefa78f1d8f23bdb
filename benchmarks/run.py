"""`make bench`: whole processes on simulated files. docs/validation.md has the figures."""

from __future__ import annotations

import compileall
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import simulate
from targets import report_targets

HERE = Path(__file__).resolve().parent
RBSTATS = [sys.executable, "-m", "rbstats"]
SIZES = (180, 1800)
REPEATS, FEW_REPEATS = 7, 3
COMPARED = ["plain script", "floor", "compare"]  # The rest need only show how they grow.
BY = ["--by", "env-LD_PRELOAD"]


@dataclass(frozen=True)
class Cost:
    times: list[float]
    mib: float

    @property
    def time(self) -> float:
        return statistics.median(self.times)


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start


def peak_mib(command: list[str]) -> float:
    """Of the process and its workers together, counting shared pages once where that is known."""
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        with suppress(psutil.Error):
            usage = [each.memory_full_info() for each in (process, *process.children())]
            peak = max(peak, sum(getattr(each, "pss", each.rss) for each in usage))
        time.sleep(0.02)
    return peak / 2**20


def commands(scratch: Path, size: int) -> dict[str, list[str]]:
    files, table = str(scratch / f"rrb-{size}"), scratch / f"requests-{size}.csv"
    simulate.rails_ruby_bench_files(Path(files), size)
    simulate.request_table(table, size // 10)
    return {
        "plain script": [sys.executable, str(HERE / "plain.py"), files],
        "floor": [sys.executable, str(HERE / "floor.py"), files],
        "compare": [*RBSTATS, "compare", files, *BY],
        "warmup": [*RBSTATS, "warmup", files, *BY],
        "report": [*RBSTATS, "report", files, *BY, "-o", str(scratch / "report")],
        "compare, one CSV": [*RBSTATS, "compare", str(table)],
    }


def measure(every: dict[str, list[str]]) -> dict[str, Cost]:
    """The pass for memory also fills the disk cache. The timed passes take turns."""
    peaks = {name: peak_mib(command) for name, command in every.items()}
    times: dict[str, list[float]] = {name: [] for name in every}
    for name in [*COMPARED * REPEATS, *list(every)[len(COMPARED) :] * FEW_REPEATS]:
        times[name].append(seconds(every[name]))
    return {name: Cost(times[name], peaks[name]) for name in every}


def main() -> int:
    compileall.compile_dir(HERE.parent / "rbstats", quiet=1)  # As installing a wheel does.
    with tempfile.TemporaryDirectory(prefix="rbstats-bench-") as scratch:
        small, large = (measure(commands(Path(scratch), size)) for size in SIZES)
    helping = statistics.median(seconds([*RBSTATS, "--help"]) for _ in range(2 * REPEATS))

    print("Simulated runs of 6,000 requests. The CSV has a tenth as many.\n")
    print(f"| | {SIZES[0]:,} files | {SIZES[1]:,} files | growth |\n|:--|--:|--:|--:|")
    growth = {name: large[name].time / small[name].time for name in small}
    for name in small:
        cells = (f"{each[name].time:.2f} s, {each[name].mib:,.0f} MiB" for each in (small, large))
        print(f"| {name} | {' | '.join(cells)} | {growth[name]:.1f}x |")
    turns = [
        a / b for a, b in zip(large["plain script"].times, large["compare"].times, strict=True)
    ]
    print(f"\nTurn by turn at {SIZES[1]:,} files: {min(turns):.1f}x to {max(turns):.1f}x.")
    gains = [each["plain script"].time / each["compare"].time for each in (small, large)]
    steepest = max(growth[name] for name in list(small)[2:])
    memory = large["compare"].mib / large["plain script"].mib
    targets = {
        f"{gains[0]:.1f}x the plain script's speed at {SIZES[0]:,} files (3x)": gains[0] >= 3,
        f"{gains[1]:.1f}x at {SIZES[1]:,} files (4x)": gains[1] >= 4,
        f"{memory:.2f}x its memory at {SIZES[1]:,} files (0.25x)": memory <= 0.25,
        f"ten times the input takes at most {steepest:.1f}x the time (12x)": steepest <= 12,
        f"--help takes {helping / small['compare'].time:.2f}x the time of compare (0.4x)": helping
        <= 0.4 * small["compare"].time,
    }
    print()
    return report_targets(targets)


if __name__ == "__main__":
    sys.exit(main())
