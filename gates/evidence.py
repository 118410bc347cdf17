"""What the gates found out about one change. None means that a gate did not run."""

from dataclasses import dataclass, field
from typing import Literal

from gates.questions import Answer

Verdict = Literal["passed", "failed", "error", "escalated", "needs-info"]


@dataclass(frozen=True)
class Need:
    """A host or path that a command lacked, and the setting that grants it."""

    setting: Literal["allowed_hosts", "mounts"]
    value: str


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
    rewrote: tuple[str, ...] = ()  # Tracked files that a green run left with other content.
    log: str | None = None  # The name of its full log in the run's folder.

    @property
    def green(self) -> bool:
        return self.exit_code == 0 and self.limit is None


@dataclass
class Proof:
    """The checks on mixed trees. A run that the plan does not call for stays empty."""

    tests: tuple[str, ...] = ()  # The files that were changed, by kind.
    harness: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    docs_only: bool = False
    edits_old_tests: bool = False
    baseline: list[CheckRun] = field(default_factory=list)
    baseline_again: list[CheckRun] = field(default_factory=list)
    new_tests_on_base: list[CheckRun] = field(default_factory=list)
    old_tests_on_change: list[CheckRun] = field(default_factory=list)
    old_tests_in_new_harness: list[CheckRun] = field(default_factory=list)
    old_harness_on_change: list[CheckRun] = field(default_factory=list)
    sources_emptied: list[CheckRun] = field(default_factory=list)

    @property
    def old_tests(self) -> list[CheckRun]:
        return [*self.old_tests_on_change, *self.old_tests_in_new_harness]


@dataclass(frozen=True)
class Finding:
    file: str
    line: int | None
    severity: Literal["blocker", "major", "minor"]
    title: str
    detail: str


@dataclass
class Review:
    model: str
    findings: list[Finding]
    # The judge's P(real) for each blocker and major, by its place in `findings`.
    chances: dict[int, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Reason:
    """Why a gate objects. `text` is ours, with outside text only in code spans."""

    gate: str
    text: str
    detail: str = ""  # Outside text.


@dataclass
class Evidence:
    # Whether a judge and a reviewer take part. They don't in a keyless `check`.
    judged: bool
    intake: dict[str, Answer] | None = None
    guard_failures: list[Reason] | None = None
    # What only a person can settle: from the guards, or a judge or reviewer that gave no answer.
    doubts: list[Reason] = field(default_factory=list)
    checks: list[CheckRun] | None = None
    proof: Proof | None = None
    pre_check: dict[str, Answer] | None = None
    review: Review | None = None


@dataclass(frozen=True)
class Decision:
    verdict: Literal["passed", "failed", "escalated"]
    reasons: tuple[Reason, ...]
    proven: bool
    proof_note: str  # Why it is proven, or why not.
