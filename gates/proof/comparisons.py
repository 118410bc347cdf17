"""Finds the candidates for a proof: tests that pass on the change, and fail on the old code.

There are three ways to look, from the cheapest to the weakest: `by_changed_tests_alone`, `by_name`
and `by_exit_code`. `proving_tests` then repeats what they found.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gates.proof import linters
from gates.proof.facts import EVERY_TEST, Check, Demand, both, remembered
from gates.proof.following import Lookup, files_of, only
from gates.proof.kinds import is_data
from gates.proof.plan import (
    Plan,
    changed_tests,
    is_a_linters,
    listed_on_change,
    listing_on_base,
    plan_of,
)
from gates.proof.red_checks import is_lint, standing_of
from gates.proof.trees import Tree
from gates.results import LoadFailure, NamedResult, Results, Selection
from gates.runs import CheckRun


@dataclass(frozen=True)
class Comparison:
    """One check's changed tests, on the change and on the old code."""

    check: Check
    selection: Selection  # What is run to repeat them.
    tests: tuple[NamedResult, ...]  # They pass on the change. A check with no names has none.
    candidates: tuple[NamedResult, ...]  # Those that failed when they first met the old code.
    on_change: tuple[CheckRun, ...]
    on_old_code: tuple[CheckRun, ...]
    red_on_base: frozenset[str] = frozenset()  # Candidates that the change fixes without an edit.
    by_exit_code: bool = False  # No test has a name, and the check as a whole is the candidate.


@remembered
def by_changed_tests_alone(check: Check) -> Comparison | None:
    """The changed tests by themselves. Most proofs need no more, so they wait for no whole run."""
    plan = plan_of(check.facts)
    if plan.old_code is Tree.BASE or check.calls_only_linters:
        return None
    listed = listed_on_change(check)
    chosen = [t for t in changed_tests(check, listed) if t.outcome in ("listed", "passed")]
    if not chosen:
        return None
    selection = only(chosen, EVERY_TEST)
    new, old = both(
        lambda: check.run(Tree.CHANGE, selection), lambda: run_on_old_code(check, selection)
    )
    if new.results.has_failures or not all(map(Lookup(new.results, listed.named()), chosen)):
        return None
    tests = [test for test in changed_tests(check, new.results) if test.outcome == "passed"]
    candidates = _failing_on_old_code(tests, old, new, plan)
    return Comparison(check, selection, tuple(tests), candidates, (new,), (old,))


@remembered
def by_name(check: Check) -> Comparison | None:
    """Any named test of a check that is green on the change, the changed ones first."""
    plan, standing = plan_of(check.facts), standing_of(check)
    if not standing.run.results or not _is_worth_looking(check):
        return None
    if (early := by_changed_tests_alone(check)) and early.candidates:
        return early
    whole = standing.run
    tests = [test for test in changed_tests(check, whole.results) if test.outcome == "passed"]
    selection, on_change = _narrowest(check, tests)
    on_old_code = [run_on_old_code(check, selection)] if tests else []
    candidates = _failing_on_old_code(tests, on_old_code[0], whole, plan) if tests else ()
    red_on_base: set[str] = set()
    if not candidates and (tests or not check.facts.is_quick):
        # A fixture or a table of cases may have changed an old test, or one may have been red.
        old = check.run(plan.old_code, standing.selection)
        if not on_old_code or selection != standing.selection:
            on_old_code.append(old)
        if candidates := _failing_on_old_code(tests, old, whole, plan):
            selection, on_change = standing.selection, [whole]
        else:
            candidates, red_on_base = _unchanged_candidates(check, old)
            if candidates:
                tests += candidates
                selection, on_change = _narrowest(check, tests)
    return Comparison(
        check,
        selection,
        tests=tuple(tests),
        candidates=candidates,
        on_change=tuple(on_change),
        on_old_code=tuple(on_old_code),
        red_on_base=frozenset(red_on_base),
    )


def by_exit_code(check: Check) -> Comparison | None:
    """Where a changed test file that no check names makes this one red on the old code."""
    facts, standing = check.facts, standing_of(check)
    plan = plan_of(facts)
    unnamed = plan.unnamed_tests(*(standing_of(each).run.results for each in facts.checks))
    if not unnamed or is_lint(check) or standing.selection.is_narrowed:
        return None
    old = check.run(plan.old_code, standing.selection)
    if not fails_by_itself(old) or old.results.has_failures:
        return None
    if linters.failed_in_a_linter(old.output):
        return None
    # If it was red before any test changed, as a home-made linter's would be, data is no test.
    is_new_code = not old.results and not all(map(is_data, unnamed))
    if not (is_new_code or check.run(Tree.BASE, standing.selection).green):
        return None
    return Comparison(
        check,
        standing.selection,
        tests=(),
        candidates=(),
        on_change=(standing.run,),
        on_old_code=(old,),
        by_exit_code=True,
    )


def fails_by_itself(run: CheckRun) -> bool:
    """Whether it is red, and not for want of a host, a path, disk space or its `setup`."""
    return run.ran_properly and not run.green


def run_on_old_code(check: Check, selection: Selection, number: int = 0) -> CheckRun:
    """A run there, in which a failure before any test counts as a file that does not load.

    A step before the tests, such as a type checker or a build in `setup`, may reject the new ones
    though it passes on the base. That shows no more than a missing name does.
    """
    plan = plan_of(check.facts)
    run = check.run(plan.old_code, selection, number)
    if run.green or run.results or run.limit or not selection.is_narrowed:
        return run
    if not listing_on_base(check).green:
        return run
    said = [line for line in run.output.splitlines() if line.strip()][-2:]
    failure = LoadFailure("", "missing name", "\n".join(said))
    if not (plan.harness or run.setup_runs_only_once):  # Only the tests differ from the base.
        run = replace(run, failed_setup=None)
    return replace(run, results=Results(load_failures=(failure,)))


def _is_worth_looking(check: Check) -> bool:
    """With no changed test, only a whole run on the base could find one that the change fixes."""
    facts, plan = check.facts, plan_of(check.facts)
    needs_proof = facts.demand not in (Demand.REFACTOR, Demand.OPTIONAL)
    return not plan.is_cosmetic and (bool(plan.tests) or needs_proof or facts.has_baseline)


def _narrowest(check: Check, tests: Sequence[NamedResult]) -> tuple[Selection, list[CheckRun]]:
    """The least that has to run for `tests` to pass on the change, and its runs there so far.

    Tests that fail twice by themselves are taken to need others before them, and are not flaky.
    If they fail once and then pass, that failure stays among the runs.
    """
    standing = standing_of(check)
    whole = standing.selection
    narrow = replace(whole, without=())
    for selection in (only(tests, narrow), files_of(tests, whole)) if tests else ():
        runs = []
        for number in range(2):
            runs.append(check.run(Tree.CHANGE, selection, number))
            lookup = Lookup(runs[-1].results, standing.run.tests)
            if (outcomes := set(map(lookup.outcome, tests))) == {"passed"}:
                return selection, runs
            if None in outcomes:  # The runner missed a chosen test, and would again.
                break
    return whole, [standing.run]


def _failing_on_old_code(
    changed: Sequence[NamedResult], old: CheckRun, new: CheckRun, plan: Plan
) -> tuple[NamedResult, ...]:
    lookup = Lookup(old.results, new.tests)

    def fails(test: NamedResult) -> bool:
        if (result := lookup(test)) is None:
            # A new inline test may have no place in the old code. It is left to the mutants.
            edit = plan.edited_tests.of_new(test)
            is_inline = edit and edit.new and plan.kinds[edit.new.path].kind == "source"
            return bool(edit and is_inline and not edit.old)
        # A report that can't be read looks like a file that does not load.
        is_real = lookup.own(test) or old.exit_code != 0 or old.is_partial
        return result.outcome == "failed" and bool(is_real)

    return tuple(filter(fails, changed)) if old.ran_properly else ()


def _unchanged_candidates(check: Check, old: CheckRun) -> tuple[tuple[NamedResult, ...], set[str]]:
    """Tests that the change makes pass without editing them, and those that were red before."""
    plan, standing = plan_of(check.facts), standing_of(check)
    lookup = Lookup(old.results, standing.run.tests)
    passing = (test for test in standing.run.passed.values() if not is_a_linters(test))
    failing = [test for test in passing if lookup.outcome(test) == "failed"]
    if not (failing and old.ran_properly):
        return (), set()
    is_base = plan.old_code is Tree.BASE
    base = old if is_base else check.run(Tree.BASE, only(failing, standing.selection))
    on_base = Lookup(base.results, standing.run.tests)
    were_red = {test.name for test in failing if on_base.outcome(test) == "failed"}
    # A table of cases, or a fixture, edits a test from outside its definition.
    edits_fixtures = not plan.edited_tests.files_with_tests.issuperset(plan.tests)
    candidates = (
        test
        for test in failing
        if test.name in were_red
        or (lookup.own(test) and (edits_fixtures or test.place in plan.test_places))
    )
    return tuple(candidates), were_red
