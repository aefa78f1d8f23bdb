"""Experiment files and recordings that 0.1.0 wrote keep working."""

import json
from pathlib import Path

import pytest
from helpers import DATA, write

import rbstats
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
    planned = [[f"{run.name}.json", run.seed] for block in plan(experiment) for run in block]
    assert sorted(planned) == sorted(stored["turns"])
    paths = [step.path for step in schedule(experiment.variants[0], 1)]
    if experiment.turn:  # Its requests now come in their exact proportions.
        assert (len(paths), set(paths)) == (len(stored["requests"]), set(stored["requests"]))
    else:
        assert paths == stored["requests"]


@each_version
def test_a_folder_knows_its_stored_experiment(version):
    write(
        "runs/.rbstats/experiment.json",
        (STORED / f"experiment-{version}-recording.json").read_text(),
    )
    write("runs/01-puma-block001.json", "")
    with claimed(Path("runs")) as folder:
        assert not folder.other_setting(read_experiment(STORED / f"experiment-{version}.toml"))
        assert list(folder.runs()) == [(1, 1)]


def test_a_stored_recording_of_versus_is_kept_but_does_not_answer_for_new_code(cli):
    for name, text in json.loads((STORED / "experiment-v2-versus.json").read_text()).items():
        write(f"runs/{name}", text.replace("/app", str(Path.cwd())))
    sides = ("DB=pg://me:hunter2@db STRIPE=swordfish true old", "true new  hunter22")
    outcome = cli("versus", *sides, "--blocks", "3", "-o", "runs", "--format", "json")
    assert "moved to runs/.rbstats/earlier/1" in outcome.err
    assert [batch.kept for batch in rbstats.compare("runs/.rbstats/earlier/1").batches] == [2, 2]
    assert [batch["kept"] for batch in json.loads(outcome.out)["batches"]] == [3, 3]
    assert "swordfish" not in outcome.out + outcome.err
