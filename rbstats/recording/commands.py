"""Commands as the user typed them: filling their placeholders, and quoting them and their logs."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from rbstats.model.secrets import mark_of, without_secrets

PLACEHOLDER = re.compile(r"(?<![$#])\{(\*?)(\w+)\}")
WORD = re.compile(r"""[^\s'"=;&|<>()]+""")

_SHELL_TOKEN = re.compile(rf"""{PLACEHOLDER.pattern}|\\[^{{]|\$\(|['"()`]|(?<!\S)#""")
_PLAIN_WORD = re.compile(
    r"""[a-z]{1,5} | bundle | export | server | runner | production | development | [\d.:]{1,6}
    | --[a-z][a-z-]* | -[a-zA-Z]{1,4}\d{0,4} | \$\{?[A-Z_]+\}? | \*\*\*\w{0,4} | [\W_]+
    | (\w+://)?(127\.0\.0\.1|localhost):\{port\} | \{\*?\w+\}
    | [\w.~{}/-]+\.[a-z]{1,4}(\.\d)* | ([\w.~{}/-]+/)?bin/\w+  # A file.
    """,
    re.VERBOSE,
)
_END_BYTES, _LONGEST_QUOTATION = 2**16, 300
# A backtrace, and what a server says when we stop it.
_UNTELLING = re.compile(r"^\s|^\S+:\d+:in [`'][^'`]*'$|SIGTERM|puma shutdown|Gracefully|Goodbye")


def fill(template: str, values: Mapping[str, str]) -> str:
    """Replace each known ``{name}``. Other braces, the shell's and Ruby's, are left alone."""
    return PLACEHOLDER.sub(lambda found: values.get(found[2], found[0]), template)


def filled_command(command: str, values: Mapping[str, str]) -> str:
    """``{name}`` becomes one word, and ``{*name}`` as many as its value has.

    A word that the shell would act on is given to it in a variable, and so stays text even where
    the quotes around it are misjudged.
    """
    variables: dict[str, str] = {}

    def as_text(word: str, inside: str) -> str:
        if shlex.quote(word) == word:
            return word
        variable = "${" + variables.setdefault(word, f"rbstats_{len(variables)}") + "}"
        return {'"': variable, "'": f"'\"{variable}\"'"}.get(inside, f'"{variable}"')

    filled, position, comment_end = "", 0, 0
    opened = [""]  # The quotes and brackets that are open, the innermost last.
    while found := _SHELL_TOKEN.search(command, position):
        token, inside = found[0], opened[-1]
        is_quoted = inside in ("'", '"')
        if inside == "'" and token[0] == "\\":  # It escapes nothing there.
            token = "\\"
        filled += command[position : found.start()]
        position = found.start() + len(token)
        if (value := values.get(found[2])) is not None:
            words = _words_of(value) if found[1] and not is_quoted else [value]
            token = " ".join(as_text(word, inside) for word in words)
        elif position <= comment_end or (token == "#" and not is_quoted):
            comment_end = f"{command}\n".index("\n", position)
        elif token == {"(": ")", "$(": ")"}.get(inside, inside):
            opened.pop()
        elif token in {"'": (), '"': ("$(", "`")}.get(inside, ("'", '"', "(", "$(", "`")):
            opened.append(token)
        filled += token
    setting = "".join(f"{name}={shlex.quote(word)}; " for word, name in variables.items())
    return setting + filled + command[position:]


def _words_of(value: str) -> list[str]:
    try:
        return shlex.split(value)
    except ValueError:  # A lone quotation mark.
        return value.split()


def shown_command(command: str) -> str:
    """Only the words that are plainly no secret: programs, files, options and short words.

    This can hide more than the door does, as the experiment file holds the command as it was typed.
    """

    def shown(word: re.Match[str]) -> str:
        is_a_name = word.string.startswith("=", word.end()) and word[0].isidentifier()
        return word[0] if is_a_name or _is_plain(word[0]) else mark_of(word[0])

    return WORD.sub(shown, without_secrets(command))


def _is_plain(word: str) -> bool:
    return bool(_PLAIN_WORD.fullmatch(word) or os.path.exists(word) or shutil.which(word))


def without_echoes(printed: str, typed: Iterable[str]) -> str:
    """What a process printed, less the words that it may have from ``typed`` or its environment."""
    inherited = (value for value in os.environ.values() if not value.startswith("/"))
    words = WORD.findall(" ".join([*typed, *inherited]))
    given = " ".join(word for word in words if not _is_plain(word))
    # Any of them may be a password, so none gets the digits of its hash.
    return re.sub(
        r"[^\W_]{6,}", lambda word: "***" if word[0] in given else word[0], without_secrets(printed)
    )


def last_lines(path: Path) -> list[str]:
    with open(path, "rb") as stream:
        stream.seek(max(0, path.stat().st_size - _END_BYTES))
        lines = stream.read().decode(errors="replace").splitlines()
    return [line for line in lines if line.strip()]


def last_words(log: Path, typed: Iterable[str], *, only_errors: bool) -> str:
    """The line of a log that best says why its command failed. A server that is up says little."""
    lines = last_lines(log)
    telling = [line for line in lines if not _UNTELLING.search(line)]
    errors = [line for line in telling if re.search(r"Error|Exception|NotFound", line)]
    best = errors if only_errors else errors or telling or lines
    said = without_echoes(best[-1].strip(), typed) if best else ""
    return said if len(said) <= _LONGEST_QUOTATION else f"...{said[-_LONGEST_QUOTATION:]}"
