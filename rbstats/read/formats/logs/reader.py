"""Recognising a log, making one run of it, and saying what became of the rest of its lines."""

from __future__ import annotations

import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from rbstats.errors import InputError, UnknownFormatError, UsageError
from rbstats.model.findings import Finding
from rbstats.model.requests import NO_ANSWER, Column, Requests
from rbstats.model.run import Measured, Origin, Outcome, Run, Tally
from rbstats.model.units import SECONDS, Unit, spelled
from rbstats.phrases import counted, listing, option
from rbstats.read.formats.content import Content, Format, Hints
from rbstats.read.formats.logs import fields
from rbstats.read.formats.logs.fields import KAMAL, NGINX, RAILS, ROUTER, UNNAMED
from rbstats.read.formats.logs.scan import Collector, Scan

_LOGGER = re.compile(r'"(?:level|severity)": ?"|\b(?:DEBUG|INFO)\b|\(\d+\.\dms\)|Puma starting')
_CLIENT_GAVE_UP = 499
_LONGEST_TYPICAL = 600  # Seconds. No server lets most of its requests take longer.


def _is_one_document(content: Content) -> bool:
    return content.is_json and not content.first_line.endswith("}")


def _starts_as_a_log(content: Content) -> bool:
    if _is_one_document(content):  # A list of lograge's events, as `jq --slurp` makes.
        return {"controller", "action", "status", "duration"} <= content.first_object.keys()
    if Scan(content.hints).read(io.StringIO(content.head)).is_plainly_a_log:
        return True
    # A logger's timed lines, of queries or jobs, would pass for a table's rows: look further now.
    return bool(_LOGGER.search(content.head[:4096])) and _has_a_request(content)


def _has_a_request(content: Content) -> bool:
    """Anywhere, for a log can start with any amount of a boot's or a migration's lines."""
    if _is_one_document(content):
        return False
    scan, lines = Scan(Hints()), content.lines()
    while not (scan.is_plainly_a_log or scan.is_table) and (some := list(islice(lines, 1000))):
        scan.read(some)
    is_untimed = not scan.is_table and (NGINX in scan.collectors or ROUTER in scan.collectors)
    return scan.is_plainly_a_log or is_untimed


def _read(content: Content) -> Iterator[Run]:
    lines = map(json.dumps, content.json_items) if _is_one_document(content) else content.lines()
    scan = Scan(content.hints).read(lines)
    chosen, name = _choose(scan, content), content.stem
    is_outside = chosen.source.is_proxy or chosen.source is UNNAMED
    findings = [Finding("server-side/proxy" if is_outside else "server-side/rails")]
    findings += _accounted_for(scan, chosen, name)
    unit, scale = _unit_that_fits(chosen, content.hints)
    if unit is None and None in chosen.timings.values():
        findings.append(Finding("unit-assumed"))
    requests = _with_the_apps_details(chosen.requests(scale), chosen, scan)
    requests, dropped = _without_what_misleads(requests, name)
    tags = dict(requests.tags)
    constant = [tag for tag in fields.VERSION_TAGS if len(set(tags.get(tag, ()))) == 1]
    labels = {tag: str(tags.pop(tag)[0]) for tag in constant}
    is_whole_ms = np.allclose(requests.latency, requests.latency.round(3), rtol=0, atol=1e-9)
    rounding = 1e-3 if is_whole_ms else 1e-5
    run = Run(
        labels=labels,
        measured=Measured(requests=replace(requests, tags=tags), rounding=rounding),
        outcome=Outcome(
            tally=_unlisted_failures(scan, chosen),
            answer_size=None if requests.size is None else float(np.nanmean(requests.size)),
        ),
        origin=Origin(
            started=None if requests.clock is None else float(requests.clock.min()),
            format=chosen.source.format,
        ),
        findings=(*findings, *dropped),
    )
    is_inferred = chosen.source is UNNAMED or fields.UNNAMED_TIME in chosen.timings
    yield run.read_as(_how_it_was_read(chosen, unit), inferred=is_inferred or unit is not None)


def _choose(scan: Scan, content: Content) -> Collector:
    """The source that logged most requests, so that one which several logged counts once."""
    usable = [each for each in scan.collectors.values() if each.lines]
    usual, stated = {"latency": "duration", "status": "status"}, fields.stated_roles(content.hints)
    if any(stated.get(role, name) != name for role, name in usual.items()):
        usable = [each for each in usable if each.source is not RAILS and len(each)]
        if not usable:
            names = dict.fromkeys(name for each in _first_records(content) for name in each.fields)
            raise UsageError(
                f"no line has the fields of {option('columns', dict(content.hints.columns))}. "
                f"Its first lines have: {listing(names, 20) or 'none'}."
            )
    if not usable:
        raise InputError("it holds no requests. Record the log again, while requests are served.")

    def weight(each: Collector) -> tuple[bool, int]:
        # Lines of no known program may be anything, such as the app's own calls to an API.
        is_known = each.source is not UNNAMED and len(each) > 0
        return is_known, len(each) * (2 if each.source.is_proxy else 1)

    chosen = max(usable, key=weight)
    if not len(chosen) and chosen.source is NGINX:
        remedy = "Add rt=$request_time to nginx's log_format"
        if columns := columns_that_would_work(content):
            remedy = f"If they are in {columns['latency']}, pass {option('columns', columns)}"
        raise UnknownFormatError(
            f"this is an access log without timings ({counted(chosen.lines, 'request')}). {remedy}."
        )
    return chosen


def columns_that_would_work(content: Content) -> dict[str, str]:
    """For a log whose fields have names of its own: those that look like a timing and a status."""
    return next(filter(None, map(fields.likely_columns, _first_records(content))), {})


def _first_records(content: Content) -> Iterator[fields.Record]:
    lines = content.head.split("\n")[:200]
    return filter(None, (fields.json_record(line) or fields.text_record(line) for line in lines))


def _unit_that_fits(chosen: Collector, hints: Hints) -> tuple[Unit | None, float]:
    """For timings that are impossible in their field's usual unit: the true one, and the factor."""
    if not chosen.timings:
        return None, 1.0
    name, usual = next(iter(chosen.timings.items()))
    typical, stamps = float(np.median(chosen.latency)), np.asarray(chosen.stamps)
    stamps = stamps[~np.isnan(stamps)]
    longest = _LONGEST_TYPICAL
    if len(chosen) >= 20 and len(stamps) > len(chosen) / 2:
        # Requests outlast their log only if they time out together, and not long after a minute.
        longest = min(longest, max(np.ptp(stamps), 120 if usual else 1))
    if typical <= longest:
        return None, 1.0
    usual = usual or Unit(SECONDS)
    written = typical / usual.convert(1.0)
    if hints.unit and hints.unit.base == SECONDS:
        unit = hints.unit
    elif written >= 1e6 and name.endswith("duration"):  # As Datadog asks for it.
        unit = fields.NANOSECONDS
    else:
        likely = "ns" if written >= 1e5 else "us" if written >= 5e3 else "ms"
        raise UsageError(
            f"its {name} is typically {written:,.0f}, which cannot be in "
            f"{spelled(usual)}. Say what it is in, as with {option('unit', likely)}."
        )
    return unit, unit.convert(1.0) / usual.convert(1.0)


def _with_the_apps_details(requests: Requests, chosen: Collector, scan: Scan) -> Requests:
    """A proxy's requests take the action and the parts of the app's with the same request id."""
    apps = [each for each in scan.collectors.values() if len(each) and not each.source.is_proxy]
    if not chosen.source.is_proxy or not apps:
        return requests
    app = max(apps, key=len)
    rows = chosen.rows_in(app)
    if not (is_shared := rows >= 0).any():
        return requests
    details = app.requests().take(rows)
    tags = {
        name: np.where(is_shared & (tag != ""), tag, requests.tags.get(name, ""))
        for name, tag in details.tags.items()
    }
    columns = {
        name: Column(np.where(is_shared, column.values, np.nan), column.unit)
        for name, column in details.columns.items()
    }
    return replace(requests, tags={**requests.tags, **tags}, columns=columns)


def _without_what_misleads(requests: Requests, run: str) -> tuple[Requests, list[Finding]]:
    """A part or the endpoints are kept only if nearly every request has a sound one."""
    columns, tags, findings = {}, dict(requests.tags), []
    # Rails takes the time of queries off the view's, even of those that ran in another thread.
    for name, column in requests.columns.items():
        count = int((column.values < 0).sum())
        if count > np.isfinite(column.values).sum() / 20:  # Then the rest are too low as well.
            findings.append(Finding("part-negative", run=run, part=name, count=count))
        else:
            columns[name] = Column(np.where(column.values < 0, np.nan, column.values), column.unit)
    if "endpoint" in tags and (unknown := tags["endpoint"] == "").any():
        tags["endpoint"][unknown] = "(unknown)"
        if unknown.mean() > 0.1:  # Those that overlap are the slower.
            del tags["endpoint"]
            findings.append(Finding("endpoints-unknown", run=run, count=int(unknown.sum())))
    return replace(requests, columns=columns, tags=tags), findings


def _how_it_was_read(chosen: Collector, unit: Unit | None) -> str:
    if chosen.source is RAILS:
        return "a Completed line is a request, with its timing and status"
    units = {name: unit or usual or Unit(SECONDS) for name, usual in chosen.timings.items()}
    timings = (f"{name} ({spelled(each)})" for name, each in units.items())
    return (
        f"a line from {chosen.source.name} is a request; timing from "
        f"{' or '.join(timings) or 'nowhere'}; status from {chosen.status_field or 'nowhere'}"
    )


def _unlisted_failures(scan: Scan, chosen: Collector) -> Tally | None:
    """Failures that have no timing, or that only another source in the log saw."""
    peers = [each for each in scan.collectors.values() if each.source is not UNNAMED]
    seen = [_failures(each.statuses()) for each in (chosen, *peers)]
    listed = _failures(Counter(chosen.status))
    errors, unanswered = (max(counts) - own for *counts, own in zip(*seen, listed, strict=True))
    if not (failed := errors + unanswered):
        return None
    return Tally(failed, transport=unanswered, http_5xx=errors)


def _failures(statuses: Counter[int]) -> tuple[int, int]:
    return sum(count for status, count in statuses.items() if status >= 500), statuses[NO_ANSWER]


def _accounted_for(scan: Scan, chosen: Collector, run: str) -> Iterator[Finding]:
    """A request that vanished may have failed, so more than the log's ends explain is a doubt."""
    answered = chosen.statuses().total()
    total = max(answered + chosen.without_status, scan.rails.begun)
    lost, cut_off = _without_an_end(scan, chosen, few=max(3, min(total // 20, 64)))
    if lost:
        requests = max(total, answered + lost)
        yield Finding("unfinished-requests/no-status", run=run, count=lost, requests=requests)
    if cut_off:
        yield Finding("log-cut-off", run=run, count=cut_off)
    unrouted = 0 if chosen.source.is_proxy else scan.rails.unrouted
    untimed = sum(n for status, n in chosen.untimed.items() if NO_ANSWER < status < 500)
    left_out = Counter({"request without a route": unrouted, "request without a timing": untimed})
    if left_out.total() > max(3, total // 20):
        yield Finding("unfinished-requests/left-out", run=run, kinds=_counted(left_out))
        left_out.clear()
    for other in scan.collectors.values():
        if other is not chosen:
            left_out[f"line from {other.source.name}"] = other.lines
    if left_out := left_out + scan.others:
        yield Finding("log-other-lines", run=run, kinds=_counted(left_out))
    if chosen.thrown:
        yield Finding("status-0", run=run, count=chosen.thrown)
    if count := chosen.statuses()[_CLIENT_GAVE_UP]:
        yield Finding("client-gave-up", run=run, count=count)


def _without_an_end(scan: Scan, chosen: Collector, few: int) -> tuple[int, int]:
    """How many requests vanished, and how many the log's end merely cut off."""
    # An exception in middleware leaves a backtrace, and no last line for its request.
    unexplained = max(0, scan.exceptions - chosen.without_status)
    if chosen.source is RAILS:
        missing, recent = scan.rails.never_ended(few)
        missing, recent = max(missing, unexplained), max(0, min(recent, missing - unexplained))
    elif chosen.source.is_proxy:
        missing, recent = scan.broken, min(scan.broken, 1)
    else:
        begun = max(scan.rails.begun, scan.semantic_starts) - scan.rails.unrouted
        missing = max(unexplained, begun - chosen.statuses().total() - chosen.without_status)
        missing, recent = missing + scan.broken, missing - unexplained + min(scan.broken, 1)
    cut_off = recent if missing <= few else 0
    return missing - cut_off + chosen.without_status, cut_off


def _counted(kinds: Counter[str]) -> list[str]:
    """``2 lines from nginx``, ``1 job``."""
    parts = ((count, re.split("(?= from | without )", kind)) for kind, count in kinds.items())
    return [counted(count, noun) + "".join(rest) for count, (noun, *rest) in parts if count]


# One reader serves all, since one file can hold the lines of each. It names the run's format.
FORMATS = (
    Format(RAILS.format, "a Rails log", _starts_as_a_log, _read),
    Format(NGINX.format, "an nginx log", lambda _: False, _read),
    Format(ROUTER.format, "Heroku's router log", lambda _: False, _read),
    Format(KAMAL.format, "kamal-proxy's log", lambda _: False, _read),
)
LATE = replace(FORMATS[0], recognise=_has_a_request)
