"""What a check did to its copy, which a later step of a CI job would find there."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from gates.runs import CheckRun
from gates.syntax import languages
from gates.wording import printable
from supervisor.copies.copy import ScriptError
from supervisor.copies.fresh import FreshCopy
from supervisor.copies.layer import is_dependency, topmost, within
from supervisor.copies.links import is_real_folder
from supervisor.install.compilers import compilers_caches

_MOST_LEFT = 1000
_FILES_WITH_ANY = "cd tree; git grep -lzIF -f - || test $? = 1"


async def with_rewritten_files(
    run: CheckRun, copy: FreshCopy, by_setup: Collection[str] = ()
) -> CheckRun:
    """`by_setup` are those that `setup` rewrites on the base too."""
    try:
        paths = await copy.rewritten()
        return replace(run, rewrote=tuple(printable(p) for p in paths if p not in by_setup))
    except ScriptError:
        return replace(run, rewrote=None)


async def with_files_left(
    run: CheckRun, copy: FreshCopy, by_setup: Collection[str] = ()
) -> CheckRun:
    try:
        left, folders = await _left_in(copy, by_setup)
    except ScriptError:
        return replace(run, rewrote=None)
    return replace(
        run,
        left=tuple(map(printable, left[:_MOST_LEFT])),
        left_ignored_folders=tuple(map(printable, folders[:_MOST_LEFT])),
    )


async def _left_in(copy: FreshCopy, by_setup: Collection[str]) -> tuple[list[str], list[str]]:
    """The paths that any later check may read, and the ignored folders.

    Hidden files, ignored ones and those in the home are mostly tools' notes, such as `.coverage`.
    They count if they are code, or if the project's code spells their name.
    """
    every = await copy.untracked()
    # A folder that holds only ignored files is as good as ignored, and an empty one is not.
    unignored = set(await copy.untracked("--exclude-standard", "--no-empty-directory"))
    unignored.update(path for path in every if _is_empty_folder(copy.folder / "tree" / path))
    new = [p for p in sorted({*every, *unignored}) if not copy.layer.part_of(f"tree/{p}")]
    visible = [path for path in new if not os.path.basename(path).startswith(".")]
    left = [path for path in visible if path in unignored or languages.can_mutate(path)]
    left += [path for path in await copy.rewritten(in_any_way=True) if path not in by_setup]

    altered, lost = await copy.differences()
    caches = compilers_caches(copy, altered)
    built = [part for part in copy.layer.parts if _is_built_by_setup(copy, part)]
    spoilt = within(lost, built) - within(lost, caches)
    left += [path.removeprefix("tree/") for path in topmost(spoilt)]

    in_the_home = within(altered, ["home"]) - within(altered, ["home/.cache"])
    others = [*(f"tree/{path}" for path in new), *sorted(in_the_home)][:_MOST_LEFT]
    files = [path for path in others if not is_real_folder(copy.folder / path)]
    if not left and await _code_spells_any(copy, set(map(os.path.basename, files))):
        left = [path.removeprefix("tree/") for path in files]
    ignored = (path for path in visible if path not in unignored)
    return left, [path for path in ignored if is_real_folder(copy.folder / "tree" / path)]


def _is_empty_folder(path: Path) -> bool:
    return is_real_folder(path) and next(path.glob("*"), None) is None


def _is_built_by_setup(copy: FreshCopy, part: str) -> bool:
    return part.startswith("tree/") and not is_dependency(copy.layer.parts[part], part)


async def _code_spells_any(copy: FreshCopy, names: Collection[str]) -> bool:
    """As the end of a string."""
    plain = [name for name in names if name.isprintable()]
    endings = [
        before + name + quote for name in plain for quote in "'\"`" for before in (quote, "/")
    ]
    if not endings:
        return False
    found = await copy.script(_FILES_WITH_ANY, stdin="\n".join(endings).encode())
    return any(map(languages.can_mutate, os.fsdecode(found).split("\0")))
