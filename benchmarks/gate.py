"""How often `any=5%` passes, on a simulated app of eight endpoints: `python benchmarks/gate.py`.

The noise is set to what Redmine shows when two servers take turns at 96 requests: the ratio of a
block has an SD of about 1.7% for the whole, and 3% for an endpoint's mean. The side that goes
first is 3% slower, and the noise has heavy tails. A recording that stops when decided is looked at
after every mirrored pair, as `versus` does. docs/validation.md has the figures.
"""

from __future__ import annotations

import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from msgspec.structs import replace

import rbstats
from rbstats.model.batch import Batch
from rbstats.model.requests import Requests
from rbstats.model.run import Design, Measured, Origin, Outcome, Run, StoppingRule

ENDPOINTS = np.array([f"/{letter}" for letter in "abcdefgh"] * 12, object)
SECONDS = np.tile(np.geomspace(0.02, 0.2, 8), 12)
CHANGES = {
    "nothing changed": np.ones(96),
    "every endpoint exactly 5% slower": np.full(96, 1.05),
    "one endpoint exactly 5% slower": np.where(ENDPOINTS == "/d", 1.05, 1),
}
BUDGET = 40
DESIGNS = {"12 blocks": 12, f"until decided, {BUDGET} at most": None}


def heavy_tailed(rng: np.random.Generator, size: int) -> np.ndarray:
    """Student's t with four degrees of freedom, scaled to an SD of 1."""
    return rng.standard_t(4, size) / np.sqrt(2)


def side(name: str, rng: np.random.Generator, factors: np.ndarray, design: Design) -> Batch:
    def run(block: int) -> Run:
        position = 1 + (block + (name == "pr")) % 2
        noise = 0.0106 * heavy_tailed(rng, 1) + 0.065 * heavy_tailed(rng, 96)
        latency = SECONDS * factors * np.exp(noise) * (1.03 if position == 1 else 1)
        requests = Requests(latency, start=latency.cumsum() - latency, tags={"endpoint": ENDPOINTS})
        return Run(
            id=str(block),
            labels={"block": str(block)},
            measured=Measured(requests=requests),
            outcome=Outcome(succeeded=True),
            origin=Origin(design=replace(design, position=position, set_size=2)),
        )

    return Batch(name, tuple(map(run, range(design.blocks))))


def trial(seed: int, change: str, blocks: int | None) -> tuple[str, int]:
    """The gate's status, and after how many blocks."""
    rng, until = np.random.default_rng(seed), None if blocks else StoppingRule()
    design = Design(recording="simulated", blocks=blocks or BUDGET, turn=1, until=until)
    sides = side("main", rng, np.ones(96), design), side("pr", rng, CHANGES[change], design)
    for done in [blocks] if blocks else range(6, BUDGET + 1, 2):
        so_far = (batch.with_runs(batch.members[:done]) for batch in sides)
        status = rbstats.compare(*so_far, fail_if_worse="any=5%").gate.status
        if status != "undecided":
            break
    return status, done


def main(trials: int = 400) -> None:
    print("| Simulated change | Design | Trials | Passes | Fails | Median blocks to pass |")
    print("|---|---|--:|--:|--:|--:|")
    with ProcessPoolExecutor() as pool:
        for change in CHANGES:
            for design, blocks in DESIGNS.items():
                count = trials if blocks else trials // 2
                found = list(pool.map(trial, range(count), [change] * count, [blocks] * count))
                passed = [done for status, done in found if status == "passed"]
                failed = sum(status == "failed" for status, _ in found)
                median = f"{np.median(passed):.0f}" if passed and not blocks else ""
                cells = (count, f"{len(passed) / count:.1%}", f"{failed / count:.1%}", median)
                print(f"| {change} | {design} | {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
