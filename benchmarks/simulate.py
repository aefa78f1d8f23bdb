"""Simulated inputs for the benchmark. They are not measurements of anything."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

THREADS, EACH = 30, 200
PRELOADS = {None: 1.0, "libjemalloc.so": 0.9, "libtcmalloc.so": 0.96}


def _latencies(rng: np.random.Generator, speed: float) -> NDArray[np.float64]:
    cold = 1 + np.exp(-np.arange(EACH) / 8)
    return speed * rng.lognormal(0, 0.03) * cold * rng.lognormal(-2, 0.6, (THREADS, EACH))


def rails_ruby_bench_files(folder: Path, count: int) -> None:
    """Runs of 6,000 requests, with three allocators taking turns."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    for number in range(count):
        preload, speed = list(PRELOADS.items())[number % len(PRELOADS)]
        run = {
            "version": 3,
            "settings": {"random_seed": 1, "workers": THREADS, "worker_iterations": THREADS * EACH},
            "environment": {"RUBY_VERSION": "2.5.0", "env-LD_PRELOAD": preload},
            "startup": {"times": []},
            "warmup": {"times": []},
            "requests": {"times": _latencies(rng, speed).round(9).tolist()},
        }
        path = folder / f"rails_ruby_bench_{1_500_000_000 + 60 * number}.json"
        path.write_text(json.dumps(run, indent=2))


def request_table(path: Path, runs: int) -> None:
    """One CSV of two variants, with 6,000 rows for each run."""
    rng = np.random.default_rng(0)
    with open(path, "w") as stream:
        stream.write("variant,run,thread,start_s,latency_s,status,endpoint\n")
        for run in range(runs):
            for thread, times in enumerate(_latencies(rng, 1 - 0.05 * (run % 2))):
                stream.writelines(
                    f"{'ab'[run % 2]},{run},{thread},{start:.6f},{time:.6f},200,/page{i % 9}\n"
                    for i, (start, time) in enumerate(
                        zip(times.cumsum() - times, times, strict=True)
                    )
                )
