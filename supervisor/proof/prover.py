"""Carries out the proof's plan."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from gates import default_paths, proof
from gates.change import Change, Edits, edits_of
from gates.evidence import CheckRun, Proof
from gates.globs import matches
from gates.policy import Policy
from supervisor.checks.request import CheckRequest, CheckTarget
from supervisor.checks.scheduler import PendingCheck, Scheduler, results
from supervisor.proof.unlisted_tests import find_strays
from supervisor.trees.store import Revision, Store


@dataclass(frozen=True)
class Prover:
    """Starts the runs that a change's proof needs."""

    scheduler: Scheduler[Any]
    store: Store
    base: Revision
    checks: Sequence[str]
    policy: Policy

    async def start(self, revision: Revision, change: Change, first: str = "") -> "ProofRuns":
        """`first` is the one check that someone is waiting for. The rest start ahead."""
        target = CheckTarget(revision, "the change", _edits_dependencies(edits_of(change)))
        self.submit(target, [first] if first else self.checks)
        strays, helpers = await find_strays(self.store, self.base, change, self.policy)
        plan = proof.plan(change, self.policy, self.store.empty_blob, strays, helpers)
        mixed = {
            name: await self.target(edits, name.replace("_", " "))
            for name, edits in vars(plan).items()
            if edits is not None and name not in ("blank", "sources_emptied")
        }
        targets = [target, *mixed.values()]
        self.scheduler.cancel_all_but([self.base.tree, *(t.revision.tree for t in targets)])
        for each in targets:
            self.submit(each, self.checks, ahead=True)
        return ProofRuns(self, plan, target, mixed)

    def cancel(self) -> None:
        self.scheduler.cancel_all_but([self.base.tree])

    def submit(
        self, target: CheckTarget, commands: Sequence[str], attempt: int = 1, ahead: bool = False
    ) -> list[PendingCheck]:
        requests = (CheckRequest(target, command, attempt) for command in commands)
        return [self.scheduler.submit(request, ahead=ahead) for request in requests]

    async def target(self, edits: Edits, label: str) -> CheckTarget:
        revision = await self.store.compose(self.base, edits)
        return CheckTarget(revision, label, _edits_dependencies(edits))


@dataclass(frozen=True)
class ProofRuns:
    """The checks on a change and on its mixed trees."""

    prover: Prover
    plan: proof.Plan
    change: CheckTarget
    mixed: dict[str, CheckTarget]

    async def result_on_change(self, command: str) -> CheckRun:
        (run,) = await results(self.prover.submit(self.change, [command]))
        if not run.green:
            self.prover.scheduler.cancel_all_but([self.prover.base.tree, self.change.revision.tree])
        return run

    async def on_change(self) -> list[CheckRun]:
        return await results(self.prover.submit(self.change, self.prover.checks))

    async def prove(self, baseline: list[CheckRun], *, tests_are_due: bool) -> Proof:
        """For a change whose checks are green."""
        prover, on_change = self.prover, await self.on_change()
        pending = {name: prover.submit(each, prover.checks) for name, each in self.mixed.items()}
        red_before = [run.command for run in baseline if not run.green]
        base = CheckTarget(prover.base, "the base")
        pending["baseline_again"] = again = prover.submit(base, red_before, attempt=2)
        _limit_hangs([*pending.get("new_tests_on_base", ()), *again], [*baseline, *on_change])
        found = replace(self.plan.blank, baseline=baseline, old_tests_on_change=on_change)
        vars(found).update({name: await results(checks) for name, checks in pending.items()})
        fails_anyway = tests_are_due and found.tests
        if found.sources and not proof.bites(found) and not fails_anyway:
            target = await prover.target(self.plan.sources_emptied, "sources emptied")
            _limit_hangs(emptied := prover.submit(target, prover.checks), on_change)
            found.sources_emptied = await results(emptied)
        return found


def _limit_hangs(checks: list[PendingCheck], earlier: list[CheckRun]) -> None:
    for check in checks:
        check.stop_after(proof.hang_seconds(check.request.command, earlier))


def _edits_dependencies(edits: Edits) -> bool:
    return any(matches(path, default_paths.DEPENDENCY_DECLARATIONS) for path in edits)
