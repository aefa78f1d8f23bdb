"""From what the user names (files, folders, globs, DataFrames) to screened batches."""
