"""Recognising a log, and making one run of it."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from rbstats.errors import InputError, UnknownFormatError, UsageError
from rbstats.model.findings import Finding, Note
from rbstats.model.requests import Column, Requests
from rbstats.model.run import Measured, Origin, Outcome, Run
from rbstats.phrases import counted, listing, option
from rbstats.read.formats.content import Content, Format, Hints
from rbstats.read.formats.logs import accounting
from rbstats.read.formats.logs.collector import NGINX, RAILS, ROUTER, UNNAMED, Collector
from rbstats.read.formats.logs.layouts import VERSION_TAGS, stated_roles
from rbstats.read.formats.logs.records import UNNAMED_TIME, Record, flattened
from rbstats.read.formats.logs.scan import Scan
from rbstats.read.formats.timed import assumed_unit

_INSIDE_RAILS = Note(
    "server-side",
    "A Rails log holds the time spent inside Rails: no queueing, no throughput, and no request "
    "that failed before it reached a controller.",
)
_NO_THROUGHPUT = Note(
    "server-side", "A log holds the traffic that happened to come, so it gives no throughput."
)
_UNIT_NAMES = {1: " (s)", 10**3: " (ms)", 10**6: " (us)", 10**9: " (ns)"}
_LOGGER = re.compile(r'"(?:level|severity)": ?"|\b(?:DEBUG|INFO)\b|\(\d+\.\dms\)|Puma starting')
_UNKNOWN = "(unknown)"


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
    chosen = _choose(scan, content.hints)
    requests = _with_the_apps_details(chosen, scan)
    requests, labels, notes = _with_settled_tags(requests, content.stem)
    if chosen.is_unit_assumed:
        notes += assumed_unit(None, Hints())[1]
    is_whole_ms = np.allclose(requests.latency, requests.latency.round(3), rtol=0, atol=1e-9)
    origin = _origin(chosen, requests)
    if chosen.source is UNNAMED or UNNAMED_TIME in chosen.timing_fields:
        notes += (Finding("read-as", how=origin.read_as),)
    yield Run(
        labels=labels,
        measured=Measured(requests=requests, rounding=1e-3 if is_whole_ms else 1e-5),
        outcome=Outcome(
            tally=accounting.unlisted_failures(scan, chosen),
            answer_size=float(np.mean(chosen.sizes, dtype=float)) if chosen.sizes else None,
        ),
        origin=origin,
        findings=(
            _NO_THROUGHPUT if chosen.source.is_proxy or chosen.source is UNNAMED else _INSIDE_RAILS,
            *accounting.notes(scan, chosen, content.stem),
            *notes,
        ),
    )


def _choose(scan: Scan, hints: Hints) -> Collector:
    """The source that logged most requests, so that one which several logged counts once."""
    stated = stated_roles(hints)
    usable = [each for each in scan.collectors.values() if each.lines]
    if (
        stated.get("latency", "duration") != "duration"
        or stated.get("status", "status") != "status"
    ):
        usable = [each for each in usable if each.source is not RAILS and len(each)]
        if not usable:
            raise UsageError(
                f"no line has the fields of {option('columns', dict(hints.columns))}. "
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
        raise UnknownFormatError(
            f"this is an access log without timings ({counted(chosen.lines, 'request')}). Add "
            f"rt=$request_time to nginx's log_format, or name the field with "
            f"{option('columns', {'latency': 'NAME'})}."
        )
    return chosen


def _with_the_apps_details(chosen: Collector, scan: Scan) -> Requests:
    """A proxy's requests take the action and the parts of the app's with the same request id."""
    requests = chosen.requests()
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


def _with_settled_tags(
    requests: Requests, name: str
) -> tuple[Requests, dict[str, str], tuple[Finding, ...]]:
    """A version that never varies is a label. Endpoints are kept if nearly all are known."""
    tags = dict(requests.tags)
    constant = [tag for tag in VERSION_TAGS if tag in tags and (tags[tag] == tags[tag][0]).all()]
    labels = {tag: str(tags.pop(tag)[0]) for tag in constant}
    notes: tuple[Finding, ...] = ()
    if "endpoint" in tags and (unknown := tags["endpoint"] == "").any():
        tags["endpoint"][unknown] = _UNKNOWN
        if unknown.mean() > 0.1:  # Those that overlap are the slower, so the rest would mislead.
            del tags["endpoint"]
            which = counted(int(unknown.sum()), "request")
            finding = f"Run {name} has no endpoints, as those of {which} cannot be told."
            remedy = "Where requests overlap, Rails needs config.log_tags = [:request_id]."
            notes = (Note("endpoints-unknown", finding, remedy),)
    return replace(requests, tags=tags), labels, notes


def _origin(chosen: Collector, requests: Requests) -> Origin:
    source, fields = chosen.source, chosen.timing_fields
    timing = " or ".join(f"{name}{_UNIT_NAMES.get(unit.per, '')}" for name, unit in fields.items())
    read_as = "a Completed line is a request, with its timing and status"
    if source is not RAILS:
        read_as = f"a line from {source.name} is a request; timing from {timing or 'nowhere'}"
        read_as += f"; status from {chosen.status_field or 'nowhere'}"
    return Origin(
        started=None if requests.clock is None else float(requests.clock.min()),
        format=source.format,
        read_as=read_as,
    )


def _never(_: Content) -> bool:
    return False


# One reader serves all, since one file can hold the lines of each. It names the run's format.
FORMATS = (
    Format(RAILS.format, "a Rails log", _starts_as_a_log, _read),
    Format(NGINX.format, "an nginx log", _never, _read),
    Format(ROUTER.format, "Heroku's router log", _never, _read),
)
LATE = replace(FORMATS[0], recognise=_has_a_request)
