"""Carries out the proof: the checks on the change, and on trees that mix it with the base."""
