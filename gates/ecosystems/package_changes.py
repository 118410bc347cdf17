"""The packages that a change adds, or asks for in another version."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from gates.change import Change
from gates.default_paths import LOCK_FILES
from gates.globs import matches
from gates.policy import declares_dependencies, is_lock_file

UNKNOWN = "(packages that could not be read)"
_EXACT = re.compile(r"===?\s*[\w.!+-]+|[=v]?\d+\.\d+\.\d+([-+][\w.+-]+)?")
_CLAUSE = re.compile(r"[<>=!~^]*\s*[\w.*+-]+")


@dataclass(frozen=True)
class PackageChange:
    """One such package, and the file that names it."""

    path: str
    name: str
    old: str | None  # None for a new package, or one that now comes from another place.
    new: str

    @property
    def is_new(self) -> bool:
        return self.old is None


def changed_packages(change: Change) -> list[PackageChange]:
    """New packages come first. A declaration that was not read counts as one, named `UNKNOWN`."""
    files = [file for file in change if file.new and declares_dependencies(file.path)]
    unread = [PackageChange(file.path, UNKNOWN, None, "") for file in files if file.too_large]
    texts = {
        file.path: (file.old_text if file.old else None, file.new_text)
        for file in files
        if not file.too_large
    }
    return unread + package_changes(texts)


def dropped_packages(change: Change) -> list[str]:
    """Those that a declaration no longer names. They are the new ones of the change undone."""
    undone = tuple(
        replace(file, old=file.new, new=file.old, old_text=file.new_text, new_text=file.old_text)
        for file in change
        if not is_lock_file(file)
    )
    gone = {each.name for each in changed_packages(undone) if each.is_new and each.name != UNKNOWN}
    return sorted(gone - {each.name for each in changed_packages(change)})


def limits_lifted(path: str, old: str | None, new: str | None) -> set[str]:
    """The packages that `old` held below some version, and of which `new` may allow a later one.

    An installer keeps the version that it finds, where a fresh install would take that later one.
    """
    from gates.ecosystems.declarations import versions_in  # Slow to import.

    before, after = versions_in(path, old) or {}, versions_in(path, new) or {}
    lifted = set()
    for package, versions in before.items():
        wanted = after.get(package, {""})
        is_pinned = all(map(_EXACT.fullmatch, wanted))
        if not (is_pinned or _upper_limits(versions) <= _upper_limits(wanted)):
            lifted.add(package[0])
    return lifted


def _upper_limits(versions: set[str]) -> set[str]:
    clauses = (clause.replace(" ", "") for each in versions for clause in _CLAUSE.findall(each))
    return {clause for clause in clauses if clause[0] != ">" and re.search(r"\d", clause)}


def package_changes(files: Mapping[str, tuple[str | None, str | None]]) -> list[PackageChange]:
    """The packages added or changed by `files`: each changed path, with its old and new text.

    A package that both a declaration and its lock file name is listed once, with its locked
    version. A declaration that cannot be read counts as one new package, named `UNKNOWN`.
    """
    changes: dict[tuple[str, str], PackageChange] = {}
    for path in sorted(files, key=lambda path: matches(path, LOCK_FILES)):
        old, new = files[path]
        if new is not None and declares_dependencies(path):
            for change in _changes_in(path, old, new):
                key = (path if change.name == UNKNOWN else posixpath.dirname(path), change.name)
                if change.is_new or key not in changes or not changes[key].is_new:
                    changes[key] = change
    return sorted(changes.values(), key=lambda change: (not change.is_new, change.name))


def _changes_in(path: str, old: str | None, new: str) -> Iterator[PackageChange]:
    from gates.ecosystems.declarations import versions_in  # Slow to import.

    before, after = versions_in(path, old), versions_in(path, new)
    if before is None or after is None:
        yield PackageChange(path, UNKNOWN, None, "")
        return
    for (name, source), versions in after.items():
        known = before.get((name, source))
        if known is None or not versions <= known:
            wanted = ", ".join(sorted(versions)) + (f" from {source}" if source else "")
            had = None if known is None else ", ".join(sorted(known))
            yield PackageChange(path, name, had, wanted.strip())
