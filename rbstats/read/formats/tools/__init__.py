"""What load generators and benchmark harnesses write, one module for each."""
