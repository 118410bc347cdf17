"""Runs the steps of an install, and sees what each reads."""

import contextlib
import functools
import hashlib
import os
import re
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gates import default_paths
from gates.globs import matches
from gates.results import Results, Selection
from sandbox import Mount
from supervisor.copies.copy import Copy
from supervisor.copies.inventory import Inventory, paths_in, take_inventory
from supervisor.copies.layer import topmost
from supervisor.copies.opens import watch_opens
from supervisor.git.blobs import read_files
from supervisor.git.command import Git
from supervisor.git.store import Revision, Store
from supervisor.install.setup_git import throw_away_git
from supervisor.install.steps import Contents, GitRead, Inputs, Step
from supervisor.jail_paths import OBJECTS
from supervisor.machine.commands import CommandResult, Commands
from supervisor.network.networks import Network
from supervisor.results.collector import Collector
from supervisor.scratch import Scratch, jail_folder

# Scripts and manifests are few, small and near the root. The rest is what a build compiles.
_MOST_FILES_FOR_WORDS = 100
_MOST_BYTES_FOR_WORDS = 128 * 1024
# To read an older one passes for reading files, which only makes a step run again more often.
_MOST_COMMITS = 20_000
LISTS_ONLY = Selection(lists_only=True)


async def contents_of(store: Store, revision: Revision) -> Contents:
    files = (store.folder.path / name for name in ("packed-refs", "shallow"))
    refs = hashlib.sha256(b"\0".join(file.read_bytes() for file in files if file.exists()))
    entries = await store.git.fields("ls-tree", "-rtz", revision.tree)
    return Contents(revision.commit, refs.hexdigest(), frozenset(entries))


@dataclass(frozen=True)
class StepRun:
    """How a step ended, what it read, and the copy's files before and after it."""

    result: CommandResult
    tests: Results  # Those that a listing named.
    inputs: Inputs
    before: Inventory
    after: Inventory

    @functools.cached_property
    def written(self) -> set[str]:
        return paths_in(self.after - self.before)

    @functools.cached_property
    def lost(self) -> set[str]:
        """The paths that are no longer as they were."""
        return paths_in(self.before - self.after)

    @property
    def created(self) -> list[str]:
        """The topmost of those that were not there before."""
        return topmost(self.written - self.lost)


@dataclass(frozen=True)
class StepRunner:
    """What it takes to run steps on any copy."""

    commands: Commands
    collector: Collector
    scratch: Scratch
    tell: Callable[[str], None]  # It hears what is running.

    @contextlib.asynccontextmanager
    async def on(
        self, copy: Copy, contents: Contents, *, watches_git: bool
    ) -> AsyncIterator["WatchedCopy"]:
        """For a copy that holds `contents`. Git can be watched only on a commit of the user's."""
        async with throw_away_git(copy.command_mounts(), self.scratch) as mounts:
            if not watches_git:
                yield WatchedCopy(self, copy, contents, mounts, {})
                return
            git = next(mount.source for mount in mounts if mount.target.name == ".git")
            objects = _links_to_the_packs(copy.store, self.scratch)
            await _pack_history(copy.store, contents, jail_folder(git / "objects/pack"))
            files: dict[str, GitRead] = {str(git / "index"): "names"}
            files[str(git / "packed-refs")] = "history"
            files.update({str(pack): "history" for pack in git.glob("objects/pack/*.pack")})
            files.update({str(pack): "contents" for pack in objects.glob("pack/*.pack")})
            ours = [Mount(objects, OBJECTS) if each.target == OBJECTS else each for each in mounts]
            yield WatchedCopy(self, copy, contents, ours, files)


@dataclass(frozen=True)
class WatchedCopy:
    """A copy on which one step runs after another. They share a .git that they may write."""

    runner: StepRunner
    copy: Copy
    contents: Contents
    mounts: Sequence[Mount]
    git_files: Mapping[str, GitRead]  # What it means if git opens each.

    async def run(self, step: Step, network: Network, label: str) -> StepRun:
        """`label` names the tree in the log."""
        runner, command, folder = self.runner, step.command, self.copy.folder
        runner.tell(f"Setting up {label}: {command}")
        tree, paths = str(folder / "tree"), self.contents.paths
        tracked = {tree: ""} | {f"{tree}/{path}": path for path in paths}
        before, tests = await take_inventory(folder), Results()
        async with watch_opens([*tracked, *self.git_files]) as seen:
            if step.is_a_listing:
                result, tests = await runner.collector.run(
                    command, folder, self.mounts, network, selection=LISTS_ONLY, tree=label
                )
            else:
                result = await runner.commands.run(command, self.mounts, network, tree=label)
        read = {tracked[path] for path in seen if path in tracked}
        after, folders = await take_inventory(folder), {"", *map(os.path.dirname, paths)}
        # A file that is moved or hard-linked is not opened, but it gets a new change time.
        moved = (tracked.get(f"{folder}/{path}", "") for path in paths_in(before - after))
        opened = frozenset(read.union(moved) - folders)
        inputs = Inputs(
            opened=opened,
            listed=frozenset(read & folders),
            through_git=frozenset(self.git_files[path] for path in seen & self.git_files.keys()),
            words=await words_in([command], opened, self.copy.store.git, self.contents.commit),
        )
        return StepRun(result, tests, inputs, before, after)


async def words_in(
    commands: Iterable[str], opened: Iterable[str], git: Git, commit: str
) -> frozenset[str]:
    """In `commands`, and in the files that they opened, as those are in `commit`."""
    by_depth = sorted(opened, key=lambda path: (path.count("/"), path))
    chosen = [
        path
        for path in by_depth[:_MOST_FILES_FOR_WORDS]
        if not matches(path, (*default_paths.LOCK_FILES, *default_paths.DOCS))
    ]
    files = await read_files(git, commit, chosen, _MOST_BYTES_FOR_WORDS) if chosen else {}
    texts = (content.decode(errors="replace") for content in files.values())
    return frozenset(re.findall(r"[\w.@+-]+", "\n".join([*commands, *texts])))


def _links_to_the_packs(store: Store, scratch: Scratch) -> Path:
    """A folder of objects that only these commands open. The store's own is in use by others."""
    (packs := scratch.folder("objects") / "pack").mkdir()
    for file in (store.folder.path / "objects/pack").glob("pack-*"):
        (packs / file.name).hardlink_to(file)
    return packs.parent


async def _pack_history(store: Store, contents: Contents, folder: Path) -> None:
    """A pack of the commits, the tags and this commit's folders, with no file in it.

    Git looks in a repository's own packs first, and opens another only for an object that it has
    not found. That tells `git describe`, which many builds run, from `git archive`.
    """
    tips = (contents.commit, "--branches", "--tags")
    options = ("--objects", "--no-object-names", "--filter=tree:0", f"--max-count={_MOST_COMMITS}")
    names = (await store.git.line("rev-list", *options, *tips)).split()
    names.append(await store.git.line("rev-parse", f"{contents.commit}^{{tree}}"))
    described = (entry.partition("\t")[0].split() for entry in contents.entries)
    names += [name for _, kind, name in described if kind == "tree"]
    wanted = "".join(f"{name}\n" for name in names).encode()
    await store.git("pack-objects", "--quiet", "--window=0", folder / "pack", stdin=wanted)
