"""A boot of a server, with its runs at several rates: the unit of every test on capacity."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import bdtrc

from rbstats.analysis.objective import CONFIRM, RATE, STAGE, Objective, rate_of, stretch_of
from rbstats.errors import UsageError
from rbstats.model.batch import Batch
from rbstats.model.findings import Finding
from rbstats.model.labels import group_runs
from rbstats.model.run import Measured, Measurement, Run
from rbstats.model.units import REQUEST_RATE
from rbstats.read.formats.pacing import even_step
from rbstats.stats.capacity import Limit, Stretch, limit_of

CAPACITY = "capacity"
Bottleneck = Literal["cores", "threads", "waiting"]

_ONE_RATE = 1.02  # Paces that are this near were one rate that was asked for.


@dataclass(frozen=True, eq=False)
class Boot:
    """``loaded`` has each run's rate. ``idle`` is of one request at a time, if we recorded it."""

    loaded: dict[Run, float]
    idle: Run | None
    objectives: Sequence[Objective]

    @cached_property
    def stretches(self) -> dict[Run, Stretch]:
        found = {run: stretch_of(run, rate, self.objectives) for run, rate in self.loaded.items()}
        return {run: stretch for run, stretch in found.items() if stretch}

    @cached_property
    def limit(self) -> Limit:
        if not self.loaded:  # Even the idle server was too slow.
            return Limit(0.0, 0.0, 0.0)
        return limit_of([*self.stretches.values()], is_random=self.idle is not None)

    @property
    def is_lost(self) -> bool:
        return self.idle is not None and not self.idle.kept

    @property
    def is_fresh(self) -> bool:
        """Whether it was made to confirm a choice, and so had no part in that choice."""
        return self.idle is not None and self.idle.labels.get(STAGE) == CONFIRM

    @property
    def misses_when_idle(self) -> bool:
        """Surely: one pause for garbage collection must not end the search."""
        if self.idle is None or not (count := self.idle.request_count):
            return False
        late = (each.lateness(self.idle) for each in self.objectives)
        return any(bdtrc(round(x.share * count) - 1, count, x.allowed) < 0.001 for x in late)

    def as_run(self) -> Run:
        """Its capacity as a metric, on a run that shows what work it did."""
        run = self.idle or min(self.loaded, key=lambda run: (not run.kept, self.loaded[run]))
        if self.idle is None:  # Runs at different rates have no timings to compare.
            run = run.with_fields(
                measured=Measured(), labels={"block": run.labels.get("block", "")}
            )
            run = run.with_outcome(rejection=None)
        rate, below, above = self.limit
        step = above - below if self.limit.is_coarse and above < math.inf else 0.0
        recorded = {**run.measured.recorded, CAPACITY: Measurement(rate, REQUEST_RATE, step)}
        return run.with_measured(recorded=recorded).with_findings(*self._findings())

    def _findings(self) -> list[Finding]:
        held = [run for run, stretch in self.stretches.items() if stretch.holds]
        found = [
            x for run in held for x in run.findings if x.blocks and x.code != "generator-behind"
        ]
        if self.limit.above == math.inf:
            is_ours = any(run.has_finding("generator-behind") for run in self.loaded)
            case = "generator" if is_ours else "rates"
            found.append(Finding(f"limit-not-reached/{case}"))
        return found

    def bottleneck(self) -> Bottleneck | None:
        """From the slowest rate that missed the objective, beside the idle server."""
        missed = [run for run, stretch in self.stretches.items() if not stretch.holds]
        run = min((x for x in missed if x.request_count), key=self.loaded.__getitem__, default=None)
        if self.idle is None or run is None or "cores_used" not in run.metrics:
            return None
        idle, loaded = ({k: x.value for k, x in y.metrics.items()} for y in (self.idle, run))
        computes = idle.get("busy", 0) > idle["mean"] / 2
        if computes or loaded["cores_used"] > loaded["cores_usable"] / 2:
            return "cores"
        if "waiting" not in idle or "waiting" not in loaded:
            return None
        # A request that waits for a thread does so before the app sees it.
        inside = loaded["waiting"] - idle["waiting"]
        return "waiting" if inside > (loaded["mean"] - idle["mean"]) / 2 else "threads"


def boots_of(batch: Batch, objectives: Sequence[Objective]) -> list[Boot]:
    """Of another tool's runs, the first at each rate stand for one boot, and so on."""
    rates = {run: rate for run in batch.members if (rate := rate_of(run))}
    if rates and not any(run.origin.design for run in batch.members):
        # Just below the limit, a schedule looks like a client that waits for each answer.
        steps = {run: even_step(run.requests) for run in batch.members if run not in rates}
        rates |= {run: 1 / step for run, step in steps.items() if step}
    others = [run for run in batch.members if run not in rates]
    if others and all(run.origin.design and STAGE in run.labels for run in batch.members):
        return [
            Boot({x: rates[x] for x in runs if x in rates}, idle, objectives)
            for idle in others
            for runs in [[x for x in batch.members if _are_of_one_boot(x, idle)]]
        ]
    if unpaced := next(iter(others), None):
        why = unpaced.outcome.rejection.clause if unpaced.outcome.rejection else ""
        raise UsageError(
            f"{unpaced.origin.source or batch.origin}: {why or 'its load has no fixed rate'}. A "
            "capacity needs runs of a tool such as vegeta, wrk2 or k6 at several fixed rates. If "
            "these are, give each its rate as a label, as in 'results/{rate}.json'."
        )
    rates = {
        run: rate if RATE in run.labels else _usual(rate, rates) for run, rate in rates.items()
    }
    at_each = [[run for run in rates if rates[run] == rate] for rate in set(rates.values())]
    if len(at_each) < 2:
        raise UsageError(
            f"{batch.origin}: all its runs are at one rate. Add runs at others, up to one that is "
            "too much for the server."
        )
    groups = list(group_runs(list(rates), ["block"]).values())
    if len(groups) < 2 or min(map(len, groups)) < 2:
        count = min(map(len, at_each))
        groups = [[run for runs in at_each for run in runs[n::count]] for n in range(count)]
    return [Boot({run: rates[run] for run in runs}, None, objectives) for runs in groups]


def _are_of_one_boot(run: Run, other: Run) -> bool:
    return run.origin.started == other.origin.started and run.origin.design == other.origin.design


def _usual(rate: float, rates: dict[Run, float]) -> float:
    alike = [x for x in rates.values() if rate / _ONE_RATE <= x <= rate * _ONE_RATE]
    return float(f"{np.median(alike):.3g}")
