"""The points of a warmup curve, against a plain calculation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from rbstats.model.requests import Requests
from rbstats.stats.warmup import PooledRuns


@given(st.integers(0, 2**32))
def test_a_bin_is_the_trimmed_mean_of_the_centred_runs(seed):
    logs = np.random.default_rng(seed).normal(size=(5, 40)).round(1)  # Each bin is one request.
    centred = logs - stats.trim_mean(logs[:, 20:], 0.25, axis=1)[:, None]
    expected = stats.trim_mean(centred.repeat(4, axis=0), 0.25, axis=0)
    assert PooledRuns(logs, 0.0).fit().points.y == pytest.approx(expected)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(1, 9)), max_size=30))
def test_each_threads_requests_start_as_the_one_before_ends(listed):
    thread, latency = np.array(listed).reshape(-1, 2).T
    ordered = Requests(latency.astype(float), "thread", thread=thread.astype(np.int32)).by_start()
    starts = [sum(t for own, t in listed[:i] if own == number) for i, number in enumerate(thread)]
    found = zip(ordered.start, ordered.thread, ordered.latency, strict=True)
    assert list(found) == sorted(zip(starts, thread, latency, strict=True), key=lambda row: row[0])
