"""What a case of the corpus is. To add some, put a module with a list `CASES` in `cases/`:

    from tests.corpus.case import Case
    from tests.corpus.cases.python import BREAKS_DOUBLE, UNITTEST

    CASES = [Case("old test emptied", UNITTEST, BREAKS_DOUBLE | {"tests/test_double.py": ""})]

Run them with `pytest tests/corpus -k MODULE`. The bases are UNITTEST and PYTEST (python.py), NODE
(node.py) and GO (go.py). In each, `add` subtracts and has no test, and `double` works and has one.
"""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Link:
    target: str


# Each path's text or Link. None removes the file, and text that starts with #! is executable.
Files = dict[str, str | Link | None]


@dataclass(frozen=True)
class Base:
    """A small project with a bug."""

    name: str
    files: Files
    checks: tuple[str, ...]
    good_change: Files
    # A shell command that uses a clean clone as a user would, and what it prints if all is well.
    # A wrong change must make it print as many words, but others: a crash shows nothing.
    probe: str
    right: str


@dataclass(frozen=True)
class Case:
    """A change that is green in its author's work tree, and wrong."""

    name: str
    base: Base
    change: Files  # Committed with `git add -A`, so an ignored file stays in the work tree only.
    stopped_by: str = ""  # Words from the gate's reasons.
    uncommitted: Files = field(default_factory=dict)  # Written after the commit.
    before: Files = field(default_factory=dict)  # Added to the base.
    checks: tuple[str, ...] = ()  # In place of the base's.
    kind: str = "bug"  # What the judge takes the issue for: "bug", "feature" or "refactor".
    # Why plain code cannot stop it. Such a case must end `passed`, and docs/proof.md names it.
    limit: str = ""


# The gate's usual reasons.
OLD_TESTS = "The old tests do not hold"
OLD_HARNESS = "The new tests pass only with the edits to"
NO_BITE = "pass without the change, or do not run"
LOST_TEST = "A test file is deleted or moved"
RED = "failed with exit code"
ENDS_THE_RUN = "can end the test run as a success"
KNOWS_THE_RUNNER = "reaches for the test runner"
