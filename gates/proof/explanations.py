"""The sentences that say why a change is proven, or why not."""

from collections.abc import Sequence

from gates.proof import proving_tests
from gates.proof.observations import CheckHistory, Proof
from gates.proof.proving_tests import ProvingTest
from gates.wording import code, listing


def proof_note(proving: Sequence[ProvingTest], why_not: str) -> str:
    if not proving:
        return why_not[0].upper() + why_not[1:]
    if proving[0].name is None:
        return (
            "A check fails on the old code and passes with the change, and the old tests hold. "
            "It names no tests, so this is the weaker kind of proof, by exit code."
        )
    return "A test fails on the old code and passes with the change, and the old tests hold."


def why_no_test_fails(proof: Proof) -> str:
    plan = proof.plan
    if plan.is_cosmetic:
        return "only docs changed." if plan.docs_only else "only comments or layout changed."
    if not plan.tests:
        return "no test file changed."
    if skipped := _skipped_changed_tests(proof):
        return f"no test fails on the old code, and the checks skip {listing(skipped)}."
    return "no test fails on the old code."


def _skipped_changed_tests(proof: Proof) -> list[str]:
    """Those that no check runs, as for want of an optional package."""
    skipped, passed = (
        {
            test.name
            for check in proof.green_checks
            for test in proving_tests.changed_by(check, proof.plan, outcome)
        }
        for outcome in ("skipped", "passed")
    )
    return sorted(skipped - passed)


def obstacle_in(check: CheckHistory, proof: Proof) -> str:
    """What kept this check from proving the change, if it came close."""
    plan, command = proof.plan, code(check.command)
    old = check.runs[plan.old_code]
    if names := [test.name for test in proving_tests.candidates(check, plan)]:
        return f"the failure of {listing(names)} on the old code, or its pass, did not repeat."
    if proving_tests.may_prove_by_exit_code(check, plan, proof.green_checks):
        return f"the result of {command} did not repeat, so it is flaky."
    if not plan.tests or proving_tests.is_lint(check):
        return ""
    if old.needs:
        return (
            f"on the old code {command} lacks a host or path: if it should have it, {old.advice}."
        )
    if not old.ran_properly:
        return f"{command} could not be run on the old code."
    changed = proving_tests.changed_by(check, plan)
    if changed and not any(check.results(test, plan.old_code) for test in changed):
        how = "does not run" if old.green else "stops before it reaches"
        return f"on the old code {command} {how} the changed tests."
    return ""
