"""Which tests prove the change: those that fail on the old code and pass on the new, every time.

`comparisons` finds the candidates. Here they are repeated, and those whose results always come
again are *steady*. `mutation` has the last word on them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gates.proof.comparisons import Comparison, fails_by_itself, run_on_old_code
from gates.proof.facts import both, side_by_side
from gates.proof.following import Lookup, passes_of
from gates.proof.plan import (
    is_a_listing,
    listing_on_base,
    plan_of,
)
from gates.proof.trees import Tree
from gates.results import SECONDS_TO_REPEAT, Cause, Selection
from gates.runs import CheckRun
from gates.wording import code, listing

# A coin toss gets through eleven runs once in 2,048 tries. Two failures on the change are set aside
# for a test that passes only after others, at most twice, which makes that once in 1,560.
RUNS_ON_OLD_CODE = 6
RUNS_ON_CHANGE = 5
_LEAST_RUNS = 2  # On each side, however slow they are.
# A runner that starts this quickly is started anew for each repeat, which tosses more coins.
_QUICK_START_SECONDS = 1.5


@dataclass(frozen=True)
class ProvingTest:
    """A test, or a whole check that names none, with how it fails on the old code."""

    command: str
    name: str | None  # None if only the check's exit code shows it, which is the weaker kind.
    cause: Cause | None
    message: str
    was_red_on_base: bool
    runs_on_old_code: int  # 0 for an inline test whose place does not exist in the old code.
    runs_on_change: int
    definition: tuple[str, ...] = ()  # With its place first. The cases of one test share it.


@dataclass(frozen=True)
class Repeated:
    """A comparison after its repeats."""

    comparison: Comparison
    steady: tuple[ProvingTest, ...] = ()  # The candidates whose results always came again.
    flaky_on_change: frozenset[str] = frozenset()
    flaky_on_old_code: frozenset[str] = frozenset()


def repeated(comparison: Comparison, *, is_presumed: bool = False) -> Repeated:
    """If it `is_presumed`, the repeats are taken to agree, and not made. No verdict rests on it."""
    if not (comparison.candidates or comparison.by_exit_code):
        return Repeated(comparison)
    new_runs, old_runs = list(comparison.on_change), list(comparison.on_old_code)
    if not is_presumed:
        old_runs, new_runs = both(
            lambda: _runs_on_old_code(comparison), lambda: _runs_on_change(comparison)
        )
    if comparison.by_exit_code:
        return _repeated_as_a_whole(comparison, new_runs, old_runs)
    return _repeated_by_name(comparison, new_runs, old_runs, 1 if is_presumed else _LEAST_RUNS)


def _runs_in_the_suite(comparison: Comparison) -> int:
    """If the tests were run by themselves, the check's whole run is one more on the change."""
    return 1 if comparison.selection.is_narrowed and not comparison.check.facts.is_quick else 0


def _runs_on_change(comparison: Comparison) -> list[CheckRun]:
    had = _runs_in_the_suite(comparison)
    so_far = comparison.on_change
    return _with_repeats(comparison, Tree.CHANGE, so_far, _LEAST_RUNS - had, RUNS_ON_CHANGE - had)


def _runs_on_old_code(comparison: Comparison) -> list[CheckRun]:
    so_far = comparison.on_old_code
    result = Lookup(so_far[-1].results, comparison.on_change[-1].tests)
    if not (comparison.by_exit_code or any(map(result, comparison.candidates))):
        return list(so_far)  # They are inline tests of new code, which can't run there.
    old_code = plan_of(comparison.check.facts).old_code
    return _with_repeats(comparison, old_code, so_far, _LEAST_RUNS, RUNS_ON_OLD_CODE)


def _repeated_as_a_whole(
    comparison: Comparison, new_runs: list[CheckRun], old_runs: list[CheckRun]
) -> Repeated:
    if not (all(map(fails_by_itself, old_runs)) and all(run.green for run in new_runs)):
        return Repeated(comparison)
    whole_check = ProvingTest(
        comparison.check.command,
        name=None,
        cause=None,
        message=old_runs[0].output,
        was_red_on_base=False,
        runs_on_old_code=len(old_runs),
        runs_on_change=len(new_runs),
    )
    return Repeated(comparison, (whole_check,))


def _repeated_by_name(
    comparison: Comparison, new_runs: list[CheckRun], old_runs: list[CheckRun], least: int
) -> Repeated:
    known = comparison.on_change[-1].tests
    on_change = [Lookup(each, known) for each in passes_of(new_runs)]
    on_old_code = [Lookup(each, known) for each in passes_of(old_runs)]
    steady, flaky_on_change, flaky_on_old_code = [], set(), set()
    for test in comparison.tests:
        now = [result.outcome for lookup in on_change if (result := lookup(test))]
        before = [result for lookup in on_old_code if (result := lookup(test))]
        outcomes_before = {result.outcome for result in before}
        if "failed" in now:
            flaky_on_change.add(test.name)
        if {"passed", "failed"} <= outcomes_before:
            flaky_on_old_code.add(test.name)
        runs_on_change = len(now) + _runs_in_the_suite(comparison)
        always_passes = runs_on_change >= least and set(now) == {"passed"}
        always_fails = len(before) >= least and outcomes_before == {"failed"}
        # An inline test of new code has no result on the old code, and is left to the mutants.
        if test in comparison.candidates and always_passes and (always_fails or not before):
            steady.append(
                ProvingTest(
                    comparison.check.command,
                    test.name,
                    cause=before[0].cause if before else "missing name",
                    message=before[0].message if before else "",
                    was_red_on_base=test.name in comparison.red_on_base,
                    runs_on_old_code=len(before),
                    runs_on_change=runs_on_change,
                    definition=(test.place, *test.definition),
                )
            )
    return Repeated(
        comparison, tuple(steady), frozenset(flaky_on_change), frozenset(flaky_on_old_code)
    )


def near_miss_in(comparison: Comparison) -> str:
    """What kept this check from proving the change, if it came close."""
    command = code(comparison.check.command)
    if names := [test.name for test in comparison.candidates]:
        return f"the failure of {listing(names)} on the old code, or its pass, did not repeat."
    if comparison.by_exit_code:
        return f"the result of {command} did not repeat, so it is flaky."
    if not (plan_of(comparison.check.facts).tests and comparison.on_old_code):
        return ""
    old = comparison.on_old_code[-1]
    if near_miss := near_miss_on_old_code(old):
        return near_miss
    lookups = [
        Lookup(run.results, comparison.on_change[-1].tests) for run in comparison.on_old_code
    ]
    if comparison.tests and not any(each(test) for each in lookups for test in comparison.tests):
        how = "does not run" if old.green else "stops before it reaches"
        return f"on the old code {command} {how} the changed tests."
    return ""


def near_miss_on_old_code(run: CheckRun) -> str:
    command = code(run.command)
    if run.needs:
        return (
            f"on the old code {command} lacks a host or path: if it should have it, {run.advice}."
        )
    return "" if run.ran_properly else f"{command} could not be run on the old code."


def _with_repeats(
    comparison: Comparison, tree: Tree, so_far: Sequence[CheckRun], least: int, most: int
) -> list[CheckRun]:
    """The runs so far, and further ones, to go through the tests `least` to `most` times."""
    check, selection, runs = comparison.check, comparison.selection, list(so_far)
    if len(runs) >= most:
        return runs
    seconds, allowed = runs[-1].seconds, float(SECONDS_TO_REPEAT)

    def make(selection: Selection, number: int) -> CheckRun:
        if tree is Tree.CHANGE:
            return check.run(tree, selection, number)
        return run_on_old_code(check, selection, number)

    def fitting(seconds_each: float) -> int:
        """How many more times they are gone through."""
        return max(least - len(runs), min(most - len(runs), int(allowed / max(seconds_each, 0.01))))

    # A runner that is slow to start is asked to repeat the tests within one run.
    if selection.only and seconds > _QUICK_START_SECONDS and not runs[-1].limit:
        listed = listing_on_base(check)
        start_up = listed.seconds if is_a_listing(listed.results) else 0
        if (times := fitting(seconds - start_up)) > 1:
            run = make(replace(selection, times=times), len(runs))
            passes = {tuple(test.outcome for test in each.tests) for each in passes_of([run])}
            if run.results.again and len(passes) == 1:  # It did so, and all passes agree.
                return [*runs, run]
            if run.results.again:  # One pass may have left a file for the next. Fresh runs decide.
                least = most
            runs.append(replace(run, results=replace(run.results, again=())))
            seconds, allowed = run.seconds, allowed - run.seconds
    numbers = range(len(runs), len(runs) + fitting(seconds))
    return runs + side_by_side(lambda number: make(selection, number), numbers)
