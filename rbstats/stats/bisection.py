"""Where a step lies among commits, when each answer is noisy.

Commits are numbered from 0, the good one. A block measures the gap between any two of them. The
posterior weighs every place of one step, and of two steps that share the change. The step's size
and the noise are integrated out, so answers that disagree call for more blocks and lead nowhere.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np

from rbstats.model.units import Floats

_SHARES, _CHANCE_OF_TWO = (0.8, 0.65, 0.5), 0.2  # The larger of two steps, and their prior.
_LEAST_NOISE = 0.04  # As a share of the change. Even a count moves a little from commit to commit.
_SURE = 0.9
_NEW_COMMIT = 0.9  # What a pair is worth if it needs a checkout and a build.
_PAIRS_FOR_THE_REST = 4


class Span(NamedTuple):
    """The commits after ``old``, up to and with ``new``."""

    old: int
    new: int


class Block(NamedTuple):
    """``gap`` is new less old, on a scale on which gaps add up. ``order`` is 1 or -1."""

    span: Span
    gap: float
    order: int


class Bench(Protocol):
    """Where the blocks come from. The first are those of the two ends."""

    @property
    def blocks(self) -> Sequence[Block]: ...
    @property
    def broken(self) -> Collection[int]: ...

    def measure(self, span: Span) -> bool:
        """Add a mirrored pair of blocks, or find its new commit broken. False if time is up."""


class Posterior:
    def __init__(self, blocks: Sequence[Block], broken: Collection[int] = ()) -> None:
        self._measured = {end for block in blocks for end in block.span}
        tried = sorted({*self._measured, *broken})
        untried = {(old + new) // 2 for old, new in pairwise(tried) if new - old > 1}
        # Between two cuts, no block could tell one commit from another.
        self._cuts = np.array(sorted(self._measured | untried))
        lengths = np.diff(self._cuts) / self._cuts[-1]
        count = len(lengths)
        first, second = np.indices((count, count)).reshape(2, -1)
        alone = np.arange(count)
        self._larger = np.concatenate([alone, np.tile(first, len(_SHARES))])
        self._smaller = np.concatenate([alone, np.tile(second, len(_SHARES))])
        share = np.concatenate([np.ones(count), np.repeat(_SHARES, count**2)])[:, None]
        two = np.tile(lengths[first] * lengths[second], len(_SHARES)) / len(_SHARES)
        prior = np.concatenate([(1 - _CHANCE_OF_TWO) * lengths, _CHANCE_OF_TWO * two])
        places = np.arange(count + 1)
        # For each hypothesis, how much of the change has happened by each cut.
        self._levels = share * (places > self._larger[:, None])
        self._levels += (1 - share) * (places > self._smaller[:, None])

        old, new = np.searchsorted(self._cuts, [block.span for block in blocks]).T
        expected, gaps = self._levels[:, new] - self._levels[:, old], _as_shares(blocks)
        size = (expected**2).sum(axis=1)
        misfit = gaps @ gaps - (expected @ gaps) ** 2 / size + len(gaps) * _LEAST_NOISE**2
        evidence = -np.log(size) / 2 - (len(gaps) - 2) / 2 * np.log(misfit)
        weights = prior * np.exp(evidence - evidence.max())
        self._weights = weights / weights.sum()

    def chance(self, span: Span) -> float:
        """That a step lies in it."""
        return float(self._weights[self._inside(span).any(axis=0)].sum())

    def settled(self) -> Span | None:
        """A span that surely has a step, and no commit left to try."""
        spans = [Span(*map(int, ends)) for ends in pairwise(self._cuts)]
        best = max(spans, key=self.chance)
        return best if set(best) <= self._measured and self.chance(best) >= _SURE else None

    def most_telling(self) -> Span:
        """The pair whose gap is least certain. At most one of them is new, to blame if it fails."""
        levels = self._levels - self._weights @ self._levels
        covariance = levels.T @ (levels * self._weights[:, None])
        variance = np.add.outer(covariance.diagonal(), covariance.diagonal()) - 2 * covariance
        is_new = np.isin(self._cuts, list(self._measured), invert=True).astype(int)
        worth = np.choose(np.add.outer(is_new, is_new), [1, _NEW_COMMIT, 0])
        old, new = divmod(int(np.triu(variance * worth + 1e-15 * worth, 1).argmax()), len(worth))
        return Span(int(self._cuts[old]), int(self._cuts[new]))

    def likely(self) -> Span:
        """Where the larger step lies."""
        return self._covering(np.bincount(self._larger, self._weights))

    def elsewhere(self, span: Span) -> float:
        """The chance that a step lies outside it."""
        return float(self._weights[~self._inside(span).all(axis=0)].sum())

    def rest(self, span: Span) -> list[Span]:
        """Where such a step lies: before the span, after it, or both."""
        steps = np.array([self._larger, self._smaller])
        weights = np.where(self._inside(span), 0.0, self._weights)
        found = self._covering(np.bincount(steps.ravel(), weights.ravel()))
        sides = Span(found.old, min(found.new, span.old)), Span(max(found.old, span.new), found.new)
        return [side for side in sides if side.old < side.new]

    def _inside(self, span: Span) -> np.ndarray:
        """For both steps of each hypothesis."""
        ends = self._cuts[1:][np.array([self._larger, self._smaller])]
        return np.asarray((span.old < ends) & (ends <= span.new))

    def _covering(self, chances: np.ndarray) -> Span:
        reached = np.cumsum(chances) / chances.sum()
        first, last = np.searchsorted(reached, [0.025, 0.975])
        return Span(int(self._cuts[first]), int(self._cuts[last + 1]))


def _as_shares(blocks: Sequence[Block]) -> Floats:
    """Of the whole change, less what the order gives. A disturbed block is held within bounds."""
    gaps, orders = np.array([(block.gap, block.order) for block in blocks]).T
    ends = np.array([block.span == blocks[0].span for block in blocks])
    whole = np.median(gaps[ends] - orders[ends] * np.mean(gaps[ends] * orders[ends]))
    shares = np.clip(gaps / (whole or np.abs(gaps).max() or 1), -1.5, 2.5)
    return np.asarray(shares - orders * np.mean(shares * orders))


def suspects(bench: Bench) -> Iterator[Span]:
    """Each span on which the search settles. It ends when one comes again, or time is up."""
    seen: set[Span] = set()
    while True:
        posterior = Posterior(bench.blocks, bench.broken)
        span = posterior.settled()
        if span in seen or not (span or bench.measure(posterior.most_telling())):
            return
        if span:
            seen.add(span)
            yield span


def remainder(bench: Bench, culprit: Span) -> list[Span]:
    """Where the rest of the change lies, if the culprit surely is not all of it."""
    for left in range(_PAIRS_FOR_THE_REST, -1, -1):
        posterior = Posterior(bench.blocks, bench.broken)
        chance = posterior.elsewhere(culprit)
        is_clear = chance < 0.3 or (chance >= _SURE and len(posterior.rest(culprit)) == 1)
        if is_clear or not left or not bench.measure(posterior.most_telling()):
            break
    return posterior.rest(culprit) if chance >= _SURE else []
