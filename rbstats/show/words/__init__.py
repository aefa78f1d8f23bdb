"""What each kind of result says: its headline, sentences and tables."""
