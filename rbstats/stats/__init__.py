"""Statistics: arrays in, frozen results out. Nothing here reads, prints or knows a batch."""
