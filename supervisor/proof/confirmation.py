"""Confirms a proof by repeating its tests, and by running them on mutants of the change."""

from collections.abc import Awaitable, Callable, Sequence

import trio

from gates.languages.syntax import Mutant
from gates.proof import proving_tests
from gates.proof.mutation import read_mutants, second_tries
from gates.proof.observations import MutantRun, Observed, Proof
from gates.proof.proving_tests import ProvingTest
from gates.proof.trees import Tree
from gates.results import NamedResult
from supervisor.checks.request import CheckTarget
from supervisor.proof.runs import ProofRuns

# Repeats and mutants together get this long, or half of the checks' time if that is more.
_LEAST_SECONDS = 10
_REPEATS_SHARE = 0.6
_MUTANTS_SHARE = 0.95
# A wrong "proven" is worse than a wait, so the repeats on each tree may always take this long.
_LEAST_SECONDS_TO_REPEAT = 15
# Until a mutant is caught, the verdict is at stake, so they get this many times as long.
_OVERTIME = 6
MOST_TESTS_CHOSEN = 500


class Confirmation:
    """The added runs of one proof, and the time that they share."""

    def __init__(self, proof: Proof, runs: ProofRuns) -> None:
        self._proof = proof
        self._runs = runs
        self._began = trio.current_time()
        suite_seconds = sum(check.runs[Tree.CHANGE].seconds for check in proof.checks)
        self._seconds = max(_LEAST_SECONDS, suite_seconds / 2)
        self._needs_whole_runs: set[str] = set()

    @property
    def elapsed(self) -> float:
        return trio.current_time() - self._began

    async def repeat(self, check: Observed) -> None:
        """Run the candidates again on both sides: at least once, and more while time allows."""
        plan = self._proof.plan
        if unreached := proving_tests.not_reached_on_old_code(check, plan):
            await self._runs.repeat(check, plan.old_code, unreached[:MOST_TESTS_CHOSEN])
        candidates = proving_tests.candidates(check, plan)[:MOST_TESTS_CHOSEN]
        if candidates:
            await self._try_alone(check)
        elif proving_tests.may_prove_by_exit_code(check, plan, self._proof.green_checks):
            self._needs_whole_runs.add(check.command)
        else:
            return
        is_whole = check.command in self._needs_whole_runs
        on_old_code = [test for test in candidates if check.results(test, plan.old_code)]
        async with trio.open_nursery() as nursery:
            if on_old_code or not candidates:
                only, most = [] if is_whole else on_old_code, proving_tests.RUNS_ON_OLD_CODE
                nursery.start_soon(self._repeat_on, check, plan.old_code, only, most)
            only, most = (
                [] if is_whole else self._tests_to_repeat(check),
                proving_tests.RUNS_ON_CHANGE,
            )
            nursery.start_soon(self._repeat_on, check, Tree.CHANGE, only, most)

    async def try_mutants(
        self,
        mutants: Sequence[Mutant],
        repeated: Sequence[ProvingTest],
        target_for: Callable[[Mutant], Awaitable[CheckTarget]],
    ) -> None:
        """Run the changed tests beside the `repeated` ones on each mutant, until the time is up."""
        proof, done, pending = self._proof, list[MutantRun](), []
        checks = [c for c in proof.checks if c.command in {test.command for test in repeated}]
        catchers = {check.command: self._tests_for_mutants(check) for check in checks}

        async def run(mutant: Mutant, target: CheckTarget, check: Observed) -> None:
            tests = catchers[check.command]
            only = () if check.command in self._needs_whole_runs else tests
            pending.append(each := self._runs.start_on(target, check, only))
            done.append(MutantRun(mutant, await each.result(), tests))
            if is_confirmed():
                limit.deadline = self._began + self._seconds * _MUTANTS_SHARE

        async def run_all(some: Sequence[Mutant]) -> None:
            async with trio.open_nursery() as nursery:
                for mutant in some:
                    target = await target_for(mutant)
                    for check in checks:
                        nursery.start_soon(run, mutant, target, check)

        def is_confirmed() -> bool:
            mutation = read_mutants(done)
            return bool(mutation.caught and proving_tests.confirmed(repeated, mutation))

        with trio.move_on_after(self._seconds * _OVERTIME) as limit:
            await run_all(mutants)
            if not is_confirmed():
                await run_all(second_tries(mutants))
        self._runs.cancel(pending)
        proof.mutants, proof.ran_out_of_time = done, limit.cancelled_caught

    async def _try_alone(self, check: Observed) -> None:
        """Tests that pass only after other tests are not flaky. They get whole runs instead."""
        chosen = self._tests_to_repeat(check)
        for _ in range(2):
            passed = (await self._runs.repeat(check, Tree.CHANGE, chosen)).passed
            if all(test.name in passed for test in chosen):
                return  # If this is the second try, the first stays and shows a flaky test.
        del check.repeats[Tree.CHANGE][-2:]
        self._needs_whole_runs.add(check.command)

    async def _repeat_on(
        self, check: Observed, tree: Tree, only: Sequence[NamedResult], most: int
    ) -> None:
        allowed = max(_LEAST_SECONDS_TO_REPEAT, self._seconds * _REPEATS_SHARE)
        whole_runs = [run for run in check.on(tree) if not run.is_partial]
        so_far = len(check.results(only[0], tree) if only else whole_runs)
        for done in range(so_far, most):
            # By the runs' own time, so that a wait for a copy costs a quick test no repeat.
            seconds = [run.seconds for run in check.repeats.get(tree, ())]
            if done > 1 and sum(seconds) + sum(seconds[-1:]) > allowed:
                return
            await self._runs.repeat(check, tree, only)

    def _tests_to_repeat(self, check: Observed) -> list[NamedResult]:
        plan = self._proof.plan
        tests = (*proving_tests.candidates(check, plan), *proving_tests.changed_by(check, plan))
        return list(dict.fromkeys(tests))[:MOST_TESTS_CHOSEN]

    def _tests_for_mutants(self, check: Observed) -> tuple[NamedResult, ...]:
        if not proving_tests.candidates(check, self._proof.plan):
            return ()  # Its exit code alone says whether it catches one.
        flaky = {name for tree in check.runs for name in check.flaky(tree)}
        return tuple(test for test in self._tests_to_repeat(check) if test.name not in flaky)
