"""Collects each test's name and outcome from a check, through hooks in its runner or its reports."""
