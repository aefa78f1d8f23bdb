"""Traced blocks, which say why a side is slower. They never count toward a verdict."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from rbstats.analysis.causes import Block, find_causes, find_queries, with_line
from rbstats.analysis.compare.result import CompareResult, Comparison
from rbstats.model.causes import Traced
from rbstats.model.findings import Finding
from rbstats.model.labels import ENDPOINT
from rbstats.model.run import Run
from rbstats.model.secrets import without_secrets
from rbstats.read.formats.trace import Trace, read_trace
from rbstats.read.screening import screen
from rbstats.recording.process import RunFailedError, temporary_folder
from rbstats.recording.recorder import Recorder
from rbstats.recording.workspace import Instrument, Workspace

_OLDEST_RUBY = (2, 6)
_SERVER_BLOCKS, _COMMAND_BLOCKS = 4, 6  # Commands do not take turns, and so are noisier.
_REQUESTS, _WARMUP = 32, 16
_UNASKED_SECONDS = 20.0  # For a command's run.
_LEADERS = 3


def direction_of(result: CompareResult) -> int:
    """1 if the news is bad, -1 if it is good, and else 0."""
    is_bad = any(each.verdict == "worse" for each in result.comparisons)
    is_bad |= bool(result.gate and result.gate.code == "beyond-limit")
    return 1 if is_bad else -1 if result.comparisons[0].verdict == "better" else 0


def explain(recorder: Recorder, comparison: Comparison, sign: int, *, asked: bool) -> None:
    """Trace for the causes of a change in that direction, and store them with the runs."""
    if comparison.unlike or not comparison.sides.usable:
        return
    rubies = {run.origin.ruby for run in comparison.sides.runs} - {""}
    if (obstacle := _obstacle(rubies, comparison.sides.runs)) is None:
        try:
            traced = _traced(recorder, sign, is_patient=asked)
            recorder.amend_last_run(lambda run: run.with_measured(traced=traced))
            return
        except KeyboardInterrupt:
            obstacle = Finding("not-explained/stopped")
        except Exception as error:  # Whatever it is, it must not cost the verdict.
            why = str(error) if isinstance(error, RunFailedError) else type(error).__name__
            obstacle = Finding("not-explained/failed", why=why)
    if asked or obstacle.case != "not-ruby":
        with suppress(OSError):
            recorder.amend_last_run(lambda run: run.with_findings(obstacle))


def _obstacle(rubies: set[str], runs: Sequence[Run]) -> Finding | None:
    versions = [re.match(r"ruby (\d+)\.(\d+)", each) for each in rubies]
    if not versions or not all(versions):
        return Finding("not-explained/not-ruby")
    if (oldest := min((int(x[1]), int(x[2])) for x in versions if x)) < _OLDEST_RUBY:
        return Finding("not-explained/old-ruby", version=f"{oldest[0]}.{oldest[1]}")
    if any("benchmark" in run.labels for run in runs):
        return Finding("not-explained/harness")
    return None


def _traced(recorder: Recorder, sign: int, *, is_patient: bool) -> Traced:
    sides = [_for_tracing(each, is_patient=is_patient) for each in recorder.workspaces]
    settings = {"RBSTATS_TRACE_GEMS": "|".join(map(re.escape, _gems_that_differ(sides)))}
    count = _SERVER_BLOCKS if sides[0].variant.server else _COMMAND_BLOCKS
    recorder.say(f"Tracing {count + 1} more blocks, to find the cause. Ctrl-C skips this.")
    blocks = [_block(recorder, sides, number, settings) for number in range(count)]
    causes = find_causes(blocks, sign)
    if leaders := list(causes)[:_LEADERS]:
        names = (
            f"{x.file}\t{trace.typed_names.get(x, '')}" for x in leaders for trace in blocks[0]
        )
        lined = _block(recorder, sides, count, settings | {"RBSTATS_TRACE_LINES": "\n".join(names)})
        causes |= {frame: with_line(frame, causes[frame], lined) for frame in leaders}
    against = sides[0].variant.shown_labels()["variant"]
    return Traced(against=against, causes=[*causes.values()], queries=find_queries(blocks, sign))


def _for_tracing(workspace: Workspace, *, is_patient: bool) -> Workspace:
    variant = workspace.variant
    if variant.command:
        timeout = variant.timeout if is_patient else _UNASKED_SECONDS
        return replace(workspace, variant=structs.replace(variant, timeout=timeout))
    endpoints = len({step.endpoint for step in variant.mix})
    requests = min(variant.requests, max(_REQUESTS // endpoints, 2) * endpoints)
    warmup = max(min(variant.warmup, _WARMUP), 2 * endpoints)
    short = structs.replace(
        variant, requests=requests, warmup=warmup, concurrency=1, turn=1, rate=None, probe=True,
        gc_samples=0,
    )  # fmt: skip
    return replace(workspace, variant=short)


def _gems_that_differ(sides: Sequence[Workspace]) -> list[str]:
    locks = [each.cwd / "Gemfile.lock" for each in sides]
    texts = (path.read_text(errors="replace") if path.is_file() else "" for path in locks)
    old, new = (set(re.findall(r"(?m)^    ([\w.-]+) \((.*)\)$", text)) for text in texts)
    return sorted({name for name, _ in old ^ new})


def _block(
    recorder: Recorder, sides: Sequence[Workspace], number: int, settings: Mapping[str, str]
) -> Block:
    """Every other block is the mirror of the one before it."""
    with temporary_folder() as scratch:
        traced = []
        for place, side in enumerate(sides):
            (folder := scratch / str(place)).mkdir()
            env = {k: v for k, v in settings.items() if v} | {"RBSTATS_TRACE": str(folder)}
            log = recorder.folder.log(f"traced-{place + 1}")
            traced.append((replace(side, instrument=Instrument("rbstats_trace.rb", env)), log))
        order = -1 if number % 2 else 1
        runs = recorder.measure(traced[::order], 0, number, boot_together=True)[::order]
        old, new = (_read(scratch / str(n), screen(runs[n])[0], x) for n, x in enumerate(sides))
    return old, new


def _read(folder: Path, run: Run, side: Workspace) -> Trace:
    if rejection := run.outcome.rejection:
        raise RunFailedError(f"in {side.variant.title}, {rejection.clause}")
    requests = {"": 1}
    if side.variant.server and run.requests:
        counts = Counter(run.requests.tags[ENDPOINT])
        names = sorted({step.endpoint for step in side.variant.mix})
        requests = {without_secrets(name): counts[name] or 1 for name in names}
    trace = read_trace(folder, requests)
    if not trace.extents:
        raise RunFailedError(f"{side.variant.title} was seen to call no method in its own folder")
    return trace
