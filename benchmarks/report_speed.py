"""How long `report` takes beside `compare`, and how it grows with `--per`, on simulated files.

Only the forest plot grows, by a row of text for each endpoint, so the target goes by its pixels.
"""

from __future__ import annotations

import compileall
import statistics
import struct
import sys
import tempfile
from pathlib import Path

import numpy as np
import simulate
from run import BY, HERE, RBSTATS, seconds
from targets import report_targets

FILES, ENDPOINTS, REPEATS = 180, (15, 60), 5


def endpoint_table(path: Path, endpoints: int) -> None:
    """Eight runs a side, of 100 requests for each endpoint. The first endpoint slows by 30%."""
    rng = np.random.default_rng(0)
    typical = rng.lognormal(-3, 0.7, endpoints)
    with open(path, "w") as stream:
        stream.write("variant,run,endpoint,latency_s,status\n")
        for run in range(16):
            which = rng.permutation(np.repeat(np.arange(endpoints), 100))
            times = typical[which] * rng.lognormal(0, 0.03) * rng.lognormal(0, 0.3, len(which))
            times[which == 0] *= 1 + 0.3 * (run % 2)
            stream.writelines(
                f"{'ab'[run % 2]},{run},/page{endpoint},{time:.6f},200\n"
                for endpoint, time in zip(which, times, strict=True)
            )


def pixels(report: Path) -> int:
    """Of all its figures. A PNG gives its width and height from its 16th byte on."""
    sizes = (struct.unpack_from(">II", p.read_bytes(), 16) for p in report.glob("figures/*.png"))
    return sum(width * height for width, height in sizes)


def main() -> int:
    compileall.compile_dir(HERE.parent / "rbstats", quiet=1)
    with tempfile.TemporaryDirectory(prefix="rbstats-bench-") as scratch:
        files = Path(scratch, "runs")
        simulate.rails_ruby_bench_files(files, FILES)
        commands = {
            f"compare, {FILES} files": ["compare", str(files), *BY],
            f"report, {FILES} files": ["report", str(files), *BY, "-o", f"{scratch}/report"],
        }
        for count in ENDPOINTS:
            endpoint_table(table := Path(scratch, f"{count}.csv"), count)
            per = ["report", str(table), "--per", "endpoint", "-o", f"{scratch}/per-{count}"]
            commands[f"report --per, {count} endpoints"] = per
        # The first turn only fills the disk cache.
        turns = [
            [seconds(RBSTATS + each) for each in commands.values()] for _ in range(REPEATS + 1)
        ]
        drawn = [pixels(Path(scratch, f"per-{count}")) for count in ENDPOINTS]

    times = [statistics.median(each) for each in zip(*turns[1:], strict=True)]
    for name, time in zip(commands, times, strict=True):
        print(f"{name}: {time:.2f} s")
    ratio, growth, figures = times[1] / times[0], times[3] / times[2], drawn[1] / drawn[0]
    targets = {
        f"report takes {ratio:.1f}x the time of compare (6x)": ratio <= 6,
        f"from {ENDPOINTS[0]} to {ENDPOINTS[1]} endpoints, report --per takes {growth:.2f}x the "
        f"time (its figures have {figures:.2f}x the pixels; 1.25x that)": growth <= 1.25 * figures,
    }
    print()
    return report_targets(targets)


if __name__ == "__main__":
    sys.exit(main())
