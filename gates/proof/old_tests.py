"""Do the old tests hold? Each test that ran on the base is followed by name through the change."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from gates.proof.edited_tests import EditedTest
from gates.proof.kinds import FileKind
from gates.proof.observations import CheckHistory, result_in
from gates.proof.plan import Plan
from gates.proof.trees import Tree
from gates.results import NamedResult

OLD_TEST_TREES = (Tree.OLD_TESTS_ON_CHANGE, Tree.OLD_TESTS_IN_NEW_HARNESS)

# Only "edited" is harmless: the test as it was still passes on the new code.
Fate = Literal["new expectation", "broken", "repaired", "flaky", "skipped", "removed", "edited"]


@dataclass(frozen=True)
class ChangedTest:
    """An old test that the change does not leave as it was."""

    name: str
    fate: Fate
    edit: str = ""  # A diff of its definition.
    message: str = ""  # How it fails, as it was, on the new code.


def old_tests(check: CheckHistory) -> list[NamedResult]:
    """Those that ran on the base. A name that comes and goes there can't be followed."""
    first, *repeats = check.on(Tree.BASE)
    whole = [run for run in repeats if not run.is_partial and run.green == first.green]
    return [
        test
        for test in first.results.tests
        if test.outcome != "skipped"
        if all(_has_run(run.tests.get(test.name)) for run in whole)
        # A fixture's failure is reported under a name that is gone once it works.
        if test.outcome == "passed" or test.definition
    ]


def changed_tests(check: CheckHistory, plan: Plan) -> list[ChangedTest]:
    successors = _Successors(check, plan)
    later = [check.runs[tree] for tree in (Tree.CHANGE, *OLD_TEST_TREES) if tree in check.runs]
    changed = []
    for test in old_tests(check):
        edit = plan.edited_tests.of_old(test) if test.place in plan.test_places else None
        if not edit and all(test.name in run.passed for run in later):
            continue
        fate, message = _fate(test, edit, check, successors)
        if fate == "broken" and plan.kinds.get(test.place) is FileKind.DOCTEST_PAGE:
            fate = "new expectation"  # The whole page is one test, and it is edited.
        if fate:
            # A harmless edit is to the test as a whole, and not to each of its cases.
            name = edit.old.name if fate == "edited" and edit and edit.old else test.name
            changed.append(ChangedTest(name, fate, edit.diff if edit else "", message))
    return changed


def removed_by_syntax(checks: list[CheckHistory], plan: Plan) -> Iterator[ChangedTest]:
    """Removed definitions, where the base gave no full list of names to miss them from."""
    baselines = [check.runs[Tree.BASE] for check in checks]
    if any(run.green and run.results for run in baselines):
        return
    seen = {plan.edited_tests.of_old(test) for run in baselines for test in run.results.tests}
    for edit in plan.edited_tests.edits:
        if edit.old and not edit.new and edit not in seen:
            yield ChangedTest(edit.old.name, "removed", edit.diff)


def failing_unedited(check: CheckHistory, plan: Plan, tree: Tree) -> list[NamedResult]:
    """Old tests that fail on `tree` and pass on the change, though their text is the same."""
    on_change = check.runs[Tree.CHANGE].tests
    return [
        test
        for test in check.runs[tree].results.tests
        if test.outcome == "failed" and test.name in on_change
        if not plan.edited_tests.of_old(test)
    ]


class _Successors:
    """Finds an old test again on the change, under another name."""

    def __init__(self, check: CheckHistory, plan: Plan) -> None:
        self._edited = plan.edited_tests
        base, change = check.runs[Tree.BASE], check.runs[Tree.CHANGE]
        arrived = [t for t in change.passed.values() if t.name not in base.tests]
        left = [test for test in base.results.tests if test.name not in change.tests]
        self._arrived = Counter(self._identity(t, self._edited.of_new(t)) for t in arrived)
        self._left = Counter(self._identity(t, self._edited.of_old(t)) for t in left)

    def has_one(self, test: NamedResult) -> bool:
        """Whether as many cases of this test arrived under new names as left."""
        identity = self._identity(test, self._edited.of_old(test))
        return self._arrived[identity] >= max(1, self._left[identity])

    @staticmethod
    def _identity(test: NamedResult, edit: EditedTest | None) -> object:
        # Without a syntax tree, a test's own name is all that survives a move.
        return edit or test.definition[-1:] or test.name


def _fate(
    test: NamedResult, edit: EditedTest | None, check: CheckHistory, successors: _Successors
) -> tuple[Fate | None, str]:
    now = check.runs[Tree.CHANGE].tests.get(test.name)
    is_renamed = now is None and successors.has_one(test)
    if now is None and not is_renamed:
        return "removed", ""
    if now and now.outcome == "skipped":
        return "skipped", ""
    for tree in OLD_TEST_TREES:
        if (run := check.runs.get(tree)) is None:
            continue
        result = result_in(run, test)
        if result and result.outcome == "failed":
            if len({each.outcome for each in check.results(test, tree)}) > 1:
                return "flaky", result.message
            if test.outcome == "failed":
                return "repaired", result.message
            if test.name in run.tests or edit:
                return "new expectation" if edit else "broken", result.message
            return None, ""  # Its file does not load, which is objected to once for all its tests.
        if result and result.outcome == "skipped":
            return "skipped", ""
        if result is None and run.green and not is_renamed:  # A red run may have stopped early.
            return "skipped", ""
    return "edited" if edit and not edit.only_moves else None, ""


def _has_run(result: NamedResult | None) -> bool:
    return result is not None and result.outcome != "skipped"
