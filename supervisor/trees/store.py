"""Our own bare repository: the history of the commits in play, and every tree made in the run."""

import hashlib
import io
import itertools
import os
import shutil
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from gates.change import Change, Entry, NewFile
from supervisor.trees import lfs
from supervisor.trees.checkout import Checkout
from supervisor.trees.diff import read_change
from supervisor.trees.earlier_runs import AUTHOR
from supervisor.trees.folders import StoreFolder
from supervisor.trees.git import Git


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
        self._changes: dict[tuple[str, str], Change] = {}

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

    async def change(self, old_tree: str, new_tree: str) -> Change:
        """The latest is kept, since the branch's writer and the gate ask for the same one."""
        trees = (old_tree, new_tree)
        if (change := self._changes.get(trees)) is None:
            change = await read_change(self.git, *trees)
            self._changes = {trees: change}
        return change

    async def compose(
        self, parent: Revision, edits: Mapping[str, Entry | NewFile | None], message: str = "Check"
    ) -> Revision:
        """A commit on `parent` with `edits`. Its cost is that of the edits, not of the tree."""
        if not edits:
            return parent
        ref = f"refs/scratch/{next(self._scratch_refs)}"
        stream = [
            f"blob\ndata 0\ncommit {ref}\nmark :1\n".encode(),
            f"committer {AUTHOR} {int(time.time())} +0000\n".encode(),
            _data(message.encode(errors="replace") + b"\n"),
            f"from {parent.commit}\n".encode(),
            # Removals first: a file may become a folder, or the other way round.
            *(f"D {_quoted(path)}\n".encode() for path, file in edits.items() if file is None),
            *(_write(path, file) for path, file in edits.items() if file),
            b'\nget-mark :1\nls :1 ""\n',
        ]
        reply = await self.git.line("fast-import", "--quiet", stdin=b"".join(stream))
        commit, _, _, tree = reply.split()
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


def _write(path: str, file: Entry | NewFile) -> bytes:
    """The command of `git fast-import` that puts `file` at `path`."""
    if isinstance(file, Entry):
        return f"M {file.mode} {file.blob} {_quoted(path)}\n".encode()
    return f"M {file.mode} inline {_quoted(path)}\n".encode() + _data(file.content)


def _data(content: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(content), content)


def _quoted(path: str | Path) -> str:
    plain = (
        chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03o}" for b in os.fsencode(path)
    )
    return f'"{"".join(plain)}"'
