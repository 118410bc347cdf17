"""What the scheduler is asked to run."""

from dataclasses import dataclass, field

from gates.results import Selection
from supervisor.trees.store import Revision


@dataclass(frozen=True)
class CheckTarget:
    """A tree to run checks on."""

    revision: Revision
    label: str  # What logs call it, such as "the base".
    edits_dependencies: bool = False  # If so, `setup` runs again before each check.


@dataclass(frozen=True)
class CheckRequest:
    """One command on one tree."""

    target: CheckTarget
    command: str
    attempt: int = 1  # Another number gets another run, rather than the earlier result.
    selection: Selection = field(default_factory=Selection)
    builds_of: str = ""  # For a mutant, the id of the tree whose compiled code it may start from.

    @property
    def tree(self) -> str:
        return self.target.revision.tree

    @property
    def key(self) -> tuple[object, ...]:
        """Equal for requests that one run answers, whichever commit holds the tree."""
        return self.tree, self.command, self.attempt, self.selection
