"""The pieces of evidence about a change: runs of checks, findings, and objections."""

import functools
from dataclasses import dataclass, field
from typing import Literal

from gates.results import NamedResult, Results
from gates.wording import code

_LIMITS = {
    "time": "ran out of time (`check_timeout_minutes`)",
    "memory": "met the memory limit (`max_memory_mb`)",
    "disk": "met the disk limit (`max_disk_mb`), or the disk is full",
    "processes": "met the limit on processes",
    "output": "met the limit on output",
}
_NOT_STARTED = (126, 127)  # The shell's exit codes for a program that it cannot run or find.
_FINDING_OUTPUT_CHARACTERS = 1500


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
    # Tracked files that it left with other content. None if that could not be found out.
    rewrote: tuple[str, ...] | None = ()
    # The base's compiled extensions, if it ran with those on a tree that edits compiled code.
    stale_binaries: tuple[str, ...] = ()
    log: str | None = None  # The name of its full log in the run's folder.
    results: Results = field(default_factory=Results)
    is_partial: bool = False  # It was asked for a few tests only, so its exit code says nothing.
    kept: bool = False  # It comes from an earlier run of agent-gate.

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
    if run.exit_code == 0:
        return "has a failing test, though it ends with exit code 0"
    return f"failed with exit code {run.exit_code}"


@dataclass(frozen=True)
class Finding:
    """Something that the reviewer reported."""

    file: str
    line: int | None
    severity: Literal["blocker", "major", "minor"]
    title: str
    detail: str
    command: str = ""  # It is meant to fail for as long as the fault is there.
    run: CheckRun | None = None  # The gate's own run of `command`, on the change.
    is_regression: bool = False  # Whether `command` fails on the change and passes on the old code.

    @property
    def shows_nothing(self) -> bool:
        """Whether it has a command, and that passed or could not run."""
        if not self.command.strip():
            return False
        run = self.run
        if run and run.limit:  # It may only be slow, unless it finishes on the old code.
            return not self.is_regression
        return run is None or run.green or not run.ran_properly or run.exit_code in _NOT_STARTED

    @property
    def transcript(self) -> str:
        """The command, the end of its output, and how it ended."""
        if self.run is None:
            return ""
        ending = "passed" if self.run.green else how_it_failed(self.run)
        if self.is_regression:
            ending += ", and passes on the old code"
        output = self.run.output[-_FINDING_OUTPUT_CHARACTERS:].strip("\n")
        return f"$ {self.command.strip()}\n{output}\n[{ending}]"


@dataclass
class Review:
    """The reviewer's findings, and what the judge made of them."""

    model: str
    findings: list[Finding]
    # The judge's P(real) for each blocker and major, by its place in `findings`.
    chances: dict[int, float] = field(default_factory=dict)
    judges_reasons: dict[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Reason:
    """Why a gate objects. `text` is ours, with outside text only in code spans."""

    gate: str
    text: str
    detail: str = ""  # Outside text.
    output: str = ""  # A command's output, which the fixer gets in place of `detail`.


@dataclass(frozen=True)
class Objection:
    """A reason, and the verdict that it calls for."""

    verdict: Literal["failed", "escalated"]
    reason: Reason


def fault(gate: str, text: str, detail: str = "", output: str = "") -> Objection:
    """Something that the change's author can and must fix."""
    return Objection("failed", Reason(gate, text, detail, output))


def escalation(gate: str, text: str, detail: str = "") -> Objection:
    """Something that only a person can settle."""
    return Objection("escalated", Reason(gate, text, detail))
