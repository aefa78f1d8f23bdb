"""What the load generators that keep only a summary of each run share."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from rbstats.model.findings import Finding
from rbstats.model.run import Measured, Measurement, Origin, Outcome, Run, Tally


def summary_run(
    recorded: Mapping[str, Measurement],
    outcome: Outcome,
    *findings: Finding,
    fixed_rate: bool = False,
) -> Run:
    return Run(
        measured=Measured(recorded=recorded, fixed_rate=fixed_rate),
        outcome=outcome,
        origin=Origin(read_as="each summary is one run; its rate, latencies and counts of errors"),
        findings=findings,
    )


def in_bytes(digits: str, prefix: str) -> float:
    """A size as wrk and oha print it, where K is 1,024."""
    return float(float(digits) * 1024 ** ("", "K", "M", "G", "T").index(prefix))


def _host_and_path(url: str) -> tuple[str, str]:
    """The two sides of a comparison seldom share a host and port, but do share their paths."""
    found = re.fullmatch(r"(?:\w+://)?(?:[^/?]*@)?([^/?]*)(.*)", url, re.DOTALL)
    assert found is not None
    return found[1], found[2] if found[2].startswith("/") else f"/{found[2]}"


def with_urls(runs: Sequence[Run]) -> list[Run]:
    """Cut each ``url`` down to its path. Runs of one file with different URLs are variants."""
    targets = {url: _host_and_path(url) for run in runs if (url := run.labels.get("url"))}
    several_hosts = len({host for host, _ in targets.values()}) > 1
    labels = {url: {"url": path} for url, (_, path) in targets.items()}
    if len(set(targets.values())) > 1:
        for url, (host, path) in targets.items():
            labels[url]["variant"] = host + path if several_hosts else path
    return [run.with_labels(labels.get(run.labels.get("url", ""), {})) for run in runs]


def outcome_of(
    statuses: Mapping[str, int],
    *,
    unanswered: int = 0,
    failed_checks: int = 0,
    answer_size: float | None = None,
) -> Outcome:
    """From how many answers had each status, as ``503`` or ``5xx``."""
    tally = Tally(
        sum(statuses.values()) + unanswered,
        transport=unanswered,
        http_5xx=sum(count for status, count in statuses.items() if status >= "5"),
        failed_checks=failed_checks,
    )
    seen = {status: count for status, count in statuses.items() if count}
    return Outcome(tally=tally, statuses=seen, answer_size=answer_size)


def was_paced(in_flight: float, users: float) -> bool:
    """Whether pauses or a set rate held the load back, so that throughput says little.

    By Little's law, throughput times mean latency is the number of requests in flight. Users who
    send each request as soon as the last is answered keep about one in flight each.
    """
    return not 0.9 * users <= in_flight <= 1.01 * users
