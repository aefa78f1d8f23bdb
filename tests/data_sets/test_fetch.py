"""Fetching from the repository, from a web server, and from a store that misbehaves."""

import base64
import gzip
import hashlib
import io
import json
import shutil
import signal
import socket
import subprocess
import sys
import tarfile
import zipfile
import zlib
from pathlib import Path

import pytest
from helpers import ROOT, write

import rbstats
from rbstats.read.storage.transfer import TIMEOUT_SECONDS

CONTENT = b"run,time_s\n1,1.5\n2,2.5\n"
FETCHED = Path("data/fetched/ours/ours.csv")


def manifest(content=CONTENT, file="ours.csv", **more):
    entry = {"name": "ours", "description": "d", "origin": "o", "licence": "l", "file": file}
    entry |= {"size": len(content), "sha256": hashlib.sha256(content).hexdigest(), **more}
    return write("data/manifest.json", json.dumps({"version": 1, "datasets": [entry]}))


def drafts():
    return [*Path().rglob("*.part"), *Path().rglob("tmp*")]


def test_the_studies_unpack_with_no_network_and_only_once(cli, monkeypatch):
    shutil.copytree(ROOT / "data", "data", ignore=shutil.ignore_patterns("fetched"))
    monkeypatch.delattr(socket, "socket")
    with pytest.raises(rbstats.RbstatsError, match="make fetch"):
        rbstats.dataset("pool")
    count = len(json.loads(Path("data/manifest.json").read_text())["datasets"])
    assert cli("fetch").err.count("verified") == count >= 10
    assert len(rbstats.load(rbstats.dataset("pool")).members) == 20
    Path("data/fetched/pool/runs.json").unlink()
    mine = write("data/fetched/pool/notes.md", "mine")
    again = cli("fetch").err
    assert (again.count("already"), again.count("verified"), mine.exists()) == (count - 1, 1, True)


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
    assert FETCHED.read_bytes() == CONTENT and not drafts()


def test_no_more_is_taken_than_the_manifest_states(cli, remote):
    remote.objects["/bucket/ours.csv"] = CONTENT * 100
    cli("fetch").refused(f"more than the {len(CONTENT)} bytes")
    assert not FETCHED.exists() and not drafts()


def test_a_gzip_file_that_is_served_as_encoded_arrives_as_it_is(cli, store):
    store.objects["/bucket/ours.csv.gz"] = packed = gzip.compress(CONTENT)
    manifest(packed, "ours.csv.gz", url=f"{store.url}/bucket/ours.csv.gz")
    assert cli("fetch").status == 0 and FETCHED.read_bytes() == CONTENT


def test_a_mirrors_password_and_signature_are_sent_but_never_shown(cli, store):
    manifest()
    mirror = store.url.replace("://", "://me:MARKED@") + "/bucket?sig=MARKED"
    missing = cli("fetch", "--from", mirror)
    missing.refused("404")
    store.objects["/bucket/ours.csv?sig=MARKED"] = CONTENT
    found = cli("fetch", "--from", mirror)
    assert found.status == 0 and "Authorization" in store.requests[-1]
    assert "MARKED" not in missing.err + found.err + str(list(Path().rglob("*")))


@pytest.mark.parametrize("command", ["fetch", "summary"])
@pytest.mark.parametrize(
    "url",
    ["s3://KEY:MARKED/x@bucket/r", "s3://bucket/r/a?sig=MARKED", "https://me:MARKED@127.0.0.1/r"],
)
def test_an_address_is_refused_without_its_secret(cli, store, command, url):
    manifest()
    outcome = cli(command, url)
    assert outcome.status == 2 and "MARKED" not in outcome.err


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
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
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


@pytest.mark.parametrize(
    ("version", "phrase"), [("1", "no quotes"), (None, "missing"), (2, "Upgrade rbstats")]
)
def test_only_a_newer_manifest_asks_for_an_upgrade(cli, version, phrase):
    write("data/manifest.json", json.dumps({"version": version, "datasets": []}))
    cli("fetch").refused("manifest.json", "version", phrase)


def test_a_data_set_is_not_unpacked_over_someone_elses_file(cli):
    manifest()
    write("data/ours.csv", CONTENT)
    theirs = write("results/ours/ours.csv", "mine")
    cli("fetch", "-o", "results").refused(str(theirs), "--force")
    assert theirs.read_text() == "mine"
    assert cli("fetch", "-o", "results", "--force").status == 0 and theirs.read_bytes() == CONTENT


def test_an_edited_file_is_kept_and_an_untouched_one_is_brought_up_to_date(cli, monkeypatch):
    for content in (b"run,time_s\n1,1\n", CONTENT):
        manifest(write("data/ours.csv", content).read_bytes())
        monkeypatch.setenv("RBSTATS_CACHE", f"cache-{len(content)}")  # As on another machine.
        assert cli("fetch").status == 0 and FETCHED.read_bytes() == content
    write(FETCHED, "edited")
    cli("fetch").refused(str(FETCHED), "--force")
    assert FETCHED.read_text() == "edited"
    assert cli("fetch", "--force").status == 0 and FETCHED.read_bytes() == CONTENT


@pytest.mark.parametrize("attempts", [1, 6])
def test_aws_max_attempts_is_the_number_of_requests(cli, store, monkeypatch, attempts):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", str(attempts))
    manifest(url="s3://bucket/ours.csv")
    store.script = [(503, "SlowDown")] * 30
    cli("fetch").refused("AWS_MAX_ATTEMPTS")
    assert len(store.requests) == attempts


@pytest.mark.parametrize(
    ("status", "code", "remedy"),
    [
        (403, "InvalidObjectState", "restore-object"),
        (403, "RequestTimeTooSkewed", "Set the clock"),
        (403, "SignatureDoesNotMatch", "AWS_SECRET_ACCESS_KEY"),
        (400, "ExpiredToken", "Sign in again"),
        (403, "AccessDenied", "an account that has access"),
    ],
)
def test_each_refusal_has_its_own_remedy(cli, store, credentials, status, code, remedy):
    manifest(url="s3://bucket/ours.csv")
    store.script = [(status, code)] * 9
    outcome = cli("fetch")
    outcome.refused(code, remedy)
    assert ("an account" in outcome.err) == (code == "AccessDenied")


def test_a_bucket_with_object_lock_gets_a_checksum(cli, store, credentials):
    store.object_lock = True
    assert cli("publish", "ours", "s3://bucket", "--path", write("ours.csv", CONTENT)).status == 0
    sent = base64.b64decode(store.requests[-1]["x-amz-checksum-crc32"])
    assert int.from_bytes(sent) == zlib.crc32(CONTENT) and list(store.objects.values()) == [CONTENT]


def test_the_users_own_checksum_setting_counts(cli, store, credentials, monkeypatch):
    monkeypatch.setenv("AWS_REQUEST_CHECKSUM_CALCULATION", "when_supported")
    store.object_lock = True
    assert cli("publish", "ours", "s3://bucket", "--path", write("ours.csv", CONTENT)).status == 0
    assert len(store.requests) == 1


@pytest.mark.parametrize("key", ["res", "res/", "res/a.csv"])
def test_a_store_that_lists_only_with_a_slash(cli, store, credentials, key):
    store.objects["/bucket/res/a.csv"] = CONTENT
    assert cli.json("summary", f"s3://bucket/{key}")["batches"][0]["kept"] == 2


@pytest.mark.parametrize("what", ["ours", "s3://bucket/ours.csv"])
def test_ctrl_c_does_not_wait_for_a_stalled_download(store, what, monkeypatch):
    monkeypatch.setenv("RBSTATS_CACHE", "cache")
    store.objects["/bucket/ours.csv"], store.script = CONTENT, ["stall"]
    manifest(url=f"{store.url}/bucket/ours.csv")
    with subprocess.Popen(
        [sys.executable, "-m", "rbstats", "fetch", what],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert store.stalled.wait(60) and drafts()
            process.send_signal(signal.SIGINT)
            assert process.wait(TIMEOUT_SECONDS / 2) == 130
        finally:
            process.kill()
    assert not drafts()
