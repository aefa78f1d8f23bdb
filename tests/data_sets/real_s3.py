"""`make test-s3`: publish and fetch through SeaweedFS, bound to loopback."""

import filecmp
import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from helpers import ROOT, write

SERVICES = ("master", "volume", "filer", "s3")


def free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


@pytest.fixture
def seaweed(monkeypatch, credentials):
    ports = iter(free_ports(2 * len(SERVICES)))
    flags = {
        f"-{service}.port{kind}": next(ports) for service in SERVICES for kind in ("", ".grpc")
    }
    keys = [{"accessKey": "testing", "secretKey": "testing"}]
    config = {"identities": [{"name": "tester", "credentials": keys, "actions": ["Admin"]}]}
    command = [
        os.environ["RBSTATS_WEED"], "server", "-s3", "-dir=.",
        "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
        "-s3.config=s3.json", "-master.volumeSizeLimitMB=64", "-master.telemetry=false",
        "-s3.port.iceberg=0",
        *(f"{flag}={port}" for flag, port in flags.items()),
    ]  # fmt: skip
    write("weed/s3.json", json.dumps(config))
    endpoint = f"http://127.0.0.1:{flags['-s3.port']}"
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    client = boto3.client(
        "s3", endpoint_url=endpoint, config=Config(retries={"total_max_attempts": 1})
    )
    with (
        open("weed.log", "wb") as log,
        subprocess.Popen(command, cwd="weed", stdout=log, stderr=log) as weed,
    ):
        try:
            deadline = time.monotonic() + 90
            while weed.poll() is None and time.monotonic() < deadline:
                with suppress(BotoCoreError, ClientError):
                    client.create_bucket(Bucket="studies")
                    break
                time.sleep(0.5)
            else:
                pytest.fail(Path("weed.log").read_text()[-3000:])
            yield
        finally:
            weed.kill()


def test_what_is_published_comes_back_the_same(cli, seaweed, monkeypatch):
    shutil.copytree(ROOT / "data", "data", ignore=shutil.ignore_patterns("fetched"))
    names = [
        each["name"] for each in json.loads(Path("data/manifest.json").read_text())["datasets"]
    ]
    assert cli("fetch").status == 0
    for name in names:
        assert cli("publish", name, "s3://studies/v1").status == 0
    large = write("large.bin", os.urandom(20 * 2**20))
    assert cli("publish", "large", "s3://studies/v1", "--path", large).status == 0

    empty = write("empty/manifest.json", Path("data/manifest.json").read_bytes())
    assert cli("fetch", "--manifest", empty).err.count("downloaded") == len(names) + 1
    for name in names:
        assert filecmp.cmp(
            f"data/fetched/{name}/runs.json", f"empty/fetched/{name}/runs.json", False
        )
    assert filecmp.cmp(large, "empty/fetched/large/large.bin", False)
    assert cli.json("compare", "s3://studies/v1/studies/jit")["batches"][0]["kept"] == 8

    cli("summary", "s3://absent/runs").refused("s3://absent/runs")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    cli("summary", "s3://studies/v1").refused("access was refused")
