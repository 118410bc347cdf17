"""The user's repository. We read it, and add one branch to it."""

import itertools
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gates.change import folders_of
from supervisor.errors import RunError
from supervisor.git import earlier_runs, partial_clone, refs
from supervisor.git.command import Git, GitError


def branch_name_for(title: str) -> str:
    """What follows `agent/` in the name of an issue's branch."""
    return "-".join(re.findall(r"[a-z0-9]+", title.lower())[:8])[:50].strip("-") or "issue"


@dataclass(frozen=True)
class Span:
    """The commits of a change."""

    head: str
    target: str  # The tip of what it is to be merged into.
    base: str  # Where the two parted.


@dataclass(frozen=True)
class Checkout:
    """The user's work tree and its git folder."""

    root: Path
    common_dir: Path  # The .git that linked worktrees share.
    object_format: str
    git: Git

    @classmethod
    async def open(cls, folder: Path) -> "Checkout":
        if not os.path.isdir(folder):
            raise RunError(f"{folder} is not a folder: point --repo at a git checkout.")
        try:
            facts = await Git(None, cwd=folder).line(
                *("rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir"),
                "--show-object-format",
            )
        except GitError as error:
            if "dubious ownership" in error.stderr:
                raise RunError(
                    f"{folder} belongs to another user: run as that user, or add it to git's "
                    "safe.directory."
                ) from None
            if not re.search("not a git repository|must be run in a work tree", error.stderr):
                raise
            raise RunError(
                f"{folder.absolute()} is not in a git checkout: point --repo at one."
            ) from None
        root, common_dir, object_format = facts.rsplit("\n", 2)
        return cls(Path(root), Path(common_dir), object_format, Git(None, cwd=Path(root)))

    async def commit(self, ref: str) -> str:
        """The commit that a user means by `ref`."""
        if commit := await refs.resolve(self.git, ref):
            return commit
        if ref == "HEAD":
            raise RunError(f"{self.root} has no commit yet: commit your files first.")
        if await refs.resolve(self.git, f"refs/remotes/origin/{ref}"):
            raise RunError(f"{ref!r} is not a local branch: write origin/{ref}.")
        raise RunError(f"{ref!r} is not a commit in {self.root}: fetch it, or correct the name.")

    async def default_branch(self) -> str:
        """In full, as refs/heads/main, so that no tag is taken for it."""
        if name := await refs.default_branch(self.git):
            return name
        raise RunError("No default branch was found: name the change's base with --base.")

    async def span(self, head_ref: str, base: str | None) -> Span:
        """With no `base`, the head is its own base, unless it holds an earlier run's work."""
        head = await self.commit(head_ref)
        if base is None:
            target = parting = await earlier_runs.trusted_base(self.git, head)
        else:
            target = await self.commit(base)
            parting = await self.git.maybe("merge-base", target, head) or ""
        if not parting:
            raise RunError(
                f"The change shares no history with {base!r}: correct --base or, in a shallow "
                "clone, run `git fetch --unshallow`."
            )
        if partial_clone.is_partial(self.common_dir):
            await partial_clone.fetch_missing_files(self.root, {head, target, parting})
        return Span(head, target, parting)

    async def has_edited(self, path: str, target: str) -> bool:
        """Whether HEAD's own commits, those that `target` lacks, change that file."""
        parting = await self.git.maybe("merge-base", target, "HEAD") or target
        return await self.differs(path, parting, "HEAD")

    async def differs(self, path: str, old: str, new: str) -> bool:
        return bool(await self.git("diff-tree", "-r", "--name-only", old, new, "--", path))

    async def has_uncommitted_work(self) -> bool:
        # It only decides on a note, so a status that fails counts as "there may be some".
        try:
            return bool(await self.git("status", "--porcelain", "--ignore-submodules=dirty"))
        except GitError:
            return True

    async def untracked(self) -> list[str]:
        """Ignored or not. A folder with nothing tracked in it stands for all it holds."""
        paths = await self.git.fields("ls-files", "-z", "--others", "--directory")
        return [path.rstrip("/") for path in paths]

    async def ignored(self, paths: Sequence[str]) -> set[str]:
        """Git refuses to say that of a path which lies beyond a link, so those are not."""
        folders = {path: (self.root / path).parent for path in paths}
        if not (paths := [path for path, folder in folders.items() if folder == folder.resolve()]):
            return set()
        request = b"".join(os.fsencode(f"./{path}\0") for path in paths)
        # With the index, it would refuse a path in a submodule too.
        ask = ("check-ignore", "-z", "--no-index", "--stdin")
        reply = await self.git.maybe(*ask, stdin=request) or ""
        if not (found := {path.removeprefix("./") for path in reply.split("\0")[:-1]}):
            return found
        tracked = await self.git.fields("ls-files", "-z", "--", *(f":(literal){p}" for p in found))
        return found.difference(tracked, *map(folders_of, tracked))

    async def private_ignore_rules(self) -> bytes:
        """The rules that are not in the tree: the user's own, and this clone's."""
        config_home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        configured = await self.git.maybe("config", "--path", "core.excludesFile")
        users_own = self.root / (configured or config_home / "git/ignore")
        files = (users_own, self.common_dir / "info/exclude")
        return b"\n".join(file.read_bytes() for file in files if os.path.isfile(file))

    async def require_room_for_a_branch(self) -> None:
        """Refuses a clone that can't take a branch under agent/, before a round is paid for."""
        if "refs/heads/agent" in await refs.existing(self.git, "refs/heads/agent"):
            raise RunError(
                "The branch `agent` leaves git no room for a branch under agent/: rename it with "
                "`git branch -m agent NEW-NAME`."
            )
        for folder in (self.common_dir / "objects", self.common_dir / "refs"):
            if not os.access(folder, os.W_OK):
                raise RunError(f"{folder} can't be written: run as its owner, or in a clone.")

    async def new_branch(self, title: str, commit: str, base: str = "") -> str:
        """The first free name under agent/. Making a ref is atomic, so no two runs share one."""
        for number in itertools.count(1):
            name = f"agent/{branch_name_for(title)}" + (f"-{number}" if number > 1 else "")
            try:
                await self.move_branch(name, commit, "", base)
                break
            except GitError as error:
                taken = await self.git.line("for-each-ref", f"refs/heads/{name}")
                if not taken and ".lock': File exists" not in error.stderr:
                    raise
        return name

    async def move_branch(self, name: str, commit: str, expected: str, base: str = "") -> None:
        """The reflog keeps `base`, for a later run that starts on this branch."""
        reflog = ("--create-reflog", "-m", earlier_runs.reflog_message(base))
        await self.git("update-ref", *reflog, f"refs/heads/{name}", commit, expected)

    async def is_checked_out(self, branch: str) -> bool:
        return bool(
            await self.git.line("for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}")
        )
