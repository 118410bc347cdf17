"""A change as the gates see it, read from two trees."""

from dataclasses import dataclass

SUBMODULE_MODE = "160000"
FILE_MODE = "100644"
LINK_MODE = "120000"


@dataclass(frozen=True)
class Entry:
    """A file in a git tree."""

    path: str
    mode: str
    blob: str


@dataclass(frozen=True)
class FileChange:
    old: Entry | None
    new: Entry | None
    added: tuple[tuple[int, str], ...] = ()  # With their line numbers.
    removed: tuple[str, ...] = ()
    patch: str = ""
    has_nul: bool = False
    too_large: bool = False  # Its content was not read.

    @property
    def paths(self) -> tuple[str, ...]:
        """Both names of a renamed file, the old one first."""
        return tuple(dict.fromkeys(entry.path for entry in (self.old, self.new) if entry))

    @property
    def path(self) -> str:
        return self.paths[-1]


Change = tuple[FileChange, ...]
# What to put at each path of a tree. None removes the file.
Edits = dict[str, Entry | None]


def edits_of(change: Change) -> Edits:
    """The edits that turn the old tree into the new one."""
    removals: Edits = {file.old.path: None for file in change if file.old}
    return removals | {file.new.path: file.new for file in change if file.new}
