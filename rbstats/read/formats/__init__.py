"""One module for each format: recognise bytes, yield runs. No statistics, no policy."""
