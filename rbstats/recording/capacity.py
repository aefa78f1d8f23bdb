"""``capacity``: boot each setting or revision again and again, and let settings race."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, Literal, Unpack

from msgspec import structs

from rbstats.analysis import capacity as analysis
from rbstats.analysis.boots import CAPACITY
from rbstats.analysis.capacity import CapacityResult
from rbstats.analysis.gate import Limits
from rbstats.analysis.inputs import ALPHA, MARGIN, Input, Selection, check_keywords
from rbstats.analysis.objective import (
    CONFIRM,
    RATE,
    SEARCH,
    STAGE,
    Objective,
    Objectives,
    objectives_in,
)
from rbstats.errors import UsageError
from rbstats.model import numbers
from rbstats.model.labels import as_label
from rbstats.model.run import Run, StoppingRule
from rbstats.model.secrets import label_without_secrets
from rbstats.phrases import counted, listing, option
from rbstats.recording import plan
from rbstats.recording.opening import opened, output_folder
from rbstats.recording.plan import PlannedRun
from rbstats.recording.progress import Progress
from rbstats.recording.ramp import Ramp
from rbstats.recording.recorder import Recorder, failure_of
from rbstats.recording.revisions import WORKING_TREE
from rbstats.recording.settings import SETTINGS, App, settings_for, stopping, written
from rbstats.recording.versus import variants_of
from rbstats.recording.workspace import RunContext
from rbstats.stats.capacity import guesses

_BOOTS, _FOR_A_GATE, _ROUNDS = 6, 20, 4
_IDLE_REQUESTS, _MOST_SETTINGS = 24, 48
_RACING_SECONDS = 200  # Of measured load. After that, no round begins but the second.


class _Options(App, total=False):
    """With those that choose among runs that exist."""

    by: str | Sequence[str] | None
    where: Mapping[str, object] | None
    rename: Mapping[str, str] | None
    unit: str | None
    rows: Literal["runs", "requests"] | None
    decimal: Literal[".", ","] | None
    columns: Mapping[str, str] | None
    max_error_rate: float


def capacity(
    *inputs: Input,
    slo: Objectives,
    git: bool = False,
    tries: Mapping[str, Sequence[object]] | None = None,
    max_memory: float | str | None = None,
    blocks: int | None = None,
    baseline: str | None = None,
    alpha: float = ALPHA,
    margin: float = MARGIN,
    fail_if_worse: Limits | None = None,
    allow: str | Sequence[str] | None = None,
    output: str | os.PathLike[str] | None = None,
    progress: bool = True,
    **options: Unpack[_Options],
) -> CapacityResult:
    """Find the most requests a second that a server can take before its users wait.

    With no input, it boots the ``server``, or that of ``rbstats.toml``, and loads it.

    Args:
        inputs: Runs at several fixed rates, as of vegeta, wrk2 or k6; with ``git``, two revisions.
        slo: The objective, such as ``"p90=300ms"``, or a list of those that must all hold.
        git: The inputs are revisions, each run in a temporary worktree.
        tries: Settings to race, as in ``{"threads": [1, 3, 5]}``. Each name is a placeholder of the
            server's command or, in capitals, an environment variable.
        max_memory: Rules out the settings that need more, as in ``"512MiB"``.
        blocks: The boots of each side that the answer rests on (6); with a gate, the most (20).
        baseline, alpha, margin, allow: As for :func:`rbstats.compare`.
        fail_if_worse: Adds a gate. A share limits the capacity, and ``"pss=10%"`` the memory.
        output, progress: As for :func:`rbstats.versus`.
        options: For a server, ``path``, ``login`` and the other settings of ``versus``, where
            ``requests`` is how many each rate gets. For runs, ``by``, ``where`` and the options of
            ``load``.

    Returns:
        The ``batches``, each with its ``capacity`` and ``curve``, and their ``comparisons``.

    Example:
        >>> import pandas as pd
        >>> runs = pd.DataFrame({"run": [1, 2, 3], "rate": [50, 55, 60], "p90_ms": [90, 300, 900]})
        >>> (server,) = rbstats.capacity(runs, slo="p90=300ms").batches
        >>> server.low, server.high
        (55.0, 60.0)
    """
    check_keywords(options, _Options.__annotations__)
    judging: dict[str, Any] = {"slo": slo, "max_memory": max_memory, "alpha": alpha}
    judging |= {"margin": margin, "fail_if_worse": fail_if_worse, "allow": allow}
    given: dict[str, Any] = {"tries": tries, "blocks": blocks, "output": output, **options}
    is_recorded = git or not inputs
    fit = (
        {*App.__annotations__, "tries", "blocks", "output"}
        if is_recorded
        else Selection.__annotations__
    )
    if unfit := [
        k for k, v in (given | {"baseline": is_recorded and baseline}).items() if v and k not in fit
    ]:
        what = "runs that exist" if is_recorded else "a server that is to be measured"
        remedy = (
            "Leave it out" if is_recorded else f"Leave out the inputs, or add {option('git', True)}"
        )
        raise UsageError(f"{option(unfit[0])} is for {what}. {remedy}.")
    if not is_recorded:
        selection = {name: value for name, value in given.items() if value is not None}
        return analysis.capacity(*inputs, baseline=baseline, **judging, **selection)

    objectives, shown = objectives_in(slo), Progress(shown=progress)
    analysis.memory_in(max_memory)  # A slip should show now, and not after the boots.
    document = _document(inputs if git else None, given, objectives, judging, shown)
    experiment, source = written(document)
    if too_few := plan.too_few_blocks(experiment):
        shown.say(too_few)
    with (
        output_folder(output, "capacity", shown) as runs,
        opened(experiment, Path.cwd(), runs.path, shown) as recording,
    ):
        question = repr((objectives, given.get("requests"), max_memory))
        with recording.recorder(source, question) as recorder:
            race = _Race(recorder, Ramp(objectives, given.get("requests")), judging, shown)
            result = race.run()
        recording.finish()
        runs.is_wanted |= any(each.rejected for each in result.batches)
    return result


def _document(
    sides: Sequence[Any] | None,
    given: Mapping[str, Any],
    objectives: Sequence[Objective],
    judging: Mapping[str, Any],
    progress: Progress,
) -> dict[str, Any]:
    """The experiment file's content. Its own load is that of the idle run."""
    app = {name: given.get(name) for name in App.__annotations__} | {"requests": None}
    in_git = sides is not None or not app["server"]
    top, defaults = settings_for(app, True, progress, git=in_git)
    if "server" not in defaults:
        raise UsageError(
            f"name some runs, give {option('server')} a command, or put a `server` in {SETTINGS}."
        )
    defaults = {key: value for key, value in defaults.items() if key not in ("turn", "rate")}
    defaults |= {"requests": max(_IDLE_REQUESTS, 3 * len(defaults["mix"])), "concurrency": 1}
    defaults |= {"pin": bool(app["pin"]), "labels": defaults.get("labels", {}) | {STAGE: SEARCH}}
    defaults.setdefault("request_timeout", max(10, 10 * max(each.seconds for each in objectives)))
    if sides is None:
        variants = _settings(given["tries"] or {}, defaults)
        variants = [each | ({"git": WORKING_TREE} if in_git else {}) for each in variants]
    elif len(sides) != 2 or given["tries"]:
        raise UsageError(f"{option('git', True)} takes two revisions, and no {option('tries')}.")
    else:
        variants = [*variants_of(sides, "git")]
    limits = analysis.gate_limits(judging["fail_if_worse"])
    if limits and len(variants) != 2:
        raise UsageError(f"a gate needs two sides. Add {option('git', True)} and two revisions.")
    top = {"version": top["version"], "seeds": "fresh"}  # The rest of rbstats.toml is for versus.
    top["blocks"] = given["blocks"] or (_FOR_A_GATE if limits else _BOOTS)
    if len(variants) == 2:
        rule = {name: judging[name] for name in ("alpha", "margin", "allow")}
        top = stopping(top, _BOOTS, rule | {"metric": CAPACITY, "fail_if_worse": limits})
    return top | {"defaults": defaults, "variants": variants}


def _settings(
    tries: Mapping[str, Sequence[object]], defaults: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """A variant for each combination of the values."""
    placeholders = set(re.findall(r"\{\*?(\w+)\}", str(defaults)))
    if taken := tries.keys() & {RATE, STAGE}:
        raise UsageError(f"rbstats sets {min(taken)!r} itself. Give your setting another name.")
    for name in (name for name in tries if name not in placeholders and not name.isupper()):
        raise UsageError(
            f"the server's command has no {{{name}}}, so {option('tries', {name: '...'})} would "
            "change nothing. Put it there, or name an environment variable, in capitals."
        )
    values = {
        name: list(
            dict.fromkeys(map(as_label, own if isinstance(own, list | tuple | range) else [own]))
        )
        for name, own in tries.items()
    }
    variants = []
    for chosen in product(*values.values()):
        labels = dict(zip(values, chosen, strict=True))
        env = {name: value for name, value in labels.items() if name not in placeholders}
        words = (f"{name}={label_without_secrets(name, value)}" for name, value in labels.items())
        variants.append({"name": " ".join(words) or "the server", "labels": labels, "env": env})
        if len(variants) > _MOST_SETTINGS:
            raise UsageError(f"a race takes {_MOST_SETTINGS} settings at most. Try fewer values.")
    if not variants:
        raise UsageError(f"{option('tries')} needs a value for each of {listing(tries)}.")
    return variants


class _Race(Recorder):
    """A recorder whose run of a server is a ramp of rates."""

    def __init__(
        self, ready: Recorder, ramp: Ramp, judging: Mapping[str, Any], progress: Progress
    ) -> None:
        super().__init__(ready.experiment, ready.workspaces, ready.folder, ready.say)
        self._ramp, self._judging, self._progress = ramp, judging, progress
        self._first = ready.experiment.variants[0]
        self._guesses: dict[str, float] = {}

    def run(self) -> CapacityResult:
        experiment, first = self.experiment, self._first.name
        if len(experiment.variants) <= 2:
            return self._boot(plan.plan(experiment))
        running = {variant.name for variant in experiment.variants}
        for done, block in enumerate(plan.plan(structs.replace(experiment, blocks=_ROUNDS)), 1):
            result = self._boot([[each for each in block if each.variant.name in running]])
            dropped = {x.name for x in result.batches if x.ruled_out or not x.capacity}
            dropped |= {x.name for x in result.batches if done > 1 and not x.may_be_best}
            if dropped & running:
                self.say(f"Dropped {listing(sorted(dropped & running))}.")
            running -= dropped
            stretches = (s for x in result.batches for b in x.boots for s in b.stretches.values())
            is_late = sum(each.seconds for each in stretches) > _RACING_SECONDS
            if not running or (done > 1 and (is_late or len(running - {first}) < 2)):
                break
        return self._confirm(result)

    def _confirm(self, race: CapacityResult) -> CapacityResult:
        """The best of many always looks better than it is, so it is measured afresh."""
        first, *others = race.batches
        able = [each for each in others if each.capacity and not each.ruled_out]
        winner = max(able, key=lambda each: each.capacity or 0, default=None)
        names = [first.name, *([winner.name] if winner else [])]
        if not winner and (first.ruled_out or not first.capacity):
            return race
        self.say(f"Confirming {' against '.join(names[::-1])} with fresh boots.")
        numbered = [(n, x) for n, x in enumerate(self.experiment.variants, 1) if x.name in names]
        variants = [structs.replace(x, labels=x.labels | {STAGE: CONFIRM}) for _, x in numbered]
        rule = StoppingRule(metric=CAPACITY, alpha=self._judging["alpha"])
        self.experiment = structs.replace(self.experiment, variants=variants, until=rule)
        after_the_race = structs.replace(self.experiment, blocks=_ROUNDS + self.experiment.blocks)
        blocks = plan.plan(after_the_race)[_ROUNDS:]
        return self._boot(
            [[replace(x, number=numbered[x.number - 1][0]) for x in b] for b in blocks]
        )

    def _boot(self, blocks: Sequence[Sequence[PlannedRun]]) -> CapacityResult:
        """These blocks, or as many as the answer needs. Saved ones are not made again."""
        for done, block in enumerate(blocks, 1):
            for planned, outcome in self.record_unless_saved(block):
                self._progress.step(done / len(blocks), f"[boot {planned.block}] {outcome}")
            # A recording that resumes must choose as it did, and so not see its later boots.
            so_far = {"block": f"1..{block[0].block}"}
            result = analysis.capacity(self.folder.path, where=so_far, **self._judging)
            self._guesses = guesses({x.name: x.capacity for x in result.batches if x.capacity})
            if self._is_known(result, done):
                break
        return result

    def _is_known(self, result: CapacityResult, done: int) -> bool:
        if not any(each.capacity and each.high for each in result.batches):
            return True  # Another boot would be as slow when idle, or as quick as the generator.
        if len(result.batches) != 2 or result.compared is None or done % 2:
            return False
        return bool(plan.why_stop(self.experiment, result.compared, done))

    def whole_run(self, context: RunContext) -> list[Run]:
        return self._ramp.runs(context, self._guesses.get(context.variant.name))

    def outcome(self, planned: PlannedRun, runs: Sequence[Run]) -> str:
        boot = self._ramp.boot_of(runs)
        is_first = planned.variant.name == self._first.name and planned.block == 1
        if is_first and (boot.is_lost or runs[0].has_finding("page-not-reached")):
            self.folder.set_aside([1])
            log = self.folder.log(planned.name)
            raise failure_of(self.workspaces[0], "first boot", log, runs[0])
        if boot.is_lost:
            return super().outcome(planned, runs[:1])
        rate, _, above = boot.limit
        bound = "at least" if above == float("inf") else "about"
        tried = counted(len(runs) - 1, "rate")
        return f"{planned.variant.title}: {bound} {numbers.plain(rate)} req/s, from {tried}"
