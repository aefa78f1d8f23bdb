"""Every way of reading in parallel gives the serial result, and leaves nothing behind."""

import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from distributed import Client, LocalCluster
from helpers import DATA, write
from samples import SAMPLES

import rbstats
from rbstats.read import load, parallel
from rbstats.read.formats import batch_json

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks workers")


def whole(batch):
    """All that was read, to the last bit."""
    outcomes = [(run.origin.source, run.outcome.rejection, run.metrics) for run in batch.members]
    return batch_json.encode(batch.name, batch.members), outcomes, batch.findings


@pytest.fixture
def serial():
    shutil.copytree(DATA / "rrb/v3", "archive")
    for name, content in SAMPLES.items():
        write(f"archive/{name}", content)
    write("archive/cut.json", '{"requests": {"times": [[')
    return whole(rbstats.load("archive"))


@pytest.fixture
def two_workers(serial, monkeypatch):
    monkeypatch.setattr(parallel, "_workers", lambda: 2)
    monkeypatch.setattr(parallel, "_WORTH_WORKERS", 0)


def test_threads(serial):
    with ThreadPoolExecutor(3) as pool:
        assert whole(rbstats.load("archive", executor=pool)) == serial


@linux_only
def test_local_workers(serial, two_workers, monkeypatch):
    parent, read_one = os.getpid(), load.read_one
    monkeypatch.setattr(load, "read_one", lambda *given: os.getpid() != parent and read_one(*given))
    assert whole(rbstats.load("archive")) == serial


def test_where_no_workers_can_be_had(serial, two_workers, monkeypatch):
    def refuse(*_):
        raise NotImplementedError("no semaphores")

    monkeypatch.setattr("concurrent.futures.process.ProcessPoolExecutor", refuse)
    assert whole(rbstats.load("archive")) == serial


def test_a_dask_cluster(serial):
    size = {"n_workers": 2, "threads_per_worker": 1}
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            host="127.0.0.1", dashboard_address=None, scheduler_kwargs=quiet, **size
        ) as cluster,
        Client(cluster) as client,
    ):
        assert whole(rbstats.load("archive", executor=client.get_executor())) == serial


@linux_only
def test_a_killed_worker_is_a_clear_error(cli, two_workers, monkeypatch):
    parent = os.getpid()
    monkeypatch.setattr(load, "read_one", lambda *_: os.getpid() == parent or os._exit(9))
    cli("summary", "archive").refused("worker was killed", "memory")


@linux_only
def test_workers_end_when_their_parent_is_killed():
    write("runs/1.txt", "1")
    write("runs/2.txt", "2")
    script = """
import os, time
import rbstats
from rbstats.read import load, parallel

def wait(*_):
    os.write(1, b"busy\\n")
    time.sleep(60)

load.read_one, parallel._workers, parallel._WORTH_WORKERS = wait, lambda: 2, 0
rbstats.load("runs")
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        assert [parent.stdout.readline() for _ in range(2)] == [b"busy\n"] * 2
        assert len(psutil.Process(parent.pid).children()) == 2
        parent.send_signal(signal.SIGKILL)
        assert parent.communicate(timeout=30)[0] == b""  # No worker holds the pipe open.
