"""Simulated logs, whose lines are laid out as in Heroku's article on log-runtime-metrics."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from helpers import codes, write

import rbstats

MIB = 2**20
MINUTES = np.arange(0, 120, 1 / 3)
LAYOUTS = {
    "heroku logs": "{at:%FT%T.%f}+00:00 heroku[{name}]: {text}",
    "a drain": "334 <45>1 {at:%FT%T.%f}+00:00 host heroku {name} - {text}",
}


def line(minute, name, text, layout=LAYOUTS["heroku logs"]):
    at = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=minute)
    return layout.format(at=at, name=name, text=text)


def dyno(name, size, *, life=1000, quota=10_000, cache=lambda minute: 10, **layout):
    """``size`` gives the MiB at each age. What is beyond the quota is in swap."""
    rng = np.random.default_rng(0)
    for minute in MINUTES:
        mib, whose = size(minute % life) + rng.normal(), f"heroku.28.d97d-{minute // life:.0f}"
        rss = min(mib, quota)
        sizes = {
            "total": mib + cache(minute),
            "rss": rss,
            "cache": cache(minute),
            "swap": mib - rss,
        }
        text = " ".join(f"sample#memory_{key}={value:.2f}MB" for key, value in sizes.items())
        yield line(minute, name, f"source={name} dyno={whose} sample#load_avg_1m=0.4", **layout)
        yield line(minute, name, f"source={name} dyno={whose} {text}", **layout)


def router(status=lambda number: 200):
    for n, minute in enumerate(MINUTES):
        text = f'at=info method=GET path="/" dyno=web.1 connect=1ms service={20 + n % 7}ms'
        yield line(minute, "router", f"{text} status={status(n)} bytes=900")


def log(*sources, name="heroku.log"):
    return write(name, "".join(f"{each}\n" for source in sources for each in source))


def leak(minute):
    return 300 + 2 * minute


def steady(minute):
    return 300


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("quota", [10_000, 350])
def test_a_leak_is_found_in_rss_or_in_swap(cli, layout, quota):
    lines = list(dyno("web.1", leak, quota=quota, layout=LAYOUTS[layout]))
    assert cli("convert", log(lines), "-o", "stored.json").status == 0
    for path in ("heroku.log", "stored.json", log(lines[::-1], lines[:99], name="muddled.log")):
        result = rbstats.memory(path)
        (found,) = result.batches
        assert (found.kind, found.rate * 60 / MIB) == ("growing", pytest.approx(2, rel=0.01))
        assert found.rss / MIB == pytest.approx(540, abs=4)
        assert codes(result) == ({"swapped"} if quota == 350 else set())


def test_the_disk_cache_is_no_leak():
    (found,) = rbstats.memory(log(dyno("web.1", steady, cache=lambda minute: minute))).batches
    assert (found.kind, found.plateau / MIB) == ("levelling-off", pytest.approx(300, abs=1))


def test_a_dyno_that_keeps_being_restarted_is_not_hidden_by_one_that_lasts():
    result = rbstats.memory(log(dyno("web.1", leak, life=15), dyno("worker.1", steady)))
    (found,) = result.batches
    assert (found.kind, found.growing_processes, found.restarts) == ("growing", ["web.1"], 7)
    assert found.rate * 60 / MIB == pytest.approx(2, rel=0.05)
    assert "begins again 7 times" in result.notes[0].message


def test_the_samples_change_nothing_in_a_logs_timings(cli):
    plain = log(router(), name="plain/app.log")
    mixed = log(sorted([*router(), *dyno("web.1", leak)]), name="mixed/app.log")
    one, other = (rbstats.summary(path).records()[0] | {"source": ""} for path in (plain, mixed))
    assert one == other and one["requests"] == len(MINUTES)
    one, other = (rbstats.compare(path, split_at="2026-01-01 01:00") for path in (plain, mixed))
    assert one.records() == other.records()
    cli("memory", mixed, "--split-at", "2026-01-01 01:00").refused("a file of its own")


def test_a_logs_failed_requests_do_not_reject_its_dynos(cli):
    """The first sample comes late, as it does in a busy app's log."""
    path = log(router(lambda number: 200 if number % 50 else 503), router(), dyno("web.1", leak))
    result = rbstats.memory(path)
    assert (result.batches[0].kind, result.batches[0].rejected) == ("growing", 0)
    assert not result.notes
    assert rbstats.load(path).rejected["reason"].tolist() == ["http-5xx"]


@pytest.mark.parametrize(
    "text",
    [
        "Error R14 (Memory quota exceeded)",
        "source=DATABASE addon=pg-1 sample#memory-total=400kB",
        '192.0.2.1 - - [01/Jan/2026:00:00:03 +0000] "GET / HTTP/1.1" 200 12 "-" "curl"',
    ],
)
def test_lines_without_timings_are_passed_over(text):
    (found,) = rbstats.memory(log([line(0, "web.1", text)], dyno("web.1", leak))).batches
    assert found.kind == "growing"


def test_samples_without_a_date_are_refused_unless_there_are_timings(cli):
    undated = list(dyno("web.1", leak, layout="{at:%b %d %T} shop heroku/{name}: {text}"))
    cli("memory", log(undated)).refused("heroku.log", "no time stamps")
    assert cli("summary", log(router(), undated)).status == 0
