"""The proof's plan, which trees to check, and the reading of what happened on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gates.change import FILE_MODE, LINK_MODE, SUBMODULE_MODE, Change, Edits, edits_of
from gates.evidence import CheckRun, Proof
from gates.policy import Kind, Policy
from gates.wording import printable


@dataclass(frozen=True)
class Plan:
    """Each tree of the proof, as edits to the base."""

    blank: Proof  # What the change holds, with no run filled in yet.
    new_tests_on_base: Edits
    old_tests_on_change: Edits
    # Without this run, a new test could fail on the base and be switched off on the change.
    old_harness_on_change: Edits
    sources_emptied: Edits


def plan(change: Change, policy: Policy, empty_blob: str) -> Plan:
    edits = edits_of(change)
    kinds = {path: policy.kind(path) for path in edits}
    for path, entry in edits.items():
        if kinds[path] == "docs" and entry and entry.mode != FILE_MODE:
            kinds[path] = "source"  # A link or a program, whatever its name.

    def only(*wanted: Kind) -> Edits:
        return {path: entry for path, entry in edits.items() if kinds[path] in wanted}

    def names(kind: Kind) -> tuple[str, ...]:
        return tuple(map(printable, sorted(only(kind))))

    emptied: Edits = {
        path: replace(entry, blob=empty_blob, mode=entry.mode.replace(LINK_MODE, FILE_MODE))
        for path, entry in only("source").items()
        if entry and entry.mode != SUBMODULE_MODE
    }
    return Plan(
        blank=Proof(
            tests=names("test"),
            harness=names("harness"),
            sources=names("source"),
            docs_only=set(kinds.values()) == {"docs"},
            edits_old_tests=any(f.old and kinds[f.old.path] == "test" for f in change),
        ),
        new_tests_on_base=only("test"),
        old_tests_on_change=only("source", "docs"),
        old_harness_on_change=only("source", "docs", "test"),
        sources_emptied=edits | emptied,
    )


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
    mended = red_before & _green(proof.old_tests_on_change)
    return [
        *(r for r in proof.new_tests_on_base if r.command in green_before and failed_by_itself(r)),
        *(r for r in proof.baseline_again if r.command in mended and failed_by_itself(r)),
    ]


def _green(runs: Sequence[CheckRun]) -> set[str]:
    return {run.command for run in runs if run.green}
