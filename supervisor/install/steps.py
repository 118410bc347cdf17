"""When `setup` runs again.

A step is a function of what it was seen to read. If any of that differs on a tree, the step runs
again there, and so do the steps after it. The tree may be a change, a mutant or a later base.
`Inputs.differ_in` is that rule, and `first_stale` applies it. `builds` adds one case: a step that
rewrote a tracked file runs for every tree.
"""

import datetime
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from gates import default_paths
from gates.change import LINK_MODE
from gates.globs import matches
from gates.syntax import languages
from supervisor.copies.layer import Layer, within
from supervisor.install.compilers import GO_CACHE

_FOLDER_MODE = "040000"
_OF_GO = ("*.go", "go.{mod,sum,work}")

# What git read for a step: the list of files, commits and tags, or the content of any file.
GitRead = Literal["names", "history", "contents"]


@dataclass(frozen=True)
class Difference:
    """How one tree differs from another."""

    files: frozenset[str]  # Edited, added or removed.
    names: frozenset[str]  # Paths that only one has, or that differ in their mode or as links.
    in_history: bool


@dataclass(frozen=True)
class Contents:
    """All that a step could read of a commit. It can be compared when that commit is gone."""

    commit: str
    refs: str  # A digest of the branches and tags that a jail has.
    entries: frozenset[str]  # The lines of `git ls-tree -rt`.

    @property
    def paths(self) -> list[str]:
        """Of files and folders."""
        return [entry.partition("\t")[2] for entry in self.entries]

    def difference(self, other: "Contents") -> Difference:
        ours, theirs = _modes(self.entries - other.entries), _modes(other.entries - self.entries)
        modes = {path: {ours.get(path), theirs.get(path)} for path in ours | theirs}
        files = {path for path, both in modes.items() if both - {_FOLDER_MODE, None}}
        return Difference(
            frozenset(files),
            frozenset(path for path, both in modes.items() if len(both) > 1 or LINK_MODE in both),
            (self.commit, self.refs) != (other.commit, other.refs),
        )


def _modes(entries: frozenset[str]) -> dict[str, str]:
    return {entry.partition("\t")[2]: entry.partition(" ")[0] for entry in entries}


@dataclass(frozen=True)
class Inputs:
    """What a step was seen to read of the repository."""

    opened: frozenset[str] = frozenset()  # Tracked files.
    listed: frozenset[str] = frozenset()  # Tracked folders. The root is "".
    through_git: frozenset[GitRead] = frozenset()
    words: frozenset[str] = frozenset()  # Of its command, and of the files that it opened.

    def __or__(self, other: "Inputs") -> "Inputs":
        return Inputs(
            self.opened | other.opened,
            self.listed | other.listed,
            self.through_git | other.through_git,
            self.words | other.words,
        )

    def edited_in(self, difference: Difference) -> frozenset[str]:
        """The files that differ, of those whose content it read."""
        is_any = "contents" in self.through_git
        return difference.files if is_any else difference.files & self.opened

    def differ_in(self, difference: Difference) -> bool:
        if self.edited_in(difference) or (difference.in_history and "history" in self.through_git):
            return True
        if difference.names and self.through_git:
            return True
        if any(map(self._may_have_measured, difference.files)):
            return True
        searched = set(map(os.path.dirname, self.opened))
        return any(
            os.path.dirname(name) in self.listed or self._may_have_looked_for(name, searched)
            for name in difference.names
        )

    def _may_have_measured(self, path: str) -> bool:
        """The kernel reports no look at a size or a date either, as by `test -s` or make.

        Code is exempt: installers name and list it all the time, and open what they use of it.
        """
        folder, name = os.path.split(path)
        if not (name in self.words or folder in self.listed) or languages.can_mutate(path):
            return False
        return not matches(path, (*default_paths.TESTS, *default_paths.DOCS))

    def _may_have_looked_for(self, path: str, searched: set[str]) -> bool:
        """The kernel reports no look for a name, as by `test -e`, so this is inferred.

        A script can look only for a name that it spells. A tool looks for its optional files
        beside those that it opens, and for its settings there and in each folder above. An import
        may look for `config.js` before it settles for the folder `config`.
        """
        folder, name = os.path.split(path)
        if name in self.words or os.path.splitext(path)[0] in searched:
            return True
        if matches(path, default_paths.HARNESS) or (folder and name.startswith(".")):
            return not folder or bool(within(searched, [folder]))
        return folder in searched and not matches(path, (*default_paths.TESTS, *default_paths.DOCS))


@dataclass(frozen=True)
class Step:
    """One command of the install, and what it was seen to do on the base."""

    command: str
    # Without `setup`, a check is started so that it installs what it needs, and is asked to run no
    # test. On other trees it keeps that up to date by itself.
    is_a_listing: bool = False
    # A listing that put a copy of the project among the packages, where later checks find it.
    serves_later_checks: bool = False
    inputs: Inputs = field(default_factory=Inputs)
    downloaded: bool = False
    # Paths in a copy. They are removed before it runs again, since most tools keep the output of a
    # source that is gone. What could not be made again offline is not among them.
    outputs: tuple[str, ...] = ()
    # The folders of packages that it made, which are removed too if it read an edited patch.
    patched: tuple[str, ...] = ()
    # Tracked files that it gave other content. No layer holds those, so it runs for every tree.
    rewrote: tuple[str, ...] = ()
    compiles_extensions: bool = False
    compiled_go: bool = False

    @property
    def runs_for_other_trees(self) -> bool:
        """Whether it does so when it is stale. A check that only serves itself does not."""
        return self.serves_later_checks or not self.is_a_listing

    def leftovers(self, difference: Difference) -> tuple[str, ...]:
        """What to remove before it runs on a tree. A package can be patched only once."""
        patches = [path for path in difference.files if path.endswith(".patch")]
        is_patcher = any(path.endswith(".patch") for path in self.inputs.opened)
        patched = self.patched if patches and is_patcher else ()
        return self.outputs + patched + self.stale_caches(difference)

    def stale_caches(self, difference: Difference) -> tuple[str, ...]:
        """Go notices an edit to its own files, but not one to a header that cgo includes."""
        others = (path for path in self.inputs.edited_in(difference) if not matches(path, _OF_GO))
        return (GO_CACHE,) if self.compiled_go and any(others) else ()


@dataclass(frozen=True)
class Install:
    """What the steps made, and from what."""

    layer: Layer
    steps: tuple[Step, ...]
    made_from: Contents
    began: datetime.datetime  # Unpinned packages are as the registries had them then.
    hosts_not_needed: tuple[str, ...] = ()  # A step was refused these, and passed without them.


def first_stale(steps: Sequence[Step], difference: Difference) -> int:
    """The number of the first step that has to run again, or else the count of steps."""
    stale = (number for number, step in enumerate(steps) if step.inputs.differ_in(difference))
    return next(stale, len(steps))
