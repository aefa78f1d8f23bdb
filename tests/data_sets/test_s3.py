"""S3, against moto's server on loopback."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import DATA, ROOT, primary, write

from rbstats.data.manifest import read_manifest
from rbstats.data.publish import publish, to_share
from rbstats.read.storage.s3 import Bucket


def files(folder):
    return {
        p.relative_to(folder).as_posix(): p.read_bytes()
        for p in Path(folder).rglob("*")
        if p.is_file()
    }


def put(bucket, **objects):
    for key, body in objects.items():
        bucket.put_object(Key=key, Body=body)


def test_more_keys_than_one_page_holds_and_then_none(cli, bucket):
    put(bucket, **{f"runs/{number}.txt": b"1" for number in range(1003)})
    assert cli("fetch", f"s3://{bucket.name}/runs").status == 0
    assert len(files("data/fetched/runs")) == 1003
    cli("fetch", f"s3://{bucket.name}/unused").refused("nothing found")


def test_a_prefix_is_a_folder(cli, bucket):
    put(bucket, **{"runs/": b"", "runs/a.json": b"[1]", "runs-old/b.json": b"[2]"})
    cli("fetch", f"s3://{bucket.name}/runs")
    assert files("data/fetched") == {"runs/a.json": b"[1]"}


def test_a_key_that_leads_outside_is_refused(cli, bucket):
    put(bucket, **{"runs/a.json": b"[1]", "runs/../../../out": b"x"})
    cli("fetch", f"s3://{bucket.name}/runs").refused("outside")
    assert not files(".")


def test_any_command_reads_s3_through_the_cache(cli, bucket, monkeypatch):
    put(bucket, **{f"v3/{name}": body for name, body in files(DATA / "rrb/v3").items()})
    command = ("compare", f"s3://{bucket.name}/v3", "--by", "env-LD_PRELOAD")
    local = cli.json("compare", DATA / "rrb/v3", "--by", "env-LD_PRELOAD")
    assert cli.json(*command) == local
    monkeypatch.delattr(Bucket, "chunks")
    assert cli.json(*command) == local


def test_a_changed_object_is_read_afresh_and_a_glob_captures_labels(cli, bucket):
    put(bucket, **{"r/puma-1.txt": b"1\n2\n3\n4", "r/thin-1.txt": b"5\n6\n7\n8"})
    command = ("compare", f"s3://{bucket.name}/r/{{server}}-*.txt", "--by", "server")
    assert primary(cli.json(*command))["verdict"] == "worse"
    put(bucket, **{"r/puma-1.txt": b"11\n12\n13\n14"})
    assert primary(cli.json(*command))["verdict"] == "better"
    assert cli.json("summary", f"s3://{bucket.name}/r/thin-1.txt")["batches"][0]["name"] == "thin-1"


def test_publish_then_fetch_elsewhere(cli, bucket):
    shutil.copytree(DATA / "rrb/v2", "runs")
    url = f"s3://{bucket.name}/sets"
    assert cli("publish", "ours", url, "--path", "runs", "--licence", "CC0-1.0").status == 0
    (entry,) = json.loads(Path("data/manifest.json").read_text())["datasets"]
    assert entry["licence"] == "CC0-1.0" and entry["url"].startswith(url)
    assert cli("fetch", "-o", "elsewhere").status == 0
    assert files("elsewhere/ours") == files("runs")


def test_a_multipart_etag_is_accepted_and_not_downloaded_twice(cli, bucket):
    content = np.random.default_rng(0).bytes(17 * 2**20)
    cli("publish", "big", f"s3://{bucket.name}", "--path", write("big.bin", content))
    assert next(iter(bucket.objects.all())).e_tag.endswith('-3"')
    assert "downloaded" in cli("fetch").err and "already" in cli("fetch").err
    assert Path("data/fetched/big/big.bin").read_bytes() == content


def test_a_missing_bucket_leaves_the_manifest_alone(cli, bucket):
    cli("summary", "s3://no-such-bucket/runs").refused("no bucket")
    cli("publish", "ours", "s3://no-such-bucket", "--path", write("a.txt", "1")).refused(
        "no bucket"
    )
    assert not Path("data/manifest.json").exists()


def test_a_public_object_needs_no_credentials_and_a_private_one_says_so(cli, bucket, monkeypatch):
    bucket.put_object(Key="public.txt", Body=b"1\n2", ACL="public-read")
    bucket.put_object(Key="private.txt", Body=b"1\n2")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert cli("summary", f"s3://{bucket.name}/public.txt").status == 0
    cli("summary", f"s3://{bucket.name}/private.txt").refused("access was refused", "AWS_PROFILE")


@pytest.mark.parametrize("name", ["a[1].csv", "9:30.csv", "a:b.csv", "why?.csv", "{n} +%20.csv"])
def test_a_key_is_read_whatever_its_characters(cli, bucket, name):
    put(bucket, **{f"r/{name}": b"1\n2\n3", "other/a1.csv": b"1"})
    for key in (f"r/{name}", "r"):
        assert cli.json("summary", f"s3://{bucket.name}/{key}")["batches"][0]["kept"] == 3
    assert cli("fetch", f"s3://{bucket.name}/r").status == 0
    assert files("data/fetched/r") == {name: b"1\n2\n3"}


def test_fetch_replaces_only_what_it_wrote(cli, bucket):
    command = ("fetch", f"s3://{bucket.name}/r", "-o", "out")
    put(bucket, **{"r/a.csv": b"1", "r/b.csv": b"2"})
    write("out/r/b.csv", "mine")
    cli(*command).refused("out/r/b.csv", "--force")
    assert files("out") == {"r/b.csv": b"mine"}
    assert cli(*command, "--force").status == 0
    put(bucket, **{"r/a.csv": b"newer"})
    assert cli(*command).status == 0 and files("out") == {"r/a.csv": b"newer", "r/b.csv": b"2"}
    write("out/r/a.csv", "edited")
    cli(*command).refused("out/r/a.csv")


def test_several_publish_at_once(monkeypatch, credentials):
    names, path = [f"set-{n}" for n in range(6)], Path("data/manifest.json")
    together, stale = threading.Barrier(len(names)), read_manifest(path, may_be_new=True)
    monkeypatch.setattr(Bucket, "upload", lambda *_: together.wait(60))
    runs = to_share(write("runs.csv", "1"), force=False)
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(lambda name: publish(stale, name, "s3://bucket", runs, {}), names))
    assert sorted(read_manifest(path).datasets) == names


def test_a_link_within_the_folder_is_followed(cli, bucket):
    write("runs/5/a.csv", "1")
    Path("runs/latest").symlink_to("5")
    assert cli("publish", "ours", f"s3://{bucket.name}", "--path", "runs").status == 0
    assert cli("fetch").status == 0
    assert files("data/fetched/ours") == {"5/a.csv": b"1", "latest/a.csv": b"1"}


@pytest.mark.parametrize(
    ("target", "phrase"),
    [
        ("../.env", "leads out"),
        ("../elsewhere", "leads out"),
        ("..", "leads out"),
        (".rbstats/experiment.json", "leads out"),
        (".", "leads to a folder that holds it"),
        ("gone", "can be read"),
    ],
)
def test_any_other_link_is_refused(cli, bucket, target, phrase):
    for name in ("runs/a.csv", "runs/.rbstats/experiment.json", ".env", "elsewhere/b.csv"):
        write(name, "1")
    Path("runs/link").symlink_to(target)
    command = ("publish", "ours", f"s3://{bucket.name}", "--path", "runs", "--force")
    cli(*command).refused("runs/link", phrase)
    assert not list(bucket.objects.all())


def test_files_that_hold_a_command_as_typed_are_left_out(cli, bucket):
    for name in ("1.json", ".rbstats/experiment.json", "experiment.toml", "mine.txt"):
        write(f"runs/{name}", "[1]")
    Path("runs/mine.txt").chmod(0o600)
    outcome = cli("publish", "ours", f"s3://{bucket.name}", "--path", "runs")
    assert "Left out runs/experiment.toml and runs/mine.txt" in outcome.err
    assert cli("fetch").status == 0 and files("data/fetched/ours") == {"1.json": b"[1]"}


@pytest.mark.parametrize("text", ["password: MARKED", '{"api_key": "MARKED"}', "TOKEN=MARKED"])
def test_a_secret_in_a_file_of_settings_is_refused(cli, text):
    write("runs/settings", text)
    cli("publish", "ours", "s3://bucket", "--path", "runs").refused("settings: line 1", "--force")


def hyperfine(command):
    return json.dumps({"results": [{"command": command, "times": [1.0, 1.1], "mean": 1.05}]})


@pytest.mark.parametrize(
    ("content", "packed"),
    [
        (hyperfine('curl -H "X-Api: MARKED" localhost'), False),
        (hyperfine("bin/bench MARKED4f9a"), True),
        ('Started GET "/feed?key=MARKED" for 127.0.0.1\nCompleted 200 OK in 5ms\n', False),
    ],
    ids=["header", "argument", "query"],
)
def test_a_secret_is_refused_and_its_conversion_is_published(cli, bucket, content, packed):
    write("runs/a.txt", content)
    source = shutil.make_archive("runs", "gztar", "runs") if packed else "runs"
    command = ("publish", "ours", f"s3://{bucket.name}", "--path")
    outcome = cli(*command, source)
    outcome.refused("a.txt", "secret", "rbstats convert")
    assert "MARKED" not in outcome.err and not list(bucket.objects.all())
    assert cli("convert", source, "-o", "clean.json").status == 0
    assert cli(*command, "clean.json").status == 0
    assert b"MARKED" not in next(iter(bucket.objects.all())).get()["Body"].read()
    assert cli(*command, source, "--force").status == 0


def test_the_demo_files_can_be_published(cli, bucket):
    command = ("publish", "demo", f"s3://{bucket.name}", "--path", ROOT / "data/demo")
    assert cli(*command).status == cli("fetch").status == 0
    assert files("data/fetched/demo") == files(ROOT / "data/demo")


@pytest.mark.parametrize(
    ("query", "status"),
    [
        ("q=socket", 0),
        ("q=rails+socket&sort=created_at&page=2", 0),
        ("q=socket&sig=swordfish", 2),
        ("t=swordfish", 2),
        ("q=ann@example.test", 2),
        ("q=f00dfeed42", 2),
    ],
)
def test_only_an_innocent_query_is_published(cli, bucket, query, status):
    log = write("a.log", f'Started GET "/find?{query}" for 127.0.0.1\nCompleted 200 OK in 5ms\n')
    assert cli("publish", "ours", f"s3://{bucket.name}", "--path", log).status == status
