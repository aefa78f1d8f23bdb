"""Experiment files and recordings that 0.1.0 wrote keep working."""

import json
from pathlib import Path

import pytest
from helpers import DATA, write

from rbstats.recording.experiment import read_experiment
from rbstats.recording.folder import claimed
from rbstats.recording.load import schedule
from rbstats.recording.plan import plan

STORED = DATA / "stored"
each_version = pytest.mark.parametrize("version", ["v1", "v2"])


@each_version
def test_a_stored_experiment_plans_the_same_runs(version):
    experiment = read_experiment(STORED / f"experiment-{version}.toml")
    stored = json.loads((STORED / f"experiment-{version}-plan.json").read_text())
    assert [[f"{turn.name}.json", turn.seed] for turn in plan(experiment)] == stored["turns"]
    assert [step.path for step in schedule(experiment.variants[0], 1)] == stored["requests"]


@each_version
def test_a_folder_knows_its_stored_experiment(version):
    write(
        "runs/.rbstats/experiment.json",
        (STORED / f"experiment-{version}-recording.json").read_text(),
    )
    write("runs/01-puma-block001.json", "")
    with claimed(Path("runs"), read_experiment(STORED / f"experiment-{version}.toml")) as folder:
        assert list(folder.runs()) == [(1, 1)]


def test_a_stored_recording_of_versus_resumes_under_its_old_names(cli):
    for name, text in json.loads((STORED / "experiment-v2-versus.json").read_text()).items():
        write(f"runs/{name}", text.replace("/app", str(Path.cwd())))
    sides = ("DB=pg://me:hunter2@db STRIPE=swordfish true old", "true new  hunter22")
    outcome = cli("versus", *sides, "--blocks", "3", "-o", "runs", "--format", "json")
    assert "Resuming: 4 of 6" in outcome.err
    assert [batch["kept"] for batch in json.loads(outcome.out)["batches"]] == [3, 3]
    assert "swordfish" not in outcome.out + outcome.err
