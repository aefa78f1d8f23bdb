"""How often `bisect` names the right one of 64 simulated commits, and in how many blocks.

The ends and the confirmation stop as a recording does. The side that goes first is 3% slower.
Plain bisection is told the step's true size, and calls a commit bad if the mean of a fixed number
of blocks is over half of it. Run `python benchmarks/bisect_accuracy.py [TRIES [SEED]]`.
"""

from __future__ import annotations

import math
import sys
from collections import Counter
from itertools import count
from statistics import NormalDist, mean

import numpy as np
from targets import report_targets

from rbstats.stats import bisection, mirrored, sequential
from rbstats.stats.bisection import Block, Span

COMMITS, BUDGET, FIRST_IS_SLOWER = 64, 40, 0.03
CASES = {  # The steps, a block's SD, and the share of blocks that something disturbs.
    "a 5% step, SD 2%": ([0.05], 0.02, 0),
    "a 5% step, SD 3.5%": ([0.05], 0.035, 0),
    "a 5% step, SD 2%, 1 block in 20 disturbed": ([0.05], 0.02, 0.05),
    "two 5% steps, SD 2%": ([0.05, 0.05], 0.02, 0),
    "no step, SD 2%": ([], 0.02, 0),
}


class Simulated:
    def __init__(self, rng, steps, sd, disturbed=0.0, broken=()):
        self.rng, self.sd, self.disturbed, self.unbootable = rng, sd, disturbed, set(broken)
        self.places = sorted(rng.choice(np.arange(1, COMMITS + 1), len(steps), replace=False))
        self.levels = np.zeros(COMMITS + 1)
        for place, step in zip(self.places, steps, strict=True):
            self.levels[place:] += math.log1p(step)
        self.blocks, self.broken, self.searched = [], set(), 0

    def pair(self, span):
        gap = self.levels[span.new] - self.levels[span.old]
        noise = self.rng.normal(0, self.sd, 2)
        noise += (self.rng.random(2) < self.disturbed) * self.rng.normal(0, 0.15, 2)
        made = [
            Block(span, gap + x + at * FIRST_IS_SLOWER, at)
            for x, at in zip(noise, (1, -1), strict=True)
        ]
        self.blocks += made
        return made

    def measure(self, span):
        if self.searched >= 3 * BUDGET:
            return False
        self.broken |= (lost := self.unbootable & set(span))
        self.searched += 1 if lost else len(self.pair(span))
        return True

    def until_decided(self, span, negligible):
        """The gap if it is sure, and else 0."""
        own = []
        while len(own) < BUDGET:
            own += self.pair(span)
            if len(own) >= 8:
                fit = mirrored.fit(np.array([x.gap for x in own]), [x.order for x in own])
                found = fit.interval(sequential.steady_level(BUDGET, 2, 0.05))
                if found.low > 0 or found.high < 0:
                    return found.estimate
                if negligible(found):
                    break
        return 0

    def search(self):
        """The span that is blamed, and those in which the rest is said to lie."""
        whole = self.until_decided(Span(0, COMMITS), lambda x: max(-x.low, x.high) < 0.02)
        for span in bisection.suspects(self) if whole else ():
            step = self.until_decided(span, lambda x: max(x.low / whole, x.high / whole) < 0.25)
            if step / whole >= 0.1:
                return span, bisection.remainder(self, span)
        return None, []


def plain_blocks(step: float, sd: float, accuracy: float) -> int:
    """The fewest, in mirrored pairs, with which all six answers are right that often."""
    answers, half = math.ceil(math.log2(COMMITS)), math.log1p(step) / 2
    enough = (n for n in count(2, 2) if NormalDist(0, sd / n**0.5).cdf(half) ** answers >= accuracy)
    return answers * next(enough)


def main(tries: int = 1000, seed: int = 2) -> int:
    shares = {}
    for name, (steps, sd, disturbed) in CASES.items():
        rng, tally, searched, blocks = np.random.default_rng(seed), Counter(), [], []
        for _ in range(tries):
            span, rest = (bench := Simulated(rng, steps, sd, disturbed)).search()
            others = [place for place in bench.places if span and place != span.new]
            tally["none" if span is None else "right" if span.new in bench.places else "wrong"] += 1
            if rest:
                is_there = any(x.old < place <= x.new for x in rest for place in others)
                tally["a rest, rightly placed" if is_there else "a rest, wrongly"] += 1
            searched.append(bench.searched)
            blocks.append(len(bench.blocks))
        shares[name] = {key: number / tries for key, number in sorted(tally.items())}
        print(f"{name}: " + "; ".join(f"{key} {x:.1%}" for key, x in shares[name].items()))
        print(f"  mean blocks: {mean(searched):.0f} to search, {mean(blocks):.0f} in all")
        if len(steps) == 1 and not disturbed:
            accuracy = min(shares[name]["right"], 1 - 1 / tries)
            print(f"  plain bisection, as often right: {plain_blocks(*steps, sd, accuracy)}")
    return report_targets(
        {
            "right 95% of the time": shares["a 5% step, SD 2%"]["right"] >= 0.95,
            "a flat range is blamed at most 5%": shares["no step, SD 2%"].get("wrong", 0) <= 0.05,
        }
    )


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
