"""A run's record, where it is kept, and its views."""
