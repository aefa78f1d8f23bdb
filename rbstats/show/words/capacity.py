"""What a search for capacity says."""

from __future__ import annotations

from collections.abc import Iterator

from rbstats.analysis.capacity import CapacityBatch, CapacityResult
from rbstats.analysis.compare.change import DECIDED
from rbstats.analysis.compare.result import Comparison
from rbstats.model import numbers
from rbstats.model.units import BYTES, SECONDS
from rbstats.phrases import counted, listing, option
from rbstats.show.document import Block, Details, Table
from rbstats.show.words import verdicts

METHOD = (
    "The capacity is the highest rate at which the objective holds, with no errors and no growing "
    "queue. A latency counts from when its request was due. Each boot's capacity is fitted to the "
    "share of its requests that were late at the rates around it, and the interval comes from how "
    "the boots differ."
)
_RULED_OUT = {"memory": "too much memory", "not-comparable": "other work", "failed": "failed"}


def objective(result: CapacityResult) -> str:
    return listing(f"{x.percentile} under {_seconds(x.seconds)}" for x in result.slo)


def _seconds(seconds: float) -> str:
    size, unit = numbers.scale_for(seconds, SECONDS)
    return f"{numbers.plain(seconds / size)} {unit}"


def rate(value: float | None) -> str:
    """No more digits than a capacity is known to."""
    return numbers.MISSING if value is None else numbers.figures(value, 2)


def _name(batch: CapacityBatch) -> tuple[str, str]:
    """With its verb: ``4 threads and 2 workers``, ``take``."""
    pairs = batch.labels.items()
    is_counted = all(
        value.isdecimal() and name.islower() and name[-1] == "s" for name, value in pairs
    )
    if not (pairs and is_counted and batch.name == " ".join(f"{k}={v}" for k, v in pairs)):
        return batch.name, "takes"
    words = [counted(int(value), name[:-1]) for name, value in pairs]
    return listing(words), "takes" if words == [f"1 {x[:-1]}" for x in batch.labels][:1] else "take"


def sentence(batch: CapacityBatch, result: CapacityResult) -> str:
    (name, takes), goal = _name(batch), objective(result)
    if batch.capacity is None:
        return f"{name} could not be run"
    if not batch.capacity:
        if not batch.curve:
            return f"{name} could not be loaded, as the load generator fell behind at every rate"
        first, percentile = batch.curve[0], result.slo[0].percentile
        if not first.rate and not first.holds:
            shown = f": its {percentile} is {_seconds(first.latency or 0)}" * (len(result.slo) == 1)
            return f"{name} cannot keep {goal} even when idle{shown}"
        why = " without errors" * any(point.errors for point in batch.curve)
        return f"{name} cannot keep {goal}{why}, even at {rate(batch.high)} requests a second"
    amount = f"{rate(batch.capacity)} requests a second"
    if batch.high:
        amount += f" ({rate(batch.low)} to {rate(batch.high)})"
    else:
        amount = f"{'about' if batch.low is None else 'at least'} {amount}"
    memory = f", in {numbers.quantity(batch.pss, BYTES)}" if batch.pss else ""
    return f"{name} {takes} {amount} with {goal}{memory}"


def headline(result: CapacityResult) -> str:
    batches = result.batches
    if len(batches) == 2 and not batches[1].labels and result.comparisons:
        return _change(result.comparisons[0], result)
    if result.best is None and len(batches) > 1:
        within = f" within {option('max_memory')}" * any(x.ruled_out == "memory" for x in batches)
        return f"None of the {len(batches)} keeps {objective(result)}{within}"
    said = sentence(batches[result.best or 0], result)
    if batches[result.best or 0].ruled_out == "memory":
        said += f", which is over {option('max_memory')}"
    return f"The{said[3:]}" if said.startswith("the server") else said


def _change(comparison: Comparison, result: CapacityResult) -> str:
    old, new = (result.batches[name] for name in (comparison.baseline, comparison.candidate))
    if comparison.unlike or not comparison.sides.usable or comparison.primary is None:
        cause = f": {verdicts.doubt_in_words(comparison.unlike[0])}" if comparison.unlike else ""
        return f"{new.name} and {old.name} cannot be compared{cause or ': one could not be run'}"
    interval = verdicts.interval_in_figures(comparison.primary)
    rates = f"{rate(new.capacity)} requests a second against {rate(old.capacity)}"
    if comparison.verdict in DECIDED:
        way = "more" if comparison.verdict == "better" else "less"
        size = f"{numbers.percent(abs(comparison.ratio - 1))} " if comparison.ratio else ""
        return (
            f"{new.name} is {comparison.verdict} than {old.name}: {size}{way} capacity "
            f"({interval}), {rates} with {objective(result)}"
        )
    if comparison.verdict == "equivalent":
        return f"{new.name} has the same capacity as {old.name} ({interval}): {rates}"
    why = "Too few boots to" if comparison.verdict == "too-few-runs" else "These boots cannot"
    return (
        f"{why} tell {new.name} from {old.name}{f' ({interval})' * bool(comparison.low)}: {rates}"
    )


def blocks(result: CapacityResult) -> list[Block]:
    return [*answer(result), Details("Each rate", [*curves(result), METHOD])]


def answer(result: CapacityResult) -> Iterator[Block]:
    best, said = result.batches[result.best or -1], headline(result)
    changes = [_change(each, result) for each in result.comparisons]
    changes = [f"{each}." for each in changes if each != said and len(changes) == 1]
    if changes and any(boot.is_fresh for boot in best.boots):
        changes.insert(0, "Fresh boots confirmed the race.")
    if sentences := " ".join([*changes, *_bottleneck(best, named=len(result.batches) > 1)]):
        yield sentences
    if result.gate:
        yield f"Gate {result.gate.status}: {result.gate.reason}."
    if len(result.batches) > 1:
        yield _table(result)


def _bottleneck(batch: CapacityBatch, *, named: bool) -> Iterator[str]:
    whose = f"the limit of {batch.name}" if named else "its limit"
    used, usable, cores = map(batch.under_load, ("cores_used", "cores_usable", "cores"))
    if batch.limit == "cores" and used is not None and usable and cores:
        yield (
            f"CPU sets {whose}: requests queue once it keeps {used:.1f} of "
            f"{counted(round(usable), 'core')} busy."
        )
        if usable < cores:
            yield f"A Ruby process uses one core, and there are {cores:g}: more workers may help."
    elif batch.limit == "threads":
        yield (
            f"Threads set {whose}: requests queue for one while the CPU is mostly idle, so more "
            "threads or workers may help."
        )
    elif batch.limit == "waiting":
        yield (
            f"Waiting sets {whose}: under load, requests wait longer inside the app, as for a "
            "database, a pool or a lock. More threads will not help."
        )


def _table(result: CapacityResult) -> Table:
    rows = []
    for x in sorted(result.batches, key=lambda x: (x.name != result.best, -(x.capacity or 0))):
        standing = "may be best" if x.may_be_best else _RULED_OUT.get(x.ruled_out or "", "behind")
        if x.name == result.best and sum(each.may_be_best for each in result.batches) == 1:
            standing = "best"
        interval = f"{rate(x.low)} to {rate(x.high)}" if x.high else "or more" * bool(x.low)
        memory = numbers.quantity(x.pss, BYTES, like=2**20)
        rows.append(
            [x.name, rate(x.capacity), interval, memory, str(x.kept), x.limit or "", standing]
        )
    header = ["", "req/s", "interval", "memory", "boots", "limit", ""]
    kept = [n for n in range(7) if any(row[n] not in ("", numbers.MISSING) for row in rows)]
    header, *rows = ([row[n] for n in kept] for row in (header, *rows))
    return Table(header, rows, words=[at for at, n in enumerate(kept) if n in (0, 5, 6)])


def curves(result: CapacityResult) -> Iterator[Table]:
    """Of those that were compared, or may be best. The JSON has the others."""
    compared = {name for each in result.comparisons[:1] for name in (each.baseline, each.candidate)}
    for batch in (x for x in result.batches if x.name in compared or len(result.batches) == 1):
        rows = [
            [
                numbers.plain(point.rate) if point.rate else "idle",
                *(
                    numbers.quantity(x, SECONDS, like=1e-3)
                    for x in (point.p50, point.p90, point.p99)
                ),
                f"{point.errors:,}",
                "" if point.holds else "missed",
            ]
            for point in batch.curve
        ]
        header = ["req/s", "p50", "p90", "p99", "errors", ""]
        yield Table(header, rows, batch.name * (len(result.batches) > 1), words=(5,))
