"""One user against servers that answer in awkward ways, and the timings in their headers."""

import socket
import threading
import time
import tracemalloc
from contextlib import closing, contextmanager, suppress
from itertools import chain, repeat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rbstats.recording.client import Client
from rbstats.recording.experiment import Step
from rbstats.recording.server_timing import spent


def answer(*headers, status="200 OK", body="ok"):
    lines = [f"HTTP/1.1 {status}", f"Content-Length: {len(body)}", *headers, "", body]
    return ["\r\n".join(lines).encode()]


def slowly(pieces):
    for piece in pieces:
        time.sleep(0.02)
        yield piece


@contextmanager
def client_of(*answers, timeout=20):
    """A server that gives these answers in order, and the requests that it has had."""
    requests = []

    def serve():
        with suppress(OSError), listener.accept()[0] as connection:
            for pieces in answers:
                requests.append(connection.recv(2**16).decode())
                for piece in pieces:
                    connection.sendall(piece)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        with closing(Client(listener.getsockname()[1], timeout, {})) as client:
            yield client, requests


@pytest.mark.parametrize("interim", ["100 Continue", "102 Processing", "103 Early Hints"])
def test_an_interim_answer_is_not_the_answer(interim):
    early = f"HTTP/1.1 {interim}\r\nLink: </a.css>\r\n\r\n".encode()
    first = slowly([early, early, *answer(body="first")])
    with client_of(first, answer(status="404 No")) as (client, _):
        one, two = (client.send(Step("/"), keep_body=True) for _ in range(2))
    assert (one.status, one.text, two.status) == (200, "first", 404)
    assert one.end - one.start >= 0.06


def test_a_large_body_is_counted_and_dropped():
    head = f"HTTP/1.1 200 OK\r\nContent-Length: {300 * 2**20}\r\n\r\n".encode()
    with client_of(chain([head], repeat(bytes(2**20), 300))) as (client, _):
        tracemalloc.start()
        got = client.send(Step("/"))
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert (got.status, got.size) == (200, 300 * 2**20) and peak < 2**22


@pytest.mark.parametrize(
    ("opening", "again"),
    [
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", b"2\r\nok\r\n"),
        (b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n", b"ok"),
        (b"HTTP/1.1 200 OK\r\nX-Slow: ", b"a"),
        (b"", b"HTTP/1.1 103 Early Hints\r\n\r\n"),
    ],
    ids=["chunks", "until closed", "a header", "hints"],
)
def test_the_timeout_covers_the_whole_answer(opening, again):
    with client_of(slowly(chain([opening], repeat(again))), timeout=0.2) as (client, _):
        assert client.send(Step("/")).status == 0


def test_an_answer_that_can_have_no_body_is_not_waited_for():
    with client_of([b"HTTP/1.1 304 Same\r\nTransfer-Encoding: chunked\r\n\r\n"], []) as (client, _):
        assert client.send(Step("/")).status == 304


def test_server_timing_may_come_in_a_trailer():
    head = b"HTTP/1.1 200 OK\r\nServer-Timing: db;dur=1\r\nTransfer-Encoding: chunked\r\n\r\n"
    body = b"2\r\nok\r\n0\r\nServer-Timing: view;dur=2\r\n\r\n"
    with client_of([head + body], answer()) as (client, _):
        assert spent(client.send(Step("/")).server_timing) == {"db": 0.001, "view": 0.002}
        assert client.send(Step("/")).status == 200


def cookies_sent(set_cookies, step):
    answers = [answer(f"Set-Cookie: {each}") for each in set_cookies]
    with client_of(*answers, answer()) as (client, requests):
        for each in [*[Step("/login")] * len(answers), step]:
            client.send(each)
    lines = [line for line in requests[-1].splitlines() if line.lower().startswith("cookie:")]
    assert len(lines) <= 1
    return set(lines[0][8:].split("; ")) if lines else set()


@pytest.mark.parametrize(
    ("set_cookies", "step", "sent"),
    [
        (["a=1", "b=2", "a=; Max-Age=0"], Step("/"), {"b=2"}),
        (["a=1", "a=; expires=Thu, 01 Jan 1970 00:00:00 GMT"], Step("/"), set()),
        (["a=1; Path=/admin", "b=2; Path=/"], Step("/posts"), {"b=2"}),
        (["a=1; Path=/admin"], Step("/admin/users?page=2"), {"a=1"}),
        (["s=1", "b=2"], Step("/", headers={"cookie": "b=3; c=4"}), {"s=1", "b=3", "c=4"}),
        (["s=a%2B--b=; Secure; HttpOnly; Domain=.example.com"], Step("/"), {"s=a%2B--b="}),
    ],
    ids=["max-age", "expires", "another path", "its path", "a step's own", "for production"],
)
def test_cookies_are_kept_as_a_browser_keeps_them(set_cookies, step, sent):
    assert cookies_sent(set_cookies, step) == sent


def test_server_timing_spans_several_headers():
    headers = ("Server-Timing: db;dur=2, cache;desc=hit", "server-timing: db;dur=3.5")
    with client_of(answer(*headers)) as (client, _):
        assert spent(client.send(Step("/")).server_timing) == pytest.approx({"db": 0.0055})


@pytest.mark.parametrize(
    ("header", "probe", "milliseconds"),
    [
        ('a;desc="x, y;dur=9 \\" z";dur=1, miss', "", {"a": 1}),
        ('DB ; Dur = "2" ; dur=7, b;dur=nan, c;dur=, ;dur=1', "", {"db": 2}),
        (
            "cpu;dur=1, p50;dur=2, queries;dur=3",
            "",
            {"cpu_time": 1, "p50_time": 2, "queries_time": 3},
        ),
        ("db;dur=9, app;dur=4", "db;dur=2, queries;count=3", {"db": 2, "app": 4, "queries": 3000}),
        (
            "sql.active_record;dur=3, process_action.action_controller;dur=8",
            "",
            {"sql.active_record": 3, "process_action.action_controller": 8, "db": 3},
        ),
    ],
    ids=["quotes", "sloppy", "names of metrics", "the probe wins", "Rails' own"],
)
def test_server_timing(header, probe, milliseconds):
    assert spent(header, probe) == pytest.approx({k: v / 1000 for k, v in milliseconds.items()})


@given(st.text('ab;,="\\ dur1.e-'))
def test_no_header_is_an_error(header):
    assert all(abs(value) < 1e12 for value in spent(header, header).values())
