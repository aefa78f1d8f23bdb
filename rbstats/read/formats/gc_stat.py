"""Ruby's ``GC.stat``, once or over time, as JSON or as ``inspect`` prints it in Ruby 2.3 to 4.0."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np

from rbstats.errors import InputError
from rbstats.model.run import GcTrace, Measured, Measurement, Origin, Outcome, Run
from rbstats.model.units import BYTES, Floats
from rbstats.read.dates import moment
from rbstats.read.formats.content import Content, Format
from rbstats.read.formats.memory_samples import with_memory

NEEDED = ("heap_live_slots", "heap_available_slots")
OVER_TIME = (*NEEDED, "heap_marked_slots", "old_objects_limit", "count", "major_gc_count", "pid")
SLOT_BYTES = 40  # The smallest, and before Ruby 3.2 the only size.

# "key":1 in JSON, :key=>1 up to Ruby 3.3, and key: 1 since.
_KEY = r'(?<!\w)(\w{1,60})"?\s{0,9}(?:=>|:)\s{0,9}'
_COUNTER = re.compile(_KEY + r"(\d{1,15})(?=\s*(?:[,}]|$))")
_VALUE = re.compile(_KEY + r'"?(\d[\w .:+-]{0,40})')
_SIZE_POOL = re.compile(_KEY + r"(\{[^{}]*slot_size[^{}]*\})")
_FLAT = re.compile(r"\{[^{}]*+\}")
_RECORD = re.compile(r"\{(?:[^{}]++|\{(?:[^{}]++|\{[^{}]*+\})*+\})*+\}")
_CLOCKS = ("time_s", "elapsed_s", "uptime_s", "t", "elapsed", "uptime", "seconds")
_DATES = ("timestamp", "ts", "at", "now", "time")
_RSS, _SWAP = (
    re.compile(rf"(?:vm_?)?{name}(?:_?(bytes|b|[kmg]i?b))?", re.IGNORECASE)
    for name in ("rss", "swap")
)
_SINCE_2001 = 1e9
_FIRST_RECORD = 8192  # Characters. Searching further would slow the reading of every JSON file.


def counters(stat: Mapping[str, object]) -> dict[str, int] | None:
    """The whole-number entries, if those that every Ruby has are among them."""
    found = {k: v for k, v in stat.items() if type(v) is int and 0 <= v <= 10**15}
    return found if all(key in found for key in NEEDED) else None


def parse_gc_stat(text: str) -> dict[str, int] | None:
    """With the counters of a ``GC.stat_heap`` in the same text, named as in ``0.slot_size``."""
    stat = _FLAT.findall(rest := _SIZE_POOL.sub("", text))
    own = next((each for each in stat if NEEDED[0] in each), "")
    return counters(_counters_in(rest) | _counters_in(own) | _size_pools(text))


def over_time(stats: Sequence[Mapping[str, int]], seconds: Sequence[float] | None) -> GcTrace:
    """The counters that tell what a heap is doing, of those that every sample has."""
    names = [name for name in OVER_TIME if all(name in stat for stat in stats)]
    found = {name: np.array([stat[name] for stat in stats], np.float64) for name in names}
    return GcTrace(found, None if seconds is None else np.array(seconds, np.float64))


def _counters_in(text: str) -> dict[str, int]:
    return {key: int(value) for key, value in _COUNTER.findall(text)}


def _size_pools(text: str) -> dict[str, int]:
    pools = _SIZE_POOL.findall(text) if "slot_size" in text else []
    return {f"{n}.{key}": value for n, pool in pools for key, value in _counters_in(pool).items()}


def _recognise(content: Content) -> bool:
    """Before JSON is tried, so a batch file or a benchmark that holds a GC.stat must not match."""
    if NEEDED[0] not in (content.head[:_FIRST_RECORD] if content.is_json else content.head):
        return False
    first = _RECORD.match(content.head, max(content.head.find("{"), 0))
    if first is None or not all(key in first[0] for key in NEEDED):
        return False
    if _FLAT.fullmatch(first[0]):
        return True
    beside = _VALUE.findall(_FLAT.sub("", first[0][1:-1]))
    known = (*_CLOCKS, *_DATES, "pid")
    others = [k for k, _ in beside if not (k in known or _RSS.fullmatch(k) or _SWAP.fullmatch(k))]
    is_sample = NEEDED[1] in others or not others
    return is_sample and "[" not in first[0] and first[0].count(NEEDED[1]) == 1


def _read(content: Content) -> Iterator[Run]:
    stats: list[dict[str, int]] = []
    records: list[str] = []
    for found in _RECORD.finditer(content.text):
        if NEEDED[1] not in found[0] and (pools := _size_pools(found[0])) and stats:
            stats[-1] |= pools
        elif NEEDED[0] in found[0]:
            stat = parse_gc_stat(found[0])
            if stat is None or not 0 < stat["heap_available_slots"] >= stat["heap_live_slots"]:
                line = content.text.count("\n", 0, found.start()) + 1
                raise InputError(
                    f"line {line}: this GC.stat has no sound heap_live_slots and "
                    "heap_available_slots. Save it again with GC.stat.to_json."
                )
            stats.append(stat)
            records.append(found[0])
    if _is_over_time(stats):
        yield _watched(stats, [_beside(record) for record in records])
    else:
        yield from map(_run, stats)


def _run(stat: dict[str, int]) -> Run:
    return Run(measured=Measured(gc_stat=stat), outcome=Outcome(succeeded=True))


def _is_over_time(stats: Sequence[Mapping[str, int]]) -> bool:
    """A process's counts never fall, except at a restart. Those of separate runs often do."""
    processes = defaultdict(list)
    for stat in stats:
        processes[stat.get("pid")].append(stat)
    steps = [step for samples in processes.values() for step in pairwise(samples)]
    rising = [
        name for name in ("count", "total_allocated_objects") if all(name in s for s in stats)
    ]
    falls = sum(any(after[name] < before[name] for name in rising) for before, after in steps)
    goes_on = any(before != after for before, after in steps)
    return goes_on and falls <= len(steps) / 10 and (bool(rising) or len(steps) > 10)


def _beside(record: str) -> dict[str, str]:
    """A sample's numbers and dates by name. Those beside GC.stat come before its own."""
    outer = _FLAT.sub("", record[1:-1])
    return {key: value.strip() for text in (record, outer) for key, value in _VALUE.findall(text)}


def _watched(stats: Sequence[dict[str, int]], values: Sequence[dict[str, str]]) -> Run:
    names = [name for name in values[0] if all(name in each for each in values)]
    clock, seconds = _clock(names, values)
    trace, run = over_time(stats, None if seconds is None else seconds.tolist()), _run(stats[-1])
    read_as = "a line is one moment of a process" + (f"; time from {clock}" if clock else "")
    size, swapped = (next(filter(None, map(n.fullmatch, names)), None) for n in (_RSS, _SWAP))
    if size:
        rss = _numbers(size[0], values)
        unit = _unit(size) or _likely_unit(rss, trace.counters[NEEDED[0]])
        rss *= unit
        swap = _numbers(swapped[0], values) * (_unit(swapped) or unit) if swapped else 0 * rss
        read_as += f"; RSS from {size[0]}" + (f" and {swapped[0]}" if swapped else "")
        if seconds is None:
            trace = GcTrace({**trace.counters, "rss": rss + swap})
        else:
            pids = [str(stat["pid"]) for stat in stats] if "pid" in trace.counters else None
            run = with_memory(run, seconds, rss, swap, pids)
        run = run.with_measured(recorded={"rss": Measurement(float(rss[-1] + swap[-1]), BYTES)})
    return run.with_measured(gc_trace=trace).with_fields(origin=Origin(read_as=read_as))


def _numbers(name: str, values: Sequence[dict[str, str]]) -> Floats:
    with suppress(ValueError):
        numbers = np.array([each[name] for each in values], np.float64)
        if (numbers < 1e18).all():
            return numbers
    raise InputError(f"{name} is not always a number. Save it as one, with its unit in its name.")


def _clock(names: Sequence[str], values: Sequence[dict[str, str]]) -> tuple[str, Floats | None]:
    """The name of the clock, and the seconds since its first reading."""
    for name in (each for each in (*_CLOCKS, *_DATES) if each in names):
        dates = [moment(each[name]) if ":" in each[name] else None for each in values]
        seconds = _numbers(name, values) if None in dates else np.array(dates)
        # GC.stat's own `time` is the milliseconds that it has taken.
        if name != "time" or seconds.min() > _SINCE_2001 or "." in values[-1][name]:
            is_milliseconds = seconds.min() > 1000 * _SINCE_2001
            return name, (seconds - seconds.min()) / (1000 if is_milliseconds else 1)
    return "", None


def _unit(name: re.Match[str]) -> int | None:
    """In bytes, if the name has one."""
    return 1 << 10 * "bkmg".index(name[1][0].lower()) if name[1] else None


def _likely_unit(rss: Floats, live_slots: Floats) -> int:
    """A bare ``rss`` is in the smallest unit in which the process has room for its objects."""
    least = np.median(live_slots) * SLOT_BYTES / 2
    return next((unit for unit in (1, 1024) if np.median(rss) * unit >= least), 2**20)


FORMAT = Format(
    "gc-stat",
    "Ruby's GC.stat",
    _recognise,
    _read,
    "GC.stat holds no timings: use `rbstats memory`.",
)
