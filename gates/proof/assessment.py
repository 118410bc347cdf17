"""The one place where the proof is read. It gives the objections, and "proven" follows from them.

A change is proven when a test proves it and the proof has no objection. A test proves it when it
fails on the old code and passes on the change in every run, and the mutants do not all survive.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from gates.proof import objections, old_tests, proving_tests, red_checks
from gates.proof.explanations import obstacle_in, proof_note, why_no_test_fails
from gates.proof.mutation import Mutation, read_mutants
from gates.proof.observations import CheckHistory, Proof, name_of
from gates.proof.old_tests import ChangedTest
from gates.proof.proving_tests import ProvingTest
from gates.proof.trees import Tree
from gates.reasons import Objection, escalation, fault
from gates.results import NamedResult
from gates.wording import listing


class Demand(Enum):
    """What is asked of a change that no test proves."""

    TEST = auto()  # The judge calls it a testable bug or feature, so the round fails.
    PERSON = auto()  # No judge takes part, so a person must look.
    NOTHING = auto()  # The judge says that no test is due.
    REFACTOR = auto()  # The user says so, and that covers edits to tests and harness alone too.


@dataclass(frozen=True)
class Assessment:
    """What the proof shows, for the verdict and for people."""

    objections: tuple[Objection, ...]
    note: str  # Why the change is proven, or why not.
    proving: Sequence[ProvingTest] = ()
    old_tests_held: int = 0
    changed_tests: Sequence[ChangedTest] = ()
    left_red: Sequence[str] = ()  # Tests that are red on the base and on the change alike.
    flaky: Sequence[str] = ()
    mutation: Mutation = field(default_factory=Mutation)

    @property
    def proven(self) -> bool:
        return bool(self.proving) and not self.objections


def goes_on(proof: Proof) -> bool:
    """Whether the mixed trees are worth running. A red check may be only the base's or chance."""
    ran_properly = all(check.runs[Tree.CHANGE].ran_properly for check in proof.checks)
    has_failed = any(objection.verdict == "failed" for objection in _to_red_checks(proof))
    return bool(proof.green_checks) and ran_properly and _is_built(proof) and not has_failed


def repeated_tests(proof: Proof) -> list[ProvingTest]:
    checks = proof.green_checks
    return [test for each in checks for test in proving_tests.repeated(each, proof.plan, checks)]


def needs_emptied_sources(proof: Proof, demand: Demand) -> bool:
    """Not where a test is known to depend on the change, or the round has failed without it."""
    plan = proof.plan
    fails_anyway = demand is Demand.TEST and plan.tests
    return Tree.SOURCES_EMPTIED in plan.trees and not (fails_anyway or repeated_tests(proof))


def assess(proof: Proof, demand: Demand) -> Assessment:
    plan, checks = proof.plan, proof.green_checks
    red = _to_red_checks(proof)
    left_red = sorted({name_of(each) for check in proof.checks for each in check.left_red})
    flaky = sorted({n for check in proof.checks for tree in check.runs for n in check.flaky(tree)})
    if not goes_on(proof):
        why = "The checks did not pass." if _is_built(proof) else "The change was not compiled."
        return Assessment(tuple(red), why, left_red=left_red, flaky=flaky)
    if not _is_complete(proof, demand):
        missing = escalation("gate", "There is no result from the proof.")
        return Assessment((*red, missing), "The proof did not finish.")

    changed = {test.name: test for c in checks for test in old_tests.changed_tests(c, plan)}
    changed |= {test.name: test for test in old_tests.removed_by_syntax(checks, plan)}
    broken = [test for test in changed.values() if test.fate != "edited"]
    mutation = read_mutants(proof.mutants or ())
    proving, obstacle = _proving(proof, mutation)
    # Each group of objections, and what the report's first line says if it is the first.
    groups = {
        "The checks did not pass.": red,
        "The old tests do not hold.": [*objections.to_old_tests(proof, broken)],
        "The new tests pass only with the edited harness.": [*objections.to_harness(proof)],
        "A test that the change adds or edits is flaky.": [*objections.to_flaky_tests(proof)],
        "The change holds something that the checks cannot vouch for.": [
            *(Objection("escalated", reason) for reason in proof.blind_spots),
            *objections.to_rewritten_files(proof),
        ],
    }
    note = next((note for note, found in groups.items() if found), None)
    raised = [objection for found in groups.values() for objection in found]
    if not proving:
        raised += _to_unproven(proof, demand, obstacle)
    held = {test.name for check in checks for test in _held(check)}
    return Assessment(
        objections=tuple(raised),
        note=note or proof_note(proving, obstacle or why_no_test_fails(proof)),
        proving=proving,
        old_tests_held=len(held - {test.name for test in broken}),
        changed_tests=[*broken, *(test for test in changed.values() if test.fate == "edited")],
        left_red=left_red,
        flaky=flaky,
        mutation=mutation,
    )


def _to_red_checks(proof: Proof) -> list[Objection]:
    return [each for check in proof.checks if (each := red_checks.objection_to(check, proof.plan))]


def _is_built(proof: Proof) -> bool:
    return not any(check.runs[Tree.CHANGE].stale_binaries for check in proof.checks)


def _is_complete(proof: Proof, demand: Demand) -> bool:
    due = set(proof.plan.always_run)
    if any(not due <= check.runs.keys() for check in proof.green_checks):
        return False
    if needs_emptied_sources(proof, demand):
        return all(Tree.SOURCES_EMPTIED in check.runs for check in proof.green_checks)
    return proof.mutants is not None or not repeated_tests(proof)


def _proving(proof: Proof, mutation: Mutation) -> tuple[list[ProvingTest], str]:
    """The proving tests or, where one came close, what stood in its way."""
    if not (repeated := repeated_tests(proof)):
        return [], next(filter(None, (obstacle_in(c, proof) for c in proof.green_checks)), "")
    if not (mutation.caught or mutation.survivors) and proof.ran_out_of_time:
        return [], "no mutant could be tried in time."
    if proving := proving_tests.confirmed(repeated, mutation, proof.plan):
        return sorted(proving, key=lambda test: (test.name is None, test.cause != "assertion")), ""
    if not mutation.caught and proof.ran_out_of_time:
        return [], "the changed tests caught none of the mutants that could be tried in time."
    if mutation.survivors and not mutation.caught:
        return [], "the changed tests still pass with each of the added statements broken."
    if mutation.caught or any(test.runs_on_old_code for test in repeated):
        names = listing([test.name or test.command for test in repeated])
        return [], f"{names} only lacks a name on the old code, and catches no mutant."
    return [], "the new tests cannot run on the old code."


def _to_unproven(proof: Proof, demand: Demand, obstacle: str) -> Iterator[Objection]:
    plan = proof.plan
    if demand is Demand.TEST and not obstacle:
        if plan.tests:
            text = f"The tests in {listing(plan.tests)} pass without the change, or do not run."
            yield fault("proof", f"{text} One must fail on the old code.")
        else:
            yield escalation("proof", "The change needs a test and touches no test file.")
    elif demand in (Demand.TEST, Demand.PERSON) and not plan.is_cosmetic:
        why = obstacle or why_no_test_fails(proof)
        yield escalation("proof", f"Nothing shows that the change works: {why}")
    if plan.is_cosmetic:
        return
    testing = [check for check in proof.green_checks if not proving_tests.is_lint(check)]
    if needs_emptied_sources(proof, demand) and not any(map(_sees_the_sources, testing)):
        text = (
            f"The checks do not see the change: they pass with {listing(plan.emptied)} emptied, "
            "so they run an installed copy, stale output or none of it."
        )
        yield escalation("proof", text)
    # Only names can show that the same tests still run. A workflow has no say in that.
    are_same_tests = plan.workflows_only or any(old_tests.old_tests(c) for c in testing)
    is_vouched_for = demand is Demand.REFACTOR and are_same_tests
    if not plan.sources and (plan.harness or plan.edits_old_tests) and not is_vouched_for:
        files = listing([*plan.tests, *plan.harness])
        text = f"The change edits only what checks the code: {files}."
        advice = " If a file here is not a test, set `test_paths`." if plan.tests else ""
        yield escalation("proof", text + advice)


def _sees_the_sources(check: CheckHistory) -> bool:
    run = check.runs[Tree.SOURCES_EMPTIED]
    # A build that works on the change and fails here has read the sources too.
    return proving_tests.fails_by_itself(run) or bool(run.failed_setup and not run.limit)


def _held(check: CheckHistory) -> Iterator[NamedResult]:
    run = check.runs.get(Tree.OLD_TESTS_ON_CHANGE, check.runs[Tree.CHANGE])
    return (test for test in old_tests.old_tests(check) if test.name in run.passed)
