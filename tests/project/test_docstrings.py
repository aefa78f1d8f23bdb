"""Help in a notebook: every public function says what it takes and gives, with an example."""

import doctest
import inspect
import re
import sys

import matplotlib.pyplot as plt
import pytest

import rbstats

FUNCTIONS = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (rbstats, rbstats.plot)
    for name in module.__all__
    if inspect.isfunction(getattr(module, name))
} | {"rbstats.Batch.split": rbstats.Batch.split}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_it_documents_each_parameter_and_what_it_returns(name):
    signature, text = inspect.signature(FUNCTIONS[name]), inspect.getdoc(FUNCTIONS[name])
    described = re.findall(r"\w+", " ".join(re.findall(r"^    ([\w, *]+):", text, re.MULTILINE)))
    assert not set(signature.parameters) - {"self", *described}
    assert "Returns:" in text or signature.return_annotation == "None"


@pytest.mark.parametrize("name", FUNCTIONS)
def test_its_example_gives_what_it_shows(name):
    if sys.platform == "win32" and name in ("rbstats.record", "rbstats.versus"):
        pytest.skip("recording needs Linux or macOS")
    text = inspect.getdoc(FUNCTIONS[name])
    example = doctest.DocTestParser().get_doctest(text, {"rbstats": rbstats}, name, None, 0)
    assert any(step.want for step in example.examples)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    try:
        assert not doctest.DocTestRunner(optionflags=flags).run(example).failed
    finally:
        plt.close("all")
