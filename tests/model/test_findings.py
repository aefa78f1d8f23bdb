"""The catalogue holds every finding that the source can give, and no other."""

import ast
import re
import runpy
from functools import cache
from string import Formatter

import pytest
from helpers import ROOT, batch_of

import rbstats
from rbstats.analysis.gate import CLAIMS
from rbstats.model.findings import Finding, catalogue, in_words
from rbstats.phrases import speaking_to_the_shell

# What makes a finding of the key that it is given, and where among its arguments that is.
MAKERS = {"Finding": 0, "_about": 1}


@cache
def trees():
    return {path: ast.parse(path.read_text()) for path in (ROOT / "rbstats").rglob("*.py")}


def texts_in(node):
    """Each string in the code. That of an f-string has a star for each of its gaps."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(x.value if isinstance(x, ast.Constant) else "*" for x in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    else:
        for child in ast.iter_child_nodes(node):
            yield from texts_in(child)


def cases_of(code):
    kind = catalogue()[code]
    return {case for each in (kind.says, kind.remedy) if isinstance(each, dict) for case in each}


def templates_of(key):
    code, _, case = key.partition("/")
    kind = catalogue()[code]
    return [x if isinstance(x, str) else x.get(case, "") for x in (kind.says, kind.remedy)]


def facts_in(template):
    for _, name, spec, _ in Formatter().parse(template):
        if name and not name.startswith("--"):
            yield from (re.match(r"\w+", name)[0], *facts_in(spec))


def keys_given_to(call):
    """The keys that a call may pass, whether written in place or put in a variable first."""
    node, function = call

    def written(value):
        if isinstance(value, ast.IfExp):
            return [*written(value.body), *written(value.orelse)]
        return list(texts_in(value)) if isinstance(value, ast.Constant | ast.JoinedStr) else []

    argument = node.args[MAKERS[node.func.id]]
    if not isinstance(argument, ast.Name):
        return written(argument)
    before = (x for x in ast.walk(function) if isinstance(x, ast.Assign) and x.lineno < node.lineno)
    assigned = [x for x in before if ast.unparse(x.targets[0]) == argument.id]
    return written(max(assigned, key=lambda x: x.lineno).value) if assigned else []


@cache
def calls():
    return [
        (node, statement)
        for tree in trees().values()
        for statement in tree.body
        for node in ast.walk(statement)
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in MAKERS
    ]


def test_every_finding_that_can_be_given_is_in_the_catalogue_with_its_facts():
    assert len(calls()) > 100
    for call in calls():
        for key in keys_given_to(call):
            code, _, case = key.partition("/")
            assert code in catalogue(), key
            assert (
                "*" in case or isinstance(catalogue()[code].says, str) or case in cases_of(code)
            ), key
            given = {each.arg for each in call[0].keywords}
            if None not in given and "*" not in case and call[0].func.id == "Finding":
                assert not {f for text in templates_of(key) for f in facts_in(text)} - given, key


def test_a_finding_that_is_not_in_the_catalogue_has_no_effect_to_fall_back_on():
    with pytest.raises(KeyError, match="no-such-code"):
        in_words([Finding("no-such-code")])


def test_nothing_in_the_catalogue_is_unused():
    texts = {text for tree in trees().values() for text in texts_in(tree)}
    for code in catalogue():
        assert any(text.partition("/")[0] == code for text in texts), code
        for case in cases_of(code):
            assert f"{code}/{case}" in texts or {f"{code}/*", case} <= texts, f"{code}/{case}"


def test_what_blocks_names_its_claim_and_says_so_in_one_sentence():
    for code, kind in catalogue().items():
        assert (kind.claim in CLAIMS) == kind.effect.startswith("blocks"), code
        wordings = [kind.says] if isinstance(kind.says, str) else kind.says.values()
        assert not (kind.claim and any(re.search(r"\.\s+[A-Z]", each) for each in wordings)), code


def test_the_manuals_page_is_up_to_date():
    written = runpy.run_path(str(ROOT / "docs/write_findings.py"))
    assert written["PAGE"].read_text() == written["page"](), "run `make findings`"


def test_every_note_has_its_effect_and_the_doubts_are_those_that_block():
    old = batch_of("a", [10, 11, 12, 13, 14, 99], concurrency=[4] * 6)
    new = batch_of("b", [5, 6, 7, 8, 9], concurrency=[64] * 5)
    found = rbstats.compare(old, new).to_dict()
    assert [(note["code"], note["effect"]) for note in found["notes"]] == [
        ("workloads-differ", "blocks-verdict"),
        ("runs-missing", "blocks-pass"),
        ("outlier", "informs"),
    ]
    assert found["doubts"] == ["workloads-differ", "runs-missing"]


def test_options_are_spelled_for_their_reader_and_users_text_stays_text():
    finding = Finding("baseline-assumed", first="{likelier}", likelier="Main")
    assert finding.clause.startswith("{likelier} comes first")
    assert 'baseline="Main"' in finding.remedy
    with speaking_to_the_shell():
        assert "--baseline Main" in finding.remedy


def test_findings_that_share_a_code_and_a_remedy_make_one_message():
    (worded,) = in_words(Finding("some-4xx", run=n % 6, count=1, answers=9) for n in range(12))
    assert worded.message == (
        "In run 0, 1 of 9 answers were 4xx. In run 1, 1 of 9 answers were 4xx. In run 2, 1 of 9 "
        "answers were 4xx. (3 more like this.) Their timings count; check the URLs."
    )
