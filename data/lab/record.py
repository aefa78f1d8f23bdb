"""Record a study into data/studies and the manifest: `python data/lab/record.py STUDY`.

Most studies have an experiment file. The others have a script, `record`, that fills a folder.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tomllib
from dataclasses import replace
from pathlib import Path

from rbstats.data import manifest
from rbstats.read.convert import write_batch
from rbstats.read.formats.content import Hints
from rbstats.read.load import read
from rbstats.read.storage.files import file_sha256, write_file

DATA = Path(__file__).resolve().parents[1]
STUDIES, RECORDINGS = DATA / "studies", DATA.parent / ".lab" / "recordings"
DEMO = {"jit": ("interpreter", "yjit")}
SCRIPTED = {
    "bisect": "The fresh runs that confirmed the slow one of 32 commits of Redmine, with traces",
    "capacity-cpu": "Thin, Unicorn and Puma under an arrival rate, on requests that compute",
    "capacity-io": "Thin, Unicorn and Puma under an arrival rate, on requests that wait",
    "capacity-redmine": "A race of six settings of Puma's threads and workers, on Redmine",
    "heap-dumps": "Three heap dumps of the small app with its deliberate leak, on Ruby 3.4",
    "pull-request": "A Rails app before and after a planted N+1 query, in turns, with the probe",
    "pull-request-control": "The same Rails app against itself, in turns, with the probe",
}


def record(study: str) -> int:
    """Gives the exit status. A recording that was interrupted resumes."""
    folder, recording = STUDIES / study, RECORDINGS / study
    recording.parent.mkdir(parents=True, exist_ok=True)
    if study in SCRIPTED:
        env = {**os.environ, "PYTHON": sys.executable}
        return subprocess.call([folder / "record", recording], env=env)
    experiment = folder / "experiment.toml"
    return subprocess.call([sys.executable, "-m", "rbstats", "record", experiment, "-o", recording])


def pack(study: str) -> None:
    folder, recording = STUDIES / study, RECORDINGS / study
    file, origin = (pack_dumps if study == "heap-dumps" else pack_runs)(recording, folder)
    description = SCRIPTED.get(study)
    if description is None:
        description = tomllib.loads((folder / "experiment.toml").read_text())["description"]
    manifest.record(
        DATA / "manifest.json",
        manifest.DataSet(
            name=study,
            description=description,
            origin=origin,
            licence="MIT",
            file=file.relative_to(DATA).as_posix(),
            size=file.stat().st_size,
            sha256=file_sha256(file) or "",
        ),
    )
    shutil.rmtree(recording)  # Or the next `make record` would resume it, with nothing to do.
    print(f"Packed {file.relative_to(DATA.parent)}.")


def pack_runs(recording: Path, folder: Path) -> tuple[Path, str]:
    if steps := sorted(recording.glob(".rbstats/steps/*/*")):  # Of a bisection, the longest step.
        recording = max(steps, key=lambda step: len(list(step.glob("*.json"))))
    batch, file = read(recording, name=folder.name, hints=Hints()), folder / "runs.json.gz"
    write_batch(batch, str(file), [], force=True)
    machine = (recording / ".rbstats" / "machine.json").read_bytes()
    write_file(folder / "machine.json", machine)
    for variant in batch.split("variant"):
        if variant.name in DEMO.get(folder.name, ()):
            demo = DATA / "demo" / f"{variant.name}.json"
            write_batch(replace(variant, findings=()), str(demo), [], force=True)
    origin = "Recorded for rbstats on {date}, on {cores} cores ({processor})"
    return file, origin.format(**json.loads(machine))


def pack_dumps(recording: Path, folder: Path) -> tuple[Path, str]:
    with tarfile.open(file := folder / "dumps.tar", "w") as archive:
        for dump in sorted(recording.iterdir()):
            member = tarfile.TarInfo(dump.name)  # With no owner and no date.
            member.size = dump.stat().st_size
            with dump.open("rb") as content:
                archive.addfile(member, content)
    return file, "Taken for rbstats, and stripped of strings' values and absolute paths"


if __name__ == "__main__":
    names = sorted(path.name for path in STUDIES.iterdir() if path.is_dir())
    if len(sys.argv) != 2 or sys.argv[1] not in names:
        sys.exit(f"Name a study, as in STUDY=allocators: {', '.join(names)}.")
    if status := record(sys.argv[1]):
        sys.exit(status)
    pack(sys.argv[1])
