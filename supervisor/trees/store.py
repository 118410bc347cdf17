"""Our own bare repository: the history of the commits in play, and every tree made in the run."""

import hashlib
import io
import itertools
import os
import shutil
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from gates.change import Edits
from supervisor.trees import lfs
from supervisor.trees.checkout import Checkout
from supervisor.trees.folders import StoreFolder
from supervisor.trees.git import Git

_AUTHOR = "agent-gate <agent-gate@noreply.invalid>"


@dataclass(frozen=True)
class Revision:
    """A commit in the store, and the id of its tree."""

    commit: str
    tree: str


class Store:
    """A bare repository of our own, which is all that jails see of the user's history."""

    def __init__(
        self, folder: StoreFolder, checkout: Checkout, private_ignore_rules: bytes, uses_lfs: bool
    ) -> None:
        self.folder = folder
        self.checkout = checkout
        self.private_ignore_rules = private_ignore_rules
        self.uses_lfs = uses_lfs
        self.empty_blob = hashlib.new(checkout.object_format, b"blob 0\0").hexdigest()
        self.git = Git(folder.path, {"GIT_ALTERNATE_OBJECT_DIRECTORIES": _quoted(folder.snapshots)})
        self._scratch_refs = itertools.count()

    @classmethod
    async def open(
        cls, folder: StoreFolder, checkout: Checkout, commit: str, *others: str
    ) -> "Store":
        """Take these commits, their history and tags. Stashes and other branches stay private."""
        path = folder.path
        (path / "HEAD").write_text("ref: refs/heads/none\n")
        (path / "config").write_text(git_config(checkout.object_format, "bare = true"))
        tags = await checkout.git(
            "for-each-ref", f"--merged={commit}", "--format=%(objectname) %(refname)", "refs/tags"
        )
        (path / "packed-refs").write_bytes(tags)
        if (shallow := checkout.common_dir / "shallow").exists():
            shutil.copyfile(shallow, path / "shallow")
        theirs = _quoted(checkout.common_dir / "objects")
        wanted = [
            *map(str.encode, (commit, *others)),
            *(line.split()[0] for line in tags.splitlines()),
        ]
        await Git(path, {"GIT_ALTERNATE_OBJECT_DIRECTORIES": theirs})(
            *("pack-objects", "--revs", "--quiet", "--window=0", "--compression=1"),
            *("--delta-base-offset", "--missing=allow-any", path / "objects/pack/pack"),
            stdin=b"\n".join(wanted) + b"\n",
        )
        ignore_rules = await checkout.private_ignore_rules()
        return cls(folder, checkout, ignore_rules, await lfs.is_used(checkout))

    async def revision(self, commit: str) -> Revision:
        return Revision(commit, await self.git.line("rev-parse", f"{commit}^{{tree}}"))

    async def read(self, commit: str, paths: Iterable[str]) -> dict[str, bytes]:
        """The content of those of `paths` that are files, through links within the tree."""
        if not (paths := [path for path in paths if "\n" not in path and "\0" not in path]):
            return {}
        request = os.fsencode("".join(f"{commit}:{path}\n" for path in paths))
        reply = io.BytesIO(
            await self.git("cat-file", "--batch", "--follow-symlinks", stdin=request)
        )
        files = {}
        for path in paths:
            *kind, size = reply.readline().split()
            if size != b"missing":
                content = reply.read(int(size) + 1)[:-1]
                if kind[-1] == b"blob":
                    files[path] = content
        return files

    async def compose(self, parent: Revision, edits: Edits, message: str = "Check") -> Revision:
        """A commit on `parent` with `edits`. Its cost is that of the edits, not of the tree."""
        if not edits:
            return parent
        ref = f"refs/scratch/{next(self._scratch_refs)}"
        text = message.encode(errors="replace") + b"\n"
        # Removals first: a file may become a folder, or the other way round.
        removals = [f"D {_quoted(path)}\n" for path, entry in edits.items() if entry is None]
        writes = [f"M {e.mode} {e.blob} {_quoted(path)}\n" for path, e in edits.items() if e]
        stream = (
            f"blob\ndata 0\ncommit {ref}\nmark :1\ncommitter {_AUTHOR} {int(time.time())} +0000\n"
            f"data {len(text)}\n"
        ).encode() + text
        stream += "".join(
            [f"from {parent.commit}\n", *removals, *writes, '\nget-mark :1\nls :1 ""\n']
        ).encode()
        commit, _, _, tree = (await self.git.line("fast-import", "--quiet", stdin=stream)).split()
        return Revision(commit, tree)

    async def export(self, commit: str, known: str) -> None:
        """Put `commit` in the user's repository, which has `known` already."""
        wanted = f"{commit}\n^{known}\n".encode()
        pack = await self.git("pack-objects", "--revs", "--quiet", "--stdout", stdin=wanted)
        await self.checkout.git("unpack-objects", "-q", stdin=pack)


def git_config(object_format: str, core: str) -> str:
    """The configuration of a repository of ours. `core` is more for its [core] section."""
    if object_format == "sha1":
        return f"[core]\nrepositoryFormatVersion = 0\nfsync = none\n{core}\n"
    hashes = f"[extensions]\nobjectFormat = {object_format}\n"
    return f"{hashes}[core]\nrepositoryFormatVersion = 1\nfsync = none\n{core}\n"


def _quoted(path: str | Path) -> str:
    plain = (
        chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03o}" for b in os.fsencode(path)
    )
    return f'"{"".join(plain)}"'
