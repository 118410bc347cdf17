"""Runs the user's `setup` and checks, each once per tree."""
