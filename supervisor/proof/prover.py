"""Carries out the proof of a change: plans it, and makes the runs that the plan calls for."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import trio

from gates import blind_spots, default_paths
from gates.change import Change, edits_of
from gates.evidence import CheckRun, Reason
from gates.globs import matches
from gates.languages.syntax import Mutant
from gates.policy import Policy
from gates.proof import assessment, mutation, proving_tests
from gates.proof.assessment import Demand
from gates.proof.kinds import classify
from gates.proof.observations import Observed, Proof
from gates.proof.plan import Plan, make_plan, within_reading_limit
from gates.proof.trees import Tree, TreeEdits
from supervisor.checks.request import CheckRequest, CheckTarget
from supervisor.checks.scheduler import Scheduler, results
from supervisor.later import Later
from supervisor.proof.confirmation import MOST_TESTS_CHOSEN, Confirmation
from supervisor.proof.name_search import find_unlisted_tests
from supervisor.proof.runs import ProofRuns
from supervisor.proof.second_looks import look_into_old_tests, look_into_red_check
from supervisor.threads import in_thread
from supervisor.trees.store import Revision, Store


@dataclass(frozen=True)
class PlannedChange:
    """A change against the base, with its proof's plan and each of the trees in the store."""

    change: Change
    plan: Plan
    targets: dict[Tree, CheckTarget]


class Prover:
    """Proves changes against one base. It keeps the plan and the proof of the latest tree."""

    def __init__(
        self,
        scheduler: Scheduler[Any],
        store: Store,
        base: Revision,
        baseline: Later[list[CheckRun]],
        checks: Sequence[str],
        policy: Policy,
    ) -> None:
        self._scheduler = scheduler
        self._store = store
        self._base = base
        self._baseline = baseline
        self._checks = checks
        self._policy = policy
        self._planned: dict[str, PlannedChange] = {}
        self._proofs: dict[tuple[str, Demand], Proof] = {}

    async def plan(self, revision: Revision) -> PlannedChange:
        if revision.tree not in self._planned:
            change = await self._store.change(self._base.tree, revision.tree)
            unlisted = await find_unlisted_tests(self._store, self._base, change, self._policy)
            readable, _ = within_reading_limit(change)
            kinds = await in_thread(classify, readable, self._policy, *unlisted)
            plan = await in_thread(make_plan, readable, kinds)
            targets = {
                Tree.BASE: CheckTarget(self._base, Tree.BASE.label),
                Tree.CHANGE: _as_target(revision, change),
            }
            for tree in plan.always_run:
                targets[tree] = await self._compose(plan.trees[tree], tree.label)
            self._planned = {revision.tree: PlannedChange(change, plan, targets)}
        return self._planned[revision.tree]

    async def check(self, revision: Revision, commands: Sequence[str]) -> list[CheckRun]:
        """Run `commands` on the change. The rest of what its proof needs is started ahead."""
        target = _as_target(revision, await self._store.change(self._base.tree, revision.tree))
        needed = [self._scheduler.submit(CheckRequest(target, command)) for command in commands]
        targets = (await self.plan(revision)).targets
        self._scheduler.cancel_all_but([each.revision.tree for each in targets.values()])
        # On the old code, a check that names its tests runs only a few, not yet known.
        nameless = [run.command for run in self._baseline.if_ready() or () if not run.results]
        ahead = {Tree.BASE: [], Tree.NEW_TESTS_ON_BASE: nameless}
        for tree, each in targets.items():
            for command in ahead.get(tree, self._checks):
                self._scheduler.submit(CheckRequest(each, command), ahead=True)
        runs = await results(needed)
        if not all(run.green for run in runs):
            self._scheduler.cancel_all_but([self._base.tree, revision.tree])
        return runs

    async def prove(self, revision: Revision, demand: Demand) -> Proof:
        """Every run that the assessment needs. It stops as soon as a check has failed."""
        if (key := (revision.tree, demand)) not in self._proofs:
            self._proofs = {key: await self._prove(revision, demand)}
        return self._proofs[key]

    def cancel(self) -> None:
        """Stop what is still running for any change."""
        self._scheduler.cancel_all_but([self._base.tree])

    async def _prove(self, revision: Revision, demand: Demand) -> Proof:
        on_change = await self.check(revision, self._checks)
        planned = await self.plan(revision)
        plan, runs = planned.plan, ProofRuns(self._scheduler, planned.targets)
        pairs = zip(await self._baseline.get(), on_change, strict=True)
        checks = [Observed(new.command, {Tree.BASE: old, Tree.CHANGE: new}) for old, new in pairs]
        proof = Proof(plan, checks)
        for check in checks:
            await look_into_red_check(check, plan, runs)
        if not assessment.goes_on(proof):
            return proof

        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._run_old_tests, proof, runs)
            change, unread = within_reading_limit(planned.change)
            proof.blind_spots = unread or await in_thread(_blind_spots, change, proof)
            await _run_on_old_code(proof, runs)
            await self._confirm(proof, change, runs)
        if assessment.needs_emptied_sources(proof, demand):
            emptied = Tree.SOURCES_EMPTIED
            planned.targets[emptied] = await self._compose(plan.trees[emptied], emptied.label)
            await runs.run(proof.green_checks, [emptied])
        return proof

    async def _run_old_tests(self, proof: Proof, runs: ProofRuns) -> None:
        trees = [tree for tree in proof.plan.always_run if tree is not Tree.NEW_TESTS_ON_BASE]
        await runs.run(proof.green_checks, trees)
        for check in proof.green_checks:
            self._keep_rewrites_that_matter(check)
            await look_into_old_tests(check, proof.plan, runs)

    async def _confirm(self, proof: Proof, change: Change, runs: ProofRuns) -> None:
        confirmation = Confirmation(proof, runs)
        async with trio.open_nursery() as nursery:
            for check in proof.green_checks:
                nursery.start_soon(confirmation.repeat, check)
        if repeated := assessment.repeated_tests(proof):
            mutants = await in_thread(mutation.choose_mutants, change, proof.plan)
            await confirmation.try_mutants(
                mutants, repeated, functools.partial(self._mutate, change)
            )
        proof.added_seconds = confirmation.elapsed

    async def _mutate(self, change: Change, mutant: Mutant) -> CheckTarget:
        label = f"the change, with {mutant.path}:{mutant.line} broken ({mutant.how})"
        return await self._compose(mutation.edits_for(mutant, change), label)

    async def _compose(self, edits: TreeEdits, label: str) -> CheckTarget:
        revision = await self._store.compose(self._base, edits)
        return CheckTarget(revision, label, _edits_dependencies(edits))

    def _keep_rewrites_that_matter(self, check: Observed) -> None:
        """A check may rewrite a lock file or a page of docs, but not what it tests."""
        run = check.runs[Tree.CHANGE]
        if run.rewrote:
            kept = (path for path in run.rewrote if self._policy.kind(path) in ("source", "test"))
            check.runs[Tree.CHANGE] = replace(run, rewrote=tuple(kept))


async def _run_on_old_code(proof: Proof, runs: ProofRuns) -> None:
    """The likely tests first. A whole check runs there only if none of those fails."""
    plan, trees = proof.plan, [Tree.NEW_TESTS_ON_BASE]

    async def run(check: Observed) -> None:
        if 0 < len(likely := proving_tests.likely_to_prove(check, plan)) <= MOST_TESTS_CHOSEN:
            await runs.run([check], trees, likely)
            if proving_tests.candidates(check, plan):
                return
            # It is kept as a repeat, or the whole run would be a second chance for a flaky test.
            check.repeats[plan.old_code] = [check.runs[plan.old_code]]
        await runs.run([check], trees)

    async with trio.open_nursery() as nursery:
        for check in proof.green_checks if plan.old_code in trees else ():
            nursery.start_soon(run, check)


def _as_target(revision: Revision, change: Change) -> CheckTarget:
    return CheckTarget(revision, Tree.CHANGE.label, _edits_dependencies(edits_of(change)))


def _edits_dependencies(edits: TreeEdits) -> bool:
    return any(matches(path, default_paths.DEPENDENCY_DECLARATIONS) for path in edits)


def _blind_spots(change: Change, proof: Proof) -> list[Reason]:
    testing = [check for check in proof.checks if not proving_tests.is_lint(check)]
    are_named = bool(testing) and all(check.runs[Tree.CHANGE].results for check in testing)
    kinds = {path: each.kind for path, each in proof.plan.kinds.items()}
    kinds |= dict.fromkeys(proof.plan.product, "source")
    return blind_spots.find(change, kinds, tests_are_named=are_named)
