"""A secret is planted wherever a user can type one, and reaches nothing that is shown or shared."""

import gzip
import json
import re
import shlex
import stat
import sys
from pathlib import Path

import boto3
import pytest
from helpers import contents, write
from moto.server import ThreadedMotoServer

SERVER = shlex.join([sys.executable, str(Path(__file__).with_name("paced_server.py"))])
PLANTED = re.compile(rb"planted[a-z]*", re.IGNORECASE)  # With no digit or name to give it away.
ARGUMENTS = (
    "plantedargument -pplantedflag --sig=plantedoption pg://me:plantedpassword@db "
    "-H 'X-Tenant: plantedheader' 'http://localhost/?sig=plantedquery'"
)
COMMAND = f"STRIPE=plantedvariable true {ARGUMENTS}"
LOAD = ("--path", "/a?sig=plantedone", "--path", "/a?sig=plantedtwo", "--ready", "/?plantedready")
LOAD += ("--header", "X-Tenant: plantedtenant", "--requests", "8", "--warmup", "1")


@pytest.fixture
def bucket(monkeypatch):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "testing")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "testing")
    s3 = boto3.Session().resource("s3", endpoint_url=endpoint, region_name="us-east-1")
    yield s3.create_bucket(Bucket="recordings")
    server.stop()


def leaks(*outcomes, uploaded=()):
    """What was printed or uploaded, and each file outside a recording's private folder."""
    shared = {path: data for path, data in contents(".").items() if ".rbstats" not in path.parts}
    shared |= {each.key: each.get()["Body"].read() for each in uploaded}
    shared |= {n: (each.out + each.err).encode() for n, each in enumerate(outcomes)}
    found = {
        str(name): PLANTED.findall(gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data)
        for name, data in shared.items()
    }
    found["names"] = PLANTED.findall(" ".join(map(str, Path().rglob("*"))).encode())
    return {name: set(words) for name, words in found.items() if words}


def test_a_recording_of_servers_can_be_shared(cli, bucket):
    old, new = (f"{COMMAND}; {SERVER} {{port}} planted{side}" for side in ("old", "new"))
    hooks = ("--build", COMMAND, "--setup", COMMAND)
    outcomes = [
        cli("versus", old, new, *LOAD, *hooks, "--blocks", "2", "-o", "runs"),
        cli("compare", "runs", "--per", "endpoint", "--format", "json"),
        cli("report", "runs", "-o", "report"),
        cli("convert", "runs", "-o", "all.json"),
        cli("publish", "ours", f"s3://{bucket.name}", "--path", "runs"),
    ]
    assert [each.status for each in outcomes] == [0] * 5
    assert not leaks(*outcomes, uploaded=bucket.objects.all())
    assert len(set(re.findall(r"/a\?sig=\*\*\*\w{4}", outcomes[1].out))) == 2

    private = Path("runs/.rbstats")
    assert b"plantedtenant" in (private / "experiment.toml").read_bytes()
    for path in (private, *private.glob("experiment.*"), *private.glob("logs/*")):
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077


@pytest.mark.parametrize(
    "arguments",
    [
        (COMMAND, f"{COMMAND} plantedmore"),
        (COMMAND, f"echo {ARGUMENTS} $INHERITED >&2; false"),
        (COMMAND, f"echo {ARGUMENTS} >&2"),
        (COMMAND, """echo '{"time": "plantedresult"}' >{result}"""),
        ("true", "true", "--build", f"{COMMAND}; plantedprogram"),
        ("a", "b", "--command", COMMAND),
        ("--git", COMMAND, "b", "--command", COMMAND),
        ("false", "false", "--path", "/", "--header", "plantedheader"),
        ("false", "false", "--path", "/", "--header", "X: plantedé"),
        ("false", "false", "--path", "/?sig=planted space"),
    ],
)
def test_a_command_that_fails_or_is_refused_gives_nothing_away(cli, monkeypatch, arguments):
    monkeypatch.setenv("INHERITED", "plantedinherited")
    assert not leaks(cli("versus", *arguments, "--blocks", "2", "-o", "runs"))


def test_a_password_that_a_command_echoes_gets_no_digits(cli):
    failing = "PGPASSWORD=swordfish sh -c 'echo bad $PGPASSWORD; false'"
    assert "It said: bad ***\n" in cli("versus", "true", failing, "--blocks", "1", "-o", "runs").err


def test_an_experiment_file_gives_nothing_away(cli, tmp_path_factory):
    experiment = f"""
    blocks = 1
    [defaults]
    server = '''echo $STRIPE {{api_key}} >&2; {SERVER} {{port}} a'''
    env = {{STRIPE = "plantedvariable"}}
    labels = {{api_key = "plantedlabel", url_of_db = "pg://me:plantedpassword@db"}}
    requests = 4
    mix = [{{path = "/a?sig=plantedquery", headers = {{X-Tenant = "plantedheader"}}}}]
    [[variants]]
    name = "signed?sig=plantedname"
    matrix = {{token = ["plantedone", "plantedtwo"]}}
    [[variants]]
    name = "logs in"
    login = [{{path = "/missing?sig=plantedlogin", body = "user=plantedbody", expect = 302}}]
    """
    path = write(tmp_path_factory.mktemp("private") / "experiment.toml", experiment)
    outcomes = [cli("record", path, "-o", "runs", *check) for check in (["--check"], [])]
    outcomes.append(cli("summary", "runs", "--by", "variant,token"))
    assert "the login's /missing?sig=***" in outcomes[0].err and "got status 200" in outcomes[1].err
    assert len(list(Path("runs").glob("*.json"))) == 3 and not leaks(*outcomes)


def test_another_tools_file_gives_nothing_away(cli, tmp_path_factory):
    """Nothing tells a bare word of lower-case letters from a benchmark's own argument."""
    command = COMMAND.replace("argument", "4rg").replace("flag", "fl4g").replace("option", "0pt")
    results = [
        {"command": f"{command} {n}", "times": [n + run / 99 for run in range(6)]} for n in (1, 2)
    ]
    path = write(tmp_path_factory.mktemp("private") / "a.json", json.dumps({"results": results}))
    outcomes = [
        cli("compare", path, "--format", "markdown"),
        cli("report", path, "-o", "report"),
        cli("convert", path, "-o", "all.json"),
    ]
    assert [each.status for each in outcomes] == [0] * 3 and not leaks(*outcomes)
    assert "worse by" in outcomes[0].words
