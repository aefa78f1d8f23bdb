"""``python -m rbstats``."""

import sys

from rbstats.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
