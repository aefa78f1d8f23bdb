"""``record`` and ``versus``: run an experiment in mirrored blocks, and save each run."""
