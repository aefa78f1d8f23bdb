"""Git repositories for tests."""

import os
import subprocess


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
