"""Git repositories for tests."""

import os
import subprocess

from helpers import write

# It reports the time that the file `seconds` holds, a little longer in each block.
BENCH = """echo "{\\"time\\": $(cat seconds)$RBSTATS_BLOCK}" >"$RBSTATS_RESULT"\n"""


def git(*arguments):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    return subprocess.check_output(["git", *identity, *arguments], text=True).strip()


def commit(**files):
    for name, text in files.items():
        write(name, text)
    git("add", "--all")
    git("commit", "--quiet", "--message", "Work")
    return git("rev-parse", "HEAD")


def make_repository(path, subjects):
    """Commits whose dates run backwards, so that only their ancestry tells."""

    def git(*arguments, day=1):
        date = f"2024-01-{day:02}T00:00:00Z"
        env = {**os.environ, "GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        command = ["git", "-C", str(path), *identity, *arguments]
        return subprocess.run(command, env=env, check=True, capture_output=True, text=True).stdout

    path.mkdir()
    git("init")
    for index, subject in enumerate(subjects):
        git("commit", "--allow-empty", "--allow-empty-message", "-m", subject, day=28 - index)
    return git("rev-list", "--reverse", "HEAD").split()
