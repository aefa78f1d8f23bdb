"""Experiment files and recordings of version 1 keep working."""

import json
from pathlib import Path

from helpers import DATA

from rbstats.recording.experiment import read_experiment
from rbstats.recording.load_generator import schedule
from rbstats.recording.recorder import plan

STORED = DATA / "stored"


def test_a_stored_experiment_plans_the_same_runs():
    experiment = read_experiment(STORED / "experiment-v1.toml")
    stored = json.loads((STORED / "experiment-v1-plan.json").read_text())
    assert [[turn.file_name, turn.seed] for turn in plan(experiment)] == stored["turns"]
    assert [step.path for step in schedule(experiment.variants[0], 1)] == stored["requests"]


def test_a_stored_recording_resumes(cli):
    stored = (STORED / "experiment-v1-recording.json").read_bytes()
    experiment = read_experiment(STORED / "experiment-v1.toml")
    for path in [
        Path("runs/.rbstats/experiment.json"),
        *(Path("runs", t.file_name) for t in plan(experiment)),
    ]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(stored)
    assert "Saved 8 runs" in cli("record", STORED / "experiment-v1.toml", "-o", "runs").err
