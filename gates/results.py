"""Results by test: what one run of a check says about each test, by name."""

from dataclasses import dataclass
from typing import Literal

# "listed" is a test that the runner found and was asked not to run.
Outcome = Literal["passed", "failed", "skipped", "listed"]
# Why a test failed: it compared values, it used a name that does not exist, or anything else.
Cause = Literal["assertion", "missing name", "error"]

SECONDS_TO_REPEAT = 15  # On each side of the proof, further runs are made while they fit into this.


@dataclass(frozen=True)
class NamedResult:
    """One test's outcome. It comes out of a jail, so every text in it is untrusted."""

    # As its runner writes it. It is unique within a run, and the same for that test on any tree.
    name: str
    outcome: Outcome
    # The classes, modules or suites around the test, then its own name, without any parameters.
    # The cases of a parametrised test, and Go's subtests, all share their function's.
    definition: tuple[str, ...] = ()
    # The file that defines it, or else its package's folder, from the repository's root.
    place: str = ""
    cause: Cause | None = None
    message: str = ""  # Its failure, in a line or two.
    # Every failure under this name, sorted: one for each failing subtest or namesake, with its
    # label. `cause` is "assertion" only if each of them is one.
    failures: tuple[str, ...] = ()


@dataclass(frozen=True)
class LoadFailure:
    """Tests that did not run because their file or package could not be imported or compiled."""

    place: str  # A file or folder, from the repository's root. Empty for the whole project.
    cause: Cause
    message: str


@dataclass(frozen=True)
class Results:
    """All that a run says by name. It is empty for a check that names no tests."""

    tests: tuple[NamedResult, ...] = ()
    load_failures: tuple[LoadFailure, ...] = ()
    again: tuple["Results", ...] = ()  # The further passes that `Selection.times` asked for.
    hook_fault: str = ""  # How one of our hooks broke, if it did. Results may then be missing.
    reached: frozenset[int] = frozenset()  # The numbers of the marked statements that were run.

    def __bool__(self) -> bool:
        return bool(self.tests or self.load_failures)

    def named(self, outcome: Outcome | None = None) -> dict[str, NamedResult]:
        return {test.name: test for test in self.tests if outcome in (None, test.outcome)}

    @property
    def has_failures(self) -> bool:
        return bool(self.load_failures) or any(test.outcome == "failed" for test in self.tests)


@dataclass(frozen=True)
class Selection:
    """Which of a check's tests to run. The default is all of them.

    It is a request: a runner that cannot honour it runs more, and the results show what ran.
    """

    only: tuple[NamedResult, ...] = ()  # If any are given, no others need run.
    # These must not decide the exit code, whether they are left out or their failure is forgiven.
    without: tuple[NamedResult | LoadFailure, ...] = ()
    # If any are given, only the tests in these files need run, or in their packages or crates. It
    # may name any file, and a run that then finds no test is green.
    places: tuple[str, ...] = ()
    lists_only: bool = False  # Name every test, as "listed", and run none.
    times: int = 1  # How often to run those in `only`, each time unspoiled by the last.
    hooks: bool = True  # If not, the command runs with nothing of ours, and names no tests.
    # If not, a gate on the whole run, such as a floor of coverage, must not turn its step red. It
    # never does in a narrowed run.
    judges_coverage: bool = True

    @property
    def is_narrowed(self) -> bool:
        """Whether the run says nothing about the check as a whole."""
        return bool(self.only or self.places) or self.lists_only
