"""The fixer's own copy, and the reading of its work."""

import trio

from gates.change import Edits
from supervisor.trees.copy import COPY, Copy, joined
from supervisor.trees.folders import OBJECTS, SNAPSHOTS, CopyFolder
from supervisor.trees.store import Revision, Store

# An index of its own, so that the fixer's `git diff` keeps showing its work.
_SNAPSHOT_ENV = {
    "GIT_INDEX_FILE": f"{COPY}/git/snapshot-index",
    "GIT_OBJECT_DIRECTORY": str(SNAPSHOTS),
    "GIT_ALTERNATE_OBJECT_DIRECTORIES": str(OBJECTS),
}
# Not `git add`, which stores anew every file that was written in the same second as the index.
# A FIFO hangs git, and a nested repository would hide its files and run its own filters.
_SNAPSHOT = r"""
rm -f git/snapshot-index.lock; cp -p git/index git/snapshot-index
chmod u+rwx tree; cd tree
find . -path ./.git -prune -o \( -name .git -o -type p -o -type s \) -prune -exec rm -rf {} + \
    -o -type d ! -perm -u=rwx -exec chmod u+rwx {} \;
add() {
    git diff-files -z --name-status --ignore-submodules >/tmp/changed &&
    sed -zn '/^D$/{n;p;d};n' /tmp/changed | git update-index -z --force-remove --stdin &&
    { sed -zn '/^D$/{n;d};n;p' /tmp/changed; git ls-files -z --others --exclude-standard "$@"; } |
        git update-index -z --add --replace --stdin
}
add "$@" || { chmod -R u+rwX .; add "$@"; }
git write-tree
"""


class Workspace(Copy):
    """The copy that the fixer edits. It lasts for the whole run."""

    def __init__(self, folder: CopyFolder, store: Store) -> None:
        super().__init__(folder, store)
        # Held by whatever changes or reads the whole tree: a command, a snapshot, a new layer.
        self.lock = trio.Lock()

    @classmethod
    async def open(cls, folder: CopyFolder, store: Store, start: Revision) -> "Workspace":
        workspace = cls(folder, store)
        await workspace.switch(start)
        return workspace

    async def snapshot(self) -> str:
        """The id of the tree as it stands: all that is not ignored, less the layer."""
        # On the command line, these outrank any .gitignore that the fixer writes.
        layer = [f"--exclude=/{_literal(path)}" for path in self.layer.tree_paths]
        tree = await self.script(_SNAPSHOT, *layer, env=_SNAPSHOT_ENV, may_snapshot=True)
        return tree.decode().strip()

    async def drop_large_files(self) -> None:
        """Of those that the fixer wrote: a runaway's output must not cost the rest of the work."""
        await self.script("find tree -type f -size +4M -newer git/index -delete")

    async def put_back(self, originals: Edits) -> None:
        await self.remove(f"tree/{path}" for path, entry in originals.items() if entry is None)
        if names := joined(path for path, entry in originals.items() if entry):
            await self.script("cd tree; xargs -0 git checkout-index --force --", stdin=names)


def _literal(path: str) -> str:
    return "".join(f"\\{c}" if c in "\\*?[ " else c for c in path)
