"""One run of a command on a tree, and how it ended."""

import functools
import re
from dataclasses import dataclass, field
from typing import Literal

from gates.results import NamedResult, Results
from gates.wording import code, listing

_LIMITS = {
    "time": "ran out of time (`check_timeout_minutes`)",
    "memory": "met the memory limit (`max_memory_mb`)",
    "disk": "met the disk limit (`max_disk_mb`), or the disk is full",
    "processes": "met the limit on processes",
    "output": "met the limit on output",
}
# What differs between two runs of one failure: durations, clocks, addresses and temporary names.
_INCIDENTAL = re.compile(
    r"\b\d+(\.\d+)? ?(ms|s|secs?|seconds)\b|duration_ms:? [\d.]+|\d\d:\d\d:\d\d\S*"
    r"|0x[0-9a-f]{6,}|/tmp/[^\s/]+"
)


@dataclass(frozen=True)
class Need:
    """Something that a command lacked, and the setting that grants it."""

    setting: Literal["allowed_hosts", "mounts", "env", "setup_network", "new_dependencies"]
    value: str

    @property
    def advice(self) -> str:
        if self.setting in ("setup_network", "new_dependencies"):
            return f"set `{self.setting}` to {code(self.value)}"
        return f"add {code(self.value)} to `{self.setting}`"


@dataclass(frozen=True)
class CheckRun:
    """One command on one tree."""

    command: str
    tree: str
    exit_code: int
    seconds: float
    output: str  # Its last 4,000 characters.
    limit: str | None = None  # The limit that stopped it.
    needs: tuple[Need, ...] = ()
    failed_setup: str | None = None  # The `setup` command that failed before this could run.
    setup_runs_only_once: bool = False  # That command also fails if it is repeated on the base.
    # Tracked files that it left with other content. None if that could not be found out.
    rewrote: tuple[str, ...] | None = ()
    # What else it left otherwise than it found, and a later check may read.
    left: tuple[str, ...] = ()
    left_ignored_folders: tuple[str, ...] = ()
    # The base's compiled extensions, if it ran with those on a tree that edits compiled code.
    stale_binaries: tuple[str, ...] = ()
    log: str | None = None  # The name of its full log in the run's folder.
    results: Results = field(default_factory=Results)
    is_partial: bool = False  # It was asked for a few tests only, so its exit code says nothing.
    cpu_seconds: float = 0  # Of the command and all that it started.
    # The tree's edited files that it or `setup` may have read. None if that was not watched.
    opened: tuple[str, ...] | None = None

    @functools.cached_property
    def green(self) -> bool:
        """A failed test counts even where the command swallows its exit code."""
        return self.exit_code == 0 and self.limit is None and not self.results.has_failures

    @property
    def ran_properly(self) -> bool:
        """Whether its result is the code's doing, and not that of what the jail or disk lacked."""
        return not (self.needs or self.failed_setup or self.limit == "disk")

    @functools.cached_property
    def tests(self) -> dict[str, NamedResult]:
        return self.results.named()

    @functools.cached_property
    def passed(self) -> dict[str, NamedResult]:
        return self.results.named("passed")

    @functools.cached_property
    def failed(self) -> dict[str, NamedResult]:
        return self.results.named("failed")

    @property
    def advice(self) -> str:
        return " and ".join(need.advice for need in self.needs)


def how_it_failed(run: CheckRun) -> str:
    if run.limit:
        return _LIMITS[run.limit]
    if run.exit_code == 0 and run.is_partial:
        return "has a failing test"
    if run.exit_code == 0:
        return "has a failing test, though it ends with exit code 0"
    return f"failed with exit code {run.exit_code}"


def subject_of(run: CheckRun) -> str:
    """What failed, as the start of a sentence."""
    if run.failed_setup:
        return f"Before {code(run.command)}, the `setup` command {code(run.failed_setup)}"
    return f"The check {code(run.command)}"


def obstacle_to(run: CheckRun) -> str:
    """Why the run says nothing of its tree, be it green or red. Empty if it does."""
    if run.stale_binaries:
        return (
            f"The change edits compiled code, and {code(run.command)} ran with an older build of "
            f"{listing(run.stale_binaries)}: put the command that builds it in `setup`."
        )
    if run.green:
        return ""
    if {need.setting for need in run.needs} == {"new_dependencies"}:
        return f"{subject_of(run)} has to download a package: to allow that, {run.advice}."
    if run.needs:
        return f"{subject_of(run)} lacks a host or path: if it should have it, {run.advice}."
    if run.setup_runs_only_once:
        return (
            f"{subject_of(run)} has to run again for this change, and fails a second time on the "
            "base too: write it so that it can be repeated offline."
        )
    return ""


def without_incidentals(output: str) -> str:
    return _INCIDENTAL.sub("", output)
