"""The load generator: a fixed number of users, each sending its next request when answered."""

from __future__ import annotations

import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass

import numpy as np

from rbstats.model.requests import NO_ANSWER, Requests
from rbstats.recording.client import Client
from rbstats.recording.experiment import Step, Variant, fill


@dataclass(frozen=True)
class Load:
    """What was sent. ``complete`` is false if the load was cut short."""

    warmup: Requests | None
    requests: Requests
    unexpected: int
    complete: bool


def schedule(variant: Variant, seed: int) -> list[Step]:
    """The warmup requests, then the measured ones, which depend only on the seed and the mix."""
    weights = [step.weight for step in variant.mix]
    return [
        step
        for phase, count in (("warmup", variant.warmup), ("measured", variant.requests))
        for step in random.Random(f"{phase} {seed}").choices(variant.mix, weights, k=count)
    ]


def send_load(
    variant: Variant, port: int, seed: int, values: dict[str, str], is_alive: Callable[[], bool]
) -> Load:
    """Stops early if the server dies, or when the variant's timeout has passed.

    The warmup ends before the measured requests begin. Were they to queue behind it, the
    throughput would seem to fall as concurrency rose.
    """
    steps = schedule(variant, seed)
    # Taking from a range's iterator is atomic.
    phases = iter(range(variant.warmup)), iter(range(variant.warmup, len(steps)))
    rows: list[tuple[int, int, float, float, int]] = []
    stop = threading.Event()

    def work(turns: Iterator[int], number: int, client: Client) -> None:
        with closing(client):  # An idle connection would hold one of Puma's threads a while.
            for turn in turns:
                if stop.is_set():
                    return
                start = time.perf_counter()
                status, _ = client.send(steps[turn])
                rows.append((turn, number, start, time.perf_counter() - start, status))
                if status == NO_ANSWER and not is_alive():
                    stop.set()

    with ExitStack() as stack:
        stack.callback(stop.set)
        clients = [
            Client(port, variant.request_timeout, values) for _ in range(variant.concurrency)
        ]
        for client in clients:
            client.log_in(variant.login)
        deadline = time.monotonic() + variant.timeout
        for turns in phases:
            threads = [
                threading.Thread(target=work, args=(turns, number, client), daemon=True)
                for number, client in enumerate(clients)
            ]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join(max(0.0, deadline - time.monotonic()))
            if any(thread.is_alive() for thread in threads):
                break
    return _collected(list(rows), steps, variant.warmup, values)


def _collected(
    rows: list[tuple[int, int, float, float, int]],
    steps: list[Step],
    warmup: int,
    values: dict[str, str],
) -> Load:
    turn, thread, start, latency, status = np.array(sorted(rows), dtype=np.float64).reshape(-1, 5).T
    sent = [steps[int(each)] for each in turn]
    every = Requests(
        latency.round(6),
        start=(start - start.min(initial=np.inf)).round(6),
        status=status.astype(np.int16),
        thread=thread.astype(np.int32),
        tags={"endpoint": np.array([fill(step.endpoint, values) for step in sent], dtype=object)},
    )
    measured = turn >= warmup
    unexpected = sum(
        NO_ANSWER < code < 500 and not step.expects(int(code))
        for step, code, counts in zip(sent, status.tolist(), measured, strict=True)
        if counts
    )
    return Load(
        every.take(~measured).by_start() if warmup else None,
        every.take(measured).by_start(),
        unexpected,
        complete=len(rows) == len(steps),
    )
