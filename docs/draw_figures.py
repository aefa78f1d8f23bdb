"""`make figures`: run the command under each figure of the gallery."""

import re
import shlex
import sys
from pathlib import Path

from rbstats.cli.main import main

gallery = Path(__file__).with_name("gallery.md").read_text().replace("\\\n", " ")
commands = re.findall(r"^rbstats (plot .*)", gallery, re.MULTILINE)
# A fresh checkout has no record that rbstats drew the images that it holds.
sys.exit(max(main([*shlex.split(command), "--force"]) for command in commands))
