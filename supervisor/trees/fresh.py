"""Fresh copies for checks, without copying anew.

A copy is listed once, when it is made. After each use, whatever differs from that list is removed
and written again. The list holds each file's inode and change time, which no program can set.
"""

import mmap
import os
from pathlib import Path

import trio

from supervisor.errors import RunError
from supervisor.scratch import jail_folder
from supervisor.system_tools import run_tool
from supervisor.trees.copy import Copy
from supervisor.trees.folders import CopyFolder
from supervisor.trees.layer import Layer, topmost
from supervisor.trees.store import Revision, Store

_LIST = (
    "find",
    "tree",
    "home",
    "-type",
    "d",
    "-printf",
    r"%m %p\0",
    "-o",
    "-printf",
    r"%i:%C@ %p\0",
)
# Git would wait for ever on a FIFO in place of the attributes. The time limit is for whatever else,
# such as one that `find` could not reach.
_REWRITTEN = """cd tree
find . -name .gitattributes -type p -delete 2>/dev/null || true
timeout 60 git -c core.fileMode=false diff -z --name-only --diff-filter=MT --ignore-submodules"""


class FreshCopy(Copy):
    """A copy for checks, which `refresh` makes as good as new."""

    def __init__(self, folder: CopyFolder, store: Store, base: Revision) -> None:
        super().__init__(folder, store)
        self.revision = self._base = base
        self._listed: frozenset[bytes] = frozenset()
        self._trusts_times = False
        self._untouched_at: Revision | None = None
        self._used = False

    @classmethod
    async def make(
        cls, folder: CopyFolder, store: Store, base: Revision, layer: Layer
    ) -> "FreshCopy":
        copy = cls(folder, store, base)
        await copy.refresh(layer)
        return copy

    async def refresh(self, layer: Layer) -> None:
        """Undo what the last command did, and hold `layer`."""
        if self._used:
            altered, missing = await self.differences()
            if not self._trusts_times:
                everything = _paths(self._listed) - {"tree", "tree/.git"}
                altered, missing = altered | everything, everything
            await self.remove(topmost(altered))
            await self.copy_from(self.layer, _lost_from(self.layer, missing))
            # By the last use's index, git would remove a file of the layer that its tree tracked.
            _link(self.folder / "git/base-index", self.folder / "git/index")
            self._used = False
        if layer is not self.layer:
            await self.take(layer)
            await self.switch(self._base)
            _link(self.folder / "git/index", self.folder / "git/base-index")
            self._untouched_at = self._base
            self._listed = await self._list()
            self._trusts_times = await _shows_every_write(self.folder)

    async def use(self, revision: Revision) -> None:
        self._used, self.revision = True, revision
        untouched_at, self._untouched_at = self._untouched_at, None
        if revision != untouched_at:
            await self.switch(revision)

    async def differences(self) -> tuple[set[str], set[str]]:
        """The paths that are new or altered, and those that are no longer as listed."""
        now = await self._list()
        return _paths(now - self._listed), _paths(self._listed - now)

    async def rewritten(self) -> list[str]:
        """The tracked files whose content the last command changed. It may raise ScriptError."""
        return os.fsdecode(await self.script(_REWRITTEN)).split("\0")[:-1]

    async def untracked(self) -> list[str]:
        listing = await self.script("cd tree; git ls-files -z --others --directory")
        return [path.rstrip("/") for path in os.fsdecode(listing).split("\0")[:-1]]

    def give_up(self, parts: list[str], folder: Path) -> None:
        """Move `parts` into `folder`. Only for a copy on which nothing but the base has run."""
        for part in parts:
            for parent in reversed(Path(part).parents[:-1]):
                if not (folder / parent).exists():
                    jail_folder(folder / parent)
            os.rename(self.folder / part, folder / part)
        self.layer = Layer({p: f for p, f in self.layer.parts.items() if p not in parts})

    async def _list(self) -> frozenset[bytes]:
        """Without a jail: it only reads, follows no link, and nothing is running in the copy."""
        (self.folder / "tree").chmod(0o755)
        # find fails on a folder that it may not read, but lists its mode, and so it is removed.
        done = await run_tool(*_LIST, cwd=self.folder)
        expected = (b"Permission denied", b"'home': No such file or directory")
        faults = [line for line in done.stderr.splitlines() if not line.endswith(expected)]
        if faults or done.returncode not in (0, 1):
            said = b" ".join(faults)[-300:].decode(errors="replace") or "`find` was killed"
            raise RunError(f"A copy of the tree could not be listed ({said}): run again.")
        return frozenset(done.stdout.split(b"\0")[:-1])


def _link(index: Path, name: Path) -> None:
    """Git replaces an index and never writes into one, so a hard link is as good as a copy."""
    name.unlink(missing_ok=True)
    name.hardlink_to(index)


def _paths(entries: frozenset[bytes]) -> set[str]:
    return {os.fsdecode(entry.partition(b" ")[2]) for entry in entries}


def _lost_from(layer: Layer, missing: set[str]) -> list[str]:
    # A folder whose mode was changed is removed with all it holds.
    below = [part for part in layer.parts if missing.intersection(map(str, Path(part).parents))]
    return topmost([*below, *filter(layer.part_of, missing)])


async def _shows_every_write(folder: Path) -> bool:
    """Whether a write from now on gets a later change time than all that was listed.

    That needs the file system's clock to have ticked, and tmpfs misses writes through mmap.
    """
    with (folder / "clock").open("w+b") as file:
        file.write(b".")
        file.flush()
        listed_at = os.fstat(file.fileno()).st_ctime_ns
        for pause in (0.005, 0.01):
            await trio.sleep(pause)
            with mmap.mmap(file.fileno(), 1) as memory:
                memory[0] = memory[0] ^ 1
            if os.fstat(file.fileno()).st_ctime_ns > listed_at:
                return True
    return False
