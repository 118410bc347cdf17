"""The guards: what the diff alone rules out."""

from collections.abc import Collection
from dataclasses import dataclass, field

from gates import blind_spots
from gates.change import Change, FileChange
from gates.evidence import Reason
from gates.policy import Policy, counted_lines, is_binary, is_lock_file
from gates.secrets import Masker
from gates.wording import code, listing


@dataclass
class Guarded:
    failures: list[Reason] = field(default_factory=list)
    doubts: list[Reason] = field(default_factory=list)


def to_put_back(work: Change, policy: Policy, masker: Masker) -> tuple[set[str], list[Reason]]:
    """The paths of the fixer's own work that may not be committed, and why."""
    paths: set[str] = set()
    reasons = []
    for files, fault in (
        (_protected(work, policy), "A protected path may not be edited"),
        (_with_secrets(work, masker), "A secret may not be added"),
        ([file for file in work if file.too_large], "The change has too many files or bytes"),
    ):
        if files:
            paths.update(path for file in files for path in file.paths)
            reasons.append(Reason("guards", f"{fault}, so this was put back: {_named(files)}."))
    return paths, reasons


def guard(change: Change, policy: Policy, masker: Masker) -> Guarded:
    """Judge a change that is already committed."""
    failures = []
    if not change:
        failures.append("There is no change.")
    if too_large := [file for file in change if file.too_large]:
        failures.append(f"The change has too many files or bytes: {_named(too_large)}.")
    if (lines := size(change)) > policy.max_diff_lines:
        failures.append(
            f"The change has {lines:,} lines, and `max_diff_lines` is {policy.max_diff_lines:,}."
        )
    if lost := [file.paths[0] for file in change if _loses_a_test(file, policy)]:
        failures.append(f"A test file is deleted or moved out of `test_paths`: {listing(lost)}.")
    if with_secrets := _with_secrets(change, masker):
        failures.append(f"A secret is added: {_named(with_secrets)}.")
    doubts = [] if failures else blind_spots.find(change, policy)
    if protected := _protected(change, policy):
        doubts.insert(0, Reason("guards", f"A protected path is edited: {_named(protected)}."))
    return Guarded([Reason("guards", text) for text in failures], doubts)


def size(change: Change) -> int:
    return sum(map(counted_lines, change))


def readable_diff(change: Change) -> str:
    """The diff for a model: all that counts towards its size, and the names of the rest."""
    return "".join(
        f"{code(file.path)} changed; a binary or lock file's content is not shown.\n"
        if is_binary(file) or is_lock_file(file)
        else file.patch
        for file in change
    )


def _protected(change: Change, policy: Policy) -> list[FileChange]:
    return [file for file in change if any(map(policy.is_protected, file.paths))]


def _with_secrets(change: Change, masker: Masker) -> list[FileChange]:
    # One that only moves was there before.
    old = masker.find("\n".join(line for file in change for line in (*file.removed, *_old(file))))
    return [
        file
        for file in change
        if masker.find("\n".join([file.path, *(line for _, line in file.added)])) - old
    ]


def _old(file: FileChange) -> tuple[str, ...]:
    return (file.old.path,) if file.old else ()


def _loses_a_test(file: FileChange, policy: Policy) -> bool:
    was_test = file.old is not None and policy.kind(file.old.path) == "test"
    return was_test and (file.new is None or policy.kind(file.new.path) != "test")


def _named(files: Collection[FileChange]) -> str:
    return listing([path for file in files for path in file.paths])
