"""A tree, a home and a read-only .git for jails to work on. Only jailed git works on the tree."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import sandbox
from sandbox import Jail, Limits, Mount
from supervisor.copies.folders import CopyFolder
from supervisor.copies.layer import Layer
from supervisor.copies.links import is_direct
from supervisor.errors import RunError
from supervisor.git import lfs
from supervisor.git.command import NO_OUTSIDE_CONFIG
from supervisor.git.store import Revision, Store, git_config
from supervisor.jail_paths import OBJECTS, OURS, SNAPSHOTS, SYSTEM_PATH
from supervisor.scratch import jail_folder
from supervisor.system_tools import REMOVE_EACH, joined

COPY = OURS / "copy"
_LAYER = OURS / "layer"
_LFS = OURS / "lfs"
_ENV = {
    **NO_OUTSIDE_CONFIG,
    "PATH": SYSTEM_PATH,
    "LC_ALL": "C",
    "HOME": "/tmp",
    "GIT_DIR": f"{COPY}/git",
    "GIT_WORK_TREE": f"{COPY}/tree",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_CONFIG_COUNT": "2",
    "GIT_CONFIG_KEY_0": "lfs.storage",
    "GIT_CONFIG_VALUE_0": str(_LFS),
    "GIT_CONFIG_KEY_1": "core.hooksPath",
    "GIT_CONFIG_VALUE_1": "/tmp/hooks",
}
# The lock is left if an earlier switch was cancelled. New attributes may change the bytes of any
# file, which git writes again only if it has no index.
_SWITCH = r"""rm -f git/index.lock; echo "$1" >git/HEAD
differing=$([ ! -e git/index ] || git diff-index --cached --name-only HEAD)
git read-tree -u --reset HEAD || exit
case $differing in *.gitattributes*) rm git/index; git read-tree -u --reset HEAD; esac"""
_COPY_IN = f"cd {_LAYER}; xargs -0 cp -a --reflink=auto --remove-destination --parents -t {COPY} --"


class ScriptError(RunError):
    """A script of ours failed on a copy, for another cause than a full disk."""


class Copy:
    """A work tree that follows the store's revisions, and holds a dependency layer or none."""

    def __init__(self, folder: CopyFolder, store: Store) -> None:
        self.place = folder
        self.folder = folder.path
        self.root = folder.root  # Where jails see the tree.
        self.layer = Layer()
        self.store = store
        self.command_mounts = folder.command_mounts

    async def switch(self, revision: Revision) -> None:
        """Make the tracked files those of `revision`, writing only what differs."""
        if not (self.folder / "git/HEAD").exists():
            self.make_git_folder(revision)
        await self.script(_SWITCH, revision.commit)

    async def use(self, revision: Revision, without: Sequence[str] = ()) -> None:
        """Hold `revision` for a command, and the layer less the paths in `without`."""
        await self.remove(without)
        await self.switch(revision)

    async def take(self, layer: Layer) -> None:
        """Replace the parts in which `layer` differs from the one held."""
        old, new = self.layer.parts, layer.parts
        stale = [part for part in {**old, **new} if old.get(part) != new.get(part)]
        if old:
            await self.remove(stale)
        self.layer = layer  # Now, or a snapshot after a signal would take what is half copied.
        await self.copy_from(layer, [part for part in stale if part in new])

    async def remove(self, paths: Iterable[str]) -> None:
        if names := joined(path for path in paths if is_direct(self.folder / path)):
            await self.script('"$@"', *REMOVE_EACH, stdin=names)

    async def copy_from(self, layer: Layer, paths: Iterable[str]) -> None:
        by_source: dict[Path, list[str]] = {}
        for path in paths:
            # Through a link in the tree, `cp` could write the copy's .git, which our own git obeys.
            if (part := layer.part_of(path)) and is_direct(self.folder / path):
                by_source.setdefault(layer.parts[part], []).append(path)
        for source, names in by_source.items():
            await self.script(_COPY_IN, stdin=joined(names), mounts=(Mount(source, _LAYER),))

    async def script(
        self,
        text: str,
        *args: str,
        stdin: bytes = b"",
        mounts: tuple[Mount, ...] = (),
        env: Mapping[str, str] | None = None,
    ) -> bytes:
        """Run a script of ours in a jail that holds this copy's folder and nothing private."""
        jail = Jail(
            mounts=(
                Mount(self.folder, COPY, writable=True),
                Mount(self.store.folder.lfs, _LFS, writable=True),
                *self.store.folder.mounts(),
                *mounts,
            ),
            env={**_ENV, **(env or {})},
            cwd=COPY,
            limits=Limits(disk_bytes=1024**4, output_bytes=1024**3),
        )
        out, err = bytearray(), bytearray()
        argv = ["bash", "--norc", "-euo", "pipefail", "-c", text, "copy", *args]
        outcome = await sandbox.run(jail, argv, stdout=out.extend, stderr=err.extend, stdin=stdin)
        if outcome.limit == "disk" or (outcome.exit_code and b"No space left" in err):
            raise RunError(
                f"The disk that holds {self.folder.parents[1]} is full: free some room, "
                "or point TMPDIR at a larger one."
            )
        if outcome.exit_code or outcome.limit:
            said = " ".join(err[-400:].decode(errors="replace").split()) or f"{outcome.limit} limit"
            raise ScriptError(f"Git could not work on a copy of the tree ({said}): fix that file.")
        return bytes(out)

    def make_git_folder(self, revision: Revision) -> None:
        store, git = self.store, self.folder / "git"
        for name in ("objects", "objects/info", "refs", "info"):
            jail_folder(git / name)
        for name in ("packed-refs", "shallow"):
            if (store.folder.path / name).exists():
                shutil.copyfile(store.folder.path / name, git / name)
        config = git_config(store.checkout.object_format, "safecrlf = false")
        files = {
            "HEAD": f"{revision.commit}\n",
            "config": config + lfs.CONFIG * store.uses_lfs,
            "objects/info/alternates": f"{OBJECTS}\n{SNAPSHOTS}\n",
            # Line endings are converted as in any clone. These two could hide what a file says.
            "info/attributes": "* -ident -working-tree-encoding\n",
        }
        for name, content in files.items():
            (git / name).write_text(content)
        # A check's git ignores what the user's does. Snapshots and the fixer's git go by `ignored`.
        (git / "info/exclude").write_bytes(rules := store.private_ignore_rules + b"\n")
        (git / "info/ignored").write_bytes(b"__pycache__/\n" + rules)
        sandbox.hand_over(git / "HEAD")
