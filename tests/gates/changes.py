"""Changes for the gates' tests, without git."""

import difflib
from dataclasses import replace

from gates.change import FILE_MODE, Entry, FileChange


def file(path, added=("a line",), removed=(), *, was=None, new=False, deleted=False, **more):
    return FileChange(
        None if new else Entry(was or path, FILE_MODE, "1" * 40),
        None if deleted else Entry(path, FILE_MODE, "2" * 40),
        tuple(enumerate(() if deleted else added, 1)),
        tuple(removed),
        **more,
    )


def written(path, old_text, new_text, *, was=None):
    """A file's change, from its two texts."""
    old, new = old_text.splitlines(), new_text.splitlines()
    steps = [s for s in difflib.SequenceMatcher(None, old, new).get_opcodes() if s[0] != "equal"]
    return replace(
        file(path, was=was, new=not old_text, old_text=old_text, new_text=new_text),
        added=tuple((n + 1, new[n]) for *_, start, end in steps for n in range(start, end)),
        removed=tuple(line for _, start, end, *_ in steps for line in old[start:end]),
    )
