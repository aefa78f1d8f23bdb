"""Results go to stdout; progress and errors go to stderr."""

from __future__ import annotations

import json
import os
import shutil
import sys
from typing import TYPE_CHECKING

from rbstats.phrases import printable

if TYPE_CHECKING:
    from rbstats.analysis.result import Result

_NARROWEST = 36


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def show(result: Result, output_format: str) -> None:
    from rbstats.show.results import csv_of, document_of
    from rbstats.show.text import WIDTH, to_text

    if output_format == "json":
        text = json.dumps(result.to_dict(), indent=2, allow_nan=False) + "\n"
    elif output_format == "csv":
        text = csv_of(result)
    elif output_format == "markdown":
        text = result.to_markdown()
    else:
        bold = (
            sys.stdout.isatty()
            and not os.environ.get("NO_COLOR")
            and os.environ.get("TERM") != "dumb"
        )
        width = min(max(shutil.get_terminal_size().columns, _NARROWEST), WIDTH)
        text = to_text(document_of(result), bold=bold, width=width)
    sys.stdout.write(text)
