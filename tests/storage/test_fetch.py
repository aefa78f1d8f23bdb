"""Fetching from the repository, from a web server, and from a store that misbehaves."""

import hashlib
import io
import json
import shutil
import socket
import tarfile
import zipfile
from pathlib import Path

import pytest
from helpers import ROOT, write

import rbstats

CONTENT = b"run,time_s\n1,1.5\n2,2.5\n"
FETCHED = Path("data/fetched/ours/ours.csv")


def manifest(content=CONTENT, file="ours.csv", **more):
    entry = {"name": "ours", "description": "d", "origin": "o", "licence": "l", "file": file}
    entry |= {"size": len(content), "sha256": hashlib.sha256(content).hexdigest(), **more}
    return write("data/manifest.json", json.dumps({"version": 1, "datasets": [entry]}))


def test_the_studies_unpack_with_no_network_and_only_once(cli, monkeypatch):
    shutil.copytree(ROOT / "data", "data", ignore=shutil.ignore_patterns("fetched"))
    monkeypatch.delattr(socket, "socket")
    with pytest.raises(rbstats.RbstatsError, match="make fetch"):
        rbstats.dataset("pool")
    assert cli("fetch").err.count("verified") == 10
    assert len(rbstats.load(rbstats.dataset("pool")).members) == 20
    write("data/fetched/pool/runs.json", "damaged")
    mine = write("data/fetched/pool/notes.md", "mine")
    again = cli("fetch").err
    assert (again.count("already"), again.count("verified"), mine.exists()) == (9, 1, True)


def test_a_damaged_file_in_the_repository(cli):
    manifest()
    write("data/ours.csv", CONTENT + b"3,1\n")
    cli("fetch").refused("ours.csv", "SHA-256")
    cli("fetch", "theirs").refused("Choose from ours")


@pytest.fixture(params=["web", "s3"])
def remote(request, store):
    store.objects["/bucket/ours.csv"] = CONTENT
    manifest(
        url=f"{store.url}/bucket/ours.csv" if request.param == "web" else "s3://bucket/ours.csv"
    )
    return store


@pytest.mark.parametrize("fault", ["close", "change", 503])
def test_a_download_is_retried_and_not_repeated(cli, remote, fault):
    remote.script = [fault]
    assert cli("fetch").status == 0 and FETCHED.read_bytes() == CONTENT
    FETCHED.unlink()
    assert cli("fetch").status == 0 and len(remote.requests) == 2


@pytest.mark.parametrize("fault", ["close", "change", 403, 404])
def test_a_failure_gives_one_message_and_leaves_good_data(cli, remote, fault):
    assert cli("fetch").status == 0
    remote.objects["/bucket/ours.csv"] = newer = CONTENT + b"3,3.5\n"
    manifest(newer, url=json.loads(Path("data/manifest.json").read_text())["datasets"][0]["url"])
    remote.script = [fault] * 9
    cli("fetch").refused("ours.csv")
    assert FETCHED.read_bytes() == CONTENT and not list(Path("data").rglob("*.part"))


def test_one_setting_points_every_data_set_at_a_bucket(cli, store, monkeypatch):
    store.objects["/bucket/mirror/ours.csv"] = CONTENT
    manifest()
    monkeypatch.setenv("RBSTATS_DATA_URL", "s3://bucket/mirror")
    assert "downloaded" in cli("fetch").err


def test_without_credentials_the_request_is_unsigned_and_none_are_looked_up(
    cli, store, monkeypatch
):
    monkeypatch.setattr("botocore.credentials.InstanceMetadataProvider.load", pytest.fail)
    store.objects["/bucket/ours.csv"] = CONTENT
    manifest(url="s3://bucket/ours.csv")
    assert cli("fetch").status == 0 and "Authorization" not in store.requests[0]


def test_a_store_that_refuses_checksum_headers(cli, store, credentials):
    assert cli("publish", "ours", "s3://bucket", "--path", write("ours.csv", CONTENT)).status == 0
    assert cli("fetch").status == 0 and FETCHED.read_bytes() == CONTENT
    assert "Authorization" in store.requests[0]


def test_an_unreachable_endpoint(cli, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{unused.getsockname()[1]}")
        cli("summary", "s3://bucket/runs").refused("cannot reach", "AWS_ENDPOINT_URL")


def archive(kind, name):
    buffer = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(buffer, "w") as zipped:
            zipped.writestr("good.csv", "")
            zipped.writestr(name, "")
    else:
        with tarfile.open(fileobj=buffer, mode="w") as tar:
            member = tarfile.TarInfo(name)
            if name == "link":
                member.type, member.linkname = tarfile.SYMTYPE, ".."
            tar.addfile(tarfile.TarInfo("good.csv"))
            tar.addfile(member)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("kind", "name"),
    [("tar", "../../../out"), ("tar", "{cwd}/out"), ("tar", "link"), ("zip", "../../../out")],
)
def test_a_member_that_leads_outside_is_refused(cli, kind, name):
    content = archive(kind, name.format(cwd=Path.cwd()))
    manifest(content, write(f"data/ours.{kind}", content).name)
    cli("fetch").refused("nothing was written")
    assert not list(Path().rglob("out")) and not list(Path().rglob("good.csv"))


@pytest.mark.parametrize("change", [{"file": "../out"}, {"name": "../out"}, {"sha256": "x"}])
def test_a_bad_manifest(cli, change):
    manifest(**change)
    cli("fetch").refused("manifest.json")
