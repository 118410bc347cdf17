"""Carries out the proof's plan."""

from dataclasses import dataclass, replace

from gates import default_paths, proof
from gates.change import Change, Edits, edits_of
from gates.evidence import CheckRun, Proof
from gates.globs import matches
from gates.policy import Policy
from supervisor.checks.mentions import find_strays
from supervisor.checks.runner import Checks, Subject
from supervisor.checks.ticket import Ticket, results
from supervisor.trees.store import Revision


@dataclass(frozen=True)
class Trial:
    """The checks on a change and on its mixed trees. Those are queued behind, so they overlap."""

    checks: Checks
    plan: proof.Plan
    on_change: list[Ticket]
    new_tests_on_base: list[Ticket]
    old_tests_on_change: list[Ticket]
    old_tests_in_new_harness: list[Ticket]
    old_harness_on_change: list[Ticket]

    @classmethod
    async def start(
        cls, checks: Checks, revision: Revision, change: Change, policy: Policy, first: str = ""
    ) -> "Trial":
        """`first` is the check that someone is waiting for."""
        subject = Subject(revision, _edits_dependencies(edits_of(change)))
        checks.request(subject, [first] if first else None)
        strays, helpers = await find_strays(checks.store, checks.base, change, policy)
        plan = proof.plan(change, policy, checks.store.empty_blob, strays, helpers)
        mixed = [
            None if edits is None else await _subject(checks, edits)
            for edits in (
                plan.new_tests_on_base,
                plan.old_tests_on_change,
                plan.old_tests_in_new_harness,
                plan.old_harness_on_change,
            )
        ]
        checks.abandon_all_but([each.revision.tree for each in (subject, *mixed) if each])
        on_change = checks.request(subject)
        return cls(checks, plan, on_change, *(checks.request(m) if m else [] for m in mixed))

    async def prove(self, baseline: list[CheckRun], *, tests_are_due: bool) -> Proof:
        """For a change whose checks are green."""
        on_change = await results(self.on_change)
        red_before = [run.command for run in baseline if not run.green]
        again = self.checks.request(Subject(self.checks.base), red_before, attempt=2)
        _limit_hangs([*self.new_tests_on_base, *again], [*baseline, *on_change])
        found = replace(
            self.plan.blank,
            baseline=baseline,
            baseline_again=await results(again),
            new_tests_on_base=await results(self.new_tests_on_base),
            old_tests_on_change=await results(self.old_tests_on_change) or on_change,
            old_tests_in_new_harness=await results(self.old_tests_in_new_harness),
            old_harness_on_change=await results(self.old_harness_on_change),
        )
        fails_anyway = tests_are_due and found.tests
        if found.sources and not proof.bites(found) and not fails_anyway:
            emptied = self.checks.request(await _subject(self.checks, self.plan.sources_emptied))
            _limit_hangs(emptied, on_change)
            found.sources_emptied = await results(emptied)
        return found


def _limit_hangs(tickets: list[Ticket], earlier: list[CheckRun]) -> None:
    for ticket in tickets:
        ticket.patience.set(proof.hang_seconds(ticket.command, earlier))


async def _subject(checks: Checks, edits: Edits) -> Subject:
    return Subject(await checks.store.compose(checks.base, edits), _edits_dependencies(edits))


def _edits_dependencies(edits: Edits) -> bool:
    return any(matches(path, default_paths.DEPENDENCY_DECLARATIONS) for path in edits)
