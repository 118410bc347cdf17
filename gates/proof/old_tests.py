"""Do the old tests hold? Each test that the base has is followed by name through the change.

The change's own run shows that for a test which the change cannot have altered. The others are run
again as they were, on the new code. This module chooses those runs, and `fates` reads them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from gates.call_tree import is_inside
from gates.change import FileChange, folders_of
from gates.proof.facts import Check, Facts, both, remembered, side_by_side
from gates.proof.fates import OLD_TEST_TREES, ChangedTest, Fates, edit_to
from gates.proof.following import Lookup, described, failures_in, files_of, name_of, only
from gates.proof.plan import Plan, listed_on_base, listed_on_change, listing_on_base, plan_of
from gates.proof.red_checks import standing_of
from gates.proof.trees import Tree
from gates.reasons import Objection, escalation
from gates.results import NamedResult, Results
from gates.runs import CheckRun
from gates.shell import calls
from gates.syntax import languages
from gates.wording import code, listing


@dataclass(frozen=True)
class OldTests:
    """What became of one check's old tests."""

    held: frozenset[str] = frozenset()
    changed: tuple[ChangedTest, ...] = ()
    objection: Objection | None = None  # To a failure that none of `changed` explains.


@remembered
def old_tests_of(check: Check) -> OldTests:
    listed = listed_on_base(check) if _may_have_named_tests(check) else Results()
    old = _tests_to_follow(check, listed)
    runs_by_tree = _runs_of_old_tests(check, old)
    old += _subtests_in(runs_by_tree, listed)
    fates = Fates(check, old, runs_by_tree)
    tests, subtests = both(fates.changed, lambda: _skipped_subtests(check, old))
    changed = (*tests, *subtests)
    not_held = {test.name for test in changed if test.fate != "edited"} | fates.never_held
    explained = {*not_held, *listed.named("skipped")}
    return OldTests(
        held=frozenset(test.name for test in old if fates.passes(test)) - not_held,
        changed=changed,
        objection=_objection_to_other_failures(check, runs_by_tree, explained),
    )


def want_whole_runs(facts: Facts) -> None:
    """Wants all old tests to run, if the listings already show that it will come to that."""
    plan = plan_of(facts)
    testing = [check for check in facts.checks if not check.calls_only_linters]
    listed = [*map(listed_on_base, testing), *map(listed_on_change, testing)]
    if plan.unnamed_tests(*listed) or not _edits_keep_to_themselves(facts):
        near = [check for check in testing if not _is_of_another_project(check)]
        due = [(check, tree) for tree in OLD_TEST_TREES if tree in plan.trees for check in near]
        side_by_side(lambda each: each[0].run(each[1]), due)


def changed_old_tests(checks: Sequence[Check], plan: Plan) -> list[ChangedTest]:
    """The old tests of all these checks that the change does not leave as they were, once each."""
    followed = [test for check in checks for test in old_tests_of(check).changed]
    by_name = {test.name: test for test in (*followed, *_removed_by_syntax(checks, plan))}
    return list(by_name.values())


def _removed_by_syntax(checks: Sequence[Check], plan: Plan) -> Iterator[ChangedTest]:
    """Removed definitions, where the base gave no full list of names to miss them from."""
    listings = [listing_on_base(check) for check in checks if standing_of(check).run.results]
    if any(run.green and run.results for run in listings):
        return
    seen = {plan.edited_tests.of_old(test) for run in listings for test in run.results.tests}
    for edit in plan.edited_tests.edits:
        if edit.old and not edit.new and edit not in seen:
            yield ChangedTest(edit.old.name, "removed", edit.diff)


def objection_to_harness(check: Check) -> Objection | None:
    """The mirror of the rest: the new tests are run in the old harness.

    A new test could fail on the base, and be rigged by the harness to pass on the change. If the
    old tests are red in the old harness too, the new code needs the new one, and this says nothing.
    """
    plan, standing = plan_of(check.facts), standing_of(check)
    if Tree.OLD_HARNESS_ON_CHANGE not in plan.trees or check.facts.is_quick:
        return None
    is_named = bool(standing.run.results) and not _unnamed_test_files(check.facts)
    selection = replace(standing.selection, places=plan.tests if is_named else ())
    run = check.run(Tree.OLD_HARNESS_ON_CHANGE, selection)
    if not (run.green or run.results.has_failures) and is_named:
        run = check.run(Tree.OLD_HARNESS_ON_CHANGE, standing.selection)
    if run.green or not check.run(Tree.OLD_TESTS_ON_CHANGE, standing.selection).green:
        return None
    text = f"The new tests pass only with the edits to {listing(plan.harness)}."
    return escalation("proof", text, described(failures_in(run)) or run.output)


def _may_have_named_tests(check: Check) -> bool:
    """On the base. A check that names no tests on the change may have been made to run none."""
    standing = standing_of(check)
    return bool(standing.run.results) or (standing.selection.hooks and not check.calls_only_linters)


def _tests_to_follow(check: Check, listed: Results) -> list[NamedResult]:
    """The base's tests that have to hold. A quick proof follows only the edited ones."""
    plan, left_out = plan_of(check.facts), _left_out(check, listed)
    old = [
        test
        for test in listed.tests
        if test.outcome != "skipped" and test.name not in left_out
        # A fixture's failure is reported under a name that is gone once it works.
        if test.outcome != "failed" or test.definition
    ]
    if check.facts.is_quick:
        return [test for test in old if (edit := edit_to(test, plan)) and not edit.only_moves]
    return old


def _left_out(check: Check, listed: Results) -> set[str]:
    """By their names in the base's listing too, which differ if they hold something random."""
    standing = standing_of(check)
    without = standing.selection.without
    lookup = Lookup(listed, {*standing.as_typed.tests, *standing.run.tests})
    found = (lookup.own(each) for each in without if isinstance(each, NamedResult))
    return {*map(name_of, without), *(test.name for test in found if test)}


def _unnamed_test_files(facts: Facts) -> list[str]:
    """Changed test files of which no runner speaks: fixtures, helpers, or scripts."""
    named = [standing_of(check).run.results for check in facts.checks]
    named += [listed_on_base(check) for check in facts.checks if standing_of(check).run.results]
    return plan_of(facts).unnamed_tests(*named)


def _leaves_other_tests_alone(facts: Facts) -> bool:
    """Whether the edits to the tests can bear on no test but those that they edit."""
    return _edits_keep_to_themselves(facts) and not _unnamed_test_files(facts)


@remembered
def _edits_keep_to_themselves(facts: Facts) -> bool:
    plan = plan_of(facts)

    def keeps_to_itself(file: FileChange) -> bool:
        texts, is_source = (file.old_text, file.new_text), file.path in plan.sources
        return languages.keeps_to_itself(file.path, *texts, is_source=is_source)

    changed = (file for file in plan.change if not set(file.paths).isdisjoint(plan.tests))
    return not plan.harness and all(map(keeps_to_itself, changed))


def _is_of_another_project(check: Check) -> bool:
    """Whether it starts with a `cd` to a folder in which no test changes."""
    plan, folders = plan_of(check.facts), {call.folder for call in calls(check.command)[1:]}
    above_edits = {folder for path in plan.tests for folder in folders_of(path)}
    are_inside = all(is_inside(folder) for folder in folders)
    return bool(folders) and are_inside and folders.isdisjoint(above_edits) and not plan.harness


def _reads_no_edited_test(check: Check) -> bool:
    """What it opened is not enough: a compiler may reuse what an earlier run made of a file."""
    opened, edited = standing_of(check).as_typed.opened, set(plan_of(check.facts).tests)
    return _is_of_another_project(check) and opened is not None and edited.isdisjoint(opened)


def _runs_of_old_tests(check: Check, old: list[NamedResult]) -> dict[Tree, list[CheckRun]]:
    """The runs of the old tests, as they were, on the new code. The widest is last."""
    facts, plan = check.facts, plan_of(check.facts)
    trees = [tree for tree in OLD_TEST_TREES if tree in plan.trees]
    if not (facts.is_quick or _leaves_other_tests_alone(facts) or _reads_no_edited_test(check)):
        runs = side_by_side(lambda tree: _runs_of_all(check, tree, old), trees)
    elif due := _edited_or_gone(check, old):
        runs = side_by_side(lambda tree: [_narrowest_run(check, tree, due)], trees)
    else:
        return {}
    return dict(zip(trees, runs, strict=True))


def _edited_or_gone(check: Check, old: list[NamedResult]) -> list[NamedResult]:
    """What is gone is run too, to say whether it would still pass."""
    plan, now = plan_of(check.facts), standing_of(check).run.tests
    edited = [test for test in old if edit_to(test, plan)]
    if check.facts.is_quick:
        return edited
    return edited + [test for test in old if test.name not in now and test.place in plan.tests]


def _runs_of_all(check: Check, tree: Tree, old: list[NamedResult]) -> list[CheckRun]:
    """The whole check, and the tests that it did not get to.

    A step before them may be red for a reason of its own, such as a floor on coverage.
    """
    whole = standing_of(check).selection
    run = check.run(tree, whole)
    stopped_short = not (run.green or run.results.has_failures)
    if stopped_short and (unrun := [test for test in old if test.name not in run.tests]):
        return [check.run(tree, only(unrun, whole)), run]
    return [run]


def _narrowest_run(check: Check, tree: Tree, tests: list[NamedResult]) -> CheckRun:
    """The tests alone, else their files, else the whole check.

    An old test may need others before it, or a runner may have missed a chosen one.
    """
    whole = standing_of(check).selection
    widest = () if check.facts.is_quick else (whole,)
    for selection in (only(tests, whole), files_of(tests, whole), *widest):
        run = check.run(tree, selection)
        lookup = Lookup(run.results, listing_on_base(check).tests)
        have_passed = all(lookup.outcome(test) == "passed" for test in tests)
        ran_with_their_files = selection.places and all(map(lookup, tests))
        if have_passed or ran_with_their_files:
            break
    return run


def _subtests_in(runs_by_tree: dict[Tree, list[CheckRun]], listed: Results) -> list[NamedResult]:
    """Old tests that a runner knows of only once the test around them runs, as in Go."""
    names = {test.name for test in listed.tests if test.outcome == "listed"}
    ran = (t for run in runs_by_tree.get(Tree.OLD_TESTS_ON_CHANGE, ()) for t in run.results.tests)
    parents = {(test.place, test.definition): test.name for test in listed.tests}
    return [
        test
        for test in ran
        if test.outcome != "skipped" and test.name not in names
        if (parent := parents.get((test.place, test.definition))) in names
        if test.name.startswith(f"{parent}/")
    ]


def _skipped_subtests(check: Check, old: list[NamedResult]) -> list[ChangedTest]:
    """Those of unedited tests that skip themselves only on the change. No listing has subtests."""
    plan, standing, names = plan_of(check.facts), standing_of(check), {test.name for test in old}
    listed = listed_on_base(check).named() if old else {}
    parents = {(test.place, test.definition): test for test in reversed(old)}
    skipped = {
        test.name: parent
        for test in standing.run.results.tests
        if test.outcome == "skipped" and test.name not in names and test.name not in listed
        if (parent := parents.get((test.place, test.definition))) and not edit_to(parent, plan)
        if test.name.startswith(f"{parent.name}/")
    }
    if not skipped:
        return []
    before = check.run(Tree.BASE, only(skipped.values(), standing.selection)).results
    were_skipped = before.named("skipped")
    return [ChangedTest(name, "skipped") for name in skipped if name not in were_skipped]


def _objection_to_other_failures(
    check: Check, runs_by_tree: dict[Tree, list[CheckRun]], explained: set[str]
) -> Objection | None:
    """For a run of the old tests that is red for something other than the `explained` tests."""
    plan, selection = plan_of(check.facts), standing_of(check).selection
    for runs in runs_by_tree.values():
        if (run := runs[-1]).green:
            continue
        others = [each for each in failures_in(run) if name_of(each) not in explained]
        if not others and (run.results.has_failures or _is_red_only_as_a_whole(check, runs)):
            continue
        was_green = run.is_partial or check.run(Tree.BASE, selection).green
        verdict = "do not hold" if was_green else "are red on the base, and stay so"
        files = listing([*plan.tests, *plan.harness])
        text = (
            f"The old tests {verdict}: {code(run.command)} passes only with the edits to {files}."
        )
        return escalation("proof", text, described(others) or run.output)
    return None


def _is_red_only_as_a_whole(check: Check, runs: list[CheckRun]) -> bool:
    """Whether every old test passed, and no test without a name can be what failed.

    A gate on the whole run, such as a floor on coverage, says nothing about a mixed tree.
    """
    plan, old = plan_of(check.facts), listed_on_base(check).tests
    if not old or plan.harness or _unnamed_test_files(check.facts) or not runs[-1].ran_properly:
        return False
    due = [test for test in old if not runs[-1].is_partial or edit_to(test, plan)]
    left_out = _left_out(check, listed_on_base(check))
    ran = left_out.union(*(run.tests for run in runs))
    return not any(run.limit for run in runs) and all(test.name in ran for test in due)
