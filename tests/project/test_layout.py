"""The layers, the imports, and the files that must agree with one another."""

import ast
import json
import re
import subprocess
import sys
import tomllib

import pytest
from helpers import DATA, ROOT

from rbstats.cli.main import build_parser

# A layer imports only from those before it.
LAYERS = [
    "errors", "phrases", "model", "stats", "read", "analysis", "show", "plot", "recording", "data",
    "cli", "__main__",
]  # fmt: skip
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_data_flows_one_way():
    for path in (ROOT / "rbstats").rglob("*.py"):
        own = path.relative_to(ROOT / "rbstats").parts[0].removesuffix(".py")
        for name in imported(path) if own != "__init__" else ():
            if name.startswith("rbstats.") and (layer := name.split(".")[1]) != "__version__":
                allowed = (own, layer) == ("show", "plot")  # Its own public face.
                assert allowed or LAYERS.index(layer) <= LAYERS.index(own), f"{path} imports {name}"
                assert own != "stats" or layer == "stats" or "model.batch" not in name


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "rich", "msgspec"}),
        (
            ["compare", str(DATA / "rrb/v3"), "--by", "env-LD_PRELOAD"],
            {"scipy", "pandas", "matplotlib", "boto3"},
        ),
    ],
    ids=["help", "compare"],
)
def test_heavy_libraries_wait_until_they_are_needed(arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "rbstats", *arguments]
    timings = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not unwanted & set(re.findall(r"\|\s+(\w+)", timings))


def test_environment_yml_is_in_step_with_pyproject():
    extras = PROJECT["optional-dependencies"]
    wanted = [*PROJECT["dependencies"], *extras["notebooks"], *extras["test"]]
    listed = re.findall(r"^  - (\S+>=\S+)$", (ROOT / "environment.yml").read_text(), re.MULTILINE)
    assert {each.replace("-base", "") for each in listed} == {
        f"python{PROJECT['requires-python']}",
        *(re.sub(r"\[.*\]", "", each) for each in wanted),
    }


def test_every_dependency_is_locked():
    locked = set(re.findall(r"^([\w.-]+)==", (ROOT / "constraints.txt").read_text(), re.MULTILINE))
    every = PROJECT["dependencies"] + [
        r for rs in PROJECT["optional-dependencies"].values() for r in rs
    ]
    assert {re.match(r"[\w-]+", each)[0] for each in every} <= locked


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("notebooks/[0-9][0-9]-*.ipynb")), ids=lambda p: p.stem
)
def test_a_notebook_has_its_outputs_and_nothing_of_its_author(path):
    notebook = json.loads(path.read_text())
    code = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
    outputs = [output for cell in code for output in cell["outputs"]]
    assert [cell["execution_count"] for cell in code] == list(range(1, len(code) + 1))
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not any(output["output_type"] == "error" for output in outputs)
    assert notebook["metadata"]["kernelspec"]["name"] == "python3"
    assert f"{ROOT}/" not in path.read_text()


def test_no_message_below_the_command_line_spells_one_of_its_flags():
    parsers = build_parser()._subparsers._group_actions[0].choices.values()
    flags = {flag for parser in parsers for each in parser._actions for flag in each.option_strings}
    flags -= {
        "--help",
        "--format",
        "--log",
        "--output",
        "--header",
        "--user",
    }  # Other tools'.
    for path in (p for p in (ROOT / "rbstats").rglob("*.py") if p.parent.name != "cli"):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        texts = [str(n.value) for n in nodes if isinstance(n, ast.Constant) and n not in docstrings]
        assert not flags & set(re.findall(r"--[a-z-]+", " ".join(texts))), f"{path}: use option()"
