"""The proof's plan, which trees to check, and the reading of what happened on them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from gates.change import FILE_MODE, LINK_MODE, SUBMODULE_MODE, Change, Edits, edits_of
from gates.evidence import CheckRun, Proof
from gates.harness import shadows_a_module
from gates.policy import Kind, Policy
from gates.wording import printable


@dataclass(frozen=True)
class Plan:
    """Each tree of the proof, as edits to the base. None means that the run is not called for."""

    blank: Proof  # What the change holds, with no run filled in yet.
    new_tests_on_base: Edits | None
    old_tests_on_change: Edits | None
    # The run above undoes the harness too, and so would miss a fault that the harness brings: a
    # new version of a dependency, or a program that a check names.
    old_tests_in_new_harness: Edits | None
    # Without this run, a new test could fail on the base and be switched off on the change.
    old_harness_on_change: Edits | None
    sources_emptied: Edits


def plan(
    change: Change,
    policy: Policy,
    empty_blob: str,
    strays: Collection[str] = (),
    helpers: Collection[str] = (),
) -> Plan:
    """`strays` are test files outside `test_paths`, and `helpers` serve the old tests only."""
    edits = edits_of(change)
    kinds = _kinds(change, policy, strays)
    if any(kind == "source" and path not in helpers for path, kind in kinds.items()):
        kinds |= {path: "harness" for path in helpers if kinds[path] == "source"}

    def only(*wanted: Kind) -> Edits:
        return {path: entry for path, entry in edits.items() if kinds[path] in wanted}

    def names(kind: Kind) -> tuple[str, ...]:
        return tuple(map(printable, sorted(only(kind))))

    emptied: Edits = {
        path: replace(entry, blob=empty_blob, mode=entry.mode.replace(LINK_MODE, FILE_MODE))
        for path, entry in only("source").items()
        if entry and entry.mode != SUBMODULE_MODE
    }
    tests, harness = bool(only("test")), bool(only("harness"))
    by_name = {path: entry for path, entry in edits.items() if policy.kind(path) == "test"}
    all_else = {path: entry for path, entry in edits.items() if path not in by_name}
    old_tests = only("source", "docs")
    # A test must fail for want of the new code, not of the new docs. Without new code, the docs or
    # a file that looks like a fixture are all that can be the fix.
    new_tests = only("test", "docs") if only("source") else by_name
    return Plan(
        blank=Proof(
            tests=names("test"),
            harness=names("harness"),
            sources=names("source"),
            docs_only=set(kinds.values()) == {"docs"},
            edits_old_tests=any(f.old and kinds[f.old.path] == "test" for f in change),
        ),
        new_tests_on_base=new_tests if tests else None,
        old_tests_on_change=old_tests if tests or harness else None,
        old_tests_in_new_harness=all_else if by_name and all_else != old_tests else None,
        old_harness_on_change=only("source", "docs", "test") if tests and harness else None,
        sources_emptied=edits | emptied,
    )


def _kinds(change: Change, policy: Policy, strays: Collection[str]) -> dict[str, Kind]:
    kinds = {path: policy.kind(path) for file in change for path in file.paths}
    for file in change:
        if file.new and file.new.mode != FILE_MODE and kinds[file.path] == "docs":
            kinds[file.path] = "source"  # A link or a program, whatever its name.
        if file.paths[0] in strays:
            kinds |= {path: "test" for path in file.paths if kinds[path] == "source"}
        is_added = file.old is None or file.old.path != file.path
        if is_added and kinds[file.path] == "source" and shadows_a_module(file.path):
            kinds[file.path] = "harness"
    if "source" in kinds.values():
        for file in change:
            if file.old and ">>> " in file.patch:  # The checks may run these as doctests.
                kinds |= {path: "test" for path in file.paths if kinds[path] == "docs"}
    return kinds


def hang_seconds(command: str, earlier: Sequence[CheckRun]) -> float:
    """How long the old code gets. The change's time counts too: a new test may just be slow."""
    return 10 + 3 * max(run.seconds for run in earlier if run.command == command and not run.limit)


def failed_by_itself(run: CheckRun) -> bool:
    """Red because of the code, not because of what the jail or the machine lacked."""
    return not (run.green or run.needs or run.failed_setup or run.limit == "disk")


def bites(proof: Proof) -> list[CheckRun]:
    """The runs on the old code that show a test to fail there."""
    green_before = _green(proof.baseline)
    red_before = {run.command for run in proof.baseline} - green_before
    still_red = {run.command for run in proof.old_tests if not run.green}
    mended = (red_before & _green(proof.old_tests_on_change)) - still_red
    return [
        *(r for r in proof.new_tests_on_base if r.command in green_before and failed_by_itself(r)),
        *(r for r in proof.baseline_again if r.command in mended and failed_by_itself(r)),
    ]


def _green(runs: Sequence[CheckRun]) -> set[str]:
    return {run.command for run in runs if run.green}
