"""`summary` on a large simulated Rails log, which must take less memory than the log's size."""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

import numpy as np
from run import RBSTATS, peak_mib, seconds

LEAST_MIB = 256
ACTIONS = {"/posts": "PostsController#index", "/posts/7": "PostsController#show"}


def request_lines(number: int, milliseconds: float) -> list[str]:
    """As Rails 7.2 writes them in production: a logger's prefix, and the request's id."""
    path, action = list(ACTIONS.items())[number % len(ACTIONS)]
    second = number // 20
    clock = f"{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}"
    prefix = (
        f"I, [2026-01-01T{clock}.{number % 20 * 50_000:06} #{100 + number % 2}]  INFO -- : "
        f"[{number:08x}-0000-4000-8000-000000000000]"
    )
    view, db = milliseconds / 2, milliseconds / 5
    return [
        f'{prefix} Started GET "{path}" for 127.0.0.1 at 2026-01-01 {clock} +0000\n',
        f"{prefix} Processing by {action} as HTML\n",
        f'{prefix}   Parameters: {{"page"=>"{number % 9}"}}\n',
        f"{prefix}   Rendered layout layouts/application.html.erb (Duration: {view:.1f}ms)\n",
        f"{prefix} Completed 200 OK in {milliseconds:.0f}ms (Views: {view:.1f}ms | "
        f"ActiveRecord: {db:.1f}ms (4 queries, 0 cached) | GC: 0.0ms)\n",
    ]


def simulate_log(path: Path) -> int:
    """Four requests at a time take turns to write. Gives the number of requests."""
    rng, count = np.random.default_rng(0), 0
    with open(path, "w") as stream:
        while stream.tell() < LEAST_MIB * 2**20:
            for times in rng.lognormal(3, 0.6, (250, 4)).tolist():
                requests = [request_lines(count + i, time) for i, time in enumerate(times)]
                stream.writelines(line for turn in zip(*requests, strict=True) for line in turn)
                count += len(times)
    return count


def main() -> int:
    with tempfile.TemporaryDirectory(prefix="rbstats-bench-") as scratch:
        path = Path(scratch) / "production.log"
        count, size = simulate_log(path), path.stat().st_size / 2**20
        command = [*RBSTATS, "summary", str(path)]
        mib, time = peak_mib(command), seconds(command)
    print(f"A simulated Rails log of {count:,} requests is summarised in {time:.1f} s.")
    met = mib < size
    print(
        f"{'met' if met else 'MISSED':>6}: a log of {size:.0f} MiB takes {mib:.0f} MiB (its size)"
    )
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
