"""Turns the fixer's files into commits on a new branch of the user's repository."""

import re
from dataclasses import dataclass

import trio

from gates import guards
from gates.change import Edits, split
from gates.evidence import Reason
from gates.policy import Policy
from supervisor.errors import RunError
from supervisor.loop.journal import Journal
from supervisor.trees import lfs
from supervisor.trees.diff import changed_entries
from supervisor.trees.git import GitError
from supervisor.trees.store import Revision
from supervisor.trees.workspace import Workspace


@dataclass(frozen=True)
class Draft:
    """The fixer's files as they would be committed."""

    edits: Edits  # To the commit that the run started from.
    refused: Edits  # What is left out, with what belongs at those paths.
    reasons: list[Reason]
    lfs_objects: list[str]


class BranchWriter:
    """Commits each round, and keeps the run's branch at the latest commit."""

    def __init__(
        self,
        workspace: Workspace,
        start: Revision,
        policy: Policy,
        title: str,
        journal: Journal,
        branch: str | None = None,
    ) -> None:
        """`branch` is an earlier run's, at `start`, which this run is to go on advancing."""
        self.head: str | None = None  # The last commit made.
        self._start = self._tip = start
        self._branch = branch
        self._workspace = workspace
        self._store = workspace.store
        self._policy = policy
        self._title = journal.masker.mask(title)
        self._journal = journal

    async def preview(self) -> tuple[Revision, Draft]:
        """What `commit` would commit now."""
        draft = await self._draft()
        return await self._store.compose(self._start, draft.edits), draft

    async def _draft(self) -> Draft:
        async with self._workspace.lock:
            tree = await self._workspace.snapshot()
        refused: Edits = {}
        reasons: list[Reason] = []
        while True:
            work = await self._store.change(self._start.tree, tree)
            paths, more = guards.to_put_back(work, self._policy, self._journal.masker)
            edits, left_out = split(work, paths)
            refused |= left_out
            reasons += more
            if not any(file.too_large for file in work):
                return Draft(edits, refused, reasons, lfs.objects_named_in(work))
            # Nothing of a change that is too large was read, so the rest is still to be scanned.
            tree = (await self._store.compose(self._start, edits)).tree

    async def commit(self, number: int) -> tuple[Revision, Draft]:
        """Shielded, so that a signal can't part a commit from its branch."""
        with trio.CancelScope(shield=True):
            wanted, draft = await self.preview()
            pairs = await changed_entries(self._store.git, self._tip.tree, wanted.tree)
            if pairs:
                step = {entry.path: new for old, new in pairs if (entry := old or new)}
                await self._land(await self._store.compose(self._tip, step, self._message(number)))
                lfs.copy_out(self._store.checkout, draft.lfs_objects, self._store.folder.lfs)
        return self._tip, draft

    async def rescue(self, number: int) -> None:
        """Commit a round that was cut short, even on a full disk."""
        with trio.CancelScope(shield=True):
            try:
                await self.commit(number)
            except (RunError, OSError):
                await self._workspace.drop_large_files()
                await self.commit(number)
                self._journal.note("Files over 4 MiB were left out of the unfinished round.")

    async def put_back(self, draft: Draft) -> None:
        async with self._workspace.lock:
            await self._workspace.put_back(draft.refused)

    async def _land(self, revision: Revision) -> None:
        record = self._journal.record
        await self._store.export(revision.commit, self._tip.commit)
        # Should no branch be had, the record still leads to the commit.
        record.head = self.head = revision.commit
        if not (self._branch and await self._advance(self._branch, revision)):
            self._branch = await self._store.checkout.new_branch(self._title, revision.commit)
        record.branch = self._branch
        self._tip = revision

    async def _advance(self, branch: str, revision: Revision) -> bool:
        """Not if the user has begun to use the branch: it is theirs then."""
        if await self._store.checkout.is_checked_out(branch):
            return False
        try:
            await self._store.checkout.move_branch(branch, revision.commit, self._tip.commit)
        except GitError:
            return False
        return True

    def _message(self, number: int) -> str:
        # Without #, @, brackets, slashes and dashes it can't close, mention or skip anything.
        words = re.findall(r"[\w.,'()]+", self._title)
        return f"Round {number}: {' '.join(words)}"[:72].strip()
