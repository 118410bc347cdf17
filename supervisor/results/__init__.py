"""Learns each test's name and outcome from a check, by hooks in its runner or from reports."""
