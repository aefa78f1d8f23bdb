import json
import os
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

from rbstats.cli.main import main

os.environ["MPLBACKEND"] = "agg"
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("RBSTATS_EXAMPLES", 40)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path, tmp_path_factory):
    """No test sees the user's AWS account or cache, or any endpoint but loopback."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.delenv("RBSTATS_DATA_URL", raising=False)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:1")
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("RBSTATS_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.chdir(tmp_path)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def words(self):
        """The output, without the line breaks of its layout."""
        return " ".join(self.out.split())

    def refused(self, *phrases):
        assert (self.status, self.out) == (2, "")
        assert len(self.err.strip().splitlines()) == 1
        for phrase in phrases:
            assert phrase in self.err


class Command:
    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, *arguments):
        try:
            status = main([str(each) for each in arguments])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *self._capsys.readouterr())

    def json(self, *arguments):
        outcome = self(*arguments, "--format", "json")
        assert outcome.status == 0, outcome.err
        return json.loads(outcome.out, parse_constant=pytest.fail)


@pytest.fixture
def cli(capsys):
    return Command(capsys)
