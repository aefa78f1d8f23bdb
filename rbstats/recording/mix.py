"""What to request, and how often: from a log, and from what a trial run shows."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec import structs

from rbstats.errors import UsageError
from rbstats.model.labels import ENDPOINT
from rbstats.model.metrics import column_and_statistic, percentile_level, requests_needed
from rbstats.model.requests import Requests
from rbstats.read.formats.content import Hints
from rbstats.read.formats.logs.endpoints import folded
from rbstats.read.load import read_one
from rbstats.read.paths import InputPath
from rbstats.recording.experiment import Step, Variant

_SHARE_OF_THE_TIME = 0.9
_MOST_ENDPOINTS, _PATHS_OF_AN_ENDPOINT = 20, 4
_SENDABLE = re.compile(r"(?:\w+://[^/]*)?(/[!-z|~]*)")
_ENDS_THE_SESSION = re.compile(r"log_?-?out|sign_?-?out", re.IGNORECASE)
_FOR_A_P99 = requests_needed(99)
_SD_BETWEEN_BOOTS = 0.015  # Of a block's ratio, on Redmine. No number of requests takes it away.


def mix_of_log(path: Path) -> list[Step]:
    """The commonest GET requests of the endpoints that took most of the time."""
    read = read_one(InputPath(str(path)), Hints(targets=True))
    if read.error:
        raise read.error
    seconds: Counter[str] = Counter()
    targets: dict[str, Counter[str]] = defaultdict(Counter)
    for requests in (run.requests for run in read.runs if run.requests):
        if "target" not in requests.tags or requests.status is None:
            continue
        for target, at in requests.positions_by("target").items():
            at, found = at[np.isin(requests.status[at], (200, 304))], _SENDABLE.fullmatch(target)
            if len(at) and found and not _ENDS_THE_SESSION.search(target):
                names = Counter(requests.tags[ENDPOINT][at] if ENDPOINT in requests.tags else ())
                names.pop("(unknown)", None)
                name = names.most_common(1)[0][0] if names else folded(target)
                seconds[name] += requests.latency[at].sum()
                targets[name][found[1]] += len(at)
    steps: list[Step] = []
    left = _SHARE_OF_THE_TIME * seconds.total()
    for name, spent in seconds.most_common(_MOST_ENDPOINTS):
        some = targets[name].most_common(_PATHS_OF_AN_ENDPOINT)
        scale = targets[name].total() / sum(count for _, count in some)
        steps += [Step(target, name=name, weight=count * scale) for target, count in some]
        if (left := left - spent) <= 0:
            break
    if not steps:
        raise UsageError(
            f"{path}: it shows the path of no GET request that succeeded. Give it the log of "
            "Rails, lograge, nginx or Heroku's router."
        )
    return steps


def for_a_trial(variant: Variant, steps: Sequence[Step]) -> Variant:
    """It sends each step once to warm up and a few times more, under the name of its path."""
    evenly = [structs.replace(step, name="", weight=1.0) for step in steps]
    requests = len(steps) * max(1, 32 // len(steps))
    plain = structs.replace(
        variant, gc_samples=0, rate=None, turn=variant.turn or variant.concurrency
    )
    return structs.replace(plain, mix=evenly, warmup=len(steps), requests=requests)


def served(steps: Sequence[Step], trial: Requests) -> list[Step]:
    """Those that were answered with a 200. Each endpoint keeps its weight, if it keeps a path."""
    paths = trial.positions_by(ENDPOINT)
    is_good = np.equal(0 if trial.status is None else trial.status, 200)
    kept = [step for step in steps if step.path in paths and is_good[paths[step.path]].all()]
    before, after = _weights(steps), _weights(kept)
    return [
        structs.replace(step, weight=step.weight * before[step.endpoint] / after[step.endpoint])
        for step in kept
    ]


def _weights(steps: Sequence[Step]) -> dict[str, float]:
    names = dict.fromkeys(step.endpoint for step in steps)
    return {name: sum(step.weight for step in steps if step.endpoint == name) for name in names}


def requests_for_a_run(
    steps: Sequence[Step], trials: Sequence[Requests], seconds: float, named: Sequence[str]
) -> int:
    """The number that buys most precision for the time, given a trial block of ``seconds``.

    More requests shrink only the noise within a run. The best number is where that noise stands to
    the noise between boots as the time for requests stands to the time for booting (Neyman).
    """
    weights = _weights(steps)
    per_request = sum(float(each.latency.mean()) for each in trials)
    per_boot = max(seconds - per_request * len(trials[0]), 0.0)
    noise = 0.1
    if len(trials[0]) == len(trials[-1]) and len(trials) > 1:
        ratios = np.log(trials[-1].latency / trials[0].latency)
        noise = float(np.subtract(*np.percentile(ratios, [84, 16]))) / 2
    each_gets_one = sum(weights.values()) / min(weights.values())
    best = noise / _SD_BETWEEN_BOOTS * math.sqrt(each_gets_one * per_boot / per_request)
    affordable = max(1.5 * per_boot, 1.0) / per_request
    levels = filter(None, (percentile_level(column_and_statistic(name)[1]) for name in named))
    needed = max(20, 3 * len(weights), *map(requests_needed, levels))
    wanted = max(needed, min(max(best, _FOR_A_P99), affordable))
    wanted = max(wanted, _FOR_A_P99) if wanted > 0.8 * _FOR_A_P99 else wanted
    return math.ceil(wanted / len(weights)) * len(weights)
