"""Files that we know but cannot use. Each is refused by name, with the way to a usable one."""

from __future__ import annotations

import re

from rbstats.errors import UnknownFormatError
from rbstats.formats.content import Content

_KNOWN = (
    (
        r"(?s)(?=.*\0).{0,60}Result.{0,60}Attack",
        "vegeta's binary (gob) output",
        "Convert it: vegeta encode --to json FILE > run.json",
    ),
    (
        r"Requests\s+\[total, rate",
        "a vegeta report",
        "Save the requests instead: vegeta attack ... | vegeta encode --to json > run.json",
    ),
    (
        r"(?s)<.{0,200}testResults",
        "JMeter's XML output",
        "Record CSV: jmeter -n -t PLAN -l run.jtl -Jjmeter.save.saveservice.output_format=csv",
    ),
    (
        r"command\Wmean\Wstddev\Wmedian",
        "hyperfine's CSV export, which holds no runs",
        "Record it with hyperfine --export-json FILE",
    ),
    (
        r".{0,30}Type\WName\W.{0,300}Request Count",
        "locust's table of statistics, which holds no requests",
        "Register locust.contrib.csv_request_logger in the locustfile, and use its file",
    ),
    (r"Summary:\s+Total:", "hey's printed summary", "Record it with hey -o csv URL > run.csv"),
    (
        r"(?s)(?!.*Date & Time).{0,500}Transactions:\s+\d+ hits",
        "siege's printed summary",
        "Record it with siege --log=FILE",
    ),
)


def refuse_unusable(content: Content) -> None:
    opening = content.head[:2048].lstrip()
    if opening[:1] in "[{":
        return
    for pattern, what, remedy in _KNOWN:
        if re.match(pattern, opening):
            raise UnknownFormatError(f"this is {what}. {remedy}")
