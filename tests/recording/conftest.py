import pytest
from repositories import BENCH, commit, git


@pytest.fixture
def commits(monkeypatch, tmp_path):
    """A repository in which the branch `pr` is half as slow again as `main`."""
    for name in ("app", "tmp"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setattr("tempfile.tempdir", None)
    monkeypatch.chdir(tmp_path / "app")
    git("init", "--quiet", "--initial-branch", "main")
    first = commit(**{"bench.sh": BENCH, "seconds": "1.00", ".gitignore": ".env\n"})
    git("switch", "--quiet", "--create", "pr")
    return first, commit(seconds="1.50")
