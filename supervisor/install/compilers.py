"""Lets the later runs of a tree, and its mutants, start from what Cargo or Go compiled for it.

A proof makes many short runs, and each would otherwise compile the same code again. No other tree
gets that code. Both tools notice a changed or removed source by themselves, which can't be said of
the project's bytecode or of most other build output.
"""

import os
import re
from collections.abc import Collection, Iterable

from supervisor.copies.delta import RecentDeltas
from supervisor.copies.fresh import FreshCopy
from supervisor.copies.layer import within
from supervisor.copies.links import is_real_folder
from supervisor.scratch import Scratch

GO_CACHE = "home/.cache/go-build"
_CARGO_MARK = ".rustc_info.json"
# Go's cache holds the results of tests too, which no repeat may be answered from.
_EXPIRE_GO_TESTS = f"cd {GO_CACHE}; rm -rf testexpire.txt; date +%s%N >testexpire.txt"
_NAME = re.compile(rb"""(?m)^\s*name\s*=\s*["']([\w-]+)""")
_MOST_KEPT = 6


def compilers_caches(copy: FreshCopy, written: Iterable[str]) -> list[str]:
    """The places in `copy` where Go or Cargo keeps what it compiled, once `written` was.

    In Cargo's folder, all but its marks and its profiles, such as debug/, is what tests left.
    """
    caches, paths = [GO_CACHE], (*copy.listed_with_name(_CARGO_MARK), *written)
    for target in {os.path.dirname(path) for path in paths if path.endswith(f"/{_CARGO_MARK}")}:
        folder = copy.folder / target
        marks = (*folder.glob("*/.fingerprint"), *folder.glob("*/*/.fingerprint"))
        profiles = {str(mark.parent.relative_to(copy.folder)) for mark in marks}
        caches += [path for path in profiles if not path.startswith(f"{target}/tmp/")]
        caches += [f"{target}/{_CARGO_MARK}", f"{target}/CACHEDIR.TAG"]
    return caches


async def cargos_own_output(copy: FreshCopy, written: Collection[str]) -> set[str]:
    """Those of `written` that Cargo leaves in place when their source is gone.

    They are the project's programs, and what its own build scripts made.
    """
    profiles = [path for path in compilers_caches(copy, written) if path != GO_CACHE]
    if not (inside := within(written, profiles)):
        return set()
    manifests = [path.removeprefix("tree/") for path in copy.listed_with_name("Cargo.toml")]
    texts = (await copy.store.read(copy.base.commit, manifests)).values()
    names = "|".join(re.escape(name.decode()) for text in texts for name in _NAME.findall(text))
    own = re.compile(rf"examples/.+|(build|\.fingerprint)/({names})-[0-9a-f]+(/.+)?|[^./][^/]*")
    return {
        path
        for path in inside
        for profile in profiles
        if own.fullmatch(below := path.removeprefix(f"{profile}/"))
        if "/" in below or not is_real_folder(copy.folder / path)
    }


class CompiledCode:
    """What each check has compiled on each of the latest few trees."""

    def __init__(self, scratch: Scratch) -> None:
        # By the tree, the command and the count of files, which grows as more tests are compiled.
        self._deltas = RecentDeltas[tuple[str, str, int]](scratch, _MOST_KEPT)

    async def lend(self, copy: FreshCopy, tree: str, command: str) -> None:
        """`copy` holds `tree`, or a mutant of it."""
        if key := self._fullest(tree, command):
            with self._deltas.using(key) as delta:
                await delta.apply(copy, await copy.paths_differing(tree, copy.revision))
        if is_real_folder(copy.folder / GO_CACHE):
            await copy.script(_EXPIRE_GO_TESTS)

    async def keep(self, copy: FreshCopy, command: str) -> None:
        """Once `command` has run to its end on `copy`."""
        if not (copy.listed_with_name("Cargo.toml") or copy.listed_with_name("go.mod")):
            return
        altered, missing = await copy.differences()
        caches = compilers_caches(copy, altered)
        written, tree = within(altered, caches), copy.revision.tree
        _, _, count = self._fullest(tree, command) or ("", "", 0)
        if len(written) > count:
            removed = within(missing - altered, caches)
            await self._deltas.save((tree, command, len(written)), copy, written, removed)

    def _fullest(self, tree: str, command: str) -> tuple[str, str, int] | None:
        return max((key for key in self._deltas if key[:2] == (tree, command)), default=None)
