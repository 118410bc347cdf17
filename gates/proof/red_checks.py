"""Is a check green on the change? If not, is it the change's fault, the base's, ours, or chance?

`standing_of` answers for one check. Each test that fails on the change is looked up on the base:

- If it fails there too, it is left out and the check runs again, so that its later steps and tests
  are seen. `leaving_out` says whether a person has to agree to that.
- If not, it is tried again on the change. It is flaky if it passes, and else the change broke it.

A red check that names no test can only be compared as a whole. And since our hooks could be what
makes a check red, it is tried without them where that would explain it.
"""

import functools
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gates import default_paths
from gates.change import edits_of
from gates.globs import matches
from gates.proof import linters
from gates.proof.facts import EVERY_TEST, Check, Diagnosis, both, remembered, side_by_side
from gates.proof.following import (
    Failure,
    Lookup,
    described,
    failures_in,
    files_of,
    name_of,
    names_of,
    only,
)
from gates.proof.leaving_out import (
    RedOnBoth,
    is_known,
    meets_the_bases_error,
    objection_to_leaving_out,
)
from gates.proof.plan import changed_tests, listed_on_base, listed_on_change, plan_of
from gates.proof.trees import Tree
from gates.reasons import Objection, escalation, fault
from gates.results import LoadFailure, NamedResult, Results, Selection
from gates.runs import CheckRun, how_it_failed, obstacle_to, subject_of, without_incidentals
from gates.wording import listing

# A runner that stops at its first failure shows its red tests one at a time.
_MOST_TIMES_LEFT_OUT = 8
_TRIES_ALONE = 3
_TRIES_WITH_THE_OTHERS = 2
_MOST_NEW_LINES = 40
_OUR_HOOKS = re.compile(r"(?i)agent[_-]gate")  # In the names of their files and variables.


@dataclass(frozen=True)
class Standing:
    """How one check stands on the change."""

    as_typed: CheckRun  # Its first run, with nothing left out.
    run: CheckRun  # Its last, under `selection`. If that is green, the proof goes on from it.
    # What the whole check is from here on: without what is left out, and perhaps without hooks.
    selection: Selection = EVERY_TEST
    objections: tuple[Objection, ...] = ()
    left_out: tuple[str, ...] = ()  # The names of red tests that no longer count.
    not_yet_known: tuple[str, ...] = ()  # Those of them that `known_failures` lacks.
    flaky: tuple[str, ...] = ()

    @property
    def is_green(self) -> bool:
        return self.run.green and not obstacle_to(self.run)


@remembered
def standing_of(check: Check) -> Standing:
    scope = _scope(check)
    first = check.run(Tree.CHANGE, scope)
    standing = Standing(first, first, scope)
    if first.results.hook_fault and not obstacle_to(first):
        return _green_without_hooks(check, standing) or _with_red_tests_left_out(check, standing)
    return _with_red_tests_left_out(check, standing)


def is_lint(check: Check) -> bool:
    """Only a check that names no tests is judged by its words."""
    run = standing_of(check).run
    return not run.results and linters.is_only_lint(
        check.command, run.output, check.facts.policy.scripts
    )


def _scope(check: Check) -> Selection:
    """All of the check. In a quick proof, its changed tests, or their files if they need those."""
    if not check.facts.is_quick or check.calls_only_linters:
        return EVERY_TEST
    listed = listed_on_change(check)
    if chosen := changed_tests(check, listed):
        alone = check.run(Tree.CHANGE, narrowest := only(chosen, EVERY_TEST))
        result = Lookup(alone.results, listed.named())
        if alone.green and all(map(result, chosen)):
            return narrowest
    plan = plan_of(check.facts)
    if plan.tests and not (listed or _another_check_names_the_tests(check)):
        return EVERY_TEST  # Only its exit code can tell, and that cannot be narrowed.
    return Selection(places=plan.tests or tuple(plan.kinds), lists_only=not plan.tests)


def _another_check_names_the_tests(check: Check) -> bool:
    others = (each for each in check.facts.checks if not each.calls_only_linters)
    return not plan_of(check.facts).unnamed_tests(*map(listed_on_change, others))


def _with_red_tests_left_out(check: Check, standing: Standing) -> Standing:
    """Runs the check again without what the base fails too, until it is green or objected to."""
    red_on_both: list[RedOnBoth] = []
    accepted: list[Failure] = []  # By `known_failures`.
    for _ in range(_MOST_TIMES_LEFT_OUT):
        run = standing.run
        if obstacle := obstacle_to(run):
            output = "" if run.green else run.output
            standing = _objecting(standing, escalation("checks", obstacle, output))
            break
        if run.green:
            break
        failures = failures_in(run)
        if not failures or any(isinstance(f, LoadFailure) and not f.place for f in failures):
            standing = _judged_as_a_whole(check, standing)
            break

        known = [each for each in failures if is_known(each, check.facts.policy.known_failures)]
        others = [each for each in failures if each not in known]
        if objected := _not_covered_by_known_failures(check, standing, known):
            standing = objected
            break
        names_our_hooks = any(_OUR_HOOKS.search(each.message) for each in others)
        is_first = not standing.selection.without
        if names_our_hooks and is_first and (unhooked := _green_without_hooks(check, standing)):
            return unhooked
        on_base = _OnTheBase(check, run)
        if others and (objected := _new_failures(check, standing, others, on_base)):
            standing = objected
            break

        found = [RedOnBoth(each, on_base.failures_like(each)) for each in others]
        # The base's form of each is left out too, since the old tests will run by this selection.
        without = [*known, *(each for red in found for each in (red.new, red.old[-1]))]
        selection = replace(standing.selection, without=(*standing.selection.without, *without))
        run_without_them = functools.partial(check.run, Tree.CHANGE, selection)
        if others and not red_on_both:
            judge = functools.partial(_judged_without_hooks, check, standing)
            if unhooked := both(judge, run_without_them)[0]:
                return unhooked
        red_on_both += found
        accepted += known
        standing = replace(standing, run=run_without_them(), selection=selection)

    if not (standing.run.green or standing.objections):
        text = f"{subject_of(standing.run)} stays red as its red tests are left out, one by one."
        standing = _objecting(standing, escalation("checks", text, standing.run.output))
    if objection := objection_to_leaving_out(check, red_on_both, standing.as_typed, standing.run):
        standing = replace(standing, objections=(objection, *standing.objections))
    unasked = sorted({name_of(red.new) for red in red_on_both})
    left_out = sorted({*unasked, *map(name_of, accepted)})
    return replace(standing, left_out=tuple(left_out), not_yet_known=tuple(unasked))


def _not_covered_by_known_failures(
    check: Check, standing: Standing, known: list[Failure]
) -> Standing | None:
    """The standing with its objection, if the change breaks or adds one of the `known` tests.

    A pattern covers only what is red or flaky already.
    """
    if not (tests := [each for each in known if isinstance(each, NamedResult)]):
        return None
    selection = only(tests, standing.selection)
    on_base = Lookup(check.run(Tree.BASE, selection).results, standing.run.tests)
    if were_green := [test for test in tests if on_base.outcome(test) == "passed"]:
        alone = _passes_when_tried_again(
            check, standing, were_green, only(were_green, selection), _TRIES_ALONE
        )
        if broken := [t for t, passes in zip(were_green, alone, strict=True) if not any(passes)]:
            return _failing(standing, broken)
    changed = {test.name for test in changed_tests(check, standing.run.results)}
    if added := [test for test in tests if test.name in changed and not on_base(test)]:
        names = names_of(added)
        text = f"The change adds {names}, which fails. `known_failures` does not vouch for it."
        return _objecting(standing, escalation("checks", text, described(added)))
    return None


def _new_failures(
    check: Check, standing: Standing, failures: list[Failure], on_base: "_OnTheBase"
) -> Standing | None:
    """The standing with its objection, unless the base has each of these failures too.

    The cheapest runs come first: the tests alone, then their files, and the whole check last.
    """
    whole = standing.selection

    def not_on_base() -> list[Failure]:
        return [each for each in failures if not on_base.failures_like(each)]

    if not (former := [on_base.former(each) for each in failures if not on_base.lacks(each)]):
        return _failing(standing, failures)
    tests = [each for each in former if isinstance(each, NamedResult)]
    are_all_tests = len(tests) == len(former)  # A file that does not load can't be chosen by name.
    if are_all_tests:
        on_base.run(only(tests, whole))
    # A test may fail by itself only because it needs others before it. Those of its file run too.
    if not (are_all_tests and not_on_base()):
        on_base.run(files_of(former, whole))
    if not (new := not_on_base()):
        return None

    # Only a test that the change leaves alone gets the benefit of the doubt.
    edited = plan_of(check.facts).edited_tests
    unedited = [t for t in new if isinstance(t, NamedResult) and not edited.of_new(t)]
    on_both = [RedOnBoth(each, old) for each in failures if (old := on_base.failures_like(each))]
    # Where most tests can't run, one more that the change leads to the same error shows nothing.
    may_be_the_bases = not unedited or 2 * len(on_both) > len(standing.run.tests)
    is_the_bases = may_be_the_bases and all(meets_the_bases_error(each, on_both) for each in new)
    run = standing.run
    if is_the_bases and (objection := objection_to_leaving_out(check, on_both, run, run)):
        return _objecting(standing, objection)
    if len(unedited) < len(new):
        return _failing(standing, new)
    alone = _passes_when_tried_again(check, standing, unedited, only(unedited, whole), _TRIES_ALONE)
    if not all(any(passes) for passes in alone):
        return _failing(standing, new)
    if not any(all(passes) for passes in alone):
        return _flaky(standing, new)

    # Some always pass by themselves. Chance or another test spoils them, perhaps on both sides.
    on_base.run(whole)
    if not (new := not_on_base()):
        return None
    unedited = [test for test in unedited if test in new]
    if len(unedited) < len(new):
        return _failing(standing, new)
    together = _passes_when_tried_again(check, standing, unedited, whole, _TRIES_WITH_THE_OTHERS)
    is_chance = all(any(passes) for passes in together)
    return _flaky(standing, new) if is_chance else _failing(standing, new)


class _OnTheBase:
    """What the base's runs show of the change's failures. The latest that has a test decides."""

    def __init__(self, check: Check, on_change: CheckRun) -> None:
        self._check, self._known = check, on_change.tests
        self._edited = plan_of(check.facts).edited_tests
        self._runs: list[tuple[Results, Lookup]] = []

    def run(self, selection: Selection) -> None:
        results = self._check.run(Tree.BASE, selection).results
        self._runs.append((results, Lookup(results, self._known)))

    def lacks(self, failure: Failure) -> bool:
        """Whether the change adds this test, by its syntax and by the base's listing."""
        if isinstance(failure, LoadFailure) or not (edit := self._edited.of_new(failure)):
            return False
        return not (edit.old or Lookup(listed_on_base(self._check), self._known).own(failure))

    def former(self, failure: Failure) -> Failure:
        """A test that was only moved has another name on the base."""
        edit = self._edited.of_new(failure) if isinstance(failure, NamedResult) else None
        if not (edit and edit.only_moves):
            return failure
        on_base = self._check.run(Tree.BASE, Selection(lists_only=True)).results.tests
        return next((test for test in on_base if self._edited.of_old(test) is edit), failure)

    def failures_like(self, failure: Failure) -> tuple[Failure, ...]:
        """How it failed in each run on the base. Empty unless it failed in the latest."""
        if isinstance(test := self.former(failure), LoadFailure):
            unloaded = (each for results, _ in self._runs for each in results.load_failures)
            return tuple(each for each in unloaded if each.place == test.place)
        found = [result for _, lookup in self._runs if (result := lookup.own(test))]
        if not found or found[-1].outcome != "failed":
            return ()
        return tuple(result for result in found if result.outcome == "failed")


def _passes_when_tried_again(
    check: Check, standing: Standing, tests: list[NamedResult], selection: Selection, tries: int
) -> list[list[bool]]:
    """For each test, whether it passed in each of some further runs on the change."""
    runs = side_by_side(lambda n: check.run(Tree.CHANGE, selection, n), range(1, tries + 1))
    lookups = [Lookup(run.results, standing.run.tests) for run in runs]
    return [[lookup.outcome(test) == "passed" for lookup in lookups] for test in tests]


def _failing(standing: Standing, failures: Sequence[Failure]) -> Standing:
    run = standing.run
    text = f"{subject_of(run)} {how_it_failed(run)}."
    return _objecting(
        standing, fault("checks", text, described(failures) or run.output, run.output)
    )


def _flaky(standing: Standing, failures: Sequence[Failure]) -> Standing:
    names = [name_of(each) for each in failures]
    what = subject_of(standing.run)
    text = f"{what} has a flaky test, which failed and then passed: {listing(names)}."
    standing = _objecting(standing, escalation("checks", text, described(failures)))
    return replace(standing, flaky=tuple(names))


def _objecting(standing: Standing, objection: Objection) -> Standing:
    return replace(standing, objections=(*standing.objections, objection))


def _judged_as_a_whole(check: Check, standing: Standing) -> Standing:
    """For a red check with no test or file to leave out. It fails if the base does better."""
    run = standing.run
    may_be_our_hooks = not (run.failed_setup or standing.selection.without)
    if may_be_our_hooks and (unhooked := _green_without_hooks(check, standing)):
        return unhooked
    if gone := _removed_from_under_setup(check, run):
        text = (
            f"{subject_of(run)} fails, and the change removes {listing(gone)}. `setup` is the "
            "base's, so the checks could not be run on this change."
        )
        return _objecting(standing, escalation("checks", text, run.output))
    if run.failed_setup or (base := check.run(Tree.BASE, standing.selection)).green:
        return _failing(standing, failures_in(run))
    if run.results.load_failures and base.results.tests:  # The base at least got started.
        return _failing(standing, failures_in(run))
    text = (
        f"{subject_of(run)} is red on the base too, and it cannot be shown that the change adds no "
        "failure."
    )
    text = " ".join([text, *check.facts.diagnoses.get(check.command, Diagnosis()).advice])
    if new := _new_lines(base, run):
        return _objecting(standing, escalation("checks", f"{text} This is new in its output.", new))
    text += " Nothing is new in the end of its output."
    return _objecting(standing, escalation("checks", text, run.output))


def _removed_from_under_setup(check: Check, run: CheckRun) -> list[str]:
    """A project may move to another installer, and nothing in the change can alter `setup`."""
    if not run.failed_setup:
        return []
    named = {posixpath.basename(word) for word in re.findall(r"[\w./-]+", run.failed_setup)}
    return [
        path
        for path, entry in edits_of(check.facts.change).items()
        if entry is None
        if matches(path, default_paths.LOCK_FILES) or posixpath.basename(path) in named
    ]


def _judged_without_hooks(check: Check, standing: Standing) -> Standing | None:
    """For tests that are red on both sides. None unless the base is green without our hooks.

    If it is, the hooks are what fails them, and the check counts by its exit code without them.
    """
    if standing.run.exit_code == 0 or standing.selection.is_narrowed:
        return None
    if not check.run(Tree.BASE, bare := Selection(hooks=False)).green:
        return None
    if not (run := check.run(Tree.CHANGE, bare)).green:
        return _failing(replace(standing, run=run, selection=bare), failures_in(standing.run))
    return _green_without_hooks(check, standing)


def _green_without_hooks(check: Check, standing: Standing) -> Standing | None:
    """The check with nothing of ours in it, if that is green and chance does not explain it."""
    run, bare = standing.run, Selection(hooks=False)
    # An exit code that hides a failed test would hide it without the hooks too.
    if run.limit or (run.exit_code == 0 and not run.green):
        return None
    if not (unhooked := check.run(Tree.CHANGE, bare)).green:
        return None
    if not run.green:
        hooked_again, unhooked_again = side_by_side(
            lambda selection: check.run(Tree.CHANGE, selection, 1), (standing.selection, bare)
        )
        if hooked_again.green or not unhooked_again.green:
            text = f"{subject_of(run)} is flaky: it failed, and then passed."
            return _objecting(standing, escalation("checks", text, run.output))
    return Standing(unhooked, unhooked, bare)


def _new_lines(base: CheckRun, change: CheckRun) -> str:
    old = {without_incidentals(line) for line in base.output.splitlines()}
    new = [line for line in change.output.splitlines() if without_incidentals(line) not in old]
    return "\n".join(new[-_MOST_NEW_LINES:]).strip()
