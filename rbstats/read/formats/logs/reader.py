"""Recognising a log, and making one run of it."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from rbstats.errors import InputError, UnknownFormatError, UsageError
from rbstats.model.findings import Finding
from rbstats.model.requests import Column, Requests
from rbstats.model.run import Measured, Origin, Outcome, Run
from rbstats.model.units import SECONDS, Unit, spelled
from rbstats.phrases import counted, listing, option
from rbstats.read.formats.content import Content, Format, Hints
from rbstats.read.formats.logs import accounting
from rbstats.read.formats.logs.collector import KAMAL, NGINX, RAILS, ROUTER, UNNAMED, Collector
from rbstats.read.formats.logs.layouts import (
    NANOSECONDS,
    VERSION_TAGS,
    likely_columns,
    stated_roles,
)
from rbstats.read.formats.logs.records import (
    UNNAMED_TIME,
    Record,
    flattened,
    json_record,
    text_record,
)
from rbstats.read.formats.logs.scan import Scan

_LOGGER = re.compile(r'"(?:level|severity)": ?"|\b(?:DEBUG|INFO)\b|\(\d+\.\dms\)|Puma starting')
_UNKNOWN = "(unknown)"
_LONGEST_TYPICAL = 600  # Seconds. No server lets most of its requests take longer.


def _is_one_document(content: Content) -> bool:
    return content.is_json and not content.first_line.endswith("}")


def _is_lograge_list(content: Content) -> bool:
    """As ``jq --slurp`` makes."""
    keys = {"controller", "action", "status", "duration"}
    return keys <= content.first_object.keys()


def _starts_as_a_log(content: Content) -> bool:
    if _is_one_document(content):
        return _is_lograge_list(content)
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
    scan = Scan(content.hints)
    if _is_one_document(content):
        for item in content.json_items:
            if not (isinstance(item, dict) and scan.take_record(Record(flattened(item), "json"))):
                scan.broken += 1
    else:
        scan.read(content.lines())
    chosen, name = _choose(scan, content), content.stem
    unit = _unit_that_fits(chosen, content.hints)
    requests = _with_the_apps_details(chosen, scan, unit)
    requests, negative = _without_negative_parts(requests, name)
    requests, labels, unknown = _with_settled_tags(requests, name)
    is_outside = chosen.source.is_proxy or chosen.source is UNNAMED
    findings = [Finding("server-side/proxy" if is_outside else "server-side/rails")]
    findings += [*accounting.findings(scan, chosen, name), *negative, *unknown]
    if chosen.is_unit_assumed and unit is None:
        findings.append(Finding("unit-assumed"))
    is_whole_ms = np.allclose(requests.latency, requests.latency.round(3), rtol=0, atol=1e-9)
    run = Run(
        labels=labels,
        measured=Measured(requests=requests, rounding=1e-3 if is_whole_ms else 1e-5),
        outcome=Outcome(
            tally=accounting.unlisted_failures(scan, chosen),
            answer_size=None if requests.size is None else float(np.nanmean(requests.size)),
        ),
        origin=Origin(
            started=None if requests.clock is None else float(requests.clock.min()),
            format=chosen.source.format,
        ),
        findings=tuple(findings),
    )
    is_inferred = chosen.source is UNNAMED or UNNAMED_TIME in chosen.timing_fields
    yield run.read_as(_how_it_was_read(chosen, unit), inferred=is_inferred or unit is not None)


def _choose(scan: Scan, content: Content) -> Collector:
    """The source that logged most requests, so that one which several logged counts once."""
    stated = stated_roles(content.hints)
    usable = [each for each in scan.collectors.values() if each.lines]
    if (
        stated.get("latency", "duration") != "duration"
        or stated.get("status", "status") != "status"
    ):
        usable = [each for each in usable if each.source is not RAILS and len(each)]
        if not usable:
            raise UsageError(
                f"no line has the fields of {option('columns', dict(content.hints.columns))}. "
                f"This log's are: {listing(scan.fields, 20)}."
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
    records = (json_record(line) or text_record(line) for line in content.head.split("\n")[:200])
    return next(filter(None, map(likely_columns, filter(None, records))), {})


def _unit_that_fits(chosen: Collector, hints: Hints) -> Unit | None:
    """The unit of timings that are impossible in the one that their field usually has."""
    if not chosen.timing_fields:
        return None
    typical = float(np.median(chosen.latency))
    # Many requests can time out together, but not long after a minute.
    outlasts_the_log = typical > max(chosen.span(), 1 if chosen.is_unit_assumed else 120)
    if typical <= _LONGEST_TYPICAL and not (outlasts_the_log and len(chosen) >= 20):
        return None
    name, usual = next(iter(chosen.timing_fields.items()))
    written = typical / usual.convert(1.0)
    if hints.unit and hints.unit.base == SECONDS:
        return hints.unit
    if written >= 1e6 and name.endswith("duration"):  # As Datadog asks for it.
        return NANOSECONDS
    likely = "ns" if written >= 1e5 else "us" if written >= 5e3 else "ms"
    raise UsageError(
        f"its {name} is typically {written:,.0f}, which cannot be in {spelled(usual)}. "
        f"Say what it is in, as with {option('unit', likely)}."
    )


def _with_the_apps_details(chosen: Collector, scan: Scan, unit: Unit | None) -> Requests:
    """A proxy's requests take the action and the parts of the app's with the same request id."""
    usual = next(iter(chosen.timing_fields.values()), None)
    requests = chosen.requests(unit.convert(1.0) / usual.convert(1.0) if unit and usual else 1.0)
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


def _without_negative_parts(requests: Requests, run: str) -> tuple[Requests, list[Finding]]:
    """Rails takes the time of queries off the view's, even of those that ran in another thread."""
    columns, findings = {}, []
    for name, column in requests.columns.items():
        count = int((column.values < 0).sum())
        if count > np.isfinite(column.values).sum() / 20:  # Then the rest are too low as well.
            findings.append(Finding("part-negative", run=run, part=name, count=count))
        else:
            columns[name] = Column(np.where(column.values < 0, np.nan, column.values), column.unit)
    return replace(requests, columns=columns), findings


def _with_settled_tags(
    requests: Requests, run: str
) -> tuple[Requests, dict[str, str], list[Finding]]:
    """A version that never varies is a label. Endpoints are kept if nearly all are known."""
    tags, findings = dict(requests.tags), []
    constant = [tag for tag in VERSION_TAGS if tag in tags and (tags[tag] == tags[tag][0]).all()]
    labels = {tag: str(tags.pop(tag)[0]) for tag in constant}
    if "endpoint" in tags and (unknown := tags["endpoint"] == "").any():
        tags["endpoint"][unknown] = _UNKNOWN
        if unknown.mean() > 0.1:  # Those that overlap are the slower, so the rest would mislead.
            del tags["endpoint"]
            findings.append(Finding("endpoints-unknown", run=run, count=int(unknown.sum())))
    return replace(requests, tags=tags), labels, findings


def _how_it_was_read(chosen: Collector, unit: Unit | None) -> str:
    if chosen.source is RAILS:
        return "a Completed line is a request, with its timing and status"
    timings = (f"{name} ({spelled(unit or usual)})" for name, usual in chosen.timing_fields.items())
    return (
        f"a line from {chosen.source.name} is a request; timing from "
        f"{' or '.join(timings) or 'nowhere'}; status from {chosen.status_field or 'nowhere'}"
    )


def _never(_: Content) -> bool:
    return False


# One reader serves all, since one file can hold the lines of each. It names the run's format.
FORMATS = (
    Format(RAILS.format, "a Rails log", _starts_as_a_log, _read),
    Format(NGINX.format, "an nginx log", _never, _read),
    Format(ROUTER.format, "Heroku's router log", _never, _read),
    Format(KAMAL.format, "kamal-proxy's log", _never, _read),
)
LATE = replace(FORMATS[0], recognise=_has_a_request)
