"""Server logs: real ones from Rails, lograge and nginx, and simulated ones of each hard kind."""

# ruff: noqa: E501
import gzip
import io
import json
import random
import sys
import tracemalloc
from datetime import UTC, datetime

import numpy as np
import pytest
from helpers import DATA, codes, write
from hypothesis import given
from hypothesis import strategies as st

import rbstats
from rbstats.read.formats.content import Hints
from rbstats.read.formats.logs.endpoints import folded
from rbstats.read.load import read

LOGS = DATA / "logs"
FAULTS = LOGS / "faults"
TEN = datetime(2026, 1, 1, 10, tzinfo=UTC).timestamp()
LOGRAGE = "method=GET path=/ controller=Home action=index status=200 duration=20.00\n"
ROUTER = 'at=info method=GET path="/posts/1" dyno=web.1 connect=0ms service=25ms status=200 bytes=9'


def run_of(source, **hints):
    """The one run of a file or a text, before it is screened."""
    path = write("a.log", source) if isinstance(source, str | bytes) else source
    (run,) = read(path, name=None, hints=Hints(**hints)).members
    return run


def notes(run):
    return {note.code: note.sentence for note in run.findings}


def milliseconds(run):
    return (run.requests.latency * 1000).round(6).tolist()


def rails(number=0, action="Home#index", end="Completed 200 OK in 20ms", prefix=""):
    lines = ['Started GET "/" for ::1 at 2026-01-01 11:00:00 +0100', f"Processing by {action}", end]
    return [f"{prefix.format(n=number)}{line}\n" for line in lines if line]


def served(count, **how):
    return "".join(line for number in range(count) for line in rails(number, **how))


# Real logs of the same 14 requests: ten 200s, a 404 for want of a route, a 500 in a controller,
# another in middleware, and a 401 that a controller threw.


@pytest.mark.parametrize("name", ["bare", "named", "json", "ltsv"])
def test_nginx_sees_all_fourteen(name):
    run = run_of(LOGS / f"nginx-{name}.log")
    assert sorted(run.requests.status) == [200] * 10 + [401, 404, 500, 500]
    # An upstream time can be a millisecond above the request's.
    assert milliseconds(run)[:3] == pytest.approx([227, 52, 87], abs=1.01)
    assert (
        set(run.requests.tags) == {"endpoint"} and run.requests.tags["endpoint"][0] == "/posts/:id"
    )
    assert run.origin.started == pytest.approx(1798277053, abs=0.1)
    assert (run.origin.format, run.has_finding("read-as")) == ("nginx-log", name == "bare")
    assert "throughput" not in run.metrics


@pytest.mark.parametrize("name", ["lograge", "lograge-json", "lograge-ltsv"])
def test_lograge_leaves_only_a_backtrace_of_an_exception_in_middleware(name):
    run = run_of(LOGS / f"{name}.log")
    assert sorted(run.requests.status) == [200] * 10 + [401, 500]
    assert "1 of 13 requests has no status" in notes(run)["unfinished-requests"]
    assert "1 request without a route" in notes(run)["log-other-lines"]
    assert set(run.requests.columns) == {"db", "view"}
    assert 1798277057 <= run.origin.started <= 1798277062


def test_rails_with_request_ids():
    run = run_of(LOGS / "rails.log")
    assert milliseconds(run)[:5] == [10, 2, 1, 45, 68]
    actions = [name.partition("#")[2] for name in run.requests.tags["endpoint"][:5]]
    assert actions == ["show", "show", "show", "index", "index"]
    fourth = {name: column.values[3] for name, column in run.requests.columns.items()}
    assert fourth == pytest.approx({"view": 0.0147, "db": 0.0005, "allocations": 1949})
    assert np.isnan(run.requests.columns["db"].values[0])
    assert "2 of 14 requests have no status" in notes(run)["unfinished-requests"]


def test_rails_without_request_ids_claims_no_endpoints():
    run = run_of(LOGS / "rails-untagged.log")
    assert len(run.requests) == 11 and not run.requests.tags
    assert {"endpoints-unknown", "unfinished-requests"} <= notes(run).keys()


def test_an_access_log_without_timings_is_refused_with_the_remedy(cli):
    cli("summary", LOGS / "nginx-untimed.log").refused("14 requests", "$request_time")


def test_a_deploy_in_a_real_lograge_log():
    lines = gzip.decompress((LOGS / "deploy.log.gz").read_bytes()).splitlines()
    events = [json.loads(line) for line in lines[1:]]
    requests = run_of(LOGS / "deploy.log.gz").requests
    assert requests.tags["revision"].tolist() == [event["revision"] for event in events]
    for name, scale in (("db", 1000), ("view", 1000), ("allocations", 1)):
        assert requests.columns[name].values * scale == pytest.approx([e[name] for e in events])
    ends = [datetime.fromisoformat(event["time"]).timestamp() for event in events]
    assert requests.clock + requests.latency == pytest.approx(ends, abs=0.2, rel=0)


@pytest.mark.parametrize(
    ("name", "wanted", "code"),
    [
        ("lograge-tagged.log", [10, 20, 30], "server-side"),
        ("lograge-prefixed.log", [10, 20, 30], "server-side"),
        ("lograge-among-json.log", [10, 20, 30], "log-other-lines"),
        ("lograge-status0.log", [5.1] * 4, "status-0"),
        ("nginx.ltsv", [10, 20, 30], "server-side"),
        ("nginx-dash.jsonl", [10, 30], "log-other-lines"),
        ("heroku-router.log", [23] * 3, "server-side"),
        ("semantic-logger-text.log", [12.3], "server-side"),
        ("late-first-request.log.gz", [5], "log-other-lines"),
    ],
)
def test_a_log_is_read_and_kept(name, wanted, code):
    (run,) = rbstats.load(FAULTS / name).kept
    assert milliseconds(run) == wanted and code in notes(run)


@pytest.mark.parametrize("name", ["heroku-mixed", "semantic-logger", "nginx-json"])
def test_a_candidate_that_serves_503s_fails_the_gate(cli, name):
    before, after = (FAULTS / name / side for side in ("before", "after"))
    assert [run.request_count for run in rbstats.load(before).kept] == [200] * 5
    assert set(rbstats.load(after).rejected.detail) == {"100 of 200 requests got a 5xx (100 x 503)"}
    assert cli("compare", before, after, "--fail-if-worse", "5%").status == 1


@pytest.mark.parametrize("name", ["rails-nostatus", "rails-middleware-500"])
def test_a_candidate_whose_requests_vanish_never_passes(cli, name):
    outcome = cli(
        "compare", *(FAULTS / name / s for s in ("before", "after")), "--fail-if-worse=5%"
    )
    assert outcome.status == 3 and "100 of 200 requests have no status" in outcome.words


def test_action_cable_events_are_not_requests():
    result = rbstats.compare(FAULTS / "lograge-cable/before", FAULTS / "lograge-cable/after")
    assert result.verdict == "equivalent" and "log-other-lines" in codes(result)


PREFIXES = [
    "",
    "I, [2026-01-01T10:00:00.{n:06} #7]  INFO -- : ",
    "[{n:08x}-0000-4000-8000-000000000000] [10.0.0.1] ",
    "2026-01-01T10:00:00.{n}+00:00 app[web.1]: ",
    "Jan  1 10:00:00 box rails[81]: ",
    "\x1b[36mweb-1  |\x1b[0m ",
    "[pod/web-5d/app] 2026-01-01T10:00:00.{n:09}Z ",
    "[10:00:00] [INFO] ",
]
LINES = {
    "rails": "Completed 200 OK in 20ms (Views: 5.0ms)",
    "pairs": LOGRAGE.strip(),
    "json": json.dumps({"controller": "Home", "action": "index", "status": 200, "duration": 20}),
    "l2met": "method=GET path=/ source=Home:index status=200 measure#page.duration=20.00",
    "router": ROUTER.replace("25ms", "20ms"),
    "combined": '::1 - - [01/Jan/2026:10:00:00 +0000] "GET / HTTP/2.0" 200 5 "-" "a 1.000 b" 0.020',
    "ltsv": "uri:/\tstatus:200\trequest_time:0.020",
    "semantic": '(20.0ms) Home -- Completed #index -- { :params => { "status" => 5 }, :status => 200 }',
}


@pytest.mark.parametrize("prefix", PREFIXES)
@pytest.mark.parametrize("kind", LINES)
def test_any_line_behind_any_prefix(kind, prefix):
    lines = [f"{prefix.format(n=n)}{LINES[kind]}\r\n" for n in range(3)]
    run = run_of("".join(["Puma starting\n", *lines]).encode() + b"caf\xe9\n")
    assert (milliseconds(run), run.requests.status.tolist()) == ([20] * 3, [200] * 3)
    assert notes(run)["log-other-lines"] == "Left out of run a: 2 other lines."


@pytest.mark.parametrize("kind", LINES)
def test_any_line_inside_dockers_json(kind):
    event = {"log": LINES[kind] + "\n", "stream": "stdout", "time": "2026-01-01T10:00:00Z"}
    run = run_of(f"{json.dumps(event)}\n" * 3)
    assert milliseconds(run) == [20] * 3 and run.origin.started == TEN


@pytest.mark.parametrize("prefix", PREFIXES)
def test_rails_lines_are_paired_behind_any_prefix(prefix):
    run = run_of(served(30, prefix=prefix))
    assert set(run.requests.tags["endpoint"]) == {"Home#index"} and notes(run).keys() == {
        "server-side"
    }
    assert set(run.requests.clock) == {TEN}  # The Started line names its zone.


@given(st.integers(0, 2**32), st.sampled_from(["[{n:016x}] ", "I, [10:00:00 #{n}] INFO -- : "]))
def test_interleaved_requests_keep_their_actions_and_the_lost_are_counted(seed, prefix):
    dice = random.Random(seed)
    lost = set(dice.sample(range(60), dice.randrange(8)))
    waiting = [
        rails(n, f"C#a{n}", "" if n in lost else f"Completed 200 OK in {n}ms", prefix)
        for n in range(100)
    ]
    lines = []
    while waiting:
        lines.append(dice.choice(waiting[:2]).pop(0))
        waiting = [each for each in waiting if each]
    run = run_of("".join(lines))
    assert run.requests.tags["endpoint"].tolist() == [f"C#a{n:.0f}" for n in milliseconds(run)]
    assert len(run.requests) == 100 - len(lost)
    said = notes(run).get("unfinished-requests", "a, 0 of")
    assert f"a, {len(lost)} of" in said


THREADS = "".join(rails(end="") * 4 + (["Completed 200 OK in 5ms\n"] * 2 + rails(end="") * 2) * 50)
ROUTING = (
    'Started GET "/x" for ::1\nActionController::RoutingError (No route matches [GET] "/x"):\n'
)
POOL = "ActiveRecord::ConnectionNotEstablished (connection failed\n\tIs the server running?\n):\n"


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (served(100) + served(3, end=""), "log-cut-off"),
        (served(100) + served(30, end=""), "unfinished-requests"),
        (served(50) + served(1, end="") + served(50), "unfinished-requests"),
        (served(100) + 'Started GET "/" for ::1\nIOError (closed):\n', "unfinished-requests"),
        (THREADS, "log-cut-off"),
        (ROUTING * 2 + served(100), None),
        (ROUTING * 20 + served(100), "unfinished-requests"),
        (
            'Started GET "/cable" for ::1\nStarted GET "/assets/a.css" for ::1\n' * 9 + served(9),
            None,
        ),
        (served(9, end="Completed 404 Not Found in 2ms\nActiveRecord::RecordNotFound (no):"), None),
        (served(9, end="Sync Completed in 5ms\nCompleted 200 OK in 9ms"), None),
        (
            (LOGRAGE + "method=GET format=html controller=A action=b status=5\n") * 9,
            "unfinished-requests",
        ),
        (LOGRAGE * 50 + POOL + LOGRAGE * 50, "unfinished-requests"),
        ((LOGRAGE + LOGRAGE.replace("status=200", "status=")) * 9, "unfinished-requests"),
        ((LINES["json"] + "\n" + LINES["json"][:-3] + "\n") * 9, "unfinished-requests"),
        ((LINES["json"] + "\n") * 9 + LINES["json"][:-3], "log-cut-off"),
        ((LINES["ltsv"] + "\nuri:/\tstatus:429\trequest_time:-\n") * 9, "unfinished-requests"),
    ],
    ids=lambda value: value if value is None or len(value) < 20 else "",
)
def test_what_becomes_of_requests_without_an_end(text, code):
    assert notes(run_of(text)).keys() & {"log-cut-off", "unfinished-requests"} == {code} - {None}


@pytest.mark.parametrize(
    "failure",
    [
        "Completed 500 Internal Se",
        'at=error code=H10 desc="App crashed" path="/" dyno= connect= service= status=503 bytes=',
        '::1 - - [01/Jan/2026:10:00:00 +0000] "GET / HTTP/1.1" 502 5 "-" "-"',
        "controller=Home action=index status=0 error='IOError: x status=200' duration=1",
    ],
)
def test_a_5xx_counts_whoever_logs_it_and_though_it_has_no_timing(failure):
    batch = rbstats.load(write("a.log", f"{LOGRAGE * 20}{failure}\n"))
    assert batch.rejected.detail[0].startswith("1 of 21 requests got a 5xx")


@pytest.mark.parametrize(
    "other",
    [
        "method={} path={} format={} controller=Chat action=speak status=200 duration=0.50",
        '{"method":null,"controller":"ApplicationCable::Connection","action":"connect","status":200,"duration":1}',
        "job_class=MailJob job_id=7 status=200 duration=900.0",
        "service=payments method=POST status=500 duration=900.0",
        '  Parameters: {"q"=>"Completed 500 Oops in 1ms controller=a action=b status=500 duration=1"}',
        "  Note Create (0.3ms)  INSERT INTO notes VALUES ('Completed 500 Oops in 1ms')",
        '{"name":"ActionView","message":"Rendered","duration_ms":3.0,"payload":{"template":"a"}}',
        ROUTER.replace("status=200", "status=101"),
    ],
)  # fmt: skip
def test_what_only_looks_like_a_request(other):
    (run,) = rbstats.load(write("a.log", f"{other}\n" * 9 + LOGRAGE * 3)).kept
    assert milliseconds(run) == [20] * 3 and ": 9 " in notes(run)["log-other-lines"]


HARMLESS = {"server-side", "log-other-lines"}
RAISED = "  \nActionDispatch::Cookies::CookieOverflow (_app_session cookie overflowed):\n  \n"
CAUSED = (
    "{0} (no)\nCaused by: PG::Error (no)\n\nInformation for: {0} (no):\n\n"
    "Information for cause: PG::Error (no):\n"
)


@pytest.mark.parametrize("prefix", PREFIXES)
@pytest.mark.parametrize(
    "report",
    [RAISED, CAUSED.format("ActiveRecord::StatementInvalid"), "NameError (no\nDid you mean? x):\n"],
    ids=["plain", "rails-8", "two-lines"],
)
def test_an_exception_after_completed_200_is_one_500(prefix, report):
    raised = [prefix.format(n=1) + line for line in report.splitlines(keepends=True)]
    turned_away = rails(0, end="Completed 401 Unauthorized in 1ms", prefix=prefix)
    run = run_of("".join(turned_away + rails(1, prefix=prefix) + raised + rails(2, prefix=prefix)))
    assert run.requests.status.tolist() == [401, 500, 200] and notes(run).keys() <= HARMLESS


@pytest.mark.parametrize(
    "text",
    [
        served(9, end="Net::ReadTimeout (rescued):\nCompleted 200 OK in 9ms"),
        served(9) + "Error performing MailJob from Async(default) in 1.2ms: IOError (closed):\n",
        served(9) + LOGRAGE.replace("200", "404") + CAUSED.format("ActiveRecord::RecordNotFound"),
        LOGRAGE * 9 + LOGRAGE.replace("200", "404") + CAUSED.format("ActiveRecord::RecordNotFound"),
    ],
    ids=["rescued", "job", "both-logs", "lograge"],
)
def test_an_exception_that_cost_no_request_is_harmless(text):
    run = run_of(text)
    assert run.requests.status.max() < 500 and notes(run).keys() <= HARMLESS


def test_an_exception_among_untagged_threads_is_a_request_without_a_status():
    assert "unfinished-requests" in notes(run_of(THREADS + RAISED + THREADS))


@pytest.mark.parametrize("app", ["", LOGRAGE * 50])
def test_the_routers_error_is_a_failure_whatever_its_status(app):
    broken = ROUTER.replace("at=info", "at=error code=H18")
    batch = rbstats.load(write("a.log", f"{ROUTER}\n" * 9 + f"{broken}\n{app}"))
    assert batch.rejected.reason.tolist() == ["transport-error"]


def stamped(fields, count=30):
    times = (f"2026-01-01T10:00:{n:02}.5Z" for n in range(count))
    return "".join(json.dumps({"time": time, **fields}) + "\n" for time in times)


@pytest.mark.parametrize(
    "fields",
    [
        {"path": "/", "status": 200, "service": "app-web", "target": "web-1:3000"},
        {"controller": "Home", "action": "index", "status": 200},
        {"status": "info", "http": {"status_code": 200, "method": "GET"}},
        {"path": "/", "status": 200},
    ],
    ids=["kamal-proxy", "lograge", "datadog", "unnamed"],
)
def test_nanoseconds(fields):
    run = run_of(stamped(fields | {"duration": 24_000_000}))
    assert milliseconds(run) == [24] * 30 and "duration (ns)" in run.origin.read_as
    assert run.origin.started == pytest.approx(TEN + 0.476, abs=1e-4, rel=0)
    assert notes(run).keys() <= {"server-side", "read-as"}


@pytest.mark.parametrize(
    ("fields", "unit"),
    [
        ({"controller": "Home", "action": "index", "duration": 240_000}, "ns"),
        ({"request_time": 24_000}, "us"),
        ({"request_time": 240}, "ms"),
        ({"level": "INFO", "latency": 40}, "ms"),
    ],
)
def test_a_timing_that_the_clock_rules_out_is_refused_with_a_flag_that_works(cli, fields, unit):
    path = write("a.log", stamped(fields | {"status": 200}))
    cli("summary", path).refused(f"--unit {unit}")
    scale = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3}[unit]
    assert rbstats.load(path, unit=unit).runs.p50[0] == pytest.approx(
        [*fields.values()][-1] * scale
    )


def test_thrusters_dur_is_in_milliseconds():
    assert milliseconds(run_of(stamped({"level": "INFO", "status": 200, "dur": 24}))) == [24] * 30


def test_requests_that_time_out_together_keep_their_unit():
    assert milliseconds(run_of(stamped({"status": 504, "request_time": 60.0}))) == [60_000] * 30


@pytest.mark.parametrize(
    "line",
    [
        LINES["combined"].replace("0.020", "0.100, 0.200 : 0.300"),
        LINES["combined"].replace("0.020", '"0.100, 0.500"'),
        LINES["combined"].replace("0.020", "0.600 0.100, 0.400"),
        LINES["combined"].replace("0.020", "0.600, 0.599"),
        "status=200 upstream_response_time=0.100, 0.500 uri=/",
        "status:200\tupstream_response_time:-, 0.100, 0.500",
        '{"status": "200", "upstream_response_time": "0.100, 0.500"}',
    ],
)
def test_the_times_of_several_upstreams_are_summed(line):
    assert milliseconds(run_of(f"{line}\n" * 2)) == [600, 600]


def test_the_next_timing_counts_where_there_was_no_upstream():
    text = "status=200 urt=0.020 latency_ms=21\nstatus=200 urt=- latency_ms=1\n"
    assert milliseconds(run_of(text)) == [20, 1]


def test_a_negative_part_is_never_a_figure():
    sound, negative = (f"Completed 200 OK in 30ms (Views: {ms}ms)" for ms in (2.0, -90.0))
    assert run_of(served(40, end=sound) + served(1, end=negative)).metrics[
        "view"
    ].value == pytest.approx(0.002)
    run = run_of(served(5, end=sound) + served(5, end=negative))
    assert "view" not in run.metrics and "below zero for 5 requests" in notes(run)["part-negative"]


def test_each_answer_keeps_its_size():
    run = run_of(f"{ROUTER}\n{ROUTER.replace('bytes=9', 'bytes=')}\n")
    np.testing.assert_equal(run.requests.size, [9, np.nan])
    assert run.outcome.answer_size == 9


def test_a_client_that_gave_up():
    run = run_of(LINES["ltsv"].replace("200", "499"))
    assert "gave up on 1 request" in notes(run)["client-gave-up"]


@pytest.mark.parametrize(
    ("line", "flags"),
    [
        ("at=1767261600 took_ms=12 answer=200", "--column latency=took_ms --column status=answer"),
        (LINES["combined"].replace("0.020", "took=12ms"), "--column latency=took"),
    ],
)
def test_a_refusal_prints_the_flags_that_work(cli, line, flags):
    path = write("a.log", f"{line}\n" * 3)
    cli("summary", path).refused(flags)
    (run,) = cli.json("summary", path, *flags.split())["batches"][0]["runs"]
    assert run["metrics"]["p50"] == 0.012


def test_the_parts_of_rails_7_2():
    end = "Completed 200 OK in 30ms (Views: 1.5ms | ActiveRecord: 9.0ms (12 queries, 3 cached) | GC: 4.0ms)"
    metrics = run_of(served(1, end=end)).metrics
    parts = {name: metrics[name].value for name in ("view", "db", "queries", "gc")}
    assert parts == {"view": 0.0015, "db": 0.009, "queries": 12, "gc": 0.004}


@pytest.mark.parametrize(
    ("written", "wanted"), [("1.250s", 1250), ("1m 5s", 65000), ("2s 5ms", 2005)]
)
def test_semantic_loggers_long_durations(written, wanted):
    assert milliseconds(run_of(LINES["semantic"].replace("20.0ms", written))) == [wanted]


def test_the_routers_request_takes_the_apps_action_and_parts():
    lines = []
    for n in range(4):
        request_id = f"{n:08x}-0000-4000-8000-000000000000"
        lines += rails(end=f"Completed 200 OK in 20ms (Views: {n}.0ms)", prefix=f"[{request_id}] ")
        lines.insert(0, f"heroku[router]: {ROUTER} request_id={request_id}\n")
    lines.append("heroku[router]: " + ROUTER.replace("status=200", "status=503"))
    run = run_of("".join(lines))
    assert milliseconds(run) == [25] * 5
    assert run.requests.tags["endpoint"].tolist() == ["Home#index"] * 4 + ["/posts/:id"]
    np.testing.assert_equal(run.requests.columns["view"].values, [0.003, 0.002, 0.001, 0, np.nan])
    app = run_of("".join(lines), columns={"latency": "duration"})
    assert milliseconds(app) == [20] * 4 and app.outcome.tally.http_5xx == 1


def test_fields_can_be_named():
    text = "at=1767261600 took_ms=12 answer=503 build=abc\n" * 2
    run = run_of(text, columns={"latency": "took_ms", "status": "answer", "revision": "build"})
    assert (milliseconds(run), run.requests.status.tolist()) == ([12, 12], [503, 503])
    assert run.labels == {"revision": "abc"}
    upstream = LINES["combined"] + ' rt=0.900 urt="0.100, 0.200 : 0.300"'
    assert milliseconds(run_of(upstream)) == [900]
    assert milliseconds(run_of(upstream, columns={"latency": "urt"})) == [600]


@pytest.mark.parametrize("role", ["latency", "status"])
def test_a_field_that_the_log_lacks_is_refused(cli, role):
    cli("summary", write("a.log", LOGRAGE), "--column", f"{role}=nope").refused("nope", "duration")


def test_only_versions_and_places_become_tags():
    text = "".join(f"{LOGRAGE.strip()} email=a@example.com host=h{n} sha=abc\n" for n in (1, 2))
    run = run_of(text)
    assert run.labels == {"sha": "abc"} and run.requests.tags.keys() == {"endpoint", "host"}


def test_json_lines_with_runs_stay_a_table():
    rows = [{"run": n // 2, "uri": "/", "status": 200, "latency_ms": 5 + n} for n in range(6)]
    assert len(rbstats.load(write("a.jsonl", "\n".join(map(json.dumps, rows)))).kept) == 3


def test_lograge_inside_a_json_loggers_object_or_a_csv_export():
    nested = json.dumps({"level": "info", "message": json.loads(LINES["json"])}) + "\n"
    exported = 'Date,Message\n"2026-01-01T10:00:00Z","status=200 duration=20.00"\n'
    assert milliseconds(run_of(nested * 2)) == [20, 20] and milliseconds(run_of(exported)) == [20]


@pytest.mark.parametrize(
    "boot",
    [
        '{"level":"debug","name":"ActiveRecord","message":"Load","duration_ms":0.5}',
        '{"severity":"INFO","job":"Mail","duration":900,"status":"done"}',
        "  Load (0.1ms)  SELECT run, time, duration FROM jobs",
    ],
)
def test_the_first_request_may_come_late(boot):
    assert milliseconds(run_of(f"{boot}\n" * 4000 + LINES["json"])) == [20]


def test_a_json_list_of_lograge_events():
    assert milliseconds(run_of(json.dumps([json.loads(LINES["json"])] * 2, indent=1))) == [20, 20]


@pytest.mark.parametrize(
    ("path", "endpoint"),
    [
        ("/posts/341?page=2", "/posts/:id"),
        ("https://example.com/api/v1/posts/7-a-title/comments/9.json", "/api/v1/posts/:id/comments/:id.json"),
        ("/u/0a1b2c3d-0000-4000-8000-000000000000/", "/u/:id"),
        ("/commits/96694a3", "/commits/:id"),
        ("/customers/cus_9s6XKzkNRiz8i3", "/customers/:id"),
        ("/assets/application-5f3a.css", "/assets/*"),
        ("/oauth2/2fa/defaced/recommendations", "/oauth2/2fa/defaced/recommendations"),
    ],
)  # fmt: skip
def test_ids_in_paths_are_folded(path, endpoint):
    assert folded(path) == endpoint


@pytest.mark.parametrize("how", ["plain", "gzip", "stdin"])
def test_a_log_is_never_held_whole(how, monkeypatch):
    data = (served(1) + f"  SQL {'x' * 5000}\n" * 40).encode() * 160
    path = write("a.log", gzip.compress(data, 1) if how == "gzip" else data)
    if how == "stdin":
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    tracemalloc.start()
    try:
        (run,) = rbstats.load("-" if how == "stdin" else path).kept
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert run.request_count == 160 and peak < 0.7 * len(data)


@given(st.sampled_from(sorted(LOGS.glob("*.log"))), st.integers(0, 2**32))
def test_a_damaged_log_gives_a_result_or_a_clear_error(path, seed):
    data, dice = bytearray(path.read_bytes()), random.Random(seed)
    for _ in range(40):
        at = dice.randrange(len(data))
        data[at : at + dice.randrange(9)] = dice.choice([b"", b"\xff", b"\n", b"1e999", b'"', b"-"])
    try:
        batch = rbstats.load(write("a.log", bytes(data)), max_error_rate=0.9)
    except rbstats.RbstatsError as error:
        assert str(error).startswith("a.log")
    else:
        assert all(np.isfinite(run.requests.latency).all() for run in batch.members)
