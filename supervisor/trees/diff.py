"""Reads a change from two trees. No attribute, ignore rule or file name has a say in it."""

import os
import re
from collections import Counter
from dataclasses import replace

from gates.change import SUBMODULE_MODE, Change, Entry, FileChange, folders_of
from supervisor.errors import RunError
from supervisor.trees.git import Git

MAX_FILES = 10_000
MAX_BYTES = 64 * 1024**2  # The old and new content of all changed files.

_DIFF = (
    *("diff-tree", "-r", "--no-abbrev", "--text", "--no-ext-diff", "--no-textconv"),
    "--ignore-submodules=none",
)
_HUNK = re.compile(r"@@ -\S+ \+(\d+)")

Pair = tuple[Entry | None, Entry | None]


async def changed_entries(
    git: Git, old: str, new: str, renames: str = "--no-renames"
) -> list[Pair]:
    fields = iter(await git.fields(*_DIFF, renames, "-z", old, new))
    pairs: list[Pair] = []
    for summary in fields:
        old_mode, new_mode, old_blob, new_blob, status = summary[1:].split()
        old_path = next(fields)
        new_path = next(fields) if status.startswith("R") else old_path
        pairs.append(
            (
                None if status == "A" else Entry(old_path, old_mode, old_blob),
                None if status == "D" else Entry(new_path, new_mode, new_blob),
            )
        )
    return pairs


async def read_change(git: Git, old: str, new: str) -> Change:
    files = [FileChange(*pair) for pair in await changed_entries(git, old, new)]
    if too_large := await _too_large(git, files):
        # Nothing is read, so the guards refuse at once.
        return tuple(replace(file, too_large=file.path in too_large) for file in files)
    mode = "--no-renames"
    if any(f.old is None for f in files) and any(f.new is None for f in files):
        mode = "--find-renames"
        files = [FileChange(*pair) for pair in await changed_entries(git, old, new, mode)]
    patch = (await git(*_DIFF, mode, "-p", old, new)).decode(errors="replace") if files else ""
    # Every line of content has a prefix, so only git can start a line this way.
    sections = iter(re.split(r"(?m)^(?=diff --git )", patch)[1:])
    change = tuple(
        _with_lines(file, [next(sections, "") for _ in range(2 if _changes_type(file) else 1)])
        for file in files
    )
    if next(sections, None) is not None or not all(file.patch for file in change):
        raise RunError("git's patch does not match its list of files: please report this.")
    return change


async def _too_large(git: Git, files: list[FileChange]) -> set[str]:
    """The files that take the change past its limits, the largest first."""
    if len(files) > MAX_FILES:
        return _most_crowded([file.path for file in files])
    entries = [e for f in files for e in (f.old, f.new) if e and e.mode != SUBMODULE_MODE]
    if not entries:
        return set()
    request = os.fsencode("".join(f"{entry.blob}\n" for entry in entries))
    reply = await git("cat-file", "--batch-check=%(objectsize)", stdin=request)
    if b"missing" in reply:
        raise RunError("This partial clone lacks files of the change: run `git fetch --refetch`.")
    total, too_large = 0, set()
    sizes = zip(map(int, reply.split()), (entry.path for entry in entries), strict=True)
    for size, path in sorted(sizes):
        total += size
        if total > MAX_BYTES:
            too_large.add(path)
    return too_large


def _most_crowded(paths: list[str]) -> set[str]:
    """The files of the deepest folder that holds most of them, such as an unignored venv."""
    counts = Counter(folder for path in paths for folder in folders_of(path))
    crowded = [folder for folder, count in counts.items() if count > len(paths) / 2]
    culprits = crowded or [folder for folder, _ in counts.most_common(1) if counts[folder] > 1000]
    inside = f"{max(culprits, key=len)}/" if culprits else ""
    return {path for path in paths if path.startswith(inside)}


def _changes_type(file: FileChange) -> bool:
    """Git shows a file that becomes a link, say, as a removal and an addition."""
    return bool(file.old and file.new and file.old.mode[:2] != file.new.mode[:2])


def _with_lines(file: FileChange, sections: list[str]) -> FileChange:
    added, removed = [], []
    for section in sections:
        number = None
        for line in section.split("\n"):
            if hunk := _HUNK.match(line):
                number = int(hunk[1])
            elif number is not None and line[:1] in ("+", "-", " "):
                # Python and JavaScript end a line at a bare CR too.
                parts = line[1:].removesuffix("\r").split("\r")
                if line[0] == "-":
                    removed += parts
                    continue
                if line[0] == "+":
                    added += [(number, part) for part in parts]
                number += 1
    patch = "".join(sections)
    return replace(
        file, added=tuple(added), removed=tuple(removed), patch=patch, has_nul="\0" in patch
    )
