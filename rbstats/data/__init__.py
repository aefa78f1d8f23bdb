"""Data sets: the manifest that lists them, fetching them and publishing them."""
