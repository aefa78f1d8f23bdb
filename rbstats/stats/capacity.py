"""The rate at which too many requests are late, and which rate to try next in order to find it.

A percentile of a short stretch is usually too low, since it misses the rare long queue. The share
of late requests is right on average, so that is what is fitted. Its curve is that of any busy queue
(Kingman's heavy-traffic law): the share grows exponentially with the rate, and the more steeply
the more requests can arrive during the wait that the objective allows.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rbstats.stats.mirrored import critical_t

NOTCH = 1.05  # The rates that are tried are powers of this, so that they come again.
NARROW = 1.17  # A bracket within which the curve can be trusted.
LEAD_IN = 0.2  # As a share of a stretch. It is not measured, as the queue is still forming.

_NEAR = 0.25  # In logarithms: the stretches that are fitted lie this near to the bracket.
_ALIKE = 1.25  # Settings whose capacities are this near begin a boot at the same rate.
_FEWEST, _MOST, _MOST_HALVINGS = 3, 12, 3  # Stretches of one boot.
# A stretch lasts this long, or has this many requests, and this many that may be late...
_SECONDS, _REQUESTS, _LATE = 5.0, 30, 3
_LONGEST, _MOST_REQUESTS = 20.0, 10_000  # ...within these bounds.


class Lateness(NamedTuple):
    """Of one objective: the ``share`` of requests that were late, and the share that may be.

    ``slack`` is how long even the quickest could have waited in a queue.
    """

    share: float
    allowed: float
    slack: float


class Stretch(NamedTuple):
    """``seconds`` of load at one rate. ``delivered`` is the answers a second, less errors.

    It ``failed`` if it had errors, or its queue plainly kept growing.
    """

    rate: float
    late: Sequence[Lateness]
    delivered: float
    seconds: float
    failed: bool = False

    @property
    def holds(self) -> bool:
        return not self.failed and all(each.share <= each.allowed + 1e-9 for each in self.late)


class Limit(NamedTuple):
    """A boot's capacity, and the nearest rates tried on either side: else 0, or infinity."""

    rate: float
    below: float
    above: float

    @property
    def is_coarse(self) -> bool:
        return self.above > NARROW * self.below


def bracket(stretches: Sequence[Stretch]) -> tuple[float, float]:
    """The two rates between which a line has the fewest stretches on its wrong side."""
    rates = sorted({each.rate for each in stretches})
    ceiling = min((each.rate for each in stretches if each.failed), default=math.inf)
    lines = [x for x in zip([0.0, *rates], [*rates, math.inf], strict=True) if x[0] < ceiling]
    wrong = [sum(x.holds != (x.rate <= below) for x in stretches) for below, _ in lines]
    best = [line for line, count in zip(lines, wrong, strict=True) if count == min(wrong)]
    best = [line for line in best if line[0] and line[1] < math.inf] or best
    return best[(len(best) - 1) // 2]


def next_rate(stretches: Sequence[Stretch], guess: float, *, is_near: bool) -> float | None:
    """None once there is a narrow bracket. ``is_near`` says that earlier boots gave the guess."""
    if not stretches:
        return _on_a_notch(guess)
    (below, above), count = bracket(stretches), len(stretches)
    step = min(NOTCH ** max(2, 2 ** (count - 1)), 2) if is_near else 2
    if count >= _MOST or (not below and above < guess / 2**_MOST_HALVINGS * NOTCH):
        return None
    if not below or above == math.inf:
        return _on_a_notch(below * step if below else above / step)
    if count >= _FEWEST and above / below < NARROW:
        return None
    return _on_a_notch(math.sqrt(below * above))


def requests_at(rate: float, objective: float, allowed: float) -> int:
    """The length of a stretch. It lasts ten objectives at least, for a queue to form in."""
    usual = min(max(_SECONDS, 10 * objective) * rate, _MOST_REQUESTS)
    return round(min(max(usual, _REQUESTS, _LATE / allowed), max(_LONGEST, 10 * objective) * rate))


def _on_a_notch(rate: float) -> float:
    return float(f"{NOTCH ** round(math.log(rate, NOTCH)):.3g}")


def guesses(so_far: Mapping[str, float]) -> dict[str, float]:
    """Where each setting's next boot begins.

    A boot leans a little toward where it began. Two equal settings that always began apart would
    therefore seem to differ.
    """
    return {
        name: float(np.mean([x for x in so_far.values() if own / _ALIKE <= x <= own * _ALIKE]))
        for name, own in so_far.items()
    }


def limit_of(boot: Sequence[Stretch], *, is_random: bool) -> Limit:
    """The curve is for random arrivals. With even ones, it only chooses within the bracket.

    No boot is given more than it was seen to deliver. That holds back a server whose queue was
    growing, but too slowly to miss the objective yet.
    """
    below, above = bracket(boot)
    rate, delivered = below, max((each.delivered for each in boot), default=0.0)
    if below and above < math.inf:
        middle = math.sqrt(below * above)
        near = [
            x for x in boot if x.rate in (below, above) or abs(math.log(x.rate / middle)) < _NEAR
        ]
        rate = min(_crossing(near, objective, middle) for objective in range(len(boot[0].late)))
        if not is_random or above > NARROW * below:
            rate = min(max(rate, below), above)
        rate = min([rate, *(math.sqrt(below * each.rate) for each in boot if each.failed)])
    return Limit(min(rate, delivered), min(below, delivered), above)


def _crossing(stretches: Sequence[Stretch], objective: int, middle: float) -> float:
    """The capacity at which the curve expects as many late requests as there were."""
    late, allowed, slack = np.array([each.late[objective] for each in stretches]).T
    rates, seconds = np.array([(each.rate, each.seconds) for each in stretches]).T
    capacities = middle * np.geomspace(0.4, 2.5, 1001)
    steepness = 2 + 2 * np.mean(rates * slack)
    expected = np.exp(
        np.minimum(np.log(allowed) + steepness * np.log(rates / capacities[:, None]), 0)
    )
    found = capacities[min(np.sum(expected.sum(axis=1) >= late.sum()), len(capacities) - 1)]
    # A stretch begins with no queue, and so can take a little more than could be kept up.
    return float(found / (1 + np.mean(slack / seconds)))


def typical(found: Sequence[Limit], alpha: float) -> tuple[float, float, float]:
    """The boots' mean and its interval, which covers any bracket that is too wide to see into.

    Half a notch is added to Student's interval, for what the curve's shape gets wrong.
    """
    rates = np.array([each.rate for each in found])
    middle, low, high = float(rates.mean()), float(rates.min()), float(rates.max())
    if len(rates) > 2:
        error = rates.std(ddof=1) / math.sqrt(len(rates))
        reach = critical_t(len(rates) - 1, alpha) * error + middle * (NOTCH - 1) / 2
        low, high = max(middle - reach, 0.0), middle + reach
    usual = Limit(*np.median(found, axis=0))
    if len(rates) <= 2 or usual.is_coarse:
        low, high = min(low, usual.below), max(high, usual.above)
    return middle, float(low), float(high)
