"""Results and batches as figures. ``rbstats.plot`` names the public ones."""
