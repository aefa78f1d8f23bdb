"""Programs written against a release keep working, and files stored by one keep opening.

public_surface.txt lists what the manual shows. To remove a line, put its upgrade step in the
changelog.
"""

import inspect
import json
import re
import tarfile
from functools import cache
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from helpers import BASELINE, DATA, JEMALLOC, ROOT, served, write

import rbstats
from rbstats import Result
from rbstats.analysis.result import Entry, as_json
from rbstats.cli.main import build_parser
from rbstats.data.manifest import read_manifest
from rbstats.read.formats import batch_json
from rbstats.read.formats.content import Hints
from rbstats.read.load import read

PROMISED = set(Path(__file__).with_name("public_surface.txt").read_text().splitlines())
STORED = DATA / "stored"
# Objects whose keys are the data's own: labels, metrics, percentiles, settings.
OPEN_ENDED = ("labels", "best", "parameters", "request_percentiles", "thread_total_percentiles")


def python_surface():
    for module in (rbstats, rbstats.plot):
        for name in module.__all__:
            yield f"{module.__name__}.{name}"
            if inspect.isfunction(function := getattr(module, name)):
                for parameter in parameters(function):
                    yield f"{module.__name__}.{name}({parameter})"
    yield from (f"rbstats.Batch.{name}" for name in dir(rbstats.load(BASELINE)))
    yield from (f"rbstats.Result.{name}" for name in dir(Result) if name[0] != "_")


def entries(value):
    if isinstance(value, Entry):
        yield value
        value = [getattr(value, name) for name in value.json_keys()]
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from entries(item)


def parameters(function):
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind == each.VAR_KEYWORD:
            (options,) = get_args(eval(each.annotation, function.__globals__))
            yield from (f"{name}=..." for name in options.__annotations__)
        elif each.kind == each.KEYWORD_ONLY:
            yield each.name if each.default is each.empty else f"{each.name}={each.default!r}"
        else:
            yield f"{position}: {'*' * (each.kind == each.VAR_POSITIONAL)}{each.name}"


def command_surface():
    for name, parser in build_parser()._subparsers._group_actions[0].choices.items():
        for action in parser._actions:
            for flag in action.option_strings or [action.metavar]:
                yield from (f"rbstats {name} {flag} {c}".strip() for c in action.choices or [""])


def keys(value, path):
    if isinstance(value, list):
        for item in value:
            yield from keys(item, f"{path}[]")
    elif isinstance(value, dict) and not path.endswith(OPEN_ENDED):
        for key, item in value.items():
            inner = f"{path}.{'*' if path.endswith(('.metrics', '.settings')) else key}"
            yield from (inner, *keys(item, inner))


def heap_dumps():
    with tarfile.open(ROOT / "data/studies/heap-dumps/dumps.tar") as archive:
        return [
            write(each.name, archive.extractfile(each).read()) for each in archive if each.isfile()
        ]


def simulated_history():
    """With a change, a blip and a drift, so that every key appears."""
    points = np.arange(60)
    shapes = {"step": points >= 30, "blip": abs(points - 30) < 3, "drift": points / 60}
    noise = np.random.default_rng(0).normal(0, 0.01, (3, 60))
    times = pd.DataFrame(1 + 0.2 * np.array([*shapes.values()]) + noise, list(shapes))
    table = times.rename_axis(index="benchmark", columns="build").stack().rename("time_s")
    return rbstats.history(table.reset_index(), over="build", fail_if_worse=0.1)


@cache
def results():
    studies = {p.parent.name: p for p in (ROOT / "data/studies").glob("*/runs.json.gz")}
    return [
        (
            "summary",
            rbstats.summary(BASELINE, DATA / "redmine/small-pool.csv", STORED / "batch-v1.json"),
        ),
        ("compare", rbstats.compare(BASELINE, JEMALLOC, per="endpoint", fail_if_worse=0.05)),
        ("compare", rbstats.compare(BASELINE, JEMALLOC, where={"run": 1})),
        ("compare", rbstats.compare(*(served(str(seed), seed, {"/": 1}) for seed in (1, 2)))),
        ("seeds", rbstats.seeds(studies["seeds"])),
        ("warmup", rbstats.warmup(DATA / "jit/jruby.csv.gz")),
        ("sweep", rbstats.sweep(studies["servers"], over="concurrency", where={"work": "io"})),
        ("memory", rbstats.memory(*heap_dumps())),
        ("history", simulated_history()),
        ("memory", rbstats.memory(studies["memory"])),
        ("capacity", rbstats.capacity(studies["capacity-io"], slo="p90=100ms")),
    ]


def json_surface():
    for name, result in results():
        yield from keys(result.to_dict(), f"json {name}")


def surface():
    return {*python_surface(), *command_surface(), *json_surface()}


def test_what_the_manual_shows_is_still_there():
    assert sorted(PROMISED - surface()) == []


def test_the_manual_still_shows_it():
    manual = " ".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    shown = set(re.findall(r"\w+", manual.replace("--", " ").replace("-", "_") + manual))
    # A keyword's default, and an operand's name, are for `help` to give.
    names = re.sub(r"=.*|\(\d.*| [A-Z]\S*", "", "\n".join(PROMISED))
    assert not set(re.findall(r"\w+", names)) - shown


def test_a_results_json_keys_are_its_attributes():
    for _, result in results():
        for entry in entries(result):
            spelled = {{"class": "kind", "from": "from_"}.get(key, key) for key in as_json(entry)}
            assert spelled <= set(dir(entry))


def without_defaults(data):
    def kept(pairs):
        return dict(pair for pair in pairs if pair not in (("rounding", 0.0), ("order", "time")))

    return json.loads(data, object_pairs_hook=kept)


def test_a_stored_batch_file_opens_whole():
    path = STORED / "batch-v1.json"
    batch = read(path, name=None, hints=Hints())
    again = batch_json.encode(batch.name, batch.members)
    before, after = without_defaults(path.read_bytes()), without_defaults(again)
    (guess,) = after["runs"][2].pop("notes")
    assert (guess["code"], guess["case"]) == ("rows-assumed", before["runs"][2].pop("rows_guessed"))
    assert after == before
    screened = rbstats.load(path)
    assert screened.rejected.reason.tolist() == ["http-5xx", "possible-5xx", "failed", "unreadable"]
    assert screened.runs.p50.tolist()[:2] == pytest.approx([0.02, 0.025])


def test_a_stored_manifest_opens_whole():
    manifest = read_manifest(STORED / "manifest-v1.json")
    for entry in json.loads(manifest.path.read_text())["datasets"]:
        assert {key: getattr(manifest.named(entry["name"]), key) for key in entry} == entry
