"""Put a finished recording into data/studies and the manifest: `python data/lab/pack.py STUDY`."""

from __future__ import annotations

import json
import shutil
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

from rbstats.datasets.manifest import DataSet, read_manifest
from rbstats.formats.content import Hints
from rbstats.loading.convert import write_batch
from rbstats.loading.load import read
from rbstats.storage.files import write_file
from rbstats.storage.transfer import file_sha256

DATA = Path(__file__).resolve().parents[1]
DEMO = {"jit": ("interpreter", "yjit")}


def pack(study: str) -> None:
    recording, folder = DATA.parent / ".lab" / "recordings" / study, DATA / "studies" / study
    batch = read(recording, name=study, hints=Hints())
    runs = folder / "runs.json.gz"
    write_batch(batch, runs, [])
    machine = (recording / ".rbstats" / "machine.json").read_bytes()
    write_file(folder / "machine.json", machine)
    for variant in batch.split("variant"):
        if variant.name in DEMO.get(study, ()):
            write_batch(replace(variant, notes=()), DATA / "demo" / f"{variant.name}.json", [])

    facts = json.loads(machine)
    read_manifest(DATA / "manifest.json", may_be_new=True).record(
        DataSet(
            name=study,
            description=tomllib.loads((folder / "experiment.toml").read_text())["description"],
            origin=f"Recorded for rbstats on {facts['date']}, on {facts['cores']} cores "
            f"({facts['processor']})",
            licence="MIT",
            file=runs.relative_to(DATA).as_posix(),
            size=runs.stat().st_size,
            sha256=file_sha256(runs) or "",
        )
    )
    shutil.rmtree(recording)  # Or the next `make record` would resume it, with nothing to do.
    print(f"Packed {len(batch.members)} runs into data/studies/{study}.")


if __name__ == "__main__":
    pack(sys.argv[1])
