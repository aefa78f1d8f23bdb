"""When a benchmark changed, over commits, nights or versions."""
