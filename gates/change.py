"""A change as the gates see it, read from two trees."""

from collections.abc import Collection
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
    """One file's part in a change."""

    old: Entry | None
    new: Entry | None
    added: tuple[tuple[int, str], ...] = ()  # With their line numbers.
    removed: tuple[str, ...] = ()
    patch: str = ""
    has_nul: bool = False
    too_large: bool = False  # Its content was not read.
    old_text: str = ""  # The whole file, decoded as UTF-8 with "surrogateescape".
    new_text: str = ""

    @property
    def paths(self) -> tuple[str, ...]:
        """Both names of a renamed file, the old one first."""
        return tuple(dict.fromkeys(entry.path for entry in (self.old, self.new) if entry))

    @property
    def path(self) -> str:
        return self.paths[-1]

    @property
    def added_text(self) -> str:
        """The added lines. A huge lock file, say, has no patch, so all of it counts."""
        has_lines = self.patch or self.added or self.removed
        return "\n".join(line for _, line in self.added) if has_lines else self.new_text

    @property
    def removed_text(self) -> str:
        has_lines = self.patch or self.added or self.removed
        return "\n".join(self.removed) if has_lines else self.old_text


@dataclass(frozen=True)
class NewFile:
    """A file that is in no tree yet."""

    mode: str
    content: bytes


Change = tuple[FileChange, ...]
# What to put at each path of a tree. None removes the file.
Edits = dict[str, Entry | None]


def edits_of(change: Change) -> Edits:
    """The edits that turn the old tree into the new one."""
    removals: Edits = {file.old.path: None for file in change if file.old}
    return removals | {file.new.path: file.new for file in change if file.new}


def split(change: Change, unwanted: Collection[str]) -> tuple[Edits, Edits]:
    """The edits that leave the `unwanted` paths alone, and those that put them back."""
    originals = {file.old.path: file.old for file in change if file.old}
    restored = {path for path in unwanted if path in originals}
    their_folders = {folder for path in restored for folder in folders_of(path)}
    kept: Edits = {}
    put_back: Edits = {}
    for path, entry in edits_of(change).items():
        # A file in place of a folder that is put back, or the reverse: no tree holds both.
        collides = path in their_folders or restored.intersection(folders_of(path))
        if path in unwanted or collides:
            put_back[path] = originals.get(path)
        else:
            kept[path] = entry
    return kept, put_back


def folders_of(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[:depth]) for depth in range(1, len(parts))]
