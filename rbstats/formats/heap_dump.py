"""The output of Ruby's ``ObjectSpace.dump_all``."""

from __future__ import annotations

import re

_ROW = re.compile(
    r'\{\s*"(?:address":\s*"0x[0-9a-f]+",\s*"type":\s*"[A-Z]+"|type":\s*"ROOT",\s*"root")'
)


def is_heap_dump(head: str | bytes) -> bool:
    """Whether a file's opening holds a row of a dump, even if the file is damaged."""
    return bool(_ROW.search(head if isinstance(head, str) else head.decode("latin-1")))
