"""`capacity` on simulated queues: its bias and coverage, and whether a race is fair.

Each boot is 3% quicker or slower by chance. The truth is that of one very long run of the queue.
Run `python benchmarks/capacity_accuracy.py [TRIES [SEED]]`.
"""

from __future__ import annotations

import heapq
import sys
from typing import NamedTuple

import numpy as np
from targets import report_targets

from rbstats.stats import capacity, mirrored, winner

BOOTS, ROUNDS, BOOT_SD, LATE = 6, 4, 0.03, 0.1


class Queue(NamedTuple):
    seconds: float
    threads: int
    spread: float  # Of the service times, as a coefficient of variation.
    objective: float

    def stretch(self, rng, rate, count=None):
        count = count or capacity.requests_at(rate, self.objective, LATE)
        total = count + (lead_in := round(count * capacity.LEAD_IN))
        due = rng.exponential(1 / rate, total).cumsum()
        shape = 1 / max(self.spread, 1e-4) ** 2
        free, ends = [0.0] * self.threads, []
        services = rng.gamma(shape, self.seconds / shape, total)
        for at, service in zip(due.tolist(), services.tolist(), strict=True):
            ends.append(max(at, free[0]) + service)
            heapq.heapreplace(free, ends[-1])
        latency = (ends - due)[lead_in:]
        late = capacity.Lateness(
            np.mean(latency > self.objective), LATE, self.objective - latency.min()
        )
        return capacity.Stretch(rate, [late], (count - 1) / np.ptp(ends[lead_in:]), count / rate)

    def truth(self):
        low, high = 0.0, self.threads / self.seconds
        for _ in range(10):
            rate = (low + high) / 2
            holds = self.stretch(np.random.default_rng(0), rate, 400_000).holds
            low, high = (rate, high) if holds else (low, rate)
        return (low + high) / 2

    def boot(self, rng, seed, guess):
        """The boots of a block share their ``seed``, and so their arrivals."""
        own, stretches = self._replace(seconds=self.seconds * rng.lognormal(0, BOOT_SD)), []
        first = guess or 0.7 / self.seconds
        while rate := capacity.next_rate(stretches, first, is_near=bool(guess)):
            stretches.append(own.stretch(np.random.default_rng([seed, len(stretches)]), rate))
        return capacity.limit_of(stretches, is_random=True)


QUEUES = {
    "15 ms fixed, p90 under 80 ms": Queue(0.015, 1, 0, 0.08),
    "40 ms varied, p90 under 300 ms": Queue(0.04, 1, 1.2, 0.3),
    "70 ms varied, p90 under 300 ms": Queue(0.07, 1, 0.4, 0.3),
    "4 threads of 60 ms, p90 under 200 ms": Queue(0.06, 4, 0.5, 0.2),
    "4 ms, p90 under 500 ms": Queue(0.004, 1, 0.5, 0.5),
}


def add_blocks(rng, queues, found, count):
    """Gives each queue's new limits, and adds them to those that it has."""
    for _ in range(count):
        so_far = {name: np.mean([x.rate for x in own]) for name, own in found.items() if own}
        guesses, seed = capacity.guesses(so_far), rng.integers(2**31)
        for name, queue in queues.items():
            found[name].append(queue.boot(rng, seed, guesses.get(name)))
    return {name: found[name][-count:] for name in queues}


def race(rng, queues):
    """The gain over the first in fresh boots, its p-value, and the gain in the race itself."""
    found, running = {name: [] for name in queues}, dict(queues)

    def rates(name):
        return np.array([each.rate for each in found[name]])

    for done in range(1, ROUNDS + 1 if len(queues) > 2 else 0):
        add_blocks(rng, running, found, 1)
        behind = winner.surely_behind([rates(name) for name in queues], 0.05)
        running = {n: q for n, q in running.items() if done < 2 or not behind[n]}
        if done > 1 and len(running.keys() - {0}) < 2:
            break
    best = max(list(queues)[1:], key=lambda name: rates(name).mean()) if found[0] else 1
    raced = np.log(rates(best).mean() / rates(0).mean()) if found[0] else np.nan
    fresh = add_blocks(rng, {0: queues[0], best: queues[best]}, found, BOOTS)
    gaps = np.log([new.rate / old.rate for old, new in zip(fresh[0], fresh[best], strict=True)])
    fit = mirrored.fit(gaps, [1, 2] * (BOOTS // 2))
    return fit.estimate, fit.test().p, raced


def main(tries: int = 400, seed: int = 2) -> int:
    rng, targets = np.random.default_rng(seed), {}
    for name, queue in QUEUES.items():
        boots = (add_blocks(rng, {0: queue}, {0: []}, BOOTS)[0] for _ in range(tries))
        rate, low, high = np.array([capacity.typical(x, 0.05) for x in boots]).T / queue.truth()
        covers = np.mean((low <= 1) & (high >= 1))
        print(
            f"{name}: bias {rate.mean() - 1:+.1%}, SD {rate.std():.1%}, interval "
            f"+-{np.mean(high - low) / 2:.1%}, which covers {covers:.1%}"
        )
        targets[f"{name}: covers 17 in 20"] = covers >= 0.85
    queue = QUEUES["40 ms varied, p90 under 300 ms"]
    for count in (2, 6):
        same = dict.fromkeys(range(count), queue)
        gain, p, raced = np.array([race(rng, same) for _ in range(5 * tries)]).T
        told, error = np.mean(p < 0.05), gain.std() / len(gain) ** 0.5
        print(
            f"{count} equal settings: told apart {told:.1%}; reported gain {gain.mean():+.2%} "
            f"(error {error:.2%})"
            + f", where the race itself showed {raced.mean():+.1%}"
            * (count > 2)
        )
        targets[f"{count} equal settings are told apart at most 5%"] = told <= 0.05
        targets[f"the gain among {count} is not inflated"] = gain.mean() < 3 * error
    return report_targets(targets)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
