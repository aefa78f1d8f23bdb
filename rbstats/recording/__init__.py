"""``record`` and ``versus``: run an experiment in shuffled blocks, and save each run."""
