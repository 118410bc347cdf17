"""The user's repository. We read it, and add one branch to it."""

import itertools
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from supervisor.errors import RunError
from supervisor.trees.git import Git, GitError

_USUAL_DEFAULTS = ("origin/HEAD", "origin/main", "origin/master", "main", "master", "trunk")


@dataclass(frozen=True)
class Span:
    """The commits of a change."""

    head: str
    target: str  # The tip of what it is to be merged into.
    base: str  # Where the two parted.


@dataclass(frozen=True)
class Checkout:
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
            raise RunError(
                f"{folder.absolute()} is not in a git checkout: point --repo at one."
            ) from None
        root, common_dir, object_format = facts.rsplit("\n", 2)
        return cls(Path(root), Path(common_dir), object_format, Git(None, cwd=Path(root)))

    async def commit(self, ref: str) -> str:
        if commit := await self._resolve(ref):
            return commit
        if ref == "HEAD":
            raise RunError(f"{self.root} has no commit yet: commit your files first.")
        if await self._resolve(f"origin/{ref}"):
            raise RunError(f"{ref!r} is not a local branch: write origin/{ref}.")
        raise RunError(f"{ref!r} is not a commit in {self.root}: fetch it, or correct the name.")

    async def default_branch(self) -> str:
        for name in _USUAL_DEFAULTS:
            if await self._resolve(name):
                return name
        raise RunError("No default branch was found: name the change's base with --base.")

    async def span(self, head_ref: str, base: str | None) -> Span:
        head = await self.commit(head_ref)
        if base is None:
            return Span(head, head, head)
        target = await self.commit(base)
        if parting := await self.git.maybe("merge-base", target, head):
            return Span(head, target, parting)
        raise RunError(
            f"The change shares no history with {base!r}: correct --base or, in a shallow clone, "
            "run `git fetch --unshallow`."
        )

    async def has_uncommitted_work(self) -> bool:
        return bool(await self.git.maybe("status", "--porcelain", "--ignore-submodules=dirty"))

    async def untracked(self) -> list[str]:
        """Ignored or not. A folder with nothing tracked in it stands for all it holds."""
        paths = await self.git.fields("ls-files", "-z", "--others", "--directory")
        return [path.rstrip("/") for path in paths]

    async def ignored(self, paths: Sequence[str]) -> set[str]:
        if not paths:
            return set()
        request = b"".join(os.fsencode(f"./{path}\0") for path in paths)
        try:
            reply = await self.git("check-ignore", "-z", "--stdin", stdin=request)
        except GitError:  # Its way of saying that none is.
            return set()
        return {path.removeprefix("./") for path in os.fsdecode(reply).split("\0")[:-1]}

    async def private_ignore_rules(self) -> bytes:
        """The rules that are not in the tree: the user's own, and this clone's."""
        config_home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        configured = await self.git.maybe("config", "--path", "core.excludesFile")
        files = (Path(configured or config_home / "git/ignore"), self.common_dir / "info/exclude")
        return b"\n".join(file.read_bytes() for file in files if os.path.isfile(file))

    async def require_room_for_a_branch(self) -> None:
        """Found out now, not once a round is paid for."""
        if await self.git.maybe("show-ref", "--verify", "refs/heads/agent"):
            raise RunError(
                "The branch `agent` leaves git no room for a branch under agent/: rename it with "
                "`git branch -m agent NEW-NAME`."
            )
        for folder in (self.common_dir / "objects", self.common_dir / "refs"):
            if not os.access(folder, os.W_OK):
                raise RunError(f"{folder} can't be written: run as its owner, or in a clone.")

    async def new_branch(self, title: str, commit: str) -> str:
        """The first free name under agent/. Making a ref is atomic, so no two runs share one."""
        slug = "-".join(re.findall(r"[a-z0-9]+", title.lower())[:8])[:50].strip("-") or "issue"
        for number in itertools.count(1):
            name = f"agent/{slug}" + (f"-{number}" if number > 1 else "")
            try:
                await self.move_branch(name, commit, "")
                break
            except GitError as error:
                taken = await self.git.line("for-each-ref", f"refs/heads/{name}")
                if not taken and ".lock': File exists" not in error.stderr:
                    raise
        return name

    async def move_branch(self, name: str, commit: str, expected: str) -> None:
        await self.git("update-ref", "-m", "agent-gate", f"refs/heads/{name}", commit, expected)

    async def is_checked_out(self, branch: str) -> bool:
        return bool(
            await self.git.line("for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}")
        )

    async def _resolve(self, ref: str) -> str | None:
        return await self.git.maybe(
            "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}"
        )
