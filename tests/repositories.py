"""Git repositories for tests to make."""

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
