"""Bubblewrap jails: their description, their one translation to bwrap, and their lifetime."""

from sandbox._bwrap import hand_over, jail_id
from sandbox._clock import sleep_awake
from sandbox._jail import MEMORY_FOLDERS, Jail, JailError, Limit, Limits, Mount, Outcome
from sandbox._process import Running, Sink, run, start

__all__ = [
    "MEMORY_FOLDERS",
    "Jail",
    "JailError",
    "Limit",
    "Limits",
    "Mount",
    "Outcome",
    "Running",
    "Sink",
    "hand_over",
    "jail_id",
    "run",
    "sleep_awake",
    "start",
]
