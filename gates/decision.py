"""From evidence to verdict. Whatever is missing counts against the change."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from gates import proof as proofs
from gates.evidence import CheckRun, Decision, Evidence, Proof, Reason, Review
from gates.intake import tests_are_due
from gates.policy import Policy
from gates.questions import INTAKE, PRE_CHECK, Answer
from gates.wording import code, listing

_CONFIRMED_FROM = 0.5
_DISMISSED_UNDER = 0.35
_LIMITS = {
    "time": "ran out of time (`check_timeout_minutes`)",
    "memory": "met the memory limit (`max_memory_mb`)",
    "disk": "met the disk limit (`max_disk_mb`), or the disk is full",
    "processes": "met the limit on processes",
    "output": "met the limit on output",
}

_Objections = Iterator[tuple[Literal["failed", "escalated"], Reason]]


def how_it_failed(run: CheckRun) -> str:
    return _LIMITS[run.limit] if run.limit else f"failed with exit code {run.exit_code}"


def decide(evidence: Evidence, policy: Policy) -> Decision:
    objections = list(_objections(evidence, policy))
    missing = _first_missing(evidence)
    if missing and not objections:
        objections.append(("escalated", Reason("gate", f"There is no result from {missing}.")))
    proven, note = _standing_of_proof(evidence, policy)
    for verdict in ("failed", "escalated"):
        if reasons := tuple(reason for kind, reason in objections if kind == verdict):
            return Decision(verdict, reasons, proven, note)
    return Decision("passed", (), proven, note)


def _objections(evidence: Evidence, policy: Policy) -> _Objections:
    for reason in evidence.guard_failures or ():
        yield "failed", reason
    for run in evidence.checks or ():
        yield from _to_check(run)
    if evidence.proof:
        yield from _to_proof(evidence.proof, evidence)
    if stale := _rewritten(evidence, policy):
        text = f"The checks rewrite {listing(stale)}, so what passed is not what is committed."
        yield "escalated", Reason("proof", text)
    if evidence.pre_check and evidence.pre_check.keys() == PRE_CHECK.keys():
        lacks_bite = tests_are_due(evidence.intake) and not proofs.bites(evidence.proof or Proof())
        yield from _to_pre_check(evidence.pre_check, policy, lacks_bite)
    if evidence.review:
        yield from _to_review(evidence.review)
    for reason in evidence.doubts:
        yield "escalated", reason


def _to_check(run: CheckRun) -> _Objections:
    if run.green:
        return
    what = f"The check {code(run.command)}"
    if run.failed_setup:
        what = f"Before {code(run.command)}, the `setup` command {code(run.failed_setup)}"
    if run.needs:
        cures = " and ".join(f"{code(need.value)} to `{need.setting}`" for need in run.needs)
        text = f"{what} lacks a host or path: if it should have it, add {cures}."
        yield "escalated", Reason("checks", text, run.output)
    else:
        yield "failed", Reason("checks", f"{what} {how_it_failed(run)}.", run.output)


def _to_proof(proof: Proof, evidence: Evidence) -> _Objections:
    if broken := _red(proof.old_tests):
        files = listing([*proof.tests, *proof.harness])
        text = f"The old tests do not hold: {code(broken.command)} passes only with the edits to"
        yield "escalated", Reason("proof", f"{text} {files}.", broken.output)
    elif broken := _red(proof.old_harness_on_change):
        text = f"The new tests pass only with the edits to {listing(proof.harness)}."
        yield "escalated", Reason("proof", text, broken.output)
    if proofs.bites(proof):
        return
    if tests_are_due(evidence.intake):
        if proof.tests:
            text = f"The tests in {listing(proof.tests)} pass without the change, or do not run."
            yield "failed", Reason("proof", f"{text} One must fail on the old code.")
        else:
            yield "escalated", Reason("proof", "The change needs a test and touches no test file.")
    elif not evidence.judged and not proof.docs_only:
        yield (
            "escalated",
            Reason("proof", f"Nothing shows that the change works: {_no_bite(proof)}"),
        )
    if proof.sources_emptied and not any(map(proofs.failed_by_itself, proof.sources_emptied)):
        text = (
            f"The checks do not see the change: they pass with {listing(proof.sources)} emptied, "
            "so they run an installed copy, stale output or none of it."
        )
        yield "escalated", Reason("proof", text)
    if not proof.sources and (proof.harness or proof.edits_old_tests):
        files = listing([*proof.tests, *proof.harness])
        yield "escalated", Reason("proof", f"The change edits only what checks the code: {files}.")


def _to_pre_check(answers: Mapping[str, Answer], policy: Policy, lacks_bite: bool) -> _Objections:
    addresses, unrelated = answers["addresses"], answers["unrelated"]
    if addresses.confidence < policy.min_confidence:
        yield "escalated", Reason("judge", "The judge is not sure that this resolves the issue.")
    elif addresses.choice == "no":
        yield "failed", Reason("judge", "The change does not do what the issue asks for.")
    elif addresses.probabilities["yes"] < policy.pass_threshold:
        yield "failed", Reason("judge", "The change does only part of what the issue asks for.")
    if unrelated.confidence < policy.min_confidence:
        yield "escalated", Reason("judge", "The judge is not sure that all of this is called for.")
    elif unrelated.choice == "some":
        yield "failed", Reason("judge", "The change holds edits that the issue does not call for.")
    if lacks_bite and answers["tests"].probabilities["0"] >= policy.min_confidence:
        yield "failed", Reason("judge", "The change has no test. One must fail on the old code.")


def _to_review(review: Review) -> _Objections:
    for number, finding in enumerate(review.findings):
        chance = review.chances.get(number)
        if finding.severity == "minor" or (chance is not None and chance < _DISMISSED_UNDER):
            continue
        place = finding.file + (f":{finding.line}" if finding.line else "")
        what = f"{finding.severity} finding at {code(place)}"
        detail = f"{finding.title}\n{finding.detail}"
        if chance is not None and chance >= _CONFIRMED_FROM:
            yield "failed", Reason("review", f"The reviewer's {what} is confirmed.", detail)
        else:
            yield "escalated", Reason("review", f"The reviewer's {what} is uncertain.", detail)


def _rewritten(evidence: Evidence, policy: Policy) -> list[str]:
    """Such as stale build output, or a snapshot. What they rewrite on the base too is no news."""
    baseline = evidence.proof.baseline if evidence.proof else []
    usual = {path for run in baseline for path in run.rewrote}
    # Of a check that is red on the base, nobody knows what it usually rewrites.
    comparable = {run.command for run in baseline if run.green}
    paths = {p for run in evidence.checks or () if run.command in comparable for p in run.rewrote}
    return sorted(path for path in paths - usual if policy.kind(path) in ("source", "test"))


def _first_missing(evidence: Evidence) -> str | None:
    if evidence.guard_failures is None:
        return "the guards"
    if not evidence.checks:
        return "the checks"
    if not _is_complete(evidence.proof, evidence.checks):
        return "the proof"
    if not evidence.judged:
        return None
    for answers, questions in ((evidence.intake, INTAKE), (evidence.pre_check, PRE_CHECK)):
        if answers is None or answers.keys() != questions.keys():
            return "the judge"
    return None if evidence.review else "the reviewer"


def _is_complete(proof: Proof | None, checks: Sequence[CheckRun]) -> bool:
    if proof is None:
        return False
    due = [proof.baseline]
    if proof.tests or proof.harness:
        due.append(proof.old_tests_on_change)
    if proof.tests and proof.harness:
        due.append(proof.old_harness_on_change)
    commands = {run.command for run in checks}
    if any({run.command for run in runs} != commands for runs in due):
        return False
    return bool(proofs.bites(proof) or proof.sources_emptied or not proof.sources)


def _standing_of_proof(evidence: Evidence, policy: Policy) -> tuple[bool, str]:
    proof, checks = evidence.proof, evidence.checks
    if not checks or _red(checks):
        return False, "The checks did not pass." if checks else "The checks did not run."
    if proof is None:
        return False, "The proof did not run."
    if _red(proof.old_tests):
        return False, "The old tests do not hold."
    if _red(proof.old_harness_on_change):
        return False, "The new tests pass only with the edited harness."
    if not proofs.bites(proof):
        return False, _no_bite(proof).capitalize()
    if not _is_complete(proof, checks):
        return False, "The proof did not finish."
    if _rewritten(evidence, policy) or any(d.gate == "blind spot" for d in evidence.doubts):
        return False, "The change holds something that the checks cannot vouch for."
    return True, "A test fails on the old code and passes with the change, and the old tests hold."


def _no_bite(proof: Proof) -> str:
    if proof.docs_only:
        return "only docs changed."
    return "no test fails on the old code." if proof.tests else "no test file changed."


def _red(runs: Sequence[CheckRun]) -> CheckRun | None:
    return next((run for run in runs if not run.green), None)
