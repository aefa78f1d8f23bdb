"""The documented commands run, and print what the documents say they print."""

import doctest
import re
import shlex
import shutil
import tomllib

import pytest
from helpers import ROOT, TOOLS, write

from rbstats.cli.main import build_parser
from rbstats.recording.experiment import experiment_of
from rbstats.recording.settings import stored_settings

PAGES = [ROOT / "README.md", ROOT / "data/README.md", *sorted((ROOT / "docs").glob("*.md"))]
LINKING = [ROOT / "CHANGELOG.md", *sorted((ROOT / "notebooks").glob("*.ipynb"))]
COMMANDS = build_parser()._subparsers._group_actions[0].choices


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def words_of(command):
    """The arguments of an rbstats command; None for any other."""
    if command == "make demo":
        command = re.search(
            r"^demo:.*\n\t\$\(PY\) -m (.*)", (ROOT / "Makefile").read_text(), re.MULTILINE
        )[1]
    found = re.match(r"(?:python -m )?rbstats (.*)", command.replace("\\\n", " "))
    return found and shlex.split(found[1], comments=True)


@pytest.fixture
def checkout(cli):
    shutil.copytree(ROOT / "data", "data", ignore=shutil.ignore_patterns("fetched"))
    shutil.copytree(TOOLS / "hey", "tests/data/tools/hey")
    cli("fetch")


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "console")], ids=lambda p: p.name)
def test_a_console_block_shows_true_output(cli, checkout, page):
    for block in blocks(page, "console"):
        for command, shown in re.findall(
            r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE
        ):
            outcome = cli(*words_of(command))
            assert outcome.status == (1 if "Gate failed" in outcome.out else 0), outcome.err
            for part in shown.split("...\n"):  # An ellipsis stands for lines left out.
                assert part in outcome.out + outcome.err


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_a_python_block_gives_the_values_that_it_shows(checkout, page):
    names = {}
    for block in blocks(page, "python"):
        if "Client(" not in block:  # test_parallel.py has a cluster of its own.
            example = doctest.DocTestParser().get_doctest(block, names, page.name, None, 0)
            assert any(step.want for step in example.examples), "show a value, after >>>"
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
            assert not runner.run(example, clear_globs=False).failed
            names = example.globs


def test_commands_on_the_readers_own_files_parse():
    examples = [line.strip() for parser in COMMANDS.values() for line in parser.epilog.splitlines()]
    for page in PAGES:
        for block in blocks(page, "sh") + blocks(page, "yaml"):
            examples += [line.strip() for line in block.replace("\\\n", " ").splitlines()]
    commands = [words for line in examples if (words := words_of(re.split(" [>|]", line)[0]))]
    assert len(commands) > 30
    for words in commands:
        assert "--help" in words or build_parser().parse_args(words).subcommand == words[0]


def test_the_experiment_files_are_accepted():
    whole, login = map(tomllib.loads, blocks(ROOT / "docs/recording.md", "toml"))
    whole["defaults"] |= login
    assert [len(each.login) for each in experiment_of(whole).variants] == [2, 2]
    write("rbstats.toml", *blocks(ROOT / "docs/versus.md", "toml"))
    assert len(stored_settings(is_server=True)[1]["mix"]) == 3


def test_the_reference_names_every_command_and_flag():
    reference = (ROOT / "docs/commands.md").read_text()
    for name, parser in COMMANDS.items():
        flags = [flag for action in parser._actions for flag in action.option_strings]
        assert not [word for word in (f"`{name}", *flags) if word not in reference]


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", [*PAGES, *LINKING], ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for link, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / link if link else page
        assert target.exists(), link
        assert not anchor or target.suffix != ".md" or anchor in anchors(target), f"{link}#{anchor}"


def test_the_readme_leads_to_every_page():
    linked = re.findall(r"\]\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text())
    assert set(linked) == {page.name for page in (ROOT / "docs").glob("*.md")}


def test_the_pages_that_the_source_names_exist():
    sources = (path for top in ("rbstats", "benchmarks") for path in (ROOT / top).rglob("*.py"))
    named = {page for path in sources for page in re.findall(r"docs/[\w-]+\.md", path.read_text())}
    assert not [page for page in named if not (ROOT / page).exists()]


def test_the_gallery_has_every_kind_of_figure():
    (kinds,) = (each.choices for each in COMMANDS["plot"]._actions if each.dest == "kind")
    drawn = re.findall(r"^rbstats plot (\w+)", (ROOT / "docs/gallery.md").read_text(), re.MULTILINE)
    assert sorted(drawn) == sorted(kinds)


def test_the_help_says_whether_warmup_sends_or_discards():
    for name, parser in COMMANDS.items():
        flags = {flag: action for action in parser._actions for flag in action.option_strings}
        if "--warmup" in flags:
            assert flags["--warmup"].help.split()[0] == (
                "send" if "--server" in flags else "discard"
            ), name
