"""Reads durations as people write them: 45s, 10m, 2h."""

import re

SECONDS_IN = {"s": 1, "m": 60, "h": 3600}


def to_seconds(text):
    match = re.match(r"(\d+)([smh])", text)
    if not match:
        raise ValueError(f"not a duration: {text!r}")
    return int(match[1]) * SECONDS_IN[match[2]]
